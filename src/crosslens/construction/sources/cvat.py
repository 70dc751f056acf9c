"""CVAT for video 1.1."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from crosslens.construction.graph import Box
from crosslens.construction.sources.marks import Mark, Tracks, make_mark, noun, parse_numbers
from crosslens.core import InputError
from crosslens.core.files import read_text
from crosslens.core.values import id_text, quote_value


def read_cvat(path: Path, id_attribute: str) -> Tracks:
    """An object goes by its `id_attribute` if one is named, or else by its track's number."""
    try:
        root = ElementTree.fromstring(read_text(path))
    except (ElementTree.ParseError, DefusedXmlException) as error:
        raise InputError(f"{path} is not plain, well-formed XML: {error}") from error
    elements = root.findall("track")
    if root.find("image") is not None or root.tag != "annotations":
        raise InputError(f"{path} has no tracks. Export it as 'CVAT for video 1.1'.")
    if len({element.get("task_id") for element in elements}) > 1:
        raise InputError(f"{path} holds several tasks. Export each camera's task by itself.")
    found = _describe(root, path)
    numbers = [element.get("id", "") for element in elements]
    in_turn = set(numbers) == set(map(str, range(len(numbers))))
    found.ids_are_places = in_turn and not id_attribute
    found.is_predicted = any(element.get("source") == "auto" for element in elements)
    for number, element in zip(numbers, elements, strict=True):
        place = f"{path}, track {quote_value(number)}"
        id = _identity(element, id_attribute, place) if id_attribute else number
        for shape in element:
            mark = _mark(shape, id_attribute, f"{place}, frame {quote_value(shape.get('frame'))}")
            if mark.frame < found.first:
                raise InputError(
                    f"{place} has a shape on frame {mark.frame:,}, but the task is annotated only "
                    f"from frame {found.first:,}. Export it again."
                )
            found.add(id, noun(element.get("label", "")), mark)
    return found


def _describe(root: Element, path: Path) -> Tracks:
    def whole(name: str) -> int:
        return int(parse_numbers([root.findtext(f"meta//{name}") or "0"], f"{path}, {name}")[0])

    first = whole("start_frame")  # Shapes keep the frame numbers of the whole video.
    step = re.search(r"step\s*=\s*([1-9]\d{0,5})", root.findtext("meta//frame_filter") or "")
    size = whole("original_size/width"), whole("original_size/height")
    return Tracks(
        first=first,
        frames=max(first + whole("size"), whole("stop_frame") + 1 if step else 0),
        size=size if all(size) else None,
        interpolated=True,
        layout="corners",
        step=int(step[1]) if step else 1,
        source=root.findtext("meta//source") or "",
    )


def _identity(track: Element, name: str, where: str) -> str:
    values = {
        id_text(item.text or "")
        for item in track.iter("attribute")
        if item.get("name", "").casefold() == name.casefold()
    }
    if not values and name == "id":
        return track.get("id", "")
    if len(values) != 1 or "" in values:
        raise InputError(f"{where} needs one value of the attribute {name!r} throughout.")
    return values.pop()


def _mark(shape: Element, id_attribute: str, where: str) -> Mark:
    (frame,) = parse_numbers([shape.get("frame")], where)
    mark = make_mark(frame, _outline(shape, where), shape.get("occluded") != "1", where)
    if shape.get("outside") == "1":
        return Mark(mark.frame, None)
    named = ((item.get("name", ""), item.text or "") for item in shape.findall("attribute"))
    states = (_state(*pair) for pair in named if pair[0].casefold() != id_attribute.casefold())
    return mark._replace(states=tuple(filter(None, states)))


def _outline(shape: Element, where: str) -> Box:
    """The upright box around a shape."""

    def read(*names: str) -> list[float]:
        return parse_numbers([shape.get(name) for name in names], where)

    match shape.tag:
        case "box":
            left, top, right, bottom = read("xtl", "ytl", "xbr", "ybr")
        case "ellipse":
            x, y, across, down = read("cx", "cy", "rx", "ry")
            left, top, right, bottom = x - across, y - down, x + across, y + down
        case "mask":
            left, top, width, height = read("left", "top", "width", "height")
            right, bottom = left + width, top + height
        case "polygon" | "polyline" | "points":
            return _around(parse_numbers(re.split("[,;]", shape.get("points", "")), where), where)
        case _:
            raise InputError(f"{where} is a {shape.tag}. Annotate it as a box or a polygon.")
    if not (turn := math.radians(parse_numbers([shape.get("rotation", "0")], where)[0])):
        return left, top, right, bottom
    cos, sin, width, height = abs(math.cos(turn)), abs(math.sin(turn)), right - left, bottom - top
    wider, taller = width * (cos - 1) + height * sin, width * sin + height * (cos - 1)
    return left - wider / 2, top - taller / 2, right + wider / 2, bottom + taller / 2


def _around(points: Sequence[float], where: str) -> Box:
    if len(points) % 2:
        raise InputError(f"{where}: its points are not pairs of x and y.")
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


def _state(name: str, value: str) -> str:
    if value.strip().lower() in ("", "false", "none", "__undefined__"):
        return ""
    return (
        f"is {noun(name)}" if value.lower() == "true" else f'has the {noun(name)} "{noun(value)}"'
    )

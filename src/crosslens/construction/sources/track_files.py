"""Tracks as lines of text: MOTChallenge, AI City and VATIC."""

import configparser
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from crosslens.construction.graph import Box
from crosslens.construction.sources.marks import Tracks, checked_mark, noun, numbers_in
from crosslens.core import InputError
from crosslens.core.files import read_text

_MOT_PEOPLE = (-1, 1, 2, 7, 8, 12)
"""MOTChallenge's classes that a viewer may take for a person, though it ignores most of them."""


def read_mot(path: Path, classes: Sequence[str]) -> Mapping[str, Tracks]:
    labels = path.with_name("labels.txt")  # CVAT writes this beside its MOT exports.
    classes = classes or (read_text(labels).splitlines() if labels.exists() else ())
    found = _sequence_info(path.parent.parent / "seqinfo.ini")
    for where, cells in _lines(path, "frame, id, left, top, width, height"):
        frame, track, *box = numbers_in(cells[:6], where)
        # With ten columns, the last three are a position and not a class and a visibility.
        extra = numbers_in(cells[6 : 7 if len(cells) > 9 else 9], where)
        flag, kind, visible = extra + [1, -1, 1][len(extra) :]
        if len(classes) > 1 and 1 <= kind <= len(classes):
            category = classes[int(kind) - 1]
        elif len(classes) < 2 and kind in (_MOT_PEOPLE if flag == 0 else (-1, 1)):
            category = classes[0] if classes else "person"
        elif flag == 0:
            continue
        else:
            raise InputError(
                f"{where}: class {kind:g} has no name. List `classes` in the manifest."
            )
        # An ignored box is never asked about, but it is in the picture all the same.
        mark = checked_mark(frame - 1, _corners(box), flag != 0 and not 0 <= visible < 0.5, where)
        found.add(f"{track:.0f}", noun(category), mark)
    return {"": found}


def _sequence_info(path: Path) -> Tracks:
    if not path.exists():
        return Tracks()
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(read_text(path))
        info = parser["Sequence"]
        size = int(info["imWidth"]), int(info["imHeight"])
        return Tracks(frames=int(info["seqLength"]), fps=float(info["frameRate"]), size=size)
    except (configparser.Error, KeyError, ValueError) as error:
        raise InputError(
            f"{path} needs frameRate, seqLength, imWidth and imHeight under [Sequence]."
        ) from error


def read_aicity(path: Path, classes: Sequence[str]) -> Mapping[str, Tracks]:
    cameras: dict[str, Tracks] = {}
    category = noun(classes[0]) if classes else "vehicle"
    for where, cells in _lines(path, "camera, id, frame, left, top, width, height"):
        camera, track, frame, *box = numbers_in(cells[:7], where)
        mark = checked_mark(frame - 1, _corners(box), True, where)
        cameras.setdefault(f"{camera:.0f}", Tracks()).add(f"{track:.0f}", category, mark)
    return cameras


def read_vatic(path: Path, classes: Sequence[str]) -> Mapping[str, Tracks]:
    found, columns = (
        Tracks(),
        "id, left, top, right, bottom, frame, lost, occluded, generated, label",
    )
    for where, cells in _lines(path, columns):
        if cells[6] == "1" and cells[5].isdecimal() and len(cells[5]) < 9:
            # Most rows are of lost objects, which tell only how long the video is.
            found.frames = max(found.frames, int(cells[5]) + 1)
            continue
        track, left, top, right, bottom, frame, lost = numbers_in(cells[:7], where)
        if not lost:
            # Attributes follow the label, each in quotes of its own.
            label = " ".join(cells[9:]).split('" "')[0]
            # `occluded` is set for any overlap, and in CAMPUS for whole tracks.
            mark = checked_mark(frame, (left, top, right, bottom), True, where)
            found.add(f"{track:.0f}", noun(label), mark)
    return {"": found}


READERS: Mapping[str, Callable[[Path, Sequence[str]], Mapping[str, Tracks]]] = {
    "mot": read_mot,
    "aicity": read_aicity,
    "vatic": read_vatic,
}
"""Each gives a file's tracks by camera number, or under "" if the file is one camera's."""


def _lines(path: Path, columns: str) -> Iterator[tuple[str, list[str]]]:
    """Each line's cells. Beside semicolons or tabs, a comma is a decimal one."""
    needed, name = columns.count(",") + 1, str(path)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        separator = ";" if ";" in line else "\t" if "\t" in line else "," if "," in line else None
        if separator is None:
            cells = line.split()
        else:
            cells = line.rstrip(";,\t ").split(separator)
            cells = [cell.strip('" ').replace(",", ".") for cell in cells]
        if not any(cells) or cells[0].startswith("#"):
            continue
        if len(cells) < needed:
            raise InputError(
                f"{name}, line {number} has {len(cells)} of the {needed} columns {columns}. "
                "Check the manifest's format. Such a file has no title or header."
            )
        yield f"{name}, line {number}", cells


def _corners(box: Sequence[float]) -> Box:
    left, top, width, height = box
    return left, top, left + width, top + height

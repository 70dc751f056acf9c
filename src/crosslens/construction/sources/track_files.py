"""Tracks as lines of text: MOTChallenge, AI City, VATIC, and any table that has a header."""

import configparser
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path

from crosslens.construction.sources.marks import Tracks, make_box, make_mark, noun, parse_numbers
from crosslens.core import InputError
from crosslens.core.errors import join_names
from crosslens.core.files import read_text

COLUMNS = {
    "mot": ("frame", "id", "left", "top", "width", "height"),
    "aicity": ("camera", "id", "frame", "left", "top", "width", "height"),
    "vatic": ("id", "left", "top", "right", "bottom", "frame", "lost", "occluded", "generated"),
    "table": (),
}
"""What each format's lines start with, where no header says otherwise."""
_MOT_EXTRAS = ("score", "class", "visibility")
_MOT_PEOPLE = ("1", "2", "7", "8", "12")
"""MOTChallenge's classes that a viewer may take for a person, though it ignores most of them."""
_BOXES = {
    "sizes": ("left", "top", "width", "height"),
    "corners": ("left", "top", "right", "bottom"),
    "centres": ("centre x", "centre y", "width", "height"),
}
_BOX = "(?:bb|b?box)?"
_HEADINGS = {
    "frame": ["frame(?:id|idx|index|no|num|number)?"],
    "id": ["(?:track(?:er|ing)?|obj(?:ect)?|instance|target|person)id", "track|identity|id"],
    "camera": ["cam(?:era)?(?:id|name)?"],
    "left": [f"{_BOX}(?:left|x1|xmin|xtl)", f"{_BOX}x"],
    "top": [f"{_BOX}(?:top|y1|ymin|ytl)", f"{_BOX}y"],
    "right": [f"{_BOX}(?:right|x2|xmax|xbr)"],
    "bottom": [f"{_BOX}(?:bottom|y2|ymax|ybr)"],
    "centre x": [f"{_BOX}(?:xc|cx|xcent(?:er|re)|cent(?:er|re)x)"],
    "centre y": [f"{_BOX}(?:yc|cy|ycent(?:er|re)|cent(?:er|re)y)"],
    "width": [f"{_BOX}w(?:idth)?"],
    "height": [f"{_BOX}h(?:eight)?"],
    "score": ["(?:det(?:ection)?|track)?(?:conf(?:idence)?(?:score)?|score|prob(?:ability)?)|flag"],
    "class": ["(?:class|category|label)name|label", "(?:class|cls|category)(?:id)?"],
    "visibility": ["vis(?:ibility)?(?:ratio)?"],
    "lost": ["lost|outside"],
}
"""Each column's headings, without case or punctuation. The likelier pattern comes first."""
_NOTHING = ("", "nan", "none", "null", "na")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)


def read_lines(path: Path, form: str, layout: str) -> dict[str, Tracks]:
    """Return a file's tracks by camera, or under "" if it is one camera's. Classes stay as the
    file has them, for `name_classes`."""
    blank = _read_sequence_info(path.parent.parent / "seqinfo.ini") if form == "mot" else Tracks()
    cameras: dict[str, Tracks] = {}
    for where, row, stated in _read_rows(path, form):
        if (camera := _tidy_number(row.get("camera", ""))) not in cameras:
            cameras[camera] = deepcopy(blank)
            cameras[camera].layout = stated if stated != "sizes" else layout
        found = cameras[camera]
        (frame,) = parse_numbers([row["frame"]], where)
        frame -= form != "vatic"
        if (
            _tidy_number(row.get("lost", "0")) == "1"
        ):  # Most of VATIC's rows tell only how long the video is.
            found.frames = max(found.frames, int(frame) + 1)
            continue
        box = make_box(parse_numbers([row[name] for name in _BOXES[stated]], where), found.layout)
        score, visible = parse_numbers([row.get("score") or 1, row.get("visibility") or 1], where)
        is_score = score not in (-1, 0, 1)
        # 0 flags a box to ignore, which is in the picture all the same. After a confidence, a
        # whole number is the index of a detection and no visibility.
        is_covered = score == 0 or 0 < visible < 0.5 or (visible == 0 and not is_score)
        mark = make_mark(frame, box, not is_covered, where, score if is_score else None)
        track = None if row["id"].lower() in _NOTHING else _tidy_number(row["id"])
        found.add(track, _tidy_number(row.get("class") or "-1"), mark)
    return cameras or {"": blank}


def read_labels(path: Path) -> list[str]:
    """Return the class names that CVAT writes beside its MOT exports."""
    labels = path.with_name("labels.txt")
    return read_text(labels).splitlines() if labels.exists() else []


def name_classes(
    found: Tracks, classes: Sequence[str], used: set[str], usual: str, where: str
) -> None:
    """Put names in place of class numbers. These count from 1, or from 0 if 0 is among those that
    are `used` anywhere in the scene."""
    names = {str(n): name for n, name in enumerate(classes or [usual], "0" not in used)}
    if len(names) == 1:
        numbers = {label for label in used if label.isdecimal()}
        sole = numbers if classes and len(numbers) == 1 else ()
        names |= dict.fromkeys(("-1", *sole), classes[0] if classes else usual)
    for number, track in list(found.tracks.items()):
        label, is_ignored = track.category, not any(mark.uncovered for mark in track.marks)
        if is_ignored and label.isdecimal() and label not in names:
            if len(classes) > 1 or label not in _MOT_PEOPLE:
                del found.tracks[number]
                continue
            track.labels = Counter([noun(names["-1"])])
        elif _NUMBER.fullmatch(label) and label not in names:
            raise InputError(f"{where}: class {label} has no name. List `classes` in the manifest.")
        else:
            labels, track.labels = track.labels, Counter()
            for label, count in labels.items():
                track.labels[noun(names.get(label, label))] += count


def _tidy_number(cell: str) -> str:
    """Spell 7, 07, 7.0 and NumPy's 7.0e+00 alike, and leave a long id or a word as it is."""
    if cell.isdecimal():
        return cell.lstrip("0") or "0"
    return f"{float(cell):.0f}" if _NUMBER.fullmatch(cell) else cell


def _read_sequence_info(path: Path) -> Tracks:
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


def _read_rows(path: Path, form: str) -> Iterator[tuple[str, dict[str, str], str]]:
    """Yield each line's place, its cells by column, and the layout that those columns state."""
    places = {name: at for at, name in enumerate(COLUMNS[form])}
    header: list[str] = []
    has_begun = False
    for where, cells in _split_lines(path):
        if cells == header:
            continue
        if not has_begun and sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) < 4:
            # Above the numbers, a line that names no frame or id is a title.
            if {"frame", "id"} & (named := _find_columns(cells)).keys() and len(cells) > 5:
                header, places = cells, _check_header(named, form, len(cells), where)
            continue
        if cells[0].startswith("#"):
            continue
        if not has_begun:
            if not places:
                raise InputError(
                    f"{path} has no header that names its columns. Add one, or give its `format`."
                )
            has_begun, layout = True, _find_layout(places)
            last = max(places[name] for name in ("frame", "id", *_BOXES[layout]))
            last = last if header else len(COLUMNS[form]) - 1
            if form == "mot" and not header:
                # With ten columns, the last three are a position and not a class and a visibility.
                places |= dict(zip(_MOT_EXTRAS, range(6, 7 if len(cells) > 9 else 9), strict=False))
        if len(cells) <= last:
            raise InputError(
                f"{where} has {len(cells)} of the columns {', '.join(places)}. Check the "
                "manifest's format."
            )
        row = {name: cells[at] for name, at in places.items() if at < len(cells)}
        if form == "vatic" and not header:  # Attributes follow the label, each in its own quotes.
            row["class"] = " ".join(cells[9:]).split('" "')[0].strip('"')
        yield where, row, layout
    if not has_begun and not header and re.search(r"(?m)^\s*[^#\s]", read_text(path)):
        raise InputError(f"{path} has no lines of numbers. Check the manifest's format.")


def _find_columns(cells: Sequence[str]) -> dict[str, int]:
    headings = [re.sub(r"\(.*\)|[\W_]", "", cell).lower() for cell in cells]
    places: dict[str, int] = {}
    for name, patterns in _HEADINGS.items():
        fits = (at for p in patterns for at, text in enumerate(headings) if re.fullmatch(p, text))
        if (at := next(fits, None)) is not None:
            places[name] = at
    return places


def _find_layout(places: Mapping[str, int]) -> str:
    """Corners come first, since a `width` beside them may be the picture's."""
    fitting = (name for name in ("corners", "sizes", "centres") if {*_BOXES[name]} <= {*places})
    return next(fitting, "")


def _check_header(named: dict[str, int], form: str, width: int, where: str) -> dict[str, int]:
    """Return the columns' places. A header that agrees with the format may have unknown words."""
    extras = _MOT_EXTRAS[: 1 if width > 9 else 3] if form == "mot" else ()
    usual = {name: at for at, name in enumerate((*COLUMNS[form], *extras))}
    if usual and all(usual.get(name) == at for name, at in named.items() if at < len(usual)):
        named = usual | named
    needed = ("frame", "id", *(() if _find_layout(named) else _BOXES["sizes"]))
    if missing := [name for name in needed if name not in named]:
        raise InputError(
            f"{where}: the header has no column named {join_names(missing)}."
            + " Boxes without ids are detections, so run a tracker on them." * (missing == ["id"])
        )
    return named


def _split_lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each line's cells. Beside semicolons, tabs or bars, a comma is a decimal one."""
    name = str(path)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if separator := next((mark for mark in ";\t|," if mark in line), None):
            cells = line.rstrip(";,|\t ").split(separator)
            cells = [cell.strip().strip('" ').replace(",", ".") for cell in cells]
        else:
            cells = line.removeprefix("# ").split() if number == 1 else line.split()
        if any(cells):
            yield f"{name}, line {number}", cells

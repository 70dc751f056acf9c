"""From the rows of `QA/<TASK>.json` to questions. A faulty row fails alone, with its reason."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from crosslens.benchmarks.crossvid import drones
from crosslens.benchmarks.crossvid.layout import DIMENSIONS, DRONE_TASKS, DataFolders
from crosslens.benchmarks.lettered import key_letters, split_labels
from crosslens.core import InputError, Kind, Question, Span, Video, View
from crosslens.core.errors import join_names
from crosslens.core.files import Row, each_row, read_rows
from crosslens.core.values import id_text, parse_seconds, quote_value, resolve_path

_CHOICE = ("question", "options")
_FIELDS = {
    **dict.fromkeys(("BU", "NC", "CC"), ("videos", *_CHOICE)),
    "PEA": ("videos", "begin", "end", *_CHOICE),
    "PI": ("video", "beginning", "ending", "options"),
    "FSA": ("video A", "video B", "ref_segment"),
    "PSS": ("video", "segments"),
    **dict.fromkeys(DRONE_TASKS, ("vid", "objects", *_CHOICE)),
    "CCQA": ("video A", "video B", "question", "scoring_points"),
}
_KINDS: dict[str, Kind] = {"BU": "multi", "FSA": "interval", "PSS": "order", "CCQA": "open"}
_DIMENSION_OF = {task: name for name, tasks in DIMENSIONS.items() for task in tasks}
_MOST_VIDEOS = 256

Fields = dict[str, Any]
"""Arguments of `Question`."""
Piece = tuple[float, float]


def row_id(row: Row) -> int:
    text = id_text(row.get("id"))
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise row.error("id", f"{quote_value(row.get('id'))} is not a whole number from 0.")
    return int(text)


class RowReader:
    """Reads the files of one data set, resolving each video's path once."""

    def __init__(self, layout: DataFolders) -> None:
        self._video = cache(lambda name: Video(str(resolve_path(layout.videos, name))))
        self._drone_views = cache(lambda scene: drones.views_of(layout.drones, scene))
        self._readers: dict[str, Callable[[str, Row], Fields]] = {
            **dict.fromkeys(("BU", "NC", "CC", "PEA"), self._comparison),
            **dict.fromkeys(DRONE_TASKS, self._drone),
            "PI": self._plot,
            "FSA": self._alignment,
            "PSS": self._sequence,
            "CCQA": self._free_form,
        }

    def questions(self, task: str, path: Path) -> list[Question]:
        needed = ("id", *_FIELDS[task], "answer")
        rows = read_rows(path, needed)
        if absent := [name for name in needed if not any(name in row for row in rows)]:
            raise InputError(
                f"{path} does not hold {task} questions: no row has {join_names(absent)}."
            )
        return each_row(rows, lambda row: self._question(task, path, row))

    def _question(self, task: str, path: Path, row: Row) -> Question:
        number = row_id(row)
        row.where = f"{path.name}, id {number}"
        try:
            fields = self._readers[task](task, row)
        except InputError as error:
            points = row.get("scoring_points")
            weight = max(1, len(points)) if isinstance(points, list) else 1
            fields = {"text": str(row.get("question") or ""), "fault": str(error), "weight": weight}
        tags = {"dimension": _DIMENSION_OF[task]}
        if "/" in fields.get("group", ""):
            tags["domain"] = fields["group"].partition("/")[0]
        kind = _KINDS.get(task, "choice")
        return Question(id=f"{task}/{number}", task=task, kind=kind, tags=tags, **fields)

    def _comparison(self, task: str, row: Row) -> Fields:
        names = row.read("videos", _texts)
        videos = row.read("videos", lambda _: [self._video(name) for name in names])
        labels = [f"Video {number}" for number in range(1, len(names) + 1)]
        fields = _choice(task, row) | {"text": row.read("question", _text), "group": min(names)}
        if task != "PEA":
            return fields | {"views": tuple(map(View, labels, videos))}
        begins, ends = (row.read(name, _times(len(names))) for name in ("begin", "end"))
        # The authors cut these times down to whole seconds.
        pieces = [[(int(begin), int(end))] for begin, end in zip(begins, ends, strict=True)]
        return _with_spans(fields, row, ["end"] * len(names), labels, videos, pieces)

    def _plot(self, task: str, row: Row) -> Fields:
        ends = ("beginning", "ending")
        video, pieces = self._read_video(row, "video"), [row.read(end, _pieces) for end in ends]
        text = "What most likely happens between the beginning and the ending?"
        fields = _choice(task, row) | {"text": text, "group": row["video"]}
        return _with_spans(fields, row, ends, ["Beginning", "Ending"], [video] * 2, pieces)

    def _alignment(self, task: str, row: Row) -> Fields:
        step = row.read("ref_segment", _times(2))
        return self._pair(row, "Video 1", "Video 2") | {
            "text": f"When does Video 2 show the step at {step[0]} to {step[1]} s of Video 1?",
            "answer": row.read("answer", _interval),
            "details": {"step": step},
        }

    def _sequence(self, task: str, row: Row) -> Fields:
        video, pieces = self._read_video(row, "video"), row.read("segments", _segments)
        count = len(pieces)
        order = row.read("answer", lambda key: _order(key, count))
        fields = {
            "text": f"In what order do the {count} segments happen?",
            "answer": order,
            "rubric": _as_stored(row["answer"], "->".join(map(str, order))),
            "group": row["video"],
        }
        labels = [f"Segment {number}" for number in range(1, count + 1)]
        return _with_spans(fields, row, ["segments"] * count, labels, [video] * count, pieces)

    def _drone(self, task: str, row: Row) -> Fields:
        scene, fields = row.read("vid", _scene), _choice(task, row)
        asked = (row.read("question", _text), *fields["options"])
        (text, *options), objects = row.read("objects", lambda ids: drones.named(asked, ids))
        return fields | {
            "text": text,
            "options": tuple(options),
            "views": self._drone_views(scene),
            "group": f"uav/{scene}",
            "details": {**fields["details"], "scene": scene, "objects": objects},
        }

    def _free_form(self, task: str, row: Row) -> Fields:
        points = row.read("scoring_points", _texts)
        return self._pair(row, "Video A", "Video B") | {
            "text": row.read("question", _text),
            "answer": row.read("answer", _text),
            "rubric": {"points": points},
            "weight": len(points),
        }

    def _pair(self, row: Row, *labels: str) -> Fields:
        videos = [self._read_video(row, field) for field in ("video A", "video B")]
        group = min(row["video A"], row["video B"])
        return {"views": tuple(map(View, labels, videos)), "group": group}

    def _read_video(self, row: Row, field: str) -> Video:
        return row.read(field, lambda name: self._video(_text(name)))


def _choice(task: str, row: Row) -> Fields:
    options, details = row.read("options", lambda lines: split_labels(_texts(lines)))
    answer = row.read("answer", lambda key: key_letters(key, len(options)))
    if task != "BU" and len(answer) > 1:
        raise row.error("answer", f"{task} has one right option, not {answer}.")
    key = row["answer"]
    rubric = _as_stored("".join(key) if isinstance(key, list) else key, answer)
    return {"options": options, "answer": answer, "details": details, "rubric": rubric}


def _as_stored(key: object, usual: str) -> dict[str, str]:
    """The authors compare with the key as it is stored, so keep one that is written unusually."""
    return {"stored": key, "for": usual} if isinstance(key, str) and key != usual else {}


def _with_spans(
    fields: Fields,
    row: Row,
    sources: Sequence[str],
    labels: Sequence[str],
    videos: Sequence[Video],
    groups: Sequence[Sequence[Piece]],
) -> Fields:
    views, early = [], {}
    for source, label, video, pieces in zip(sources, labels, videos, groups, strict=True):
        kept = [(float(start), float(stop)) for start, stop in pieces if start < stop]
        spans = tuple(Span(max(0.0, start), stop) for start, stop in kept if stop > 0)
        if not spans:
            raise row.error(source, f"{label} is empty: {quote_value(list(map(list, pieces)))}.")
        if any(start < 0 for start, _ in kept):
            early[label] = kept  # time before 0 still takes its share of the frames
        views.append(View(label, video, spans))
    details = fields.get("details", {}) | ({"pieces": early} if early else {})
    return fields | {"views": tuple(views), "details": details}


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{quote_value(value)} is not text.")
    return value


def _texts(value: object) -> list[str]:
    if not isinstance(value, list) or not 0 < len(value) <= _MOST_VIDEOS:
        raise ValueError(f"{quote_value(value)} is not a list of 1 to {_MOST_VIDEOS} texts.")
    return [_text(item) for item in value]


def _times(count: int) -> Callable[[object], list[float]]:
    def read(value: object) -> list[float]:
        if not isinstance(value, list) or len(value) != count:
            raise ValueError(f"{quote_value(value)} is not a list of {count} times.")
        # Whole numbers stay whole, because prompts quote them as they are stored.
        times = [item if type(item) in (int, float) else parse_seconds(item) for item in value]
        if not all(abs(time) < 1e9 for time in times):
            raise ValueError(f"{quote_value(value)} holds a number that is not a time in seconds.")
        return times

    return read


def _interval(value: object) -> list[float]:
    start, stop = _times(2)(value)
    if start >= stop:
        raise ValueError(f"The interval {quote_value(value)} is empty.")
    return [float(start), float(stop)]


def _pieces(value: object) -> list[Piece]:
    """`[start, end]`, or a list of those."""
    several = isinstance(value, list) and all(isinstance(item, list) for item in value)
    pairs = map(_times(2), value if several and isinstance(value, list) else [value])
    return [(start, stop) for start, stop in pairs]


def _segments(value: object) -> list[list[Piece]]:
    if not isinstance(value, dict) or not 2 <= len(value) <= _MOST_VIDEOS:
        raise ValueError(f"{quote_value(value)} does not name 2 to {_MOST_VIDEOS} segments.")
    return [_pieces(pieces) for pieces in value.values()]


def _order(key: object, count: int) -> list[int]:
    order = [int(number) for number in re.findall(r"\d{1,9}", str(key))]
    if sorted(order) != list(range(1, count + 1)):
        raise ValueError(f"{quote_value(key)} is not an order of the segments 1 to {count}.")
    return order


def _scene(value: object) -> str:
    if not re.fullmatch(r"[\w-]+", scene := id_text(value)):
        raise ValueError(f"{quote_value(value)} is not the number of a drone scene.")
    return scene

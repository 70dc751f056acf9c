"""From the columns that a user chose to the fields of the question format."""

import difflib
import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import takewhile
from string import ascii_lowercase
from typing import Any

from crosslens.benchmarks.custom.cells import is_blank
from crosslens.core.files import TIME_SYNONYMS, Row, column_name
from crosslens.media.files import VIDEO_SUFFIXES

FIELDS = (
    "id", "question", "videos", "images", "options", "answer", "kind", "task", "group", "split",
    "tags", "start", "end", "fps", "provenance", "rationale",
)  # fmt: skip
SYNONYMS = {
    "question_id": "id",
    "video": "videos",
    "video_path": "videos",
    "video_paths": "videos",
    "image": "images",
    "choices": "options",
    "answers": "answer",
    "correct_answer": "answer",
    "correct": "answer",
    "correct_option": "answer",
    "ground_truth": "answer",
    "solution": "answer",
    "key": "answer",
    "scene": "group",
    "tag": "tags",
    **TIME_SYNONYMS,
}

_LABEL = r"_?(?P<label>\d{1,3}|[a-z])"
_PART = r"(?P<part>path|name|start|end|offset|fps)(?:_time)?"
_OPTION = re.compile(rf"(?:option|choice|answer(?=_?[a-z]$)){_LABEL}")
_VIEW = re.compile(rf"(?P<noun>video|camera|cam|clip|view){_LABEL}(?:_{_PART})?")
_VIEW_PART = re.compile(rf"{_PART}(?!s$){_LABEL}")
_TIME_BOUND = re.compile(r"(?:^|_)(?:start|begin|end|stop)(?:_?\(|_frame|_ms|_min|_time|_sec|$)")


def gatherer(names: Iterable[str]) -> Callable[[Row], Row]:
    """For a file with these columns, a function that gives a row in the format's own fields.

    Numbered and lettered columns are gathered into `options` and `videos`.
    """
    present = set(map(column_name, names))
    letters = set(takewhile(present.__contains__, ascii_lowercase))
    spelling = cache(column_name)

    def gather(row: Row) -> Row:
        gathered = Row({}, row.where, row.decimal_comma)
        options: dict[str, Any] = {}
        views: dict[str, dict[str, Any]] = {}
        for written, value in row.items():
            name = spelling(written)
            if is_blank(value):
                continue
            if name in FIELDS or name in SYNONYMS:
                gathered[name] = value
            elif name in letters and len(letters) > 1:
                options[name] = value
            elif option := _OPTION.fullmatch(name):
                options[option["label"]] = value
            elif column := _VIEW.fullmatch(name) or _VIEW_PART.fullmatch(name):
                view = views.setdefault(column["label"], {})
                view[column["part"] or "path"] = value
                if noun := column.groupdict().get("noun"):
                    view.setdefault("name", f"{noun.title()} {column['label'].upper()}")
            else:
                gathered[name] = value
        for field, columns in (("options", options), ("videos", views)):
            if columns and field in gathered:
                raise row.error(field, "It is given both here and in columns. Keep one of them.")
        if options:
            gathered["options"] = options
        if views:
            gathered["videos"] = [views[label] for label in sorted(views, key=_place)]
        _refuse_misnamed(gathered)
        return gathered

    return gather


def _place(label: str) -> tuple[int, str]:
    return len(label), label


def _refuse_misnamed(row: Row) -> None:
    """Any other column becomes a tag. So `anwser` would silently leave a question unscored, and
    `start_frame` or `second_video` would show it other footage than was meant."""
    for written in sorted(row.keys() - FIELDS):
        if _TIME_BOUND.search(written) and not row.keys() & {"start", "end"}:
            raise row.error(
                written,
                "To show part of a video, give start and end in seconds. To keep this as a label, "
                "put it in tags or give it another name.",
            )
        value = str(row[written])
        if value.lower().endswith(VIDEO_SUFFIXES) and value not in str(row.get("videos")):
            raise row.error(
                written,
                "To show this video, name the column video_1, video_2 and so on. To keep it as a "
                "label, put it in tags.",
            )
        if (meant := _meant(written)) and meant not in row:
            raise row.error(written, f"Did you mean {meant!r}? If not, give it a name less alike.")


@lru_cache(maxsize=4096)
def _meant(name: str) -> str | None:
    word, label = re.split(r"(?=_?\d|_[a-z]$|$)", name, maxsplit=1)
    for field in ("video", "option") if label else FIELDS:
        is_close = abs(len(field) - len(word)) <= 1 and (
            sorted(field) == sorted(word)
            or difflib.SequenceMatcher(None, field, word).ratio() > 0.8
        )
        if is_close and field != word and name not in SYNONYMS:
            return field + label
    return None

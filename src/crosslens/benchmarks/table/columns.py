"""From the columns that a user chose to the fields of the question format."""

import difflib
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import takewhile
from string import ascii_lowercase
from typing import Any

from crosslens.benchmarks.table.cells import is_blank, unpack
from crosslens.core.files import TIME_SYNONYMS, Row, column_name
from crosslens.media.files import IMAGE_SUFFIXES, is_video

FIELDS = (
    "id", "question", "videos", "images", "options", "answer", "kind", "task", "group", "split",
    "tags", "start", "end", "time_range", "offset", "fps", "subtitles", "subtitles_start",
    "tolerance", "provenance", "rationale",
)  # fmt: skip
DECLARED_TAGS = "declared_tags"
"""Where a row carries the tags that a `benchmark.toml` names, which are beyond suspicion."""
_OTHER_NAMES = {
    "id": "question_id",
    "videos": "video video_path video_paths video_file clips cameras cams views",
    "images": "image image_path image_paths",
    "options": "opts choices candidates alternatives answer_options answer_choices",
    "answer": "answers correct_answer correct correct_option correct_choice right_answer "
    "ground_truth gt gt_answer gold gold_answer expected expected_answer solution key answer_key",
    "group": "scene",
    "tags": "tag",
    "time_range": "timerange time_span timespan",
    "subtitles": "subtitle subtitle_path subtitle_file subtitles_path subtitles_file srt",
    "subtitles_start": "starting_timestamp_for_subtitles",
}
SYNONYMS = TIME_SYNONYMS | {
    name: field for field, names in _OTHER_NAMES.items() for name in names.split()
}

_LABEL = r"_?(?P<label>\d{1,3}|[a-z])"
_PART = r"(?P<part>path|name|start|end|time_range|offset|fps|track|subtitles)(?:_time)?"
_OPTION = re.compile(rf"(?:option|opt|choice|candidate|a(?=\d)|answer(?=_?[a-z]$)){_LABEL}")
_VIEW = re.compile(rf"(?P<noun>video|camera|cam|clip|view){_LABEL}(?:_{_PART})?")
_VIEW_PART = re.compile(rf"{_PART}(?!s$){_LABEL}")

_CLOCK = r"(?:\d+:)?\d+:\d\d(?:[.,]\d+)?"
_RANGE = r" ?(?:[-–—~,;]|to) ?"
_CLOCKS = re.compile(rf"{_CLOCK}(?:{_RANGE}{_CLOCK})?")
_TIMES = re.compile(r"[\[( ]*\d(?:[-–—~,;:.\d\[\]() s]|to)*")


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{words})s?(?![a-z])")


_NAMES_OPTIONS = _any_word(
    r"opt|option|choice|candidate|alternative|distractor|foil|(?:ans|answer)_?\d"
)
_NAMES_KEY = _any_word(
    "ans|answer|correct|expected|truth|gt|gold|golden|label|target|solution|key|response|output"
    "|reference"
)
_NAMES_BOUND = re.compile(r"(?:^|_)(?:start|begin|end|stop)(?:_?\(|_frame|_ms|_min|_time|_sec|$)")
_NAMES_TIME = _any_word(
    "time|timestamp|timecode|ts|span|range|segment|interval|window|period|moment|second|sec|clip"
    "|frame|at|when|in|out"
)
_NAMES_MEASURE = _any_word("duration|length|count|num|n|total|rate|per|id|day|date|width|height")
_NAMES_SPEECH = re.compile(r"(?:subtitle|sub|transcript|transcription|asr|dialogue|vtt)s?(?:_\w+)?")
_NAMES_SOUND = re.compile(r"audios?(?:_path|_file|_?\d+)?")
_NAMES_IMAGE = _any_word("image|img|frame|photo|picture")
_AUDIO_SUFFIXES = (".wav", ".mp3", ".flac", ".m4a", ".aac", ".ogg", ".opus")
_AS_LABEL = "To keep it as a label, move it into tags, or list it as one in a benchmark.toml."
_AS_OPTIONS = ("options",), "It may hold options. If so, name it options, or A, B and so on."

Suspicion = tuple[tuple[str, ...], str]
"""The fields that a column may have been meant as, and how to make it count."""


class Gatherer:
    """Gives the rows of one file in the format's own fields."""

    def __init__(self, names: Iterable[str], drops_others: bool = False) -> None:
        self._spell = cache(column_name)
        self._letters = set(takewhile(set(map(self._spell, names)).__contains__, ascii_lowercase))
        self._drops_others = drops_others
        self.passed_over: dict[str, str] = {}
        """The columns that became tags because another one fills their field, with that field."""

    def gather(self, row: Row) -> Row:
        """Gather numbered and lettered columns into `options` and `videos`."""
        gathered = Row({}, row.where, row.decimal_comma)
        gathered.sources = row.sources
        options: dict[str, Any] = {}
        others: dict[str, Any] = {}
        views: dict[str, dict[str, Any]] = {}
        for written, value in row.items():
            name = self._spell(written)
            if is_blank(value):
                continue
            if name in FIELDS or name == DECLARED_TAGS:
                gathered[name] = value
            elif name in SYNONYMS:  # another column took its field, and it is not `choice` S
                others[name] = value
            elif name in self._letters and len(self._letters) > 1:
                options[name] = value
            elif option := _OPTION.fullmatch(name):
                options[option["label"]] = value
            elif column := _VIEW.fullmatch(name) or _VIEW_PART.fullmatch(name):
                view = views.setdefault(column["label"], {})
                view[column["part"] or "path"] = value
                if noun := column.groupdict().get("noun"):
                    view.setdefault("name", f"{noun.title()} {column['label'].upper()}")
            else:
                others[name] = value
        gathered |= {} if self._drops_others else others
        for field, columns in (("options", options), ("videos", views)):
            if columns and field in gathered:
                raise row.error(field, "It is given both here and in columns. Keep one of them.")
        if options:
            gathered["options"] = options
        if views:
            gathered["videos"] = [views[label] for label in sorted(views, key=_place)]
        return gathered

    def refuse_unused(self, row: Row) -> None:
        """Any other column becomes a tag, so one that may have been meant to count is refused."""
        for name in sorted(row.keys() - {*FIELDS, DECLARED_TAGS}):
            if (meant := _find_meant(name)) and meant not in row:
                raise row.error(name, f"Did you mean {meant!r}? If not, give it a name less alike.")
            if suspicion := _suspect(name, unpack(row[name]), row):
                fields, remedy = suspicion
                if filled := next((field for field in fields if field in row), None):
                    self.passed_over[name] = filled
                else:
                    raise row.error(name, f"{remedy} {_AS_LABEL}")


def _suspect(name: str, value: Any, row: Row) -> Suspicion | None:
    first = value[0] if isinstance(value, list) and value else value
    text = str(first).strip().lower()
    if is_video(text) and str(first) not in str(row.get("videos")):
        return (), "To show this video, name the column video_1, video_2 and so on."
    items = value.values() if isinstance(value, dict) else value
    is_list = isinstance(value, list | dict) and len(value) > 1 and "options" not in row
    if is_list and "answer" in row and row["answer"] in list(items):
        return _AS_OPTIONS
    return _suspect_text(name, text, str(value).replace("'", "").strip())


@lru_cache(maxsize=4096)
def _suspect_text(name: str, text: str, whole: str) -> Suspicion | None:
    if text.endswith(IMAGE_SUFFIXES) and _NAMES_IMAGE.search(name):
        return (), "To show this image, put it in a column named images."
    if text.endswith(_AUDIO_SUFFIXES) or _NAMES_SOUND.fullmatch(name):
        return (), "It may hold audio, which is never sent. What is said can go in subtitles."
    if text.endswith((".srt", ".vtt")) or (
        _NAMES_SPEECH.fullmatch(name) and not name.startswith("sub_")
    ):
        return ("subtitles",), "To show subtitles, name their file in a column named subtitles."
    if _may_hold_span(name, whole):
        return ("start", "end", "time_range"), (
            "To show part of a video, give start and end in seconds, or a time range such as "
            "0:40-0:50. If it is the key, name it answer."
        )
    if _NAMES_OPTIONS.search(name):
        return _AS_OPTIONS
    if _NAMES_KEY.search(name):
        return ("answer",), "It may hold the key. If so, name it answer."
    return None


def _may_hold_span(name: str, text: str) -> bool:
    if _NAMES_BOUND.search(name):
        return True
    if _NAMES_MEASURE.search(name) or _NAMES_KEY.search(name):
        return False
    return bool(_CLOCKS.fullmatch(text) or (_NAMES_TIME.search(name) and _TIMES.fullmatch(text)))


def _place(label: str) -> tuple[int, str]:
    return len(label), label


@lru_cache(maxsize=4096)
def _find_meant(name: str) -> str | None:
    word, label = re.split(r"(?=_?\d|_[a-z]$|$)", name, maxsplit=1)
    for field in ("video", "option") if label else FIELDS:
        is_close = abs(len(field) - len(word)) <= 1 and (
            sorted(field) == sorted(word)
            or difflib.SequenceMatcher(None, field, word).ratio() > 0.8
        )
        if is_close and field != word and name not in SYNONYMS:
            return field + label
    return None

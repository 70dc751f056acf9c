"""Subtitle files, and which of their lines go with the frames that a model is shown."""

import html
import io
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from crosslens.core.content import Clip, Frame, Subtitle, Timeline
from crosslens.core.errors import InputError
from crosslens.core.files import parse_json, read_text
from crosslens.core.protocol import digest
from crosslens.core.question import Question, View
from crosslens.core.values import parse_seconds, quote_value
from crosslens.media.samplers import pieces

_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\}")
_TIMES = re.compile(r"^ *\d+[:.,][\d:.,]+ *-+> *\d.*", re.MULTILINE)
_TIMES_ABOVE_TEXT = re.compile(rf"({_TIMES.pattern})\n.*\S", re.MULTILINE)
_CUE = re.compile(rf"{_TIMES.pattern}(?:\n(?!{_TIMES.pattern}).+)*", re.MULTILINE)
_REMEDY = "Each cue starts with a line such as 00:01:05.000 --> 00:01:07.500."
_SHORTEST_SECONDS = 1.0


def find_beside(video: Path) -> str:
    """Return the subtitle file that a player would load with a video, or "" if there is none."""
    beside = (video.parent / f"{video.stem}{suffix}" for suffix in (".srt", ".vtt", ".SRT", ".VTT"))
    return next((str(path) for path in beside if path.is_file()), "")


def load_subtitles(questions: Sequence[Question]) -> dict[str, tuple[Subtitle, ...]]:
    """Read each subtitle file that the questions name, and return the lines by its path."""
    views = (view for question in questions if not question.fault for view in question.views)
    paths = dict.fromkeys(view.subtitles for view in views if view.subtitles)
    if not paths:
        raise InputError(
            "None of these questions has subtitles. Put their files in place, or leave out "
            "--subtitles."
        )
    return {path: read_subtitles(Path(path)) for path in paths}


def digest_subtitles(questions: Sequence[Question], lines: Mapping[str, Sequence[Subtitle]]) -> str:
    """Return a digest of which lines go with which view, wherever and however they are stored."""
    contents = {path: digest(own) for path, own in lines.items()}
    by_question = {
        question.copy_of or question.id: [
            (contents.get(view.subtitles), float(view.subtitles_offset_seconds))
            for view in question.views
        ]
        for question in questions
    }
    return digest(by_question)


def read_subtitles(path: Path) -> tuple[Subtitle, ...]:
    """Return the lines of an SRT, WebVTT or LongVideoBench file as plain text, in order of time.

    A line whose end the file leaves open ends at infinity.
    """
    text = "\n".join(line.rstrip() or line for line in read_text(path).strip().splitlines())
    is_json = text.startswith(("[", "{")) or (text and path.suffix.lower() == ".json")
    lines = _parse_json(text, path) if is_json else _parse_cues(text, path)
    plain = (Subtitle(line.start, line.end, " ".join(line.text.split())) for line in lines)
    return tuple(sorted((line for line in plain if line.text), key=lambda line: line.start))


def _parse_cues(text: str, path: Path) -> list[Subtitle]:
    import av

    lines = []
    kind = "webvtt" if text.startswith("WEBVTT") else "srt"
    if kind == "webvtt":  # FFmpeg stops at any other block, even the padding in Netflix's files
        text = "\n\n".join(["WEBVTT", *(cue[0].lstrip() for cue in _CUE.finditer(text))])
    try:
        with av.open(io.BytesIO(f"{text}\n".encode()), "r", format=kind) as container:
            for packet in container.demux():
                if packet.size and packet.pts is not None:  # both formats count milliseconds
                    start, end = packet.pts, packet.pts + (packet.duration or 0)
                    words = html.unescape(_MARKUP.sub("", bytes(packet).decode()))
                    lines.append(Subtitle(start / 1000, end / 1000, words))
    except av.FFmpegError as error:
        raise InputError(f"{path} cannot be read as subtitles: {error.strerror}.") from None
    # Where FFmpeg cannot read a cue's times, it takes them for text or passes over the rest.
    cues = list(dict.fromkeys(_TIMES_ABOVE_TEXT.findall(text)))
    unread = [times[0] for line in lines if (times := _TIMES.search(line.text))]
    if unread := unread or cues[len(lines) :]:
        raise InputError(f"{path}: the cue {quote_value(unread[0])} cannot be read. {_REMEDY}")
    if kind == "srt" and text and not _TIMES.search(text):
        raise InputError(f"{path} has no times in SRT's or WebVTT's form. {_REMEDY}")
    return lines


def _parse_json(text: str, path: Path) -> Iterator[Subtitle]:
    rows = parse_json(text, str(path))
    for number, row in enumerate(rows if isinstance(rows, list) else [None], 1):
        try:
            yield _parse_row(row)
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f'{path}, line {number} of the subtitles: a list is expected of {{"start", "end", '
                '"line"} or of {"timestamp": [start, end], "text"}.'
            ) from None


def _parse_row(row: Any) -> Subtitle:
    start, end = row["timestamp"] if "timestamp" in row else (row["start"], row["end"])
    words = row["line"] if "line" in row else row["text"]
    stop = math.inf if end is None else parse_seconds(end)
    return Subtitle(parse_seconds(start), stop, "" if words is None else str(words))


def lines_in_view(
    lines: Sequence[Subtitle], view: View, timeline: Timeline
) -> tuple[Subtitle, ...]:
    """Return the lines that are on screen during a view's spans, in the video's own time."""
    shift, spans = view.subtitles_offset_seconds, pieces(view, timeline)
    found = []
    for line in lines:
        start = line.start + shift
        end = timeline.duration_seconds if math.isinf(line.end) else line.end + shift
        first, last = _widen(shifted := Subtitle(start, end, line.text))
        if any(first < stop and last > begin for begin, stop in spans):
            found.append(shifted)
    return tuple(found)


def lines_at_frames(clip: Clip) -> list[Subtitle]:
    """Return each line that is on screen at one of the clip's frames, as Video-MME does."""
    times = sorted(frame.seconds for frame in clip.frames)
    return [
        line
        for line in clip.subtitles
        if bisect_left(times, line.start) < bisect_left(times, line.end)
    ]


def interleave_lines(clip: Clip) -> list[Frame | Subtitle]:
    """Return the clip's frames with lines between them, as LongVideoBench does.

    A line follows the last frame at or before its middle. It is left out unless a frame falls
    within it, for which a short line counts as lasting a second.
    """
    times = [frame.seconds for frame in clip.frames]
    parts: list[Frame | Subtitle] = []
    placed = 0
    for line in clip.subtitles:
        middle = (line.start + line.end) / 2
        before = max(placed, bisect_right(times, middle))
        parts += clip.frames[placed:before]
        placed = before
        start, end = _widen(line)
        if bisect_right(times, start) < bisect_left(times, end):
            parts.append(line)
    return [*parts, *clip.frames[placed:]]


def _widen(line: Subtitle) -> tuple[float, float]:
    spare = max(0.0, _SHORTEST_SECONDS - (line.end - line.start)) / 2
    return line.start - spare, line.end + spare

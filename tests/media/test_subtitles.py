import json
import random

import pytest

from crosslens.core import Clip, Frame, InputError, Render, Span, Timeline, Video, View
from crosslens.core.content import Subtitle
from crosslens.media.subtitles import (
    interleave_lines,
    lines_at_frames,
    lines_in_view,
    read_subtitles,
)

LINES = (Subtitle(1.5, 3.0, "Stop & wait, 门口"), Subtitle(65.0, 67.25, "Gate 12"))
SRT = (
    '1\n00:00:01,500 --> 00:00:03,000\n<font color="white">Stop & wait,</font>\n门口\n\n'
    "2\n00:00:04,000 --> 00:00:05,000\n\n"
    "3\n00:01:05,000 --> 00:01:07,250\n{\\an8}<i>Gate</i> 12\n"
)
FILES = {
    "a.srt": SRT,
    "windows.SRT": "\ufeff\r\n" + SRT.replace("\n", "\r\n"),
    "spaces.srt": SRT.replace("\n", "  \n"),
    "points.srt": SRT.replace(",500", ".500").replace(",000", ".000"),
    "a.vtt": "WEBVTT - a title\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nfirst\n"
    "00:01.500 --> 00:03.000 align:start\n<v Guard>Stop &amp; <00:02.000><c>wait,</c>\n门口\n\n"
    "NOTE not spoken\n\n   \n\n  \nsecond\n00:01:05.000 --> 00:01:07.250\nGate 12",
    "lines.json": json.dumps(
        [
            {"start": "00:01:05.000", "end": "00:01:07.250", "line": "Gate 12"},
            {"start": "00:00:01.500", "end": "00:00:03.000", "line": "Stop & wait,\n门口"},
        ]
    ),
    "whisper.json": json.dumps([{"timestamp": [x.start, x.end], "text": x.text} for x in LINES]),
}
TIMELINE = Timeline([n / 10 for n in range(1000)], 10, 8, 8)


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_plain_lines(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name].encode())
    assert read_subtitles(tmp_path / name) == LINES


@pytest.mark.parametrize("text", ["", "WEBVTT\n", "[]"])
def test_a_silent_video_has_no_lines(tmp_path, text):
    (tmp_path / "a.srt").write_text(text)
    assert read_subtitles(tmp_path / "a.srt") == ()


@pytest.mark.parametrize(
    "text",
    [
        "A transcript without times.",
        SRT.replace("00:01:05,000 -->", "1:05 -->"),
        FILES["a.vtt"].replace("00:01.500", "1,5"),
        '[{"start": 1, "line": "no end"}]',
        '{"segments": []}',
    ],
)
def test_no_line_is_lost_in_silence(tmp_path, text):
    (tmp_path / "a.srt").write_text(text)
    with pytest.raises(InputError, match=r"a\.srt"):
        read_subtitles(tmp_path / "a.srt")


def test_a_view_has_the_lines_of_its_spans_in_the_videos_time(tmp_path):
    rows = [{"timestamp": t, "text": str(t[0])} for t in ([1, 2], [11, 13], [30, 31], [95, None])]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    view = View("a", Video("a"), (Span(0, 5), Span(80)), subtitles_offset_seconds=-10)
    assert lines_in_view(read_subtitles(tmp_path / "a.json"), view, TIMELINE) == (
        Subtitle(1, 3, "11"),
        Subtitle(85, 100, "95"),
    )


def clip_of(times, lines):
    frames = tuple(Frame(Video("a"), round(time * 10), time, Render()) for time in times)
    return Clip(View("a", Video("a")), TIMELINE, frames, tuple(lines))


def test_lines_stand_between_the_frames_around_their_middles():
    spans = {"a": (1, 11), "between": (12, 19), "short": (20.2, 20.4), "last": (29, 33)}
    clip = clip_of([0, 10, 20, 30], [Subtitle(*span, text) for text, span in spans.items()])
    parts = [p.seconds if isinstance(p, Frame) else p.text for p in interleave_lines(clip)]
    assert parts == [0, "a", 10, 20, "short", 30, "last"]


def test_lines_at_frames_are_those_on_screen():
    generator = random.Random(0)
    for _ in range(50):
        starts = sorted(generator.randrange(40) for _ in range(10))
        lines = [Subtitle(start, start + generator.randrange(4), "") for start in starts]
        times = sorted(generator.sample(range(40), 8))
        on_screen = [x for x in lines if any(x.start <= time < x.end for time in times)]
        assert lines_at_frames(clip_of(times, lines)) == on_screen

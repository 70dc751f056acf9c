"""Spans and keys that are typed as the time of day that a recorder shows."""

import pytest

from crosslens.core import InputError, Span
from tests.benchmarks.test_inference import CUSTOM, ask
from tests.support.videos import read_frame, write_video


@pytest.fixture
def site(tmp_path):
    """Door runs from 09:59:50 to 10:00:10, and yard from 09:59:57 to 10:00:07."""
    for name in ("door/20260314_095950", "door/20260314_100000", "yard/20260314_095957"):
        write_video(tmp_path / f"{name}.mp4", 10, fps=1)
    return tmp_path


def load(folder, row):
    (folder / "questions.csv").write_text(f"videos,from,to,question,answer\n{row}")
    (question,) = CUSTOM.load(folder, CUSTOM.defaults)
    return question


def test_the_frames_and_the_key_are_those_of_that_time_of_day(site):
    table = "videos,from,to,question,answer\ndoor; yard,10:00:00,10:00:05,When is it?,10:00:04"
    summary, (request,) = ask(site, table, "14", frames=4)
    assert [read_frame(image.data)[1] for image in request.images] == [0, 5, 3, 8]
    assert summary.scores["overall"].value == 1


def test_a_span_may_begin_before_a_camera_does(site):
    question = load(site, "door; yard,9:59:00,10:00:00,When is it?,09:59:52-09:59:58")
    assert [view.spans for view in question.views] == [(Span(0, 10),), (Span(0, 3),)]
    assert [view.offset_seconds for view in question.views] == [0, 7]
    assert (question.answer, question.tags) == ([2, 8], {})


def test_elapsed_times_and_words_stay(site):
    question = load(site, "door,0:00:02,0:00:09,What does the clock show?,10:00:04")
    assert (question.views[0].spans, question.answer) == ((Span(2, 9),), "10:00:04")


def test_footage_may_pass_midnight(tmp_path):
    write_video(tmp_path / "20260314_235955.mp4", 10, fps=1)
    assert load(tmp_path, "20260314_235955.mp4,,,When is it?,23:59:58").answer == 3
    with pytest.raises(InputError, match="7 for the time of day, or else 2"):
        load(tmp_path, "20260314_235955.mp4,,,When is it?,00:00:02")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("door; yard,9:59:51,9:59:55,Who?,Ann", "Video 2 was not recording"),
        ("door,9:59:51,9:59:55,When is it?,0:03", "Only some of the row's times"),
        ("door; yard,2,5,Who?,Ann", "one span would show other moments in each"),
        ("night,,,When is it?,1:30:00", "1800 for the time of day, or else 5400"),
    ],
)
def test_what_has_no_one_meaning_is_refused(site, row, message):
    for name in ("20260314_010000", "20260314_030000"):
        write_video(site / f"night/{name}.mp4", 2, fps=1)
    with pytest.raises(InputError, match=message):
        load(site, row)

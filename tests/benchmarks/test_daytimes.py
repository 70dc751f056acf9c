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


@pytest.mark.parametrize(
    ("offsets", "key"), [("0,7", 14), ("100,107.5", 114), ("9:59:50,9:59:57", 36004)]
)
def test_offsets_that_agree_with_the_names_are_kept(site, offsets, key):
    table = "video_1,video_2,offset_1,offset_2,from,question,answer\n"
    table += "door,yard,{},10:00:00,When is it?,10:00:04"
    (site / "questions.csv").write_text(table.format(offsets))
    (question,) = CUSTOM.load(site, CUSTOM.defaults)
    assert question.answer == key
    assert [view.spans[0].start_seconds for view in question.views] == pytest.approx(
        [10, 3], abs=0.5
    )
    (site / "questions.csv").write_text(table.format("0,3"))
    with pytest.raises(InputError, match="unclear by which camera's clock"):
        CUSTOM.load(site, CUSTOM.defaults)


@pytest.mark.parametrize(
    ("key", "reply"), [("10:00:04", "10:00:05"), ("9:59:58-10:00:04", "9:59:58 to 10:00:04")]
)
def test_a_reply_may_be_a_time_of_day_too(site, key, reply):
    summary, _ = ask(site, f"videos,question,answer\ndoor,When is it?,{key}", reply, frames=2)
    assert summary.scores["overall"].value == 1


@pytest.mark.parametrize(("videos", "seconds"), [("yard", 7), ("door; yard", 14)])
def test_a_time_of_day_in_the_words_is_explained(site, videos, seconds):
    table = f"videos,question,A,B,answer\n{videos},When does it go?,10:00:04,11:00:00,A"
    _, (request,) = ask(site, table, frames=4)
    assert f"When does it go? (10:00:04 = {seconds} s)\nA. 10:00:04" in request.text
    assert "[0.0 s]" in request.text


def test_the_half_of_the_day_counts(tmp_path):
    write_video(tmp_path / "20260314_142500.mp4", 10, fps=1)
    question = load(tmp_path, "20260314_142500.mp4,,,Who at 2:25:03 PM or 2:25:04 AM?,Ann")
    assert question.text.endswith("? (2:25:03 PM = 3 s)")


def test_the_time_on_a_clock_is_not_given_away(site):
    assert load(site, "door,,,Does the clock show 10:00:04?,yes").text.endswith("?")


def test_hours_and_minutes_are_not_taken_for_minutes_and_seconds(tmp_path):
    for name in ("hour/20260314_100000", "hour/20260314_105900", "short/20260314_100000",
                 "short/20260314_100600"):  # fmt: skip
        write_video(tmp_path / f"{name}.mp4", 2, fps=1)
    assert load(tmp_path, "short,10:01,10:05,Who?,Ann").views[0].spans == (Span(60, 300),)
    with pytest.raises(InputError, match="60 for the time of day, or else 601"):
        load(tmp_path, "hour,10:01,10:05,Who?,Ann")
    table = "videos,from,to,question\nhour,10:01,10:05,Who?\nhour,42:10,42:30,Who?"
    (tmp_path / "questions.csv").write_text(table)
    assert CUSTOM.load(tmp_path, CUSTOM.defaults)[0].views[0].spans == (Span(601, 605),)

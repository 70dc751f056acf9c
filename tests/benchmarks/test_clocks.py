"""Cameras whose files' names say when they start."""

from dataclasses import replace

import pytest

import crosslens
from crosslens.core.options import AskOptions
from crosslens.engine import make_job
from crosslens.runs.earlier_kinds import keep_earlier_kinds
from tests.support.jobs import write_rows
from tests.support.videos import read_frame, read_grid, write_video

YES = {"question": "Does a van pass?", "answer": "yes"}


def film(folder, *names):
    """Each file is 6 s long, and each folder another camera."""
    cameras = list(dict.fromkeys(name.split("/")[0] for name in names))
    for name in names:
        camera, time = name.split("/")
        path = folder / camera / f"20240131_{time}.mp4"
        write_video(path, 60, camera=cameras.index(camera), size=(320, 240))
    return cameras


def ask(folder, row, **options):
    seen = []
    data = write_rows(folder / "q.jsonl", [row])
    model = lambda request: seen.append(request) or "Yes"  # noqa: E731
    assert crosslens.run("custom", data=data, model=model, out=folder / "run", **options).complete
    return seen[0]


@pytest.mark.parametrize(
    ("files", "starts"),
    [
        (["gate/142500", "yard/142504"], [0, 4]),
        (["gate/142503", "yard/142500", "hall/142502"], [3, 0, 2]),
        (["gate/142500", "gate/142506", "yard/142510"], [0, 10]),
        (["gate/122500", "gate/142500", "yard/142502"], [0, 7202]),
        (["gate/142500", "yard/142501"], [0, 0]),  # names count whole seconds
        (["gate/142500", "yard/142506"], [0, 0]),  # one clip after another
        (["gate/142500", "yard/142503", "hall/152500"], [0, 0, 0]),
    ],
)
def test_cameras_that_run_together_share_a_clock(tmp_path, files, starts):
    request = ask(tmp_path, YES | {"videos": film(tmp_path, *files)}, frames=6)

    first = {read_frame(frame.data)[0]: frame.seconds for frame in reversed(request.frames)}
    assert [first[camera] for camera in range(len(starts))] == starts


def test_a_grid_shows_one_moment(tmp_path):
    videos = film(tmp_path, "gate/142500", "yard/142504")
    request = ask(tmp_path, YES | {"videos": videos}, frames=4, sampler="stitched")

    for grid in request.frames:
        (_, gate), (_, yard) = read_grid(grid.data, 2)
        assert gate - yard == 40


@pytest.mark.parametrize(
    "stated",
    [{"offset": 0}, {"videos": ["gate", {"path": "yard", "Offset": 0}]}],
)
def test_an_offset_of_zero_keeps_each_own_clock(tmp_path, stated):
    row = {"videos": film(tmp_path, "gate/142500", "yard/142504"), "question": "When does it go?"}
    request = ask(tmp_path, row | {"answer": "0:03"} | stated, frames=4)

    assert [frame.seconds for frame in request.frames] == [0, 5.9, 0, 5.9]


@pytest.mark.parametrize(
    "timed",
    [
        {"question": "When is the gate open?", "answer": "0:02-0:05"},
        {"question": "Is the gate open at 0:03?", "answer": "yes"},
        {"question": "When?", "options": ["After 2 s", "Never"], "answer": "A"},
    ],
)
def test_a_time_that_fits_either_clock_is_refused(tmp_path, timed):
    videos = film(tmp_path, "gate/142500", "yard/142504")

    with pytest.raises(crosslens.InputError, match="0 s for Video 1, 4 s for Video 2"):
        ask(tmp_path, timed | {"videos": videos})


def test_one_question_is_asked_on_the_shared_clock_too(tmp_path):
    videos = [tmp_path / name for name in film(tmp_path, "gate/142500", "yard/142504")]
    seen = []
    crosslens.ask(videos, "When?", model=lambda request: seen.append(request) or "5", frames=4)
    assert [frame.seconds for frame in seen[0].frames] == pytest.approx([0, 5.9, 4, 9.9])


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("Which video starts first?", 0),
        ("Which clip was recorded later?", 0),
        ("Put the clips in chronological order.", 0),
        ("Are the cameras synchronised?", 0),
        ("Which camera sees the van first?", 4),
    ],
)
def test_offsets_do_not_give_an_answer_away(tmp_path, text, start):
    row = {"videos": film(tmp_path, "gate/142500", "yard/142504"), "question": text}
    request = ask(tmp_path, row | {"options": ["One", "Two"], "answer": "A"}, frames=4)
    assert request.frames[2].seconds == start


@pytest.mark.parametrize(
    ("name", "start"),
    [("VID_20240131_142504", 4), ("PXL_20240131_142504123", 0), ("signal-2024-01-31-142504", 0)],
)
def test_a_name_by_another_clock_gives_no_offset(tmp_path, name, start):
    write_video(tmp_path / f"{name}.mp4", 60)
    request = ask(
        tmp_path, YES | {"videos": [*film(tmp_path, "gate/142500"), f"{name}.mp4"]}, frames=4
    )
    assert request.frames[2].seconds == start


def test_a_run_from_before_cameras_were_aligned_keeps_its_questions(tmp_path):
    videos = film(tmp_path, "gate/142500", "yard/142504")
    row = {"videos": videos, "question": "How full is it at 14:25:05?", "answer": "40%"}
    data = write_rows(tmp_path / "q.jsonl", [row])
    job = make_job("custom", AskOptions.parse({}), {})
    (now,) = job.benchmark.load(data, job.protocol)
    views = tuple(replace(view, offset_seconds=0.0) for view in now.views)
    was = replace(now, kind="open", text=row["question"], answer="40%", views=views, details={})

    assert now.text == "How full is it at 14:25:05? (in %) (14:25:05 = 5 s)"
    kept = keep_earlier_kinds(job.select(job.protocol, [now]), job.select(job.protocol, [was]))
    assert list(kept.questions) == [was]
    write_rows(data, [row | {"videos": ["gate", {"path": "yard", "offset": 4}]}])
    stated = job.select(job.protocol, job.benchmark.load(data, job.protocol))
    kept = keep_earlier_kinds(stated, job.select(job.protocol, [was]))
    assert kept.questions[0].views[1].offset_seconds == 4

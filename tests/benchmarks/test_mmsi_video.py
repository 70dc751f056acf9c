import json
import re
import shutil

import numpy as np
import pytest

import crosslens
from crosslens import InputError
from crosslens.benchmarks.mmsi_video import MMSIVideo
from crosslens.benchmarks.mmsi_video.questions import TYPES
from crosslens.benchmarks.mmsi_video.results import authors_letter
from tests.support.image_lists import mmsi_row, write_mmsi
from tests.support.jobs import cli, load_job, write_json
from tests.support.server import Server, error
from tests.support.videos import image_size, read_frame, read_grid


@pytest.fixture
def ask(tmp_path):
    """Run rows against a script, and return the summary and the requests."""

    def run(rows, script=lambda request: "B", size=(128, 96), out="run", **options):
        data = write_mmsi(tmp_path / "data", rows, size)
        with Server(script) as server:
            options |= {"model": "openai/m", "base_url": server.url, "concurrency": 1}
            summary = crosslens.run("mmsi-video", data=data, out=tmp_path / out, **options)
        return summary, server.requests

    return run


def seen(request):
    return [part if isinstance(part, str) else read_frame(part) for part in request.parts]


def questions(folder, rows, **options):
    return load_job("mmsi-video", write_mmsi(folder, rows, None), options).questions


def imported(folder, rows, replies):
    data = write_mmsi(folder / "data", rows, None)
    for row, reply in zip(rows, replies, strict=False):
        write_json(folder / "output/Uniform-50/m" / f"{row['id']}.json", row | {"response": reply})
    return crosslens.import_replies(
        "mmsi-video", data=data, replies=folder / "output", out=folder / "run"
    )


def test_the_rows_wording_is_sent_with_stored_frames_at_the_markers(ask, tmp_path):
    row = mmsi_row(0, (2, 1), images=1)
    summary, (request,) = ask([row])
    assert request.system == "You watch clips."
    assert seen(request) == [
        "Think about space. Clip 1: ", (0, 0), (0, 1), "\nClip 2: ", (1, 0), "\nWhere is door 0 ",
        (9, 0), "?\nA. left\nB. right\nC. ahead\nD. behind\n" + row["format_prompt"],
    ]  # fmt: skip
    assert request.images[1] == (tmp_path / "data/frames" / row["frames_list"][0][1]).read_bytes()
    assert request.body["messages"][1]["content"][1]["image_url"]["detail"] == "low"
    assert "temperature" not in request.body
    assert summary.protocol.prompts.startswith("authors:")


def test_an_image_before_the_video_keeps_its_place(ask):
    _, (request,) = ask([mmsi_row(0, (2,), images=1, user_prompt="Find <image> in <video>")])
    assert list(map(read_frame, request.images)) == [(9, 0), (0, 0), (0, 1)]


@pytest.mark.parametrize(
    ("options", "pictures"),
    [
        ({"view": "2"}, ["Think about space. Clip 1: \nClip 2: ", (1, 0), (9, 0)]),
        ({"drop_view": "2"}, ["Think about space. Clip 1: ", (0, 0), (0, 1), (9, 0)]),
    ],
)
def test_a_hidden_clip_leaves_the_others_at_their_markers(ask, options, pictures):
    _, (request,) = ask([mmsi_row(0, (2, 1), images=1)], **options)
    first, *rest = seen(request)
    assert [first, *(part for part in rest if not isinstance(part, str))] == pictures


def test_blind_leaves_no_picture_and_no_marker(ask):
    _, (request,) = ask([mmsi_row(0, (2, 1), images=1)], blind=True)
    assert not request.images
    assert "<" not in request.text


def test_grids_stand_at_the_first_marker(ask):
    _, (request,) = ask([mmsi_row(0, (2, 2), images=1)], size=(320, 240), sampler="stitched")
    *grids, reference = request.images
    assert [read_grid(grid, 2) for grid in grids] == [[(0, 0), (1, 0)], [(0, 1), (1, 1)]]
    assert read_frame(reference) == (9, 0)
    assert "Clip 2: (see the cells labelled Video 2)" in request.text


def test_rotation_moves_the_options_inside_the_prompt(ask):
    def knows(request):
        return re.findall(r"^([A-D])\. right$", request.text, re.MULTILINE)[-1]

    row = mmsi_row(0, question="Sign A. left and sign C. ahead: which way?")
    summary, requests = ask([row], knows, rotate=True)
    assert sorted(map(knows, requests)) == list("ABCD")
    assert all(row["ori_question"] in request.text for request in requests)
    assert summary.scores["circular/overall"].value == 1


def test_options_that_are_images_move_with_their_images(ask):
    row = mmsi_row(0, (1,), images=2, question="Which?", options=["<image>", "<image>"])
    summary, requests = ask(
        [row], lambda request: "AB"[list(map(read_frame, request.images[1:])).index((9, 1))],
        rotate=True,
    )  # fmt: skip
    assert requests[0].images[1:] == requests[1].images[:0:-1]
    assert summary.scores["circular/overall"].value == 1


def test_options_that_are_not_in_the_prompt_are_not_rotated(ask):
    summary, requests = ask([mmsi_row(0, user_prompt="<video> Pick one.")], rotate=True)
    assert not requests
    assert "cannot be rotated" in next(iter(summary.problems))


def test_sampling_joins_the_clips_and_gives_each_a_frame(tmp_path):
    random = np.random.default_rng(0)
    shapes = [tuple(map(int, random.integers(1, 180, random.integers(1, 3)))) for _ in range(40)]
    loaded = questions(tmp_path, [mmsi_row(n, shape) for n, shape in enumerate(shapes)])
    for question, shape in zip(loaded, shapes, strict=True):
        joined = [(view, index) for view, length in enumerate(shape) for index in range(length)]
        for budget in (1, 2, 10, 50, 300):
            due = joined
            if len(joined) > budget:
                places = np.arange(budget) * ((len(joined) - 1) / max(1, budget - 1))
                due = [joined[place] for place in places.astype(int)]
            for view in range(len(shape)):
                mine = [index for clip, index in due if clip == view] or [0]
                assert list(MMSIVideo().sample(question, view, None, budget)) == mine


def test_the_authors_rounding_is_kept(tmp_path):
    loaded = questions(tmp_path, [mmsi_row(n, (n,)) for n in range(51, 365)])
    lasts = {len(q.views[0].video.images): MMSIVideo().sample(q, 0, None, 50)[-1] for q in loaded}
    assert lasts[100] == 98
    assert sum(last != total - 1 for total, last in lasts.items()) == 20


def test_sufficient_coverage_reports_the_rows_that_it_cuts(tmp_path, capsys):
    loaded = questions(tmp_path, [mmsi_row(0, (300,)), mmsi_row(1, (200, 101))], frames=300)
    assert [question.tags["coverage"] for question in loaded] == ["whole", "cut"]
    assert "1 question(s) have over 300 frames" in capsys.readouterr().err


def test_frames_shrink_only_when_asked(ask):
    _, (stored,) = ask([mmsi_row(0, (1,))], size=(640, 480), frames=300)
    _, (shrunk,) = ask([mmsi_row(0, (1,))], size=None, out="small", max_pixels=153_600)
    assert [image_size(request.images[0]) for request in (stored, shrunk)] == [
        (640, 480),
        (452, 339),
    ]


def test_frame_times_come_from_names_or_else_the_base_rate(tmp_path):
    unnamed = mmsi_row(1, frames_list=[["x/frame_15_0.jpg", "x/frame_15_1.jpg"]])
    loaded = questions(tmp_path, [mmsi_row(0, (130,)), unnamed])
    assert [question.views[0].video.fps for question in loaded] == [2, 4]


def test_a_missing_frame_is_never_sent_as_text(ask):
    with pytest.raises(InputError, match="missing"):
        ask([mmsi_row(0)], size=None)


def test_a_failure_is_no_reply_and_is_asked_again(ask):
    rows = [mmsi_row(0), mmsi_row(1)]
    first, _ = ask(rows, lambda request: error(400) if "door 1" in request.text else "B")
    second, requests = ask(rows, size=None)
    assert (first.counts["failed"], first.scores["overall"].value) == (1, 0.5)
    assert (len(requests), second.scores["overall"].value) == (1, 1)


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("B", "B"), ("B. right", "B"), ('{"answer": "B", "reason": "x"}', "B"),
        ("<answer>B</answer>", "B"), ("The answer is B.", "B"), ("So \\boxed{ 'B' }", "B"),
        ("Answer: A. No, Answer: B", "B"), ('{"answer": "B"}', "B}"), ("(B)", "(B)"),
        ("B, since no answer fits better", ""), ("\\boxed{A} or \\boxed{B}", "A"),
    ],
)  # fmt: skip
def test_the_authors_extractor(reply, letter):
    assert authors_letter(reply) == letter


def test_replies_that_the_authors_misread_count_only_in_value(tmp_path):
    replies = [
        '{"answer": "B"}', "(B)", "**B**", "B) right", "Answer: B\nIt is by the window.",
        "The door is by the window. <answer>B</answer>",
        "At first no answer seemed to fit. Answer: B",
        "Perhaps \\boxed{A}. Looking again, \\boxed{B}",
        "I thought the answer is A. Final Answer: B",
    ]  # fmt: skip
    overall = imported(tmp_path, [mmsi_row(n) for n in range(9)], replies).scores["overall"]
    assert (overall.value, overall.authors_rule) == (1, 0)


def test_absent_files_and_stored_crashes_stay_in_the_denominator(tmp_path):
    summary = imported(
        tmp_path, [mmsi_row(n) for n in range(4)], ["B", "error", "CUDA out of memory."]
    )
    assert (summary.counts["failed"], summary.scores["overall"].value) == (3, 0.25)
    assert "prediction" not in summary.scores

    files = crosslens.export(tmp_path / "run", format="authors", to=tmp_path / "theirs")
    rows = [json.loads(file.read_text()) for file in files]
    assert [row["response"] for row in rows] == ["B", "", "", ""]
    assert (
        rows[0].items()
        >= {k: mmsi_row(0)[k] for k in ("type", "user_prompt", "ground_truth")}.items()
    )
    again = crosslens.import_replies(
        "mmsi-video", data=tmp_path / "data", replies=tmp_path / "theirs", out=tmp_path / "again"
    )
    assert (again.counts, again.scores) == (summary.counts, summary.scores)
    with pytest.raises(InputError, match="holds other files"):
        crosslens.export(tmp_path / "run", format="authors", to=tmp_path / "data")


def test_scores_are_pooled_by_category_type_and_sub_benchmark(tmp_path, shared):
    shutil.copytree(shared / "mmsi-video/meta_data", tmp_path / "data/meta_data")
    names = [*TYPES.values(), "(Cross-Video) Memory Update"]
    rows = [mmsi_row(n, (1,), type=names[n % 14]) for n in range(1106)]
    robot = json.loads((tmp_path / "data/meta_data/robot_bench.json").read_text())
    replies = [{"id": r["id"], "response": "AB"[r["id"] in robot["Navigation"]]} for r in rows]
    scores = crosslens.import_replies(
        "mmsi-video", data=write_mmsi(tmp_path / "data", rows, None), out=tmp_path / "run",
        replies=write_json(tmp_path / "replies.json", replies),
    ).scores  # fmt: skip
    sizes = {name: score.n for name, score in scores.items()}
    assert sizes.items() >= {
        "overall": 1106, "spatial-construction": 6 * 79, "cross-video": 3 * 79, "planning": 79,
        "memory-update": 2 * 79, "indoor_perception_bench": 523, "robot_bench": 204,
        "ground_bench/Time Localization": 54, "easy2hard_bench/level_2": 400,
    }.items()  # fmt: skip
    assert scores["robot_bench"].value == pytest.approx(107 / 204)
    assert {name for row in MMSIVideo().published() for name in row.scores} <= scores.keys()
    only = load_job("mmsi-video", tmp_path / "data", {"settings": {"bench": "ground_bench"}})
    assert len(only.questions) == 335


def test_bad_rows_are_named(tmp_path):
    rows = [mmsi_row(0, type="Planing"), mmsi_row(1, ground_truth="E"), mmsi_row(2, id="../x")]
    with pytest.raises(InputError, match=r"(?s)item 1.*'Planning'.*item 2.*A to D.*item 3.*'id'"):
        questions(tmp_path, rows)
    (question,) = questions(tmp_path, [mmsi_row(0, ref_images=["a.jpg"])])
    assert "0 <image> marker(s)" in question.fault


def test_the_authors_flags_work(tmp_path):
    write_mmsi(tmp_path / "data", [mmsi_row(0, (9,))])
    with Server(lambda request: "B") as server:
        flags = ["--model_name", "GPT-4o", "--setting", "Uniform-3", "--save_dir", "output"]
        done = cli("run", "mmsi-video", *flags, "--base-url", server.url, cwd=tmp_path)
    (request,) = server.requests
    assert (done.returncode, request.model) == (0, "gpt-4o")
    assert list(map(read_frame, request.images)) == [(0, 0), (0, 4), (0, 8)]
    written = tmp_path / "output/Uniform-3/gpt-4o/question_0000.json"
    assert json.loads(written.read_text())["response"] == "B"
    assert MMSIVideo.flags["--setting"]("Sufficient-Coverage") == {"frames": 300}


def test_an_import_records_the_frame_budget_and_never_mixes_two(tmp_path):
    rows = [mmsi_row(0, max_frame=300), mmsi_row(1, max_frame=50)]
    assert imported(tmp_path / "one", rows[:1], "B").protocol.frames == 300
    with pytest.raises(InputError, match="mixes runs with 50, 300 frames"):
        imported(tmp_path / "two", rows, "BB")

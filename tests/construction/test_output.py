import json
from functools import partial

import av
import pytest
from PIL import Image

from crosslens.benchmarks.crossview import CrossView
from crosslens.benchmarks.custom.questions import question_rows, questions_of
from crosslens.construction import generate
from crosslens.core import InputError, Protocol
from tests.construction import samples
from tests.construction.samples import rows_of, write_rows

small = partial(generate, "simulated", scenes=1, render=False, families="summarization")


def test_the_output_loads_as_a_custom_benchmark(simulated):
    rows = rows_of(simulated)
    questions = questions_of(question_rows(simulated / "questions.jsonl"), simulated)
    assert [(q.id, q.kind, q.answer, list(q.options)) for q in questions] == [
        (row["id"], row["kind"], row["answer"], row.get("options", [])) for row in rows
    ]
    assert questions[0].views[0].video.path == str(simulated / rows[0]["videos"][0]["path"])


def test_crossview_s_layout_loads_and_says_which_part_is_meant(tmp_path):
    small(out=tmp_path, families="event_ordering=8,localisation=4", crossview=True)
    questions = CrossView().load(tmp_path / "crossview", Protocol())
    rows = [row for row in rows_of(tmp_path) if row["task"] == "event_ordering"]
    assert [(q.answer, list(q.options)) for q in questions] == [
        (row["answer"], row["options"]) for row in rows
    ]
    for question, row in zip(questions, rows, strict=True):
        start, end = row["videos"][0]["start"], row["videos"][0]["end"]
        assert (f"from {start:g} s to {end:g} s" in question.text) == ((start, end) != (0, 36))
        assert [view.name for view in question.views] == [video["name"] for video in row["videos"]]
    small(out=tmp_path)
    assert not list(tmp_path.rglob("qa_*.json"))


def test_crossview_s_layout_gets_a_video_for_each_list_of_images(tmp_path):
    root = samples.nuscenes(tmp_path / "data", scenes=1, frames=2)
    for shot in json.loads((root / "v1.0-mini/sample_data.json").read_text()):
        (root / shot["filename"]).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (64, 36), "red").save(root / shot["filename"])
    generate("nuscenes", data=root, out=tmp_path, families="spatial=1", crossview=True)
    (question,) = CrossView().load(tmp_path / "crossview", Protocol())
    with av.open(question.views[0].video.path) as video:
        assert [frame.to_image().getpixel((9, 9))[0] > 240 for frame in video.decode()] == [
            True
        ] * 2


def test_counts_and_forms_can_be_chosen(tmp_path):
    result = small(out=tmp_path, families=["localisation.camera=6", "Event-Ordering"], per_family=9)
    assert result.counts == {"localisation": 6, "event_ordering": 9}
    assert {row["tags"]["form"] for row in rows_of(tmp_path)[:6]} == {"localisation.camera"}


def test_the_paper_s_preset_asks_for_the_paper_s_families(tmp_path):
    result = generate(
        "agibot", data=samples.agibot(tmp_path, 1), out=tmp_path / "o", preset="paper"
    )
    assert set(result.counts) == {"temporal", "event_ordering", "summarization"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"families": "temporl"}, "Did you mean 'temporal'"),
        ({"families": "spatial=-1"}, "whole number"),
        ({"test_share": 0.5}, "at least two scenes"),
        ({"cameras": 1, "families": "counting"}, "counting: there is only one camera"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        small(out=tmp_path, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("work", ["review decisions", "edited", "not generated"])
def test_a_person_s_work_is_replaced_only_on_request(work, tmp_path):
    small(out=tmp_path)
    small(out=tmp_path, seed=1)
    if work == "review decisions":
        (tmp_path / "review.jsonl").write_text("{}\n")
    elif work == "edited":
        write_rows(tmp_path, rows_of(tmp_path)[1:])
    else:
        (tmp_path / "generation.json").unlink()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=work):
        small(out=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    small(out=tmp_path, overwrite=True)
    assert rows_of(tmp_path)[0]["group"] == "simulated-0-001"


def test_ids_in_the_data_never_name_a_file(tmp_path):
    root = samples.agibot(tmp_path / "a/b/data", episodes=1)
    path = root / "task_info/task_327.json"
    path.write_text(path.read_text().replace('"episode_id": 600', '"episode_id": "../../../../x"'))
    before, out = set(tmp_path.rglob("*")), tmp_path / "a/b/out"
    generate("agibot", data=root, out=out, families="summarization", crossview=True)
    assert all(path.is_relative_to(out) for path in set(tmp_path.rglob("*")) - before)

import csv
import json
import statistics

import numpy as np
import pytest

import crosslens
from crosslens import InputError
from crosslens.benchmarks import find_benchmark
from crosslens.benchmarks.clip_cc.files import read_clips, read_predictions
from tests.support.embeddings import (
    PREDICTIONS,
    REFERENCES,
    embeddings,
    word_counts,
    write_references,
)
from tests.support.jobs import write_json
from tests.support.server import Server
from tests.support.videos import read_frame, write_video

JUDGE = "openai-embed/words"


@pytest.fixture
def imported(tmp_path):
    with Server(embeddings) as server:

        def score(predictions=PREDICTIONS, references=REFERENCES, **options):
            return crosslens.import_replies(
                "clip-cc",
                data=write_references(tmp_path / "data", references),
                replies=write_json(tmp_path / "mine.json", predictions),
                out=tmp_path / "run",
                **{"judge": JUDGE, "judge_base_url": server.url} | options,
            )

        yield score


def by_loops(reference, candidate):
    """The metric, one cosine at a time, for texts whose sentences are plain to see."""

    def cosine(one, other):
        a, b = word_counts(one), word_counts(other)
        return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))

    def sentences(text):
        return text.replace(". ", ".|").replace("Dr.|", "Dr. ").split("|")

    def best(these, those):
        return statistics.mean(
            max(cosine(s, t) for t in sentences(those)) for s in sentences(these)
        )

    coarse, p, r = (
        cosine(reference, candidate),
        best(candidate, reference),
        best(reference, candidate),
    )
    f1 = statistics.harmonic_mean([p, r])
    return [coarse, p, r, f1, statistics.harmonic_mean([coarse, f1])]


EXPECTED = {id: by_loops(REFERENCES[id], PREDICTIONS[id]) for id in REFERENCES}
NAMES = ["coarse", "precision", "recall", "f1", "hm_cf"]


def test_each_score_is_the_mean_over_clips(imported):
    summary = imported()
    assert summary.complete
    assert list(summary.scores) == NAMES + [f"{JUDGE}/{name}" for name in NAMES]
    means = np.mean(list(EXPECTED.values()), axis=0)
    assert [summary.scores[name].value for name in NAMES] == pytest.approx(means)
    assert [summary.scores[name].authors_rule for name in NAMES] == pytest.approx(means)


def test_with_no_judge_nothing_is_scored_and_the_summary_says_what_to_pass(imported):
    summary = imported(judge=None)
    assert (summary.complete, summary.counts["unjudged"], summary.scores) == (False, 3, {})
    assert "--judge paper" in next(iter(summary.problems))


@pytest.mark.parametrize("blank", ["", " \n", None])
def test_blanking_a_hard_clip_lowers_the_score(imported, blank):
    summary = imported(PREDICTIONS | {"003": blank})
    assert (summary.complete, summary.counts["unreadable"]) == (True, 1)
    for name in ("hm_cf", f"{JUDGE}/hm_cf"):
        assert summary.scores[name].value == pytest.approx((EXPECTED["001"][4] + 1) / 3)


def test_a_missing_clip_is_not_skipped_nor_made_up_for_by_another(imported):
    summary = imported({"001": PREDICTIONS["001"], "002": PREDICTIONS["002"], "777": "A cat."})
    assert (summary.complete, summary.counts["failed"], summary.scores["hm_cf"].n) == (False, 1, 3)


@pytest.mark.parametrize(("settings", "total"), [({}, 3), ({"clips": "all"}, 4)])
def test_clip_126_is_scored_only_on_request(imported, settings, total):
    extra = {"126": "A door opens."}
    summary = imported(PREDICTIONS | extra, REFERENCES | extra, settings=settings)
    assert (summary.complete, summary.counts["total"]) == (True, total)


def test_reasoning_is_scored_only_under_the_authors_rule(imported):
    reply = f"<think>Hmm, frames. </think> {REFERENCES['002']}"
    score = imported({"002": reply}, {"002": REFERENCES["002"]}).scores["coarse"]
    assert score.value == pytest.approx(1)
    assert score.authors_rule == pytest.approx(by_loops(REFERENCES["002"], reply)[0])


def test_export_writes_the_authors_files(imported, tmp_path):
    imported(PREDICTIONS | {"003": ""})
    crosslens.export(tmp_path / "run", format="authors", to=tmp_path / "out")
    results = tmp_path / "out/results/embedding_models"
    predictions = json.loads((tmp_path / "out/data/models/mine.json").read_text())
    assert predictions == PREDICTIONS | {"003": ""}

    stored = json.loads((results / "aggregated_results/openai-embed_words/mine.json").read_text())
    hm_cf = np.array([EXPECTED["001"][4], 1, 0])
    spread = {"mean": hm_cf.mean(), "std": hm_cf.std(ddof=0), "min": 0, "max": 1}
    assert stored["hybrid_stats"]["hm_cf"] == pytest.approx(spread, abs=1e-6)
    assert (stored["total_evaluations"], stored["error_rate"]) == (3, 0)

    table = (results / "individual_results/csv/openai-embed_words/mine.csv").read_text("utf-8")
    row = next(csv.DictReader(table.splitlines()))
    assert row["video_id"] == "001"
    assert float(row["fine_recall"]) == pytest.approx(EXPECTED["001"][2], abs=1e-4)


def test_run_shows_each_clip_and_its_own_words(tmp_path):
    data = write_references(tmp_path)
    (data / "videos").mkdir()
    for camera, name in enumerate(["001.mp4", "2.MP4", "A film [abcdefgh003].mp4"]):
        write_video(data / "videos" / "clip.mp4", 10, camera=camera)
        (data / "videos" / "clip.mp4").rename(data / "videos" / name)

    def script(request):
        if request.path.endswith("embeddings"):
            return embeddings(request)
        assert "paragraph" in request.text
        (camera, first), (_, last) = map(read_frame, request.images)
        assert (first, last) == (0, 9)
        return list(PREDICTIONS.values())[camera]

    with Server(script) as server:
        summary = crosslens.run(
            "clip-cc", data=data, model="openai/m", base_url=server.url, out=tmp_path / "run",
            frames=2, judge=JUDGE,
        )  # fmt: skip
    assert summary.scores["hm_cf"].value == pytest.approx(np.mean([*EXPECTED.values()], axis=0)[4])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '\ufeff{"1": "One.", " 002 ": "Two."}'),
        ("a.json", '{"001.mp4": {"candidate": "One."}, "002": {"candidate": "Two."}}'),
        ("a.json", '[{"ID": 1, "Prediction": "One."}, {"id": 2, "prediction": "Two."}]'),
        ("a.jsonl", '{"id": "001", "reply": "One."}\n\n{"id": "002", "reply": "Two."}\n'),
        ("a.csv", "My model;\nId;Description\n1;One.\n;\n2;Two.\n"),
    ],
)
def test_predictions_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_text(content, "utf-8")
    found = read_predictions(tmp_path / name)
    assert {id: reply.text for id, reply in found.items()} == {"001": "One.", "002": "Two."}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"001": "One.", "001": "Again."}', "clip 001 twice"),
        ('{"001": "One.", "1": "Again."}', "clip 001 twice"),
        ('{"001": ["One."]}', "clip 001 must be text"),
        ('{"001": "One."', "not valid JSON"),
        ('[{"id": "001", "words": "One."}]', "holds no descriptions"),
    ],
)
def test_bad_predictions_name_their_fault(tmp_path, content, message):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_predictions(tmp_path / "a.json")


def test_data_may_be_any_level_of_the_layout(tmp_path):
    root = write_references(tmp_path)
    for below in ("data", "data/ground_truth", "data/ground_truth/clip_cc_dataset.json"):
        assert read_clips(root / below) == read_clips(root)
    with pytest.raises(InputError, match="has no data/ground_truth"):
        read_clips(root / "elsewhere")


def test_real_predictions_survive_import_and_export(shared, tmp_path):
    data = shared / "clip-cc"
    source = data / "data/models/videollama3.json"
    summary = crosslens.import_replies("clip-cc", data=data, replies=source, out=tmp_path / "run")
    assert (summary.counts["total"], summary.counts["unjudged"]) == (199, 199)
    (written,) = crosslens.export(tmp_path / "run", format="authors", to=tmp_path / "out.json")
    assert json.loads(written.read_bytes()) == json.loads(source.read_bytes())
    with pytest.raises(InputError, match="name one prediction file"):
        read_predictions(data)


def test_published_rows_are_the_papers(shared):
    paper = json.loads((shared / "clip-cc/results/leaderboard/paper_v1.json").read_bytes())["rows"]
    ours = {row.model: row.scores["hm_cf"] / 100 for row in find_benchmark("clip-cc").published()}
    assert ours == pytest.approx({row["display"]: row["mean_hm_cf"] for row in paper}, abs=1e-9)

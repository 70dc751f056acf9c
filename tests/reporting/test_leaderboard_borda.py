"""CLIP-CC-Bench's leaderboard, on the authors' own files and on pools of ours."""

import json
import random
import shutil

import pytest

import crosslens
from crosslens import InputError, leaderboard_add, leaderboard_build, leaderboard_check
from crosslens.models.embeddings.presets import PRESETS
from crosslens.reporting.leaderboard.borda import borda_count
from tests.support.boards import contents, edited
from tests.support.embeddings import PREDICTIONS, REFERENCES, embeddings, write_references
from tests.support.jobs import write_json
from tests.support.server import Server

PAPER = [
    ("VideoLLaMA3", 80), ("mPLUG-Owl3", 75), ("LLaVA-OneVision", 67), ("ViLAMP", 67),
    ("LongVU", 61), ("Qwen2.5-72B", 55), ("Qwen2.5-32B", 48), ("VideoChat-Flash", 42),
    ("MiniCPM-V", 42), ("Video-XL", 36), ("ShareGPT4Video", 29), ("InternVL2", 27),
    ("TimeChat", 20), ("LLaVA-NeXT-Video", 16), ("TS-LLaVA", 9), ("Oryx", 6), ("LongVA", 0),
]  # fmt: skip
SUMMARIES, HOME = "results/embedding_models/aggregated_results", "results/leaderboard"


def table(data, out):
    return leaderboard_build("clip-cc", data=data, out=out).document


def summary(mean, total=199):
    block = {"mean": mean}
    return {
        "total_evaluations": total,
        "coarse_grained_stats": block,
        "fine_grained_stats": {"f1": block},
        "hybrid_stats": {"hm_cf": block},
    }


@pytest.fixture
def pool(shared, tmp_path):
    """The authors' results, and a newcomer that beats every model, as their code writes it."""
    root = tmp_path / "pool"
    for path, content in contents(shared / "clip-cc/results").items():
        copy = root / path.relative_to(shared / "clip-cc")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
    for recipe in PRESETS.values():
        write_json(
            root / HOME / "additions" / recipe.source.split("/")[1] / "new.json", summary(0.9)
        )
    with edited(root / HOME / "models.json") as registry:
        entry = {"display": "New", "params": "9B", "raw_outputs_url": "https://example.org/new"}
        registry["models"]["new"] = entry | {"added": "2026-09-01"}
    return root


def test_the_authors_files_give_the_papers_table_in_their_schema(shared, tmp_path):
    data = shared / "clip-cc"
    leaderboard_build("clip-cc", data=data, out=tmp_path)
    ours = json.loads((tmp_path / "leaderboard.json").read_bytes())
    theirs = json.loads((data / HOME / "leaderboard.json").read_bytes())
    assert [(row["display"], row["borda"]) for row in ours["rows"]] == PAPER
    assert ours.keys() == theirs.keys()
    assert ours["rows"] == theirs["rows"]  # to the last bit, on any version of Python
    assert leaderboard_check("clip-cc", data=data, out=data / HOME).passed


def test_the_shipped_scores_give_the_same_table(tmp_path):
    assert [(r["display"], r["borda"]) for r in table(tmp_path, tmp_path)["rows"]] == PAPER


def test_a_newcomer_may_lead_and_its_judges_count_once(pool):
    built = table(pool, pool / "site")
    first, second = built["rows"][:2]
    assert (built["V"], built["max_borda"], len(built["judges"])) == (18, 85, 5)
    assert (first["slug"], first["borda"], first["provenance"]) == ("new", 85, "community")
    assert (first["added"], second["borda"]) == ("2026-09-01", 80)
    assert not leaderboard_check("clip-cc", data=pool, out=pool / HOME).passed


NEW, MODELS = f"{HOME}/additions/NV-Embed-v2/new.json", f"{HOME}/models.json"


def hm_cf(mean):
    return lambda document: document["hybrid_stats"]["hm_cf"].update(mean=mean)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        (NEW, hm_cf(float("nan")), "finite"),
        (NEW, hm_cf(1.2), "less than or equal to 1"),
        (NEW, hm_cf(0.548887), "new and videollama3 tie under nv-embed"),
        (NEW, lambda d: d.pop("fine_grained_stats"), "missing"),
        (NEW, lambda d: d.update(total_evaluations=200), "over 200 clips, not the 199"),
        (NEW, lambda d: d.update(error_rate=0.01), "could not be scored"),
        (MODELS, lambda d: d["models"]["new"].update(rank=1), "rank"),
        (MODELS, lambda d: d["models"]["new"].update(borda=99), "borda"),
        (MODELS, lambda d: d["models"]["new"].update(params=""), "one line"),
        (MODELS, lambda d: d["models"]["new"].update(display="Oryx"), "share the display name"),
        (MODELS, lambda d: d["models"]["new"].pop("raw_outputs_url"), "raw replies"),
        (MODELS, lambda d: d["models"].pop("oryx"), "oryx has results but no entry"),
        (MODELS, lambda d: d["models"]["oryx"].update(display="Onyx"), "frozen"),
        (
            f"{SUMMARIES}/kalm/oryx.json",
            lambda d: d["coarse_grained_stats"].update(mean=0.6),
            "frozen",
        ),
        (
            f"{HOME}/paper_v1.json",
            lambda d: d["rows"][3].update(borda=68),
            r"rows\[3\].borda is 68",
        ),
    ],
)
def test_a_bad_file_refuses_all_output(pool, file, change, message):
    with edited(pool / file) as document:
        change(document)
    with pytest.raises(InputError, match=message):
        table(pool, pool / "site")
    assert not (pool / "site").exists()


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda root: (root / NEW).unlink(), "lacks nv-embed"),
        (lambda root: (root / HOME / "paper_v1.json").unlink(), "paper_v1.json is missing"),
        (lambda root: (root / MODELS).unlink(), "no entry"),
        (lambda root: shutil.rmtree(root / SUMMARIES), "no results"),
        (
            lambda root: write_json(root / HOME / "additions/nv-embed/new.json", summary(0.8)),
            "second",
        ),
        (
            lambda root: [p.rename(p.with_stem("Oryx")) for p in [*root.rglob("new.json")]],
            "share the slug",
        ),
        (
            lambda root: [p.rename(p.with_stem("oryx")) for p in [*root.rglob("new.json")]],
            "share the slug",
        ),
    ],
)
def test_a_missing_or_misplaced_file_is_refused(pool, harm, message):
    harm(pool)
    with pytest.raises(InputError, match=message):
        leaderboard_check("clip-cc", data=pool)


def test_any_199_clips_will_not_do(pool, shared):
    shutil.copytree(shared / "clip-cc/data/ground_truth", pool / "data/ground_truth")
    ids = [f"{n:03}" for n in range(1, 201)]
    write_json(pool / "data/models/new.json", dict.fromkeys(ids, "Text."))
    assert leaderboard_check("clip-cc", data=pool).passed
    write_json(pool / "data/models/new.json", dict.fromkeys(ids[1:], "Text."))
    with pytest.raises(InputError, match="lacks 001"):
        leaderboard_check("clip-cc", data=pool)


def test_points_are_the_pairwise_wins():
    rng = random.Random(0)
    for _ in range(50):
        scores = {m: {j: rng.random() for j in "xyz"} for m in "abcdef"[: rng.randint(1, 6)]}
        wins = {m: sum(scores[m][j] > s[j] for s in scores.values() for j in "xyz") for m in scores}
        order = sorted(scores, key=lambda m: (wins[m], sum(scores[m].values())), reverse=True)
        assert list(borda_count(scores).items()) == [(m, wins[m]) for m in order]


def test_a_pool_with_judges_of_ones_own(tmp_path):
    data = write_references(tmp_path / "data", REFERENCES | {"126": "A door opens."})

    def run(name, predictions, **options):
        replies = write_json(tmp_path / f"{name}.json", predictions)
        crosslens.import_replies(
            "clip-cc", data=data, replies=replies, out=tmp_path / name, **judges | options
        )
        return tmp_path / name

    with Server(embeddings) as server:
        judges = {"judge": ["openai-embed/a", "openai-embed/b"], "judge_base_url": server.url}
        leaderboard_add(run("fair", PREDICTIONS), data=data)
        perfect = run("perfect", REFERENCES | {"126": "Wrong."}, settings={"clips": "all"})
        assert leaderboard_add(perfect, data=data).rank == 1
        rows = table(data, tmp_path / "site")["rows"]
        assert [(row["slug"], row["borda"]) for row in rows] == [("perfect", 2), ("fair", 0)]
        assert rows[0]["mean_hm_cf"] == 1  # so clip 126 was left out

        with pytest.raises(InputError, match="tie under"):
            leaderboard_add(perfect, data=data, slug="again", display="Again")
        with pytest.raises(InputError, match="lacks openai-embed_b"):
            leaderboard_add(run("lone", PREDICTIONS, judge="openai-embed/a"), data=data)
        with pytest.raises(InputError, match="Pass `judge`"):
            leaderboard_check("clip-cc", data=data, rescore="all")
        assert leaderboard_check("clip-cc", data=data, rescore="all", **judges).passed

        with edited(data / HOME / "replies/perfect.json") as stored:
            stored["replies"]["001"]["text"] = "A cat."
        one = judges | {"judge": "openai-embed/b"}
        (row,) = leaderboard_check("clip-cc", data=data, rescore="perfect", **one).rescored
        assert len(row.mismatches) == 5 and "hm_cf" in row.unchecked

    with edited(data / HOME / "additions/openai-embed_a/fair.json") as stored:
        hm_cf(0.99)(stored)
    with pytest.raises(InputError, match="not those of its submission"):
        leaderboard_check("clip-cc", data=data)

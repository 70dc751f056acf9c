"""A video that changes between resumes or shards, or during a run, is never mixed in."""

import json

import pytest

import crosslens
from crosslens.core import InputError, StopError
from tests.support.videos import read_frame, write_images


def write_footage(folder, camera):
    """Each version has files of the same sizes."""
    write_images(folder / "frames", 3, camera=camera, name="{}.bmp")


@pytest.fixture
def run(tmp_path):
    write_footage(tmp_path, 0)
    row = {"videos": ["frames"], "options": ["He", "She"], "answer": "A"}
    rows = [json.dumps(row | {"id": id, "question": f"Who is {id}?"}) for id in "abcd"]
    (data := tmp_path / "q.jsonl").write_text("\n".join(rows))

    def run(then=lambda: None, out="run", **options):
        def model(request):
            run.seen.append(read_frame(request.images[0].data)[0])
            then()
            return "A"

        return crosslens.run(
            "custom", data=data, model=model, revision="1", out=tmp_path / out, **options
        )

    run.seen = []
    return run


def test_a_resume_is_refused_and_reuse_asks_again(run, tmp_path):
    run()
    write_footage(tmp_path, 1)
    with pytest.raises(InputError, match="frames has changed"):
        run()
    assert run(out="again", reuse=tmp_path / "run").complete
    assert run.seen == [0] * 4 + [1] * 4
    write_footage(tmp_path, 0)
    assert run().complete and len(run.seen) == 8


def test_a_later_shard_is_refused(run, tmp_path):
    run(shard="0/2")
    write_footage(tmp_path, 1)
    with pytest.raises(InputError, match="frames has changed"):
        run(shard="1/2")


def test_a_change_stops_the_run_which_goes_on_once_it_is_undone(run, tmp_path):
    with pytest.raises(StopError, match="frames changed during the run"):
        run(lambda: len(run.seen) == 2 and write_footage(tmp_path, 1), concurrency=1)
    write_footage(tmp_path, 0)
    assert run().complete and set(run.seen) == {0}


def test_shards_that_ran_side_by_side_on_two_versions_are_not_complete(run, tmp_path):
    run(shard="0/2")
    write_footage(tmp_path, 1)
    run(shard="1/2", out="elsewhere")
    for journal in (tmp_path / "elsewhere/replies").iterdir():
        journal.rename(tmp_path / "run/replies" / journal.name)
    summary = crosslens.score(tmp_path / "run")
    assert not summary.complete and summary.counts["failed"] == 2

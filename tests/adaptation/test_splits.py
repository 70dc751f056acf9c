import random
import shutil
from collections import Counter

import pytest

from crosslens import InputError
from crosslens.adaptation.splits import load_split
from crosslens.core.options import ProtocolOptions
from tests.support.image_lists import (
    egocross_key,
    egocross_row,
    mmsi_row,
    write_egocross,
    write_mmsi,
)
from tests.support.jobs import write_json, write_rows


def row(id, *videos, **fields):
    asked = {"question": "Who?", "options": ["she", "he"], "answer": "A"}
    return {"id": str(id), "videos": list(videos), **asked, **fields}


def split(folder, rows, share=None, seed=0, **options):
    """No video is opened by splitting, so a file only has to hold something of its own."""
    for video in (video for row in rows for video in row["videos"]):
        for name in [video] if isinstance(video, str) else video["path"]:
            if not (folder / name).exists():
                (folder / name).write_text(name)
    return load_split(
        "custom", write_rows(folder / "q.jsonl", rows), ProtocolOptions(**options, seed=seed), share
    )


def ids(part):
    return [question.id for question in part.questions]


@pytest.mark.parametrize("seed", range(12))
def test_no_file_copy_or_group_is_on_both_sides(tmp_path, seed):
    rng = random.Random(seed)
    for n in range(150):  # every tenth file is a copy of the one before
        (tmp_path / f"{n}.mp4").write_text(str(n - (n % 10 == 9)))
    rows = [
        row(n, *(f"{v}.mp4" for v in rng.sample(range(150), rng.choice((1, 1, 2)))))
        | {"group": f"g{rng.randrange(200)}"}
        for n in range(60)
    ]
    made = split(tmp_path, rows, seed=seed)
    parts = [*made.for_choosing(), made.held_out]
    assert sorted(int(id) for part in parts for id in ids(part)) == list(range(60))
    held = [
        {rows[int(id)]["group"] for id in ids(part)}
        | {(tmp_path / v).read_text() for id in ids(part) for v in rows[int(id)]["videos"]}
        for part in parts
    ]
    assert all(held) and len(set.union(*held)) == sum(map(len, held))
    assert 10 <= len(made.held_out.questions) <= 26
    rng.shuffle(rows)
    assert set(ids(split(tmp_path, rows, seed=seed).held_out)) == set(ids(made.held_out))


def test_lists_that_share_one_frame_stay_together(tmp_path):
    lists = [["a.jpg", "b.jpg"], ["b.jpg", "c.jpg"], ["c.jpg", "d.jpg"]]
    rows = [row(n, {"path": frames}, group=str(n)) for n, frames in enumerate(lists)]
    with pytest.raises(InputError, match="connected by shared videos"):
        split(tmp_path, rows)


def test_each_domain_is_on_both_sides_and_options_do_not_move_the_split(tmp_path):
    rows = [row(n, f"{n}.mp4", domain="rare" if n < 2 else "common") for n in range(22)]
    made = split(tmp_path, rows)
    assert Counter(q.tags["domain"] for q in made.held_out.questions) == {"rare": 1, "common": 6}
    other = split(tmp_path, rows, limit=3, blind=True, rotate=True)
    assert ids(other.held_out) == ids(made.held_out) != ids(split(tmp_path, rows, seed=1).held_out)
    assert len(other.held_out.job().questions) == 3 * 2
    assert made.held_out.job().protocol.is_subset


def test_named_splits_are_kept_and_unnamed_questions_follow_their_footage(tmp_path):
    names = {"a": "Train", "b": " VAL", "c": "Test", "d": None}
    rows = [row(id, f"{id}.mp4", split=name) for id, name in names.items()] + [row("e", "c.mp4")]
    made = split(tmp_path, rows)
    assert (ids(made.train), ids(made.held_out)) == (["a", "d"], ["c", "e"])
    assert [ids(part) for part in made.for_choosing()] == [["a", "d"], ["b"]]
    assert ids(split(tmp_path, rows[:2]).held_out) == ["b"]
    with pytest.raises(InputError, match="Did you mean 'train'"):
        split(tmp_path, [row(0, "a.mp4", split="trian"), *rows])
    with pytest.raises(InputError, match='No question is in the split "train"'):
        split(tmp_path, rows[1:3])


def test_named_splits_that_share_a_copied_video_are_refused(tmp_path):
    (tmp_path / "a.mp4").write_text("the same")
    shutil.copy(tmp_path / "a.mp4", tmp_path / "b.mp4")
    rows = [row(1, "a.mp4", split="train"), row(2, "b.mp4", split="test"), row(3, "c.mp4")]
    with pytest.raises(InputError, match=r"2 \(test\) and 1 \(train\).*--test-share"):
        split(tmp_path, rows)
    assert ids(split(tmp_path, rows, share=0.3).held_out) == ["3"]


def test_published_test_questions_are_split_only_when_asked(tmp_path):
    data = write_mmsi(tmp_path, [mmsi_row(n) for n in range(10)], size=None)
    with pytest.raises(InputError, match=r"test questions.*--test-share"):
        load_split("mmsi-video", data, ProtocolOptions(), None)
    made = load_split("mmsi-video", data, ProtocolOptions(), 0.3)
    assert (len(made.train.questions), len(made.held_out.questions)) == (7, 3)


def support_row(number):
    asked = "<image>How many?\nA. 1\nB. 2\nC. 3\nD. 4"
    return {
        "messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": "B"}],
        "images": [f"frames/ENIGMA/S{number}/frames/q/0.jpg"],
        "domain": "industry",
    }


def test_egocross_trains_on_its_support_set(tmp_path):
    rows = [egocross_row(id) for id in range(6)]

    def sides(share=None, **options):
        made = load_split("egocross", tmp_path, ProtocolOptions(**options), share)
        return [Counter(q.tags["split"] for q in p.questions) for p in (made.train, made.held_out)]

    keys = write_egocross(tmp_path, rows, list(map(egocross_key, rows)), None)
    with pytest.raises(InputError, match="test questions"):
        sides()
    write_json(tmp_path / "EgoCross_support_set/train.json", list(map(support_row, range(10))))
    assert sides() == [{"train": 10}, {"test": 6}]
    assert (
        load_split("egocross", tmp_path, ProtocolOptions(), None).held_out.job().protocol.limit
        is None
    )
    assert sides(0.5) == [{"train": 5}, {"train": 5}]
    assert sides(0.5, settings={"split": "testbed"}) == [{"test": 3}, {"test": 3}]
    (keys / "egocross_testbed/egocross_testbed_answers.json").unlink()
    assert sides() == [{"train": 7}, {"train": 3}]


def test_the_real_support_set_splits_by_source_video(shared):
    made = load_split("egocross", shared / "egocross", ProtocolOptions(), None)
    train, held_out = made.train.questions, made.held_out.questions
    assert len(train) + len(held_out) == 80
    assert not {q.group for q in train} & {q.group for q in held_out}
    assert {q.task for q in train} == {"surgery", "industry", "xsports", "animal"}

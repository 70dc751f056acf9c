import random

import pytest

from crosslens.core import InputError, Question, Video, View
from crosslens.core.links import link_questions
from crosslens.engine.shards import parse_shard, split_evenly


def random_questions(seed, count, videos):
    rng = random.Random(seed)
    return [
        Question(
            id=str(n), task="t", kind="choice", text="?",
            views=tuple(
                View("v", Video(f"/{rng.randrange(videos)}")) for _ in range(rng.randrange(3))
            ),
        )
        for n in range(count)
    ]  # fmt: skip


@pytest.mark.parametrize("seed", range(30))
def test_shards_hold_every_question_once_and_are_balanced(seed):
    rng = random.Random(seed)
    questions = random_questions(seed, rng.randrange(1, 300), rng.randrange(1, 600))
    count = rng.randrange(1, 12)

    shards = split_evenly(questions, count)

    assert sorted(q.id for shard in shards for q in shard) == sorted(q.id for q in questions)
    assert max(map(len, shards)) <= 2 * len(questions) / count + 1


@pytest.mark.parametrize("seed", range(10))
def test_linked_sets_share_no_video(seed):
    sets = [
        {view.video for question in together for view in question.views}
        for together in link_questions(random_questions(seed, 100, 200))
    ]
    assert len(sets) > 1 and sum(map(len, sets)) == len(set().union(*sets))


@pytest.mark.parametrize("text", ["4/4", "1", "-1/2", "a/b", "0/0"])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(InputError, match="I/N"):
        parse_shard(text)

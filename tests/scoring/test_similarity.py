import json
import math
import random

import numpy as np
import pytest

from crosslens.core import Embedding
from crosslens.scoring.judges import Pair
from crosslens.scoring.sentences import split_sentences
from crosslens.scoring.similarity import Passage, TextPair, similarity


def at_angles(**degrees):
    def unit(angle):
        return np.array([math.cos(math.radians(angle)), math.sin(math.radians(angle))])

    return {text: Embedding(text, unit(angle)) for text, angle in degrees.items()}


def test_a_worked_example_keeps_repeats():
    vectors = at_angles(R=0, C=60, a=0, b=90, x=0, y=-60)
    found = similarity(Passage("R", ("a", "b")), Passage("C", ("x", "y", "y")), vectors)
    expected = {"coarse": 1 / 2, "precision": 2 / 3, "recall": 1 / 2, "f1": 4 / 7, "hm_cf": 8 / 15}
    assert found == pytest.approx(expected)


def test_negative_cosines_stay_negative_and_make_harmonic_means_zero():
    vectors = at_angles(R=0, C=120, a=0, x=180, y=0)
    reference = Passage("R", ("a",))
    assert similarity(reference, Passage("C", ("x",)), vectors) == pytest.approx(
        {"coarse": -0.5, "precision": -1, "recall": -1, "f1": 0, "hm_cf": 0}
    )
    found = similarity(reference, Passage("C", ("y",)), vectors)
    assert (found["f1"], found["hm_cf"]) == (1, 0)


def test_swapping_the_texts_swaps_precision_and_recall():
    rng = random.Random(0)
    for _ in range(50):
        vectors = at_angles(**{name: rng.uniform(0, 200) for name in "abcdefgh"})
        one, other = (Passage(w, tuple(rng.choices("cdefgh", k=rng.randint(1, 6)))) for w in "ab")
        there, back = similarity(one, other, vectors), similarity(other, one, vectors)
        assert there == pytest.approx(
            back | {"precision": back["recall"], "recall": back["precision"]}
        )
        assert 0 <= there["hm_cf"] <= 1


def test_whole_texts_keep_their_spaces():
    assert TextPair.of(Pair(" One. Two. ", "Three. ")).texts == [
        " One. Two. ", "One.", "Two.", "Three. ", "Three.",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "sentences"),
    [  # what NLTK 3.9.2 gives with its own punkt_tab
        ("Dr. Grey left the U.S. today. He waved.", ["Dr. Grey left the U.S. today.", "He waved."]),
        ('He says "Go." She goes.', ['He says "Go."', "She goes."]),
        ("He says “Go.” She goes.", ["He says “Go.” She goes."]),
        ("The house. . It burns.", ["The house.", ".", "It burns."]),
        (". . .", [".", ".", "."]),
        (" \n", []),
    ],
)
def test_sentences_split_as_nltk_3_9_splits_them(text, sentences):
    assert split_sentences(text) == sentences


def test_the_real_references_have_their_known_sentence_counts(shared):
    rows = json.loads((shared / "clip-cc/data/ground_truth/clip_cc_dataset.json").read_bytes())
    counts = [len(split_sentences(row["summary"])) for row in rows]
    assert (counts[:3], sum(counts)) == ([39, 24, 23], 3914)

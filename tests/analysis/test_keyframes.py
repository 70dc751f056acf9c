import io
import random

import numpy as np
import pytest
from PIL import Image

import crosslens
from crosslens import InputError
from crosslens.engine.keyframes import Keyframes, select
from tests.support.jobs import write_rows
from tests.support.server import Server
from tests.support.videos import read_number, write_video


def test_the_whole_budget_is_spent_on_distinct_frames():
    draw = random.Random(0)
    for _ in range(500):
        count, budget, power = draw.randint(1, 150), draw.randint(1, 70), draw.choice([0, 1, 30])
        chosen = select([round(draw.random() ** power, 2) for _ in range(count)], budget)
        assert chosen == sorted(set(chosen)) and len(chosen) == min(count, budget)


def test_constant_scores_spread_the_frames():
    assert select([0.3] * 91, 10) == list(range(0, 91, 10))


def test_one_clear_event_gets_every_frame():
    assert select([0.1] * 200 + [0.9] * 10 + [0.1] * 90, 10) == list(range(200, 210))


def test_with_no_peak_it_takes_the_best_of_each_of_32_stretches():
    scores = np.random.default_rng(0).random((32, 10))
    best = np.sort(scores.argsort(axis=1)[:, -2:]) + 10 * np.arange(32)[:, None]
    assert select(scores.ravel().tolist(), 64) == best.ravel().tolist()


class NumberScorer:
    """A frame matches a question that ends in a number near its own."""

    def __init__(self):
        self.frames = []

    def embed_images(self, images):
        self.frames += (numbers := [read_number(image) for image in images])
        return np.eye(20, dtype=np.float32)[np.array(numbers) // 20]

    def embed_texts(self, texts):
        return np.eye(20, dtype=np.float32)[[int(text.split()[-1]) // 20 for text in texts]]


def shown(tmp_path, name, questions, video, **options):
    rows = [{"videos": [video], "question": text, "answer": 1} for text in questions]
    with Server() as server:
        crosslens.run(
            "custom",
            data=write_rows(tmp_path / "questions.jsonl", rows),
            model="openai/m",
            base_url=server.url,
            out=tmp_path / name,
            sampler="AKS",
            **options,
        )
    return [next(r.images for r in server.requests if text in r.text) for text in questions]


def test_frames_follow_the_question_and_are_embedded_once(tmp_path, monkeypatch):
    write_video(tmp_path / "a.mp4", 200, fps=5)
    monkeypatch.setattr(Keyframes, "_scorer", scorer := NumberScorer())
    questions = ["Count near 45", "Count near 170"]
    early, late = shown(tmp_path, "first", questions, "a.mp4", frames=3)
    assert [read_number(image) // 20 for image in early + late] == [2, 2, 2, 8, 8, 8]
    assert len(scorer.frames) == len(set(scorer.frames)) == 40

    monkeypatch.setattr(Keyframes, "_scorer", None)
    assert shown(tmp_path, "again", questions, "a.mp4", frames=3) == [early, late]

    monkeypatch.setattr(Keyframes, "_scorer", scorer)
    span = {"path": "a.mp4", "start": 20, "end": 30}
    (within,) = shown(tmp_path, "span", questions[:1], span, frames=3)
    assert len(within) == 3 and all(100 <= read_number(image) <= 150 for image in within)


def test_a_scorer_without_the_sampler_is_refused(tmp_path):
    with pytest.raises(InputError, match="`scorer` is for `sampler` aks"):
        crosslens.run("custom", data=tmp_path, model="openai/m", out=tmp_path, scorer="clip")


@pytest.mark.real_model
def test_siglip_finds_the_colour_that_is_asked_about(tmp_path):
    colours = [(0, 160, 0), (220, 0, 0), (0, 0, 220)]
    write_video(
        tmp_path / "a.mp4", 3, fps=1, draw=lambda n, *_: np.full((96, 128, 3), colours[n], np.uint8)
    )
    red, blue = shown(tmp_path, "run", ["Count the red", "Count the blue"], "a.mp4", frames=1)
    assert [np.argmax(Image.open(io.BytesIO(f[0])).getpixel((9, 9))) for f in (red, blue)] == [0, 2]

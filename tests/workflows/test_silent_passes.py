"""Combinations that would end with status 0 and a plausible score, or with a traceback."""

import re
from types import SimpleNamespace

import pytest

import crosslens
from crosslens.models import Provider, registry
from tests.support.jobs import write_questions, write_rows


def count_images(request):
    return "AB"[not request.images]


def walk(parts):
    return "AB"[not any(isinstance(part, crosslens.Image) for part in parts)]


@pytest.mark.parametrize(
    "model",
    [
        count_images,
        SimpleNamespace(reply_batch=lambda batch: map(count_images, batch)),
        lambda request: walk(request.parts),
        lambda request: walk(request.messages[0].content),
    ],
)
def test_a_model_that_reads_only_images_is_not_scored_on_videos(tmp_path, model):
    options = {"data": write_questions(tmp_path, 2, 2), "frames": 2, "input": "video"}
    with pytest.raises(crosslens.RunStopped, match=r"request\.frames"):
        crosslens.run("custom", model=model, out=tmp_path / "blind", **options)

    def both(request):
        return "B" if request.images or len(request.frames) != 2 else "A"

    summary = crosslens.run("custom", model=both, out=tmp_path / "seeing", **options)
    assert summary.scores["overall"].value == 0.5
    reader = crosslens.run("custom", model=lambda r: r.text, out=tmp_path / "text", **options)
    assert reader.complete


def test_a_run_that_stopped_as_far_worse_fails_a_gate_with_a_margin(tmp_path):
    rows = [
        {"videos": f"{n}.mp4", "question": f"Is {n} seen?", "answer": "yes"} for n in range(300)
    ]
    options = {"data": write_rows(tmp_path / "questions.jsonl", rows), "blind": True}

    def sometimes(request):
        return "no" if int(re.search(r"Is (\d+)", request.text)[1]) % 4 else "yes"

    base, worse = tmp_path / "base", tmp_path / "worse"
    crosslens.run("custom", model=sometimes, out=base, **options)
    crosslens.run("custom", model=lambda request: "no", out=worse, against=base, **options)
    (comparison,) = crosslens.compare(base, worse)
    assert -0.1 < comparison.main.high < 0
    assert comparison.is_worse_by(10) and not comparison.is_worse_by(60)
    assert not crosslens.compare(worse, base)[0].is_worse_by(0)


def test_a_provider_without_connect_is_told_so(monkeypatch):
    class Unfinished(Provider):
        def reply(self, request): ...

    monkeypatch.setattr(registry, "load_plugin", lambda *_: Unfinished)
    with pytest.raises(crosslens.InputError, match="lacks `connect"):
        registry.find_provider("openai/any")

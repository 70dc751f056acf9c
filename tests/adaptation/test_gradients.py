"""A training step has the loss and gradients of plain passes over whole prompts, pixels and all."""

import copy
import functools
import json
from collections import Counter
from dataclasses import replace

import pytest
import torch
from transformers import TrainerCallback

import crosslens
from crosslens.adaptation import rewards, trainable, trainers
from crosslens.adaptation.lessons import Lessons
from crosslens.adaptation.recipe import TrainingRecipe
from crosslens.adaptation.schedule import schedule_questions
from crosslens.media.store import FrameStore
from crosslens.models.local import vision_cache
from crosslens.models.local.chat import model_inputs
from crosslens.models.local.checkpoint import load_processor
from tests.models import tiny
from tests.support.jobs import load_job, read_rows, write_questions, write_rows

KEYS = {"q0": "A", "q1": "A, B, D", "q2": "A", "q3": "B", "q4": "A", "q5": "B"}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # tiny tensors only wait for each other's threads
    yield functools.cache(lambda kind: tiny.save_checkpoint(tmp_path_factory.mktemp(kind), kind))
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Three questions each on two videos and on one, whose prompts and replies differ in length."""
    file = write_questions(tmp_path_factory.mktemp("data"), count=6, videos=2)
    rows = read_rows(file)
    rows[1] |= {"kind": "multi", "answer": "ABD"}
    for row in rows[1::2]:
        row["videos"] = row["videos"][:1]
    return write_rows(file, rows)


class Step(TrainerCallback):
    """Takes one step of a trainer, and keeps what the plain computation needs to repeat it."""

    def __init__(self, folder, lessons, recipe, out, checkpointing):
        self.lessons, self.processor, self.read = lessons, load_processor(folder), 0
        model = trainable.load_trainable(folder, recipe)
        for name, weights in model.named_parameters():
            if "lora_B" in name:  # while they are 0, the other half has no gradient
                torch.nn.init.normal_(weights, std=0.05)
        self.plain = copy.deepcopy(model)
        trainer = trainers.build_trainer(lessons, model, self.processor, recipe, 1, out, 1)
        trainer.args.activation_checkpointing = checkpointing  # as on a GPU
        trainer.args.max_grad_norm, trainer.args.save_strategy = 0, "no"
        trainer.add_callback(self)
        model.get_decoder().register_forward_pre_hook(self.count, with_kwargs=True)
        self.loss = trainer.train().training_loss
        assert model.is_activation_checkpointing == checkpointing

    def count(self, module, args, kwargs):
        self.read += kwargs["inputs_embeds"].shape[:2].numel()

    def on_pre_optimizer_step(self, *_, model, **__):
        self.gradients = gradients_of(model)

    def find_log_probs(self, id, reply):
        inputs, reply = (
            model_inputs(self.processor, self.lessons.request(id)),
            torch.tensor([reply]),
        )
        tails = {"input_ids": reply, "attention_mask": torch.ones_like(reply)}
        tails |= {name: 0 * reply for name in inputs if name.endswith("token_type_ids")}
        inputs |= {name: torch.cat([inputs[name], tail], 1) for name, tail in tails.items()}
        self.whole = getattr(self, "whole", 0) + inputs["input_ids"].numel()
        logits = self.plain(**inputs).logits[0, -reply.shape[1] - 1 : -1]
        return logits.log_softmax(-1).gather(1, reply.T)[:, 0]

    def assert_gradients_are_those_of(self, loss):
        loss.backward()
        expected = gradients_of(self.plain)
        assert expected.norm() > 0.01
        assert torch.dist(self.gradients, expected) < 1e-3 * expected.norm()


def gradients_of(model):
    return torch.cat([w.grad.flatten() for w in model.parameters() if w.requires_grad])


@pytest.fixture
def step(checkpoint, data, tmp_path, monkeypatch):
    def step(recipe, kind, checkpointing=False, full=False, plain=False, **options):
        if plain:
            monkeypatch.setattr(vision_cache, "MODEL_TYPES", ())
        job = load_job("custom", data, {"frames": 4, "max_tokens": 4, **options})
        recipe = replace(recipe, full=full)
        return Step(checkpoint(kind), Lessons(job, store), recipe, tmp_path, checkpointing)

    with FrameStore() as store:
        yield step


CASES = [
    ("smolvlm", 1, True, {}),
    ("smolvlm", 2, True, {"checkpointing": True, "full": True}),
    ("qwen3_vl", 2, True, {"checkpointing": True, "input": "video"}),
    ("qwen2_5_vl", 1, True, {"input": "video"}),
    ("gemma3", 2, True, {}),
    ("internvl", 1, True, {}),
    ("qwen3_5", 2, False, {"input": "video"}),
    ("qwen3_vl", 1, False, {"plain": True, "input": "video"}),
]


@pytest.mark.parametrize(("kind", "micro_batch", "shares", "options"), CASES)
def test_sft(step, kind, micro_batch, shares, options):
    done = step(
        TrainingRecipe("sft", 0, rank=2, batch_size=6, micro_batch=micro_batch), kind, **options
    )
    encode = done.processor.tokenizer.encode
    log_probs = [done.find_log_probs(id, encode(f" {key}<end>")) for id, key in KEYS.items()]
    loss = -torch.cat(log_probs).mean()
    assert done.loss == pytest.approx(loss.item(), rel=1e-4)
    done.assert_gradients_are_those_of(loss)
    assert micro_batch > 1 or (done.read < done.whole - 4 * 16) == shares


@pytest.mark.parametrize(
    ("kind", "micro_batch", "shares", "options"), [*CASES, ("qwen3_vl", 1, True, {"blind": True})]
)
def test_grpo(step, monkeypatch, kind, micro_batch, shares, options):
    groups, roll_out, earned = [], trainers._Reinforced.roll_out, [0, 1, 0.5, 0.25] + [1] * 4

    def note(trainer, ids):
        rolled = roll_out(trainer, ids)
        for reply, length in zip(rolled["completion_ids"], (1, 4, 2, 2), strict=True):
            del reply[length:]  # random weights seldom end a reply
        groups.append((ids[0], rolled["completion_ids"]))
        return rolled

    credits = iter(earned)
    monkeypatch.setattr(trainers._Reinforced, "roll_out", note)
    monkeypatch.setattr(rewards, "find_credit", lambda *_: next(credits))
    monkeypatch.setattr(rewards, "is_well_formed", lambda *_: False)
    recipe = TrainingRecipe("grpo", 0, rank=2, batch_size=2, micro_batch=micro_batch, generations=4)
    done = step(recipe, kind, **options)

    loss = 0
    for (id, replies), own in zip(groups, torch.tensor(earned).view(2, 4), strict=True):
        advantages = (own - own.mean()) / (own.std() + 1e-4)
        for reply, advantage in zip(replies, advantages, strict=True):
            log_probs = done.find_log_probs(id, reply)
            ratios = (log_probs - log_probs.detach()).exp()
            loss -= advantage * ratios.sum() / sum(map(len, replies)) / len(groups)
    assert done.loss == pytest.approx(loss.item(), abs=1e-5)
    done.assert_gradients_are_those_of(loss)
    assert (done.read < done.whole / 3) == shares


def test_each_epoch_has_every_question_and_a_process_gets_siblings_together():
    openings = {f"q{n}": f"video{n // 4}" for n in range(48)}
    recipe = TrainingRecipe("sft", seed=1, batch_size=8)
    order = schedule_questions(openings, recipe, steps=12, processes=2)
    assert sorted(order[:48]) == sorted(order[48:]) == sorted(openings) and order[:48] != order[48:]
    shares = [order[start + rank : start + 8 : 2] for start in range(0, 96, 8) for rank in (0, 1)]
    assert all(len({openings[id] for id in share}) == 1 for share in shares)
    assert schedule_questions(openings, recipe, steps=20, processes=2)[:96] == order
    lopsided = {f"q{n}": "one" if n < 40 else f"own{n}" for n in range(80)}
    first = Counter(map(lopsided.get, schedule_questions(lopsided, recipe, 5, 1)))
    assert 12 <= first["one"] <= 28


def test_an_export_holds_the_videos_that_run_sends(data, tmp_path):
    rows = [
        row | {"split": "train" if len(row["videos"]) == 2 else "test"} for row in read_rows(data)
    ]
    other = write_questions(tmp_path / "other", count=3, videos=4).with_name("cam2.mp4")
    rows = [row | {"videos": [str(other)]} if row["split"] == "test" else row for row in rows]
    data, sent = write_rows(data.with_name("split.jsonl"), rows), []
    options = {"data": data, "frames": 4, "input": "video"}
    crosslens.run("custom", model=lambda r: sent.append(r) or "A", out=tmp_path / "run", **options)
    folder = crosslens.adapt_export("custom", out=tmp_path / "export", **options).folder
    row = json.loads((folder / "train.json").read_text())[0]
    (request,) = (request for request in sent if f"Item {row['id']}:" in request.text)
    assert row["messages"][0]["content"].count("<video>") == 2 and not row["images"]
    assert row["video_seconds"] == [video.seconds for video in request.videos]
    assert [[(folder / name).read_bytes() for name in video] for video in row["videos"]] == [
        [frame.data for frame in video.frames] for video in request.videos
    ]
    columns = json.loads((folder / "dataset_info.json").read_text())["crosslens"]["columns"]
    assert columns["videos"] == "videos"

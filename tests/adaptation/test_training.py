"""A step or two of each method, on tiny random checkpoints of real architectures."""

import csv
import importlib.util
import json
import shutil
import socket
from collections import Counter

import pytest
import torch
from safetensors.torch import load_file

import crosslens
from crosslens import InputError
from crosslens.adaptation import loop, rewards, trainable
from crosslens.adaptation.lessons import Lessons
from crosslens.adaptation.recipe import TrainingRecipe
from crosslens.adaptation.tensors import Tensors
from crosslens.core import Generation
from crosslens.media.store import FrameStore
from crosslens.models.local.chat import model_inputs, reply_tokens
from crosslens.models.local.checkpoint import load_processor, load_weights
from crosslens.models.local.vision_cache import VisionCache, share_features
from tests.models import tiny
from tests.support.jobs import load_job, read_rows, write_questions, write_rows

ASKING = {"frames": 2, "max_tokens": 3}
RECIPE = TrainingRecipe(
    method="sft", full=False, rank=2, learning_rate=0.01, batch_size=2, micro_batch=2, seed=0
)


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    """Tensors this small spend more on waking threads than on arithmetic."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny.save_checkpoint(tmp_path_factory.mktemp("base"), "smolvlm")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Six questions to train on and two held out, whose prompts and replies differ in length."""
    file = write_questions(tmp_path_factory.mktemp("data"), count=8, videos=8)
    rows = read_rows(file)
    rows[1] |= {"kind": "multi", "answer": "ABD"}
    return write_rows(file, [r | {"split": "test" if r["id"] > "q5" else "train"} for r in rows])


def sft(data, base, out, **options):
    settings = {"steps": 2, "batch_size": 2, "rank": 2, "learning_rate": 0.01, **ASKING} | options
    return crosslens.adapt_sft("custom", data=data, model=f"hf/{base}", out=out, **settings)


def curve(result):
    return list(csv.DictReader((result.folder / "curve.csv").open(encoding="utf-8-sig")))


@pytest.mark.real_model
def test_a_reply_is_tokenised_as_the_real_chat_template_has_it():
    processor = load_processor("HuggingFaceTB/SmolVLM2-256M-Video-Instruct")
    tokenizer = processor.tokenizer
    end = tokenizer.convert_tokens_to_ids("<end_of_utterance>")
    tokens = reply_tokens(processor, "B", Generation(), [2, end])
    assert tokenizer.convert_ids_to_tokens(tokens) == ["ĠB", "<end_of_utterance>"]
    assert processor.image_token_id not in reply_tokens(processor, "<image>", Generation(), [end])


def test_sft_learns_resumes_and_marks_later_runs(data, base, tmp_path, monkeypatch):
    reported = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr("trl.trainer.base_trainer.send_telemetry", lambda **_: reported.append(1))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: reported.append(address))
    whole = sft(data, base, tmp_path / "whole", steps=3, batch_size=6)
    losses = [float(row["loss"]) for row in curve(whole)]
    assert losses[0] > losses[1] > losses[2] and not reported
    assert (whole.train, whole.held_out, whole.after.trained_on) == (6, 2, 0)
    assert whole.complete and whole.blind.protocol.blind and whole.differences[-1].n == 2
    weights = load_file(whole.folder / "adapter_model.safetensors")
    assert all(".text_model." in name for name in weights)
    assert crosslens.read_run(whole.folder / "after").weights["step"] == 3
    assert "step" not in crosslens.read_run(whole.folder / "before").weights

    on_save = loop._Watcher.on_save

    def dying(self, args, state, *rest, **more):
        if state.global_step == 2:  # which leaves that checkpoint torn
            raise KeyboardInterrupt
        on_save(self, args, state, *rest, **more)

    out = tmp_path / "resumed"
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(loop._Watcher, "on_save", dying)
        sft(data, base, out, steps=3, batch_size=6)
    (out / "checkpoints/checkpoint-2/optimizer.pt").write_bytes(b"")
    with pytest.raises(InputError, match="differs in: learning_rate"):
        sft(data, base, out, steps=3, batch_size=6, learning_rate=0.5)
    assert curve(sft(data, base, out, steps=3, batch_size=6)) == curve(whole)
    resumed = load_file(out / "adapter_model.safetensors")
    assert all(torch.equal(resumed[name], weights[name]) for name in weights)

    # Under other ids and paths the footage is still known, and other footage under the same is not.
    copy = shutil.copytree(data.parent, tmp_path / "copy")
    write_rows(copy / data.name, [row | {"id": f"x{row['id']}"} for row in read_rows(data)])

    def run(name, model=f"hf/{out}", **options):
        options |= ASKING
        return crosslens.run("custom", data=copy, model=model, out=tmp_path / name, **options)

    assert run("run").trained_on == crosslens.score(tmp_path / "run").trained_on == 6
    assert run("blind", f"hf/{out}/checkpoints/checkpoint-3", blind=True).trained_on == 6
    assert crosslens.read_run(tmp_path / "blind").weights["step"] == 3
    assert run("base", f"hf/{base}").trained_on == 0

    longer = sft(data, base, out, steps=4, batch_size=6)
    assert curve(longer)[:3] == curve(whole) and len(curve(longer)) == 4
    assert len(list(out.glob("earlier/*/after/summary.json"))) == 1
    with pytest.raises(InputError, match=r"the weights of .* have changed"):
        run("run")
    for video in copy.glob("*.mp4"):
        video.write_bytes(video.read_bytes() + b"\0\0\0\x08free")
    assert run("other", blind=True).trained_on == 0


def test_grpo_makes_rewarded_replies_likelier_and_builds_on_an_adapter(
    data, base, tmp_path, monkeypatch
):
    first = sft(data, base, tmp_path / "sft", steps=1, learning_rate=1e-9)
    sampled = []

    def credit(job, question, reply):  # random weights never give a readable answer
        sampled.append((question.id, reply.text.isalnum()))
        return float(reply.text.isalnum())

    monkeypatch.setattr(rewards, "find_credit", credit)
    rows = [row | {"split": "test" if row["id"] < "q6" else "train"} for row in read_rows(data)]
    swapped = write_rows(data.with_name("swapped.jsonl"), rows)
    result = crosslens.adapt_grpo(
        "custom", data=swapped, model=first.model, out=tmp_path / "grpo", steps=1, batch_size=2,
        generations=32, micro_batch=16, learning_rate=0.003, frames=2, max_tokens=1,
    )  # fmt: skip
    assert Counter(id for id, _ in sampled) == {"q6": 32, "q7": 32}
    assert float(curve(result)[0]["credit"]) == sum(earned for _, earned in sampled) / 64

    def chance_of_a_reward(folder):
        model, processor = load_weights(str(folder)), load_processor(base)
        rewarded = [n for n in range(265) if processor.decode([n]).isalnum()]
        with FrameStore() as store, torch.no_grad():
            lessons = Lessons(load_job("custom", data, ASKING), store)
            prompts = [model_inputs(processor, lessons.request(id)) for id in ("q6", "q7")]
            return sum(model(**p).logits[0, -1].softmax(-1)[rewarded].sum() for p in prompts)

    assert chance_of_a_reward(result.folder) > 1.01 * chance_of_a_reward(first.folder)
    config = json.loads((result.folder / "adapter_config.json").read_text())
    assert config["base_model_name_or_path"] == base
    assert result.after.trained_on == 6  # what the first adapter saw


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_full_fine_tuning_changes_only_the_language_model(
    data, base, tmp_path, monkeypatch, precision
):
    monkeypatch.setenv("CROSSLENS_DTYPE", precision)
    result = sft(data, base, tmp_path / "full", steps=1, full=True)
    before, after = (dict(load_weights(str(f)).named_parameters()) for f in (base, result.folder))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if "text_model" in name or "lm_head" in name}
    stored = load_file(result.folder / "model.safetensors").values()
    assert {weights.dtype for weights in stored} == {getattr(torch, precision)}
    assert result.complete


def test_features_are_shared_only_by_the_same_encoder(base):
    model, processor = load_weights(base), load_processor(base)
    with share_features():
        kept = VisionCache(model, processor)._features
        assert (
            VisionCache(
                trainable.unwrap(trainable.load_trainable(base, RECIPE)), processor
            )._features
            is kept
        )
        next(model.model.connector.parameters()).data += 0.01
        assert VisionCache(model, processor)._features is not kept
    assert VisionCache(load_weights(base), processor)._features is not kept


def test_what_cannot_work_gets_a_clear_message(data, base, tmp_path, monkeypatch):
    out = tmp_path / "out"
    with pytest.raises(InputError, match="reads only text"):
        sft(data, tiny.save_checkpoint(tmp_path / "text", "llama"), out)
    with pytest.raises(InputError, match="needs the weights"):
        crosslens.adapt_sft("custom", data=data, model="openai/gpt", out=out)
    with pytest.raises(InputError, match="multiple of `micro_batch`"):
        sft(data, base, out, micro_batch=3)
    with pytest.raises(InputError, match="context is 1,024"):
        sft(data, base, out, frames=40, prompts=long_prompts(tmp_path))
    with monkeypatch.context() as patched, pytest.raises(InputError, match=r"out of memory. Lower"):
        patched.setattr(Tensors, "collate", lambda *_: torch.empty(1 << 60, dtype=torch.uint8))
        sft(data, base, out)
    with monkeypatch.context() as patched, pytest.raises(InputError, match="the optimiser need"):
        patched.setattr(trainable, "_BYTES_PER_TRAINED_WEIGHT", 1 << 40)
        sft(data, base, out, full=True)
    with pytest.raises(InputError, match="takes no video"):
        sft(data, tiny.save_checkpoint(tmp_path / "stills", "llava"), out, input="video")
    with monkeypatch.context() as patched, pytest.raises(InputError, match="no `_send_telemetry`"):
        patched.delattr("trl.trainer.base_trainer._BaseTrainer._send_telemetry")
        sft(data, base, out)
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: None if n == "trl" else find(n))
    with pytest.raises(InputError, match=r'pip install ".\[train\]"'):
        sft(data, base, out)


def long_prompts(folder):
    (folder / "long.toml").write_text(f'context.all = "{"Look. " * 180}"')
    return folder / "long.toml"


def test_a_damaged_video_is_found_before_training(data, base, tmp_path):
    copy = shutil.copytree(data.parent, tmp_path / "copy")
    (copy / "cam0.mp4").write_bytes(b"not a video")
    with pytest.raises(InputError, match=r"2 training questions cannot be shown.*cam0.mp4"):
        sft(copy / data.name, base, tmp_path / "out")
    assert sft(copy / data.name, base, tmp_path / "out", steps=1, allow_missing=True).complete

"""`hf/` on tiny random checkpoints, against transformers used plainly."""

import functools
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
import transformers
from PIL import Image as Pillow

from crosslens.core import Generation, InputError, QuestionError, Request, StopError
from crosslens.models.local import model as hf
from crosslens.models.local import vision_cache
from crosslens.models.local.chat import model_inputs
from crosslens.models.local.checkpoint import load_processor, load_weights
from crosslens.models.registry import find_provider
from tests.models import tiny
from tests.models.asking import OpenModel, ask_all, image, numbers, question, wait_until

SIX = Generation(max_tokens=6)
RED, BLUE, TALL = image("red", (64, 32)), image("blue", (64, 32)), image("green", (32, 96))
REQUESTS = [
    Request(("One:", RED, BLUE, "Which?"), None, SIX),
    Request(("One:", BLUE, RED, "Which?"), None, SIX),
    Request((TALL, "and", RED, RED, "Which of them, and why?"), None, SIX),
    Request((BLUE, "Why?"), None, SIX),
    Request(("No frames at all.",), None, SIX),
    Request(("None here.",), None, SIX),
]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # tiny tensors only wait for each other's threads
    yield functools.cache(lambda kind: tiny.save_checkpoint(tmp_path_factory.mktemp(kind), kind))
    torch.set_num_threads(threads)


@pytest.fixture
def local(checkpoint):
    opened = []

    def local(kind):
        opened.append(hf.LocalModel(checkpoint(kind)))
        return opened[-1]

    yield local
    for model in opened:
        model.close()


def plain_replies(folder, requests, **options):
    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    whole = {"smolvlm": "do_image_splitting", "idefics3": "do_image_splitting"}
    switch = (whole | {"internvl": "crop_to_patches"}).get(model.config.model_type)
    for request in requests:
        content = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image", "image": Pillow.open(io.BytesIO(part.data))}
            for part in request.parts
        ]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt",
            processor_kwargs={switch: False} if switch else {},
        )  # fmt: skip
        start = inputs["input_ids"].shape[1]
        output = model.generate(**inputs, max_new_tokens=6, do_sample=False, **options)[0, start:]
        yield processor.decode(output, skip_special_tokens=True).strip(), start, len(output)


class Logits:
    """Keeps the scores of every token that is generated."""

    def __init__(self):
        self.rows = []

    def __call__(self, tokens, scores):
        self.rows += scores.clone()
        return scores


def spy(monkeypatch, owner, name, note):
    """Record `note(kwargs)` for each call of a method, which still runs."""
    calls, method = [], getattr(owner, name)
    wrapper = lambda *args, **kwargs: calls.append(note(kwargs)) or method(*args, **kwargs)  # noqa: E731
    monkeypatch.setattr(owner, name, functools.wraps(method)(wrapper))
    return calls


def together(model, requests):
    """Replies to requests that are all waiting before the model looks."""
    start = model._next_batch
    model._next_batch = lambda: wait_until(lambda: len(model._jobs) == len(requests)) or restore()

    def restore():
        model._next_batch = start

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(model.reply, requests))


@pytest.mark.parametrize(
    ("kind", "reuse"),
    [*((kind, True) for kind in vision_cache.MODEL_TYPES), ("smolvlm", False), ("qwen3_vl", False)],
)
def test_batches_and_reused_frames_answer_as_a_plain_loop(
    checkpoint, local, monkeypatch, kind, reuse
):
    if not reuse:
        monkeypatch.setattr(vision_cache, "MODEL_TYPES", ())
    plain, ours = Logits(), Logits()
    expected = list(plain_replies(checkpoint(kind), REQUESTS, logits_processor=[plain]))
    swapped = plain.rows[expected[0][2]]
    assert torch.dist(plain.rows[0], swapped) > 0.01, "the order of frames must matter"

    model, settings = local(kind), Generation(6, extra={"logits_processor": [ours]})
    batches = spy(monkeypatch, model._model, "generate", lambda kwargs: len(kwargs["input_ids"]))
    encoded = spy(monkeypatch, model._model.base_model, "get_image_features", len)
    replies = together(model, [replace(request, generation=settings) for request in REQUESTS])
    assert [(r.text, r.usage.input_tokens, r.usage.output_tokens) for r in replies] == expected
    assert all(min(torch.dist(row, other) for other in ours.rows) < 0.005 for row in plain.rows)
    assert model.reply(REQUESTS[2]) == replies[2]
    assert max(batches) > 1
    assert not reuse or len(encoded) == 3


@pytest.mark.parametrize("kind", ["smolvlm", "qwen3_vl", "gemma3", "internvl"])
def test_frames_encoded_together_and_a_full_cache_change_nothing(
    checkpoint, local, monkeypatch, kind
):
    monkeypatch.setattr(vision_cache, "_FRAMES_PER_CPU_CALL", 16)  # as on a GPU
    monkeypatch.setattr(vision_cache, "_MAX_BYTES", 1000)
    model = local(kind)
    expected = [text for text, _, _ in plain_replies(checkpoint(kind), REQUESTS[:3])]
    assert [model.reply(request).text for request in REQUESTS[:3]] == expected
    assert len(model._vision._features) < 3


@pytest.mark.parametrize("kind", ["smolvlm", "llava", "llama"])  # llava's template drops it
def test_the_system_line_is_kept_and_text_stays_text(checkpoint, kind):
    processor = load_processor(checkpoint(kind))
    (ids,) = model_inputs(processor, Request(("A <image><end>?",), "Be brief."))["input_ids"]
    assert "Be brief." in processor.decode(ids) and "A <image><end>?" in processor.decode(ids)
    assert tiny.IMAGE not in ids


def test_finish_reasons_and_sampling(local):
    model = local("llama")
    cut = model.reply(question(max_tokens=3))
    assert (cut.finish, cut.usage.output_tokens) == ("length", 3)
    assert len(set(ask_all(model, [question(max_tokens=8, temperature=5)] * 4))) > 1
    model._end_tokens = list(range(265))
    ended = model.reply(question(max_tokens=1))
    assert (ended.text, ended.finish, ended.usage.output_tokens) == ("", "stop", 1)
    with pytest.raises(StopError, match="only text"):
        model.reply(question(images=1))


def test_the_context_is_never_passed(local):
    model = local("smolvlm")
    model._end_tokens = [tiny.VIDEO]
    for reply in together(model, [question("x" * n, max_tokens=8192) for n in (485, 490)]):
        assert reply.usage.input_tokens + reply.usage.output_tokens == tiny.CONTEXT
    with pytest.raises(QuestionError, match=r"context is 512\. Lower --frames"):
        model.reply(question(images=100))


def test_running_out_of_memory_halves_the_batch(local, monkeypatch):
    model = local("llama")
    requests = [question(n, max_tokens=3) for n in range(8)]
    expected, generate = [model.reply(request) for request in requests], model._model.generate

    def cramped(**inputs):
        if inputs["input_ids"].numel() > 50:
            raise torch.OutOfMemoryError
        return generate(**inputs)

    monkeypatch.setattr(model._model, "generate", cramped)
    assert together(model, requests) == expected
    sizes = spy(monkeypatch, model._model, "generate", lambda kwargs: len(kwargs["input_ids"]))
    assert together(model, requests) == expected and max(sizes) == 2
    with pytest.raises(QuestionError, match="do not fit in memory"):
        model.reply(question("x" * 60))


def test_closing_ends_a_reply_under_way(local):
    model, started = local("llama"), threading.Event()
    model._model.register_forward_pre_hook(
        lambda *_: started.set() or wait_until(lambda: model._closed)
    )
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(model.reply, request) for request in numbers(3)]
        started.wait(60)
        model.close()
    assert all(isinstance(call.exception(), StopError) for call in calls)


def test_an_adapter_loads_on_its_base(checkpoint, connect, tmp_path):
    import peft

    lora = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(load_weights(checkpoint("smolvlm")), lora)
    adapted.save_pretrained(tmp_path / "adapter")
    adapted.merge_and_unload().save_pretrained(tmp_path / "merged")
    load_processor(checkpoint("smolvlm")).save_pretrained(tmp_path / "merged")
    expected = list(plain_replies(tmp_path / "merged", REQUESTS[:2]))
    assert expected != list(plain_replies(checkpoint("smolvlm"), REQUESTS[:2]))
    replies = ask_all(connect(spec=f"hf/{tmp_path}/adapter"), REQUESTS[:2])
    assert replies == [text for text, _, _ in expected]


def test_what_cannot_be_loaded_says_why(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        find_provider(f"hf/{tmp_path}/missing").confirm_all()
    with pytest.raises(InputError, match=r"config\.json"):
        find_provider(f"hf/{tmp_path}").confirm_all()
    with pytest.raises(InputError, match="takes no --base-url"):
        OpenModel(f"hf/{tmp_path}", ["127.0.0.1:1"])
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="CROSSLENS_TRUST_REMOTE_CODE"):
        find_provider(f"hf/{tmp_path}").confirm_all()
    assert not (tmp_path / "ran").exists()

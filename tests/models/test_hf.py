"""`hf/` on tiny random checkpoints, against transformers used plainly."""

import functools
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
import transformers

import crosslens
from crosslens.core import (
    Generation,
    InputError,
    Message,
    QuestionError,
    Request,
    StopError,
    VideoContent,
)
from crosslens.models.local import model as hf
from crosslens.models.local import prefix_cache, vision_cache
from crosslens.models.local.chat import model_inputs, reply_tokens
from crosslens.models.local.checkpoint import load_processor, load_weights
from crosslens.models.local.replies import decode_reply
from crosslens.models.registry import find_provider
from tests.models import tiny
from tests.models.asking import OpenModel, ask_all, image, numbers, question, wait_until
from tests.models.plain import Logits, plain_replies, spy
from tests.support.jobs import write_questions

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
    assert model.reply(REQUESTS[2]).text == replies[2].text
    assert max(batches) > 1
    assert not reuse or len(encoded) == 3


@pytest.mark.parametrize("kind", ["smolvlm", "qwen3_vl", "gemma3", "internvl"])
def test_frames_encoded_together_and_a_full_cache_change_nothing(
    checkpoint, local, monkeypatch, kind
):
    monkeypatch.setattr(vision_cache, "_FRAMES_PER_CPU_CALL", 16)  # as on a GPU
    monkeypatch.setattr(vision_cache, "_MAX_BYTES", 1000)
    monkeypatch.setattr(prefix_cache, "_MAX_BYTES", 10_000)
    model = local(kind)
    expected = [text for text, _, _ in plain_replies(checkpoint(kind), REQUESTS[:3])]
    assert [model.reply(request).text for request in REQUESTS[:3]] == expected
    assert len(model._vision._features) < 3 and len(model._prefixes._states) < 3


def assert_as_plain(folder, model, requests, at_once=False):
    """Every step's scores are those of the plain loop. Returns the replies."""
    plain, ours = Logits(), Logits()
    expected = list(plain_replies(folder, requests, logits_processor=[plain]))
    settings = Generation(6, extra={"logits_processor": [ours]})
    requests = [replace(request, generation=settings) for request in requests]
    replies = together(model, requests) if at_once else list(map(model.reply, requests))
    assert [(r.text, r.usage.input_tokens, r.usage.output_tokens) for r in replies] == expected
    assert torch.cdist(torch.stack(plain.rows), torch.stack(ours.rows)).amin(1).max() < 0.03
    return replies


@pytest.mark.parametrize("kind", vision_cache.MODEL_TYPES)
def test_a_shared_prefix_is_read_once(checkpoint, local, monkeypatch, kind):
    opening = ("A long enough opening, to pass a sliding window:", RED, "and", BLUE)
    first, sibling = (Request((*opening, f"Which is {x}?"), None, SIX) for x in ("it", "red"))
    turns = [Message("assistant", ("Neither.",)), Message("user", (TALL, "And now?"))]
    later = Request(messages=[*first.messages, *turns], generation=SIX)
    other = Request((*opening[:3], RED, "Which is it?"), None, SIX)
    model, requests = local(kind), [first, sibling, sibling, later, other]
    read = []
    model._model.get_decoder().register_forward_pre_hook(
        lambda _, args, kwargs: read.append(kwargs["inputs_embeds"].shape[1]), with_kwargs=True
    )
    usages = [reply.usage for reply in assert_as_plain(checkpoint(kind), model, requests)]
    assert sum(read) == sum(u.input_tokens - u.cached_tokens + u.output_tokens - 1 for u in usages)
    fresh = [usage.input_tokens - usage.cached_tokens for usage in usages]
    assert usages[0].cached_tokens == 0 and fresh[1] < 30 and usages[3].cached_tokens > 60
    if kind != "qwen3_5":  # whose linear attention is kept only where the frames end
        assert fresh[1:3] == [len("red?_assistant:"), 1] and usages[4].cached_tokens > 55

    waiting = assert_as_plain(checkpoint(kind), local(kind), [first, sibling], at_once=True)
    assert sorted(reply.usage.cached_tokens for reply in waiting) == [0, usages[1].cached_tokens]


def test_beams_and_a_changed_processor_fall_back_to_the_plain_path(
    checkpoint, local, monkeypatch, caplog
):
    request = replace(REQUESTS[0], generation=Generation(6, extra={"num_beams": 2}))
    ((expected, _, _),) = plain_replies(checkpoint("smolvlm"), [request], num_beams=2)
    assert local("smolvlm").reply(request).text == expected
    monkeypatch.setattr(vision_cache.VisionCache, "_stand_in", lambda *_, **__: {})
    assert_as_plain(checkpoint("smolvlm"), local("smolvlm"), REQUESTS[:1])
    assert "encoded each time" in caplog.text


def video(*seconds, colours=("red", "blue", "green", "white")):
    frames = zip(colours, seconds, strict=False)
    return VideoContent(tuple(image(colour, (64, 32)).label("door", at) for colour, at in frames))


@pytest.mark.parametrize(
    "kind", ["smolvlm", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_5", "internvl", "gemma4"]
)
def test_a_video_is_answered_as_on_transformers_own_path(checkpoint, local, kind):
    early, late = video(0, 1, 2.5, 3), video(61, 70, 100.5, 130)
    requests = [
        Request(("One:", early, "Two:", late, "Which?"), None, SIX),
        Request(("One:", early, "Two:", late, "Why?"), None, SIX),
        Request(("One:", late, "Two:", early, "Which?"), None, SIX),
    ]
    if kind != "smolvlm":  # on whose own path a video's pixels replace an image's
        requests.append(Request((TALL, early, RED, "Which?"), None, SIX))
    model = local(kind)
    assert find_provider(f"hf/{checkpoint(kind)}").takes_video
    assert_as_plain(checkpoint(kind), model, requests, at_once=True)
    uneven = model.reply(Request((video(5), TALL, video(0, 1, 2), "Which?"), None, SIX))
    assert uneven.usage.output_tokens


def test_the_model_is_told_the_true_times_and_no_frame_is_dropped(checkpoint):
    request = Request((video(61, 61.2, 100.5, 130.1), "When?"))
    for kind, times in {
        "qwen3_vl": ["<61.1 seconds>", "<115.3 seconds>"],
        "smolvlm": ["four frames", "01:01:", "01:40:", "02:10:"],
    }.items():
        processor = load_processor(checkpoint(kind))
        prompt = processor.decode(model_inputs(processor, request)["input_ids"][0])
        assert all(time in prompt for time in times), prompt
    processor = load_processor(checkpoint("qwen2_5_vl"))
    pair = model_inputs(processor, request)["second_per_grid_ts"]
    assert pair.tolist() == pytest.approx([2 * 69.1 / 3], rel=1e-3)
    mixed = VideoContent((RED.label("door", 0), TALL.label("door", 1)))
    with pytest.raises(QuestionError, match="frames of door differ in size"):
        model_inputs(processor, Request((mixed,)))


def test_internvl_takes_video_at_the_size_of_its_encoder(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("internvl"), tmp_path / "model")
    processor = transformers.AutoProcessor.from_pretrained(folder)
    processor.video_processor = transformers.InternVLVideoProcessor()
    processor.save_pretrained(folder)
    inputs = model_inputs(load_processor(str(folder)), Request((video(0, 1), "What?")))
    assert inputs["pixel_values"].shape == (2, 3, 32, 32)


@pytest.fixture
def run(tmp_path):
    data = write_questions(tmp_path / "data", count=2, videos=2)
    settings = {"data": data, "out": tmp_path / "run", "frames": 4, "max_tokens": 2}
    return lambda folder, **more: crosslens.run("custom", model=f"hf/{folder}", **settings | more)


@pytest.mark.parametrize("kind", ["gemma3", "llava", "llama"])
def test_video_is_refused_for_a_model_that_takes_none(checkpoint, run, tmp_path, kind):
    with pytest.raises(InputError, match="takes no video"):
        run(checkpoint(kind), input="video")
    assert not (tmp_path / "run").exists()


def test_a_run_records_its_weights_and_goes_on_with_no_others(
    checkpoint, run, tmp_path, monkeypatch
):
    folder = shutil.copytree(checkpoint("qwen3_vl"), tmp_path / "model")
    config = folder / "generation_config.json"
    config.write_text('{"repetition_penalty": 1.3, "eos_token_id": 1}')
    assert run(folder, input="video").complete
    weights = crosslens.read_run(tmp_path / "run").weights
    assert weights["precision"] == "float32"
    assert weights["generation config"] == {"repetition_penalty": 1.3}
    with monkeypatch.context() as patched, pytest.raises(InputError, match="now 'bfloat16'"):
        patched.setenv("CROSSLENS_DTYPE", "bfloat16")
        run(folder, input="video")
    assert run(folder, input="video").complete
    config.write_text('{"repetition_penalty": 1.1, "eos_token_id": 1}')
    with pytest.raises(InputError, match=r"generation config was .*1\.3.* now .*1\.1"):
        run(folder, input="video")


@pytest.mark.parametrize(
    ("prompt", "said", "text", "reasoning"),
    [
        ("", "<|channel>thought\nA or B<channel|>B<end>", "B", "A or B"),
        ("", "<|channel>thought\nso it is A. Wait", "", "so it is A. Wait"),
        ("<|channel>thought\n<channel|>", "B<end>", "B", ""),
        ("<think>\n", "not A\n</think>\n\nB<end>", "B", "not A"),
        ("<think>\n", "The answer is A. Wait", "", "The answer is A. Wait"),
        ("<think>\n\n</think>\n\n", "The answer is A.", "The answer is A.", ""),
        ("", "<think>not A</think>B<end>", "<think>not A</think>B", ""),
        ("", "<open>not A<close>B<pad><end>", "B", "not A"),
    ],
)
def test_thinking_is_kept_apart(prompt, said, text, reasoning):
    tokenizer = tiny.tokenizer()
    tokenizer.add_tokens(["<|channel>", "<channel|>"], special_tokens=True)
    tokenizer.response_template = {"fields": {"thinking": {"open": "<open>", "close": "<close>"}}}
    tokens = map(tokenizer.encode, (f"user: Use <think><end>assistant:{prompt}", said))
    reply = decode_reply(tokenizer, *tokens, ends=[1])
    assert (reply.text, reply.reasoning) == (text, reasoning)
    assert reply.finish == ("stop" if said.endswith("<end>") else "length")


def test_thinking_that_the_template_opened_is_truncated_and_no_answer(checkpoint, run, tmp_path):
    folder = shutil.copytree(checkpoint("smolvlm"), tmp_path / "model")
    template = folder / "chat_template.jinja"
    template.write_text(template.read_text().replace("assistant:", "assistant:<think>\n"))
    assert run(folder).counts["truncated"] == 2
    replies = [result.reply for result in crosslens.read_run(tmp_path / "run").results]
    assert [(bool(reply.reasoning), reply.text) for reply in replies] == [(True, "")] * 2
    processor = load_processor(str(folder))
    taught = reply_tokens(processor, "B", Generation(), ends=[1])
    assert processor.decode(taught) == "</think>B<end>"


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
    for reply in together(model, [question("x" * n, max_tokens=8192) for n in (997, 1002)]):
        assert reply.usage.input_tokens + reply.usage.output_tokens == tiny.CONTEXT
    with pytest.raises(QuestionError, match=r"context is 1,024\. Lower --frames"):
        model.reply(question(images=200))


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

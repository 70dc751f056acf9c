"""A real model, in this process and behind `transformers serve`."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from transformers import AutoModelForImageTextToText, AutoProcessor

import crosslens
from crosslens.core import Generation, InputError, Request, StopError, VideoContent
from crosslens.engine import methods
from crosslens.models.local import checkpoint
from tests.models.asking import ask_all, image, wait_until
from tests.models.plain import plain_inputs, plain_replies
from tests.support.jobs import write_rows

pytestmark = pytest.mark.real_model
NAME = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


def colour_of(colour, size=(360, 202), words="Name the colour of this image in one word."):
    return Request((image(colour, size), words), None, Generation(3, temperature=0))


def test_in_process(connect):
    model = connect(spec=f"hf/{NAME}")
    again = colour_of("red", words="Which colour fills the image? Answer in one word.")
    replies = ask_all(model, [colour_of("red"), colour_of("blue"), again])
    assert [reply.lower().strip(".") for reply in replies] == ["red", "blue", "red"]
    reply = model.reply(colour_of("blue"))
    assert reply.finish == "stop"
    assert 64 < reply.usage.input_tokens < 128, "one frame is 64 tokens, so it was not split"
    blind = model.reply(Request(("Count to twenty.",), None, Generation(2)))
    assert (blind.finish, blind.usage.output_tokens) == ("length", 2)


def test_a_video_and_a_shared_prefix_are_answered_as_by_transformers_alone(connect):
    video = VideoContent((image("red").label("door", 3), image("blue").label("door", 65)))
    texts = "Describe the colours.", "What is the colour of the frame from 01:05?"
    requests = [Request((video, text), None, Generation(8)) for text in texts]
    model = connect(spec=f"hf/{NAME}")
    reply = list(map(model.reply, requests))[1]
    assert reply.usage.cached_tokens > 2 * 64
    (expected,) = plain_replies(NAME, requests[1:])
    assert (reply.text, reply.usage.input_tokens, reply.usage.output_tokens) == expected


@pytest.fixture
def run(tmp_path):
    """Runs one question on a blue clip."""
    (tmp_path / "clip").mkdir()
    for number in range(4):
        (tmp_path / f"clip/{number}.jpg").write_bytes(image("blue").data)
    row = {"videos": ["clip"], "question": "Which colour fills the image?", "answer": "B"}
    data = write_rows(tmp_path / "questions.jsonl", [row | {"options": ["red", "blue", "green"]}])
    settings = {"data": data, "model": f"hf/{NAME}", "frames": 1, "max_tokens": 6}
    return lambda **more: crosslens.run("custom", out=tmp_path / "run", **settings | more)


def test_as_a_plain_python_object(run):
    class Checkpoint:
        processor = AutoProcessor.from_pretrained(NAME)
        model = AutoModelForImageTextToText.from_pretrained(NAME, dtype="float32")

        def reply_batch(self, requests):
            for request in requests:
                inputs = plain_inputs(self.processor, self.model, request)
                output = self.model.generate(**inputs, max_new_tokens=request.generation.max_tokens)
                reply = output[0, inputs["input_ids"].shape[1] :]
                yield self.processor.decode(reply, skip_special_tokens=True)

    assert run(model=Checkpoint(), revision="step-0").scores["overall"].value == 1
    with pytest.raises(InputError, match="revision was 'step-0'"):
        run(model=Checkpoint(), revision="step-1")


def test_votes_read_the_prompt_once_and_the_commit_is_recorded(run, tmp_path, monkeypatch):
    summary = run(samples=3, temperature=0.05)
    assert summary.scores["overall"].value == 1
    assert summary.usage.cached_tokens == 2 * (summary.usage.input_tokens / 3 - 1)
    commit = crosslens.read_run(tmp_path / "run").weights["commit"]
    assert re.fullmatch("[0-9a-f]{40}", commit)

    locate = checkpoint._locate  # as if the Hub's main branch had moved on
    monkeypatch.setattr(checkpoint, "_locate", lambda *file: (locate(*file)[0], "0" * 40))
    with pytest.raises(InputError, match=f"commit was '{commit}'"):
        run(samples=3, temperature=0.05)


def test_a_closer_look_goes_on_from_the_first_turns_state(run, monkeypatch):
    """A model this small answers at once, so its first reply is taken for a look."""
    looks, find = [methods._LOOK.search("LOOK 1 0 3")], methods._find_look
    monkeypatch.setattr(methods, "_find_look", lambda reply: looks.pop() if looks else find(reply))
    summary = run(method="explore", frames=4)
    assert not looks and summary.counts["answered"] == 1
    assert summary.usage.cached_tokens > summary.usage.input_tokens / 3


def test_behind_a_real_server(connect, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", NAME, "--dtype", "float32"]
    log = tmp_path / "log"

    def is_listening():
        assert server.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("w") as output:
        address = ["--host", "127.0.0.1", "--port", str(port)]
        server = subprocess.Popen([*command, *address], stdout=output, stderr=output)
    try:
        wait_until(is_listening, seconds=400)
        # This server cuts frames into tiles, and a strip makes the fewest.
        reply = connect(f"127.0.0.1:{port}", spec=f"openai/{NAME}").reply(
            colour_of("red", (256, 64))
        )
        assert reply.text.lower().strip(" .") == "red" and reply.usage.input_tokens > 64
        with pytest.raises(StopError, match="Check the model's name"):
            connect(f"127.0.0.1:{port}", spec="openai/another").reply(colour_of("red"))
    finally:
        server.kill()
        server.wait()

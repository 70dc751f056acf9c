"""`hf/` against a plain transformers loop with the same model, frames and settings."""

import json
import sys
from pathlib import Path

from bench import footage
from bench.common import Row, main, speedup, timed

NAME = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
QUESTIONS, FRAMES, MAX_TOKENS = 8, 2, 8
ASKED = [
    "What happens in these frames?",
    "How many people are there? Answer with a number.",
    "Is this indoors or outdoors?",
    "Describe the last frame.",
]


def plain_loop(questions: list[list[str]]) -> list[str]:
    from PIL import Image
    from transformers import AutoModelForImageTextToText, AutoProcessor

    processor = AutoProcessor.from_pretrained(NAME, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(NAME, dtype="float32", device_map="auto")
    replies = []
    for *frames, text in questions:
        content = [{"type": "image", "image": Image.open(frame)} for frame in frames]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": [*content, {"type": "text", "text": text}]}],
            add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt",
        ).to(model.device)  # fmt: skip
        output = model.generate(
            **inputs, max_new_tokens=MAX_TOKENS, do_sample=False, use_cache=True
        )
        reply = output[0, inputs["input_ids"].shape[1] :]
        replies.append(processor.decode(reply, skip_special_tokens=True).strip())
    return replies


def ours(questions: list[list[str]]) -> list[str]:
    from concurrent.futures import ThreadPoolExecutor

    from crosslens.core import Generation, Image, Request
    from crosslens.core.options import Spending
    from crosslens.models.gateway import Gateway
    from crosslens.models.registry import find_provider

    def ask(question: list[str]) -> str:
        *frames, text = question
        parts = (*(Image(Path(frame).read_bytes()) for frame in frames), text)
        return model.reply(Request(parts, None, Generation(MAX_TOKENS))).text

    with (
        Gateway(Spending()).open(find_provider(f"hf/{NAME}")) as model,
        ThreadPoolExecutor(16) as pool,
    ):
        return list(pool.map(ask, questions))


def measure(work: Path) -> list[Row]:
    frames = sorted(map(str, footage.images(work, "480p", QUESTIONS * FRAMES).iterdir()))
    rows = []
    for label, uses, target in (("4 to a set of frames", 4, "2x"), ("no frame shared", 1, "1x")):
        job = work / "local_model.json"
        shown = [frames[n // uses * FRAMES :][:FRAMES] for n in range(QUESTIONS)]
        job.write_text(json.dumps([[*own, ASKED[n % len(ASKED)]] for n, own in enumerate(shown)]))
        seconds, replies = [], []
        for method in ("plain_loop", "ours"):
            command = [sys.executable, "-m", "bench.local_model", "answer", method, job]
            seconds.append(timed(command, {"CROSSLENS_DTYPE": "float32"}).wall_seconds)
            replies.append(json.loads(job.with_suffix(".out").read_text()))
        same = sum(a == b for a, b in zip(*replies, strict=True))
        title = f"`hf/`, {QUESTIONS} questions of {FRAMES} frames, {label} ({same} equal replies)"
        rows.append(speedup(title, "a plain transformers loop", *seconds, target))
    return rows


if __name__ == "__main__":
    if sys.argv[1:2] == ["answer"]:
        answer, job = {"plain_loop": plain_loop, "ours": ours}[sys.argv[2]], Path(sys.argv[3])
        job.with_suffix(".out").write_text(json.dumps(answer(json.loads(job.read_text()))))
    else:
        main(measure)

"""`crosslens run --model hf/`, at its defaults, against a plain transformers loop.

The loop is handed the frames and texts that `run` sends, so only `run` pays for decoding.
"""

import json
import shutil
import sys
from pathlib import Path

from bench import footage
from bench.common import CROSSLENS, Row, main, speedup, timed

NAME = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
ASKED = {
    "Where was this filmed?": ["in a kitchen", "on a street", "in a studio", "at sea"],
    "What moves the most?": ["a person", "a car", "an animal", "a tree"],
    "What is the light like?": ["daylight", "lamplight", "candlelight", "darkness"],
}


def plain_loop(questions: dict[str, list[dict[str, str]]]) -> dict[str, str]:
    from transformers import AutoModelForImageTextToText, AutoProcessor

    processor = AutoProcessor.from_pretrained(NAME, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(NAME, dtype="float32", device_map="auto")
    replies = {}
    for text, content in questions.items():
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt",
        ).to(model.device)  # fmt: skip
        output = model.generate(**inputs, max_new_tokens=4096, do_sample=False, use_cache=True)
        reply = output[0, inputs["input_ids"].shape[1] :]
        replies[text] = processor.decode(reply, skip_special_tokens=True).strip()
    return replies


def _write_job(work: Path, videos: int, each: int, frames: int) -> Path:
    """Write the questions, and beside them what `run` sends for each."""
    import crosslens

    shutil.rmtree(folder := work / "local_model", ignore_errors=True)
    folder.mkdir()
    rows = [
        {"videos": [str(footage.video(work, "480p", 20, clip=clip))], "question": question}
        | {"options": options, "answer": "A"}
        for clip in range(videos)
        for question, options in list(ASKED.items())[:each]
    ]
    (data := folder / "questions.json").write_text(json.dumps(rows))
    sent = {}

    def note(request: crosslens.Request) -> str:
        for image in request.images:
            (folder / f"{image.digest}.jpg").write_bytes(image.data)
        sent[str(len(sent))] = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image", "path": str(folder / f"{part.digest}.jpg")}
            for part in request.parts
        ]
        return str(len(sent) - 1)

    crosslens.run("custom", data=data, model=note, frames=frames, out=folder / "sent")
    ids = {
        result.reply.text: result.question.id
        for result in crosslens.read_run(folder / "sent").results
    }
    (folder / "sent.json").write_text(json.dumps({ids[key]: sent[key] for key in sent}))
    return data


def _time_run(data: Path, name: str, *flags: object) -> float:
    command = [*CROSSLENS, "run", "custom", "--data", data, "--model", f"hf/{NAME}", *flags]
    variables = {"CROSSLENS_CACHE": data.with_name(f"{name}-cache"), "CROSSLENS_DTYPE": "float32"}
    return timed([*command, "--out", data.with_name(name)], variables).wall_seconds


def _compare(data: Path, frames: int, title: str, target: str) -> tuple[Row, float]:
    import crosslens

    job = data.with_name("sent.json")
    theirs = timed([sys.executable, "-m", "bench.local_model", "answer", job]).wall_seconds
    ours = _time_run(data, "run", "--frames", frames)
    replies = json.loads(job.with_suffix(".out").read_text())
    results = crosslens.read_run(data.with_name("run")).results
    same = sum(result.reply.text == replies[result.question.id] for result in results)
    title = f"`hf/`, {len(results)} questions of {frames} frames, {title} ({same} equal replies)"
    return speedup(title, "a plain transformers loop", theirs, ours, target), ours


def measure(work: Path) -> list[Row]:
    data = _write_job(work, videos=3, each=3, frames=8)
    shared, plain = _compare(data, 8, "three to a video", "2.5x")
    rotated = _time_run(data, "rotated", "--frames", 8, "--rotate")
    times = f"{plain:.2f} s", f"{rotated:.2f} s", f"{rotated / plain:.2f}x the time"
    rotation = Row(
        "the same with `--rotate`, four options", "the plain run", *times, "1.5x at most"
    )
    apart, _ = _compare(_write_job(work, videos=3, each=1, frames=2), 2, "no frame shared", "1x")
    return [shared, rotation, apart]


if __name__ == "__main__":
    if sys.argv[1:2] == ["answer"]:
        job = Path(sys.argv[2])
        job.with_suffix(".out").write_text(json.dumps(plain_loop(json.loads(job.read_text()))))
    else:
        main(measure)

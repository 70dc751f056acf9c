"""The cost of an answer from a real model: SmolVLM2 on llama.cpp, asked by us and by lmms-eval.

Each tool runs at its defaults, with an empty cache and a server that has just started. It needs
the servers that `make test-servers` installs.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import footage, peer_lmms_eval
from bench.common import CROSSLENS, Cost, Row, main, speedup, timed
from tests.servers.programs import HOME, count_encoded, llama_cpp
from tests.support.jobs import write_rows

VIDEOS, SECONDS, FRAMES, SIDE = 4, 200, 4, 256
MAX_TOKENS = 16
"""That of lmms-eval's Video-MME task."""
QUESTIONS = ["Where was this filmed?", "What moves the most?", "What time of day is it?"]
OPTIONS = ["the first", "the second", "the third", "the fourth"]


def measure(work: Path) -> list[Row]:
    if HOME is None:
        return []
    videos = work / "llama-videos"
    videos.mkdir(exist_ok=True)
    for clip in range(VIDEOS):
        (videos / f"{clip}.mp4").unlink(missing_ok=True)
        (videos / f"{clip}.mp4").symlink_to(footage.video(work, seconds=SECONDS, clip=clip))
    return [
        *_compare(work, videos, "three questions a video", QUESTIONS, "2x"),
        *_compare(work, videos, "no frame shared", QUESTIONS[:1], "1x"),
    ]


def _compare(work: Path, videos: Path, name: str, texts: list[str], target: str) -> list[Row]:
    asked = [(clip, text) for clip in range(VIDEOS) for text in texts]
    scratch, rows, theirs_encoded = work / "llama", [], ""
    ours, encoded = _serve(scratch, partial(_time_ours, asked, videos))
    if peer_lmms_eval.PYTHON:
        theirs, count = _serve(scratch, partial(_time_theirs, asked, videos))
        title, theirs_encoded = f"real llama.cpp, {name}", str(count)
        rows.append(speedup(title, "lmms-eval", theirs.wall_seconds, ours.wall_seconds, target))
    distinct = VIDEOS * FRAMES
    title = f"real llama.cpp, {name}: images encoded, of {distinct} distinct"
    result = f"{encoded / distinct:.0%} of them"
    return [*rows, Row(title, "lmms-eval", theirs_encoded, str(encoded), result, "at most 110%")]


def _serve(scratch: Path, ask: Callable[[str, Path], Cost]) -> tuple[Cost, int]:
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    with llama_cpp(scratch / "log", SIDE, "-c", 8192, "-np", 4) as root:
        cost = ask(f"{root}/v1", scratch)
    return cost, count_encoded(scratch / "log")


def _time_ours(asked: list[tuple[int, str]], videos: Path, url: str, scratch: Path) -> Cost:
    rows = [
        {
            "videos": [str(videos / f"{clip}.mp4")],
            "question": text,
            "options": OPTIONS,
            "answer": "A",
        }
        for clip, text in asked
    ]
    command = [*CROSSLENS, "run", "custom", "--data", write_rows(scratch / "questions.jsonl", rows)]
    command += ["--model", "openai/m", "--base-url", url, "--out", scratch / "run"]
    command += ["--frames", FRAMES, "--max-tokens", MAX_TOKENS]
    return timed(command, {"CROSSLENS_CACHE": scratch / "cache"})


def _time_theirs(asked: list[tuple[int, str]], videos: Path, url: str, scratch: Path) -> Cost:
    kind = {"duration": "short", "domain": "Knowledge", "sub_category": "Geography"}
    kind |= {"task_type": "Object Recognition", "answer": "A"}
    kind |= {"options": [f"{letter}. {text}" for letter, text in zip("ABCD", OPTIONS, strict=True)]}
    rows = [
        {"videoID": str(clip), "question_id": str(number), "question": text, **kind}
        for number, (clip, text) in enumerate(asked)
    ]
    return peer_lmms_eval.time_videomme(rows, videos, FRAMES, url, scratch / "lmms")


if __name__ == "__main__":
    main(measure)

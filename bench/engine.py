"""The engine around the frames: scale, keeping a server busy, and commands on a stored run."""

import json
import random
import shutil
from pathlib import Path
from urllib.request import urlopen

from bench import footage
from bench.common import CROSSLENS, Cost, Row, main, mock_server, timed


def questions(work: Path, count: int, videos: int, spans: bool = False) -> Path:
    """Choice questions on pairs of videos, which are links to one clip of real footage.

    With `spans`, each question has its own start and end, so no two ask for the same frames.
    """
    folder = work / f"engine-{count}-{videos}-{spans}"
    folder.mkdir(exist_ok=True)
    clip = footage.video(work, "480p", 5)
    for number in range(videos):
        if not (link := folder / f"{number}.mp4").exists():
            link.symlink_to(clip)
    rng = random.Random(count)
    with (folder / "questions.jsonl").open("w") as file:
        for number in range(count):
            first = rng.randrange(videos)
            views = [{"path": f"{first}.mp4"}, {"path": f"{first ^ 1}.mp4"}]
            if spans:
                views = [view | {"start": rng.random(), "end": 4 + rng.random()} for view in views]
            row = {
                "id": f"q{number}",
                "videos": views,
                "question": f"Who passes gate {number} first, across the two cameras?",
                "options": [f"The person in {colour} ({number})" for colour in "rgby"],
                "answer": rng.choice("ABCD"),
                "task": f"task {number % 10}",
            }
            file.write(json.dumps(row) + "\n")
    return folder


def run(work: Path, data: Path, url: str, *flags: object, out: str = "run", **how: bool) -> Cost:
    shutil.rmtree(data / out, ignore_errors=True)
    command = [*CROSSLENS, "run", "custom", "--data", data, "--model", f"openai/{out}"]
    command += ["--base-url", url, "--out", data / out, *flags]
    return timed(command, {"CROSSLENS_CACHE": work / "engine-cache"}, **how)


def scale(work: Path) -> list[Row]:
    """Ten times the questions on ten times the videos, each from an empty cache."""
    costs = {}
    with mock_server() as url:
        for count in (9_000, 90_000):
            shutil.rmtree(work / "engine-cache", ignore_errors=True)
            data = questions(work, count, count // 90)
            costs[count] = run(work, data, url, "--frames", 4, "--max-side", 96, memory=True)
    small, large = (1000 * cost.wall_seconds / count for count, cost in costs.items())
    return [
        Row("time per question at 90,000", "that at 9,000", f"{small:.2f} ms", f"{large:.2f} ms",
            f"{large / small:.0%}", "at most 120%"),
        Row("peak memory at 90,000 questions", "", "", f"{costs[90_000].peak_mb:.0f} MB", "",
            "under 1 GB"),
    ]  # fmt: skip


def busy(work: Path) -> list[Row]:
    count, delay, slots = 3200, 0.2, 32
    rows = []
    for frames, spans in ((32, False), (32, True), (128, False), (128, True)):
        data = questions(work, count, 8, spans)
        flags = ("--frames", frames, "--max-side", 360, "--concurrency", 64)
        with mock_server() as url:
            run(work, data, url, *flags, "--limit", 400)
        with mock_server(delay, slots) as url:
            run(work, data, url, *flags)
            with urlopen(url.removesuffix("/v1") + "/stats") as reply:
                seconds = json.load(reply)["seconds"]
        ideal = count * delay / slots
        work_done = f"a server with 32 slots of 200 ms, {frames} cached frames a request"
        work_done += ", a span of its own each" if spans else ""
        rows.append(Row(work_done, "its capacity", f"{ideal:.1f} s", f"{seconds:.1f} s",
                        f"{ideal / seconds:.0%} busy", "95%"))  # fmt: skip
    return rows


def commands(work: Path) -> list[Row]:
    data = questions(work, 9_015, 100)
    with mock_server() as url:
        for out in ("a", "b"):
            run(work, data, url, "--frames", 4, "--max-side", 96, out=out)
    cache = {"CROSSLENS_CACHE": work / "engine-cache"}
    rows = []
    for name, arguments, target in (
        ("--help", [], "0.3 s"),
        ("score", [data / "a"], "3 s"),
        ("compare", [data / "a", data / "b"], "3 s"),
        ("audit", ["custom", "--data", data], "3 s"),
        ("report", [data / "a", "--out", data / "site"], "3 s"),
    ):
        best = min(timed([*CROSSLENS, name, *arguments], cache).wall_seconds for _ in range(3))
        label = f"`{name}`" + (" on 9,015 questions" if arguments else "")
        rows.append(Row(label, "", "", f"{best:.2f} s", "", target))
    return rows


def measure(work: Path) -> list[Row]:
    return [*scale(work), *busy(work), *commands(work)]


if __name__ == "__main__":
    main(measure)

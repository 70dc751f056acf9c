"""Each feature's own time, on a small and a large job, as a command and as a Python call.

The server answers at once and the frames are cached, so what is left is crosslens's own work.
"""

import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import footage
from bench.common import CROSSLENS, Row, main, mock_server, timed
from bench.engine import questions

SIZES, VIDEOS = (200, 2000), 20

Call = tuple[str, str, list[Any], dict[str, Any]]
"""A row's label, the command, its arguments and its options."""


def _write_job(work: Path, count: int) -> Path:
    """The videos differ in length, since `adapt` holds none out that equals another."""
    data = questions(work, count, VIDEOS)
    for number in range(VIDEOS):
        (link := data / f"{number}.mp4").unlink()
        link.symlink_to(footage.video(work, "480p", 5 + number))
    return data


def _calls(data: Path, url: str, judge_url: str, out: Path) -> Iterator[Call]:
    """Later calls read what earlier ones wrote into `out`."""
    asking = {"data": data, "model": "openai/m", "base_url": url, "frames": 4, "max_side": 96}
    yield "`check`", "check", ["custom"], asking
    yield "`run`", "run", ["custom"], asking | {"out": out / "run"}
    for label, options in (
        ("--samples 3", {"samples": 3}),
        ("--method explore", {"method": "explore"}),
        ("--input video", {"input": "video"}),
        ("--against", {"against": out / "run"}),
    ):
        yield f"`run {label}`", "run", ["custom"], asking | options | {"out": out / label[2:]}
    yield "`diagnose`", "diagnose", ["custom"], asking | {"out": out / "diagnosis"}
    judging = {"judge": "openai/j", "judge_base_url": judge_url}
    yield "`errors`", "errors", [out / "run"], judging
    yield "`leaderboard add`", "leaderboard add", [out / "run"], {"data": out / "board"}
    board = {"data": out / "board", "out": out / "site"}
    yield "`leaderboard build`", "leaderboard build", ["custom"], board
    yield "`adapt prompt`", "adapt prompt", ["custom"], asking | {"out": out / "adapted"}


def _time_command(command: str, arguments: list[Any], options: dict[str, Any]) -> float:
    flags = [word for key, value in options.items() for word in (_flag(key), value)]
    return timed([*CROSSLENS, *command.split(), *arguments, *flags]).wall_seconds


def _time_function(command: str, arguments: list[Any], options: dict[str, Any]) -> float:
    import crosslens

    start = time.perf_counter()
    getattr(crosslens, command.replace(" ", "_"))(*arguments, **options)
    return time.perf_counter() - start


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def measure(work: Path) -> list[Row]:
    os.environ["CROSSLENS_CACHE"] = str(work / "engine-cache")
    seconds: dict[tuple[str, str], list[float]] = {}
    with mock_server() as url, mock_server(reply='{"kind": "unclear"}') as judge_url:
        for count in SIZES:
            data = _write_job(work, count)
            for way, clock in (("command", _time_command), ("Python", _time_function)):
                shutil.rmtree(out := data / "features", ignore_errors=True)
                for label, *call in _calls(data, url, judge_url, out):
                    seconds.setdefault((label, way), []).append(clock(*call))
    return [
        Row(f"{label}, {way}, {SIZES[1]:,} questions", f"that at {SIZES[0]}", f"{small:.2f} s",
            f"{large:.2f} s", f"{large / small:.1f}x the time", "10x at most")
        for (label, way), (small, large) in seconds.items()
    ]  # fmt: skip


if __name__ == "__main__":
    main(measure)

"""What every bench shares: whole processes, timed side by side, reported as ratios."""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

CROSSLENS = (sys.executable, "-m", "crosslens")
PEERS_PYTHON = os.environ.get("CROSSLENS_PEERS_PYTHON", sys.executable)
"""The interpreter that has decord, torchcodec and OpenCV."""


@dataclass(frozen=True)
class Row:
    """One line of the table. `result` is a ratio wherever there is something to compare with."""

    work: str
    against: str
    theirs: str
    ours: str
    result: str
    target: str = ""


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_mb: float


def timed(
    command: Sequence[object], env: Mapping[str, object] | None = None, memory: bool = False
) -> Cost:
    """Run a command to its end. With `memory`, sample the total over all of its processes."""
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    before, started, peak = os.times(), time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), env=environment, stdout=log, stderr=log)
        while memory and process.poll() is None:
            peak = max(peak, _proportional_bytes(process.pid))
            time.sleep(0.05)
        process.wait()
        wall, after = time.perf_counter() - started, os.times()
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{command} failed:\n{log.read().decode()[-3000:]}")
    cpu = sum(after[2:4]) - sum(before[2:4])
    return Cost(wall, cpu, peak / 1e6)


def _proportional_bytes(pid: int) -> int:
    """Pages that forked workers share are counted once."""
    try:
        root = psutil.Process(pid)
        return sum(p.memory_full_info().pss for p in [root, *root.children(recursive=True)])
    except psutil.Error:  # one ended while it was being read
        return 0


@contextmanager
def mock_server(
    delay_seconds: float = 0.0, slots: int | None = None, reply: str = "A"
) -> Iterator[str]:
    """The URL of a server, in a process of its own, that answers every request alike."""
    command = [sys.executable, "-m", "tests.support.server", f"--delay={delay_seconds}"]
    command += [f"--reply={reply}", *([f"--slots={slots}"] if slots else [])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def speedup(work: str, against: str, theirs: float, ours: float, target: str = "") -> Row:
    return Row(work, against, f"{theirs:.2f} s", f"{ours:.2f} s", f"{theirs / ours:.1f}x", target)


def main(*benches: Callable[[Path], list[Row]]) -> None:
    """Print the benches' rows as one Markdown table."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--work", type=Path, default=Path("runs/bench"), help="scratch folder")
    work = parser.parse_args().work.absolute()
    work.mkdir(parents=True, exist_ok=True)
    # Installing does this. A checkout may be set never to keep its bytecode.
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)
    print("| work | against | theirs | ours | result | target |\n|---|---|---|---|---|---|")
    for measure in benches:
        for row in measure(work):
            print("| " + " | ".join(vars(row).values()) + " |", flush=True)

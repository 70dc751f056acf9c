"""MMSI-Video-Bench and EgoCross, whose frames are image files, against their authors' method.

The baseline asks one question at a time through the OpenAI SDK, as their scripts do. Where
the server answers at once, the time is all the harness's own.
"""

import os
import shutil
import sys
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from bench import footage, peer_lmms_eval
from bench.common import CROSSLENS, Row, main, mock_server, speedup, timed
from tests.support.image_lists import egocross_row, mmsi_row, write_egocross, write_mmsi

_STILLS = 100
_SHRUNK_PIXELS = 153_600


def measure(work: Path) -> list[Row]:
    stills = sorted(footage.images(work, "720p", _STILLS).iterdir())
    folder = work / "image-lists"
    shutil.rmtree(folder, ignore_errors=True)
    # Near the published sizes: about 100 frames a question in MMSI, and 11 in EgoCross.
    mmsi = [mmsi_row(n, (60, 60) if n % 6 == 0 else (100,), images=n % 2) for n in range(60)]
    ego = [egocross_row(n, frames=4 + n % 15) for n in range(250)]
    frames = [name for row in mmsi for clip in row["frames_list"] for name in clip]
    _link(stills, write_mmsi(folder / "mmsi-video", mmsi, None) / "frames", frames)
    _link(stills, folder / "mmsi-video/ref_images", [n for row in mmsi for n in row["ref_images"]])
    frames = [name.lstrip("/") for row in ego for name in row["video_path"]]
    keyed = [row | {"correct_option_letter": "A"} for row in ego]
    _link(stills, write_egocross(folder / "egocross", ego, keyed, None), frames)

    shrunk = {"frames": 300, "max-pixels": _SHRUNK_PIXELS, "limit": 3}
    jobs = [
        ("MMSI Uniform-50, 60 questions", "mmsi-video", 0, {"frames": 50}),
        ("MMSI Sufficient-Coverage, shrunk, 3 questions", "mmsi-video", 0, shrunk),
        ("EgoCross, 250 questions", "egocross", 0, {}),
        ("EgoCross, 40 questions, 200 ms a reply", "egocross", 0.2, {"limit": 40}),
    ]
    rows = []
    for number, (title, benchmark, delay_seconds, options) in enumerate(jobs):
        with mock_server(delay_seconds) as url:
            flags = [benchmark, "--data", folder / benchmark, "--base-url", url]
            flags += [f"--{name}={value}" for name, value in options.items()]
            plain = [sys.executable, "-m", "bench.plain_image_lists", *flags]
            peers = {"the authors' method": timed([*plain, "--out", folder / f"plain-{number}"])}
            if number == 0 and peer_lmms_eval.PYTHON:
                peers["lmms-eval"] = peer_lmms_eval.time_mmsi(
                    folder / benchmark, url, folder / "peer"
                )
            for state in ("empty", "full"):
                run = [*CROSSLENS, "run", *flags, "--model", "openai/m"]
                cache = {"CROSSLENS_CACHE": folder / f"cache-{number}"}
                ours = timed([*run, "--out", folder / f"run-{number}-{state}"], cache)
                for peer, theirs in peers.items():
                    times = theirs.wall_seconds, ours.wall_seconds
                    row = speedup(f"{title}, {state} cache", peer, *times, "2x")
                    in_cpu = theirs.cpu_seconds / ours.cpu_seconds
                    rows.append(replace(row, result=f"{row.result} ({in_cpu:.1f}x in CPU time)"))
    return rows


def _link(stills: list[Path], folder: Path, names: list[str]) -> None:
    """Hard links, so each name is a file of its own to a cache and takes no room."""
    for name, still in zip(names, cycle(stills)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.link(still, folder / name)


if __name__ == "__main__":
    main(measure)

"""CrossView with 6 and 16 cameras, uniform and stitched, against the authors' method.

Each job is one scene with three questions, the most that their generator writes for one category,
at 8 frames a camera. Our cache starts empty, and the server answers at once.
"""

import shutil
from pathlib import Path

from bench import footage
from bench.common import CROSSLENS, PEERS_PYTHON, Row, main, mock_server, speedup, timed
from tests.support.jobs import write_json

_QUESTIONS, _FRAMES = 3, 8
_SCENES = ((6, "720p", 20), (16, "480p", 60))
"""Cameras, size and seconds: a driving scene, and a fifth of a surveillance slot."""


def measure(work: Path) -> list[Row]:
    folder = work / "crossview"
    shutil.rmtree(folder, ignore_errors=True)
    rows = []
    with mock_server() as url:
        for cameras, size, seconds in _SCENES:
            videos = [str(footage.video(work, size, seconds, clip=n)) for n in range(cameras)]
            asked = {"options": ["A. Yes", "B. No"], "answer": "A", "video_paths": videos}
            questions = [asked | {"question": f"Is it {n}?"} for n in range(_QUESTIONS)]
            data = write_json(folder / f"{cameras}/qa_temporal.json", questions)
            for sampler in ("uniform", "stitched"):
                script = Path(__file__).with_name("plain_crossview.py")
                theirs = timed([PEERS_PYTHON, script, data, url, sampler, _FRAMES])
                out = folder / f"{cameras}-{sampler}"
                flags = ["--data", data, "--sampler", sampler, "--frames", _FRAMES, "--out", out]
                ours = timed(
                    [*CROSSLENS, "run", "crossview", *flags, "--model=openai/m", "--base-url", url],
                    {"CROSSLENS_CACHE": out.with_suffix(".cache")},
                )
                title = f"CrossView, {cameras} cameras of {seconds} s at {size}, {sampler}"
                against = "ffmpeg and OpenCV, as the authors do it"
                rows += [
                    speedup(title, against, theirs.wall_seconds, ours.wall_seconds, "5x"),
                    speedup(f"{title}, CPU time", against, theirs.cpu_seconds, ours.cpu_seconds),
                ]
    return rows


if __name__ == "__main__":
    main(measure)

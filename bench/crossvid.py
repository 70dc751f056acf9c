"""A CrossVid-shaped job, whole command, against the authors' method at its best process count.

The job is 16 questions (7 CC, 7 FSA, 2 PSS) over ten 60 s H.264 videos from 480p to 1080p, so each
video is used 4.4 times, as in the benchmark. The server answers at once.
"""

import os
import random
import shutil
from pathlib import Path

from bench import footage
from bench.common import CROSSLENS, PEERS_PYTHON, Cost, Row, main, mock_server, speedup, timed
from tests.support.crossvid import row, write_questions
from tests.support.jobs import write_json

_SIZES = ["480p", "720p", "1080p", "720p", "480p", "720p", "1080p", "720p", "480p", "720p"]
_AGAINST = "decord and OpenCV, as the authors do it"
_MANY = 500
_DRONE_QUESTIONS, _DRONE_FRAMES = 26, 150


def measure(work: Path) -> list[Row]:
    folder = work / "crossvid"
    shutil.rmtree(folder, ignore_errors=True)
    few, many = (_cooking(work, folder, count) for count in (16, _MANY))
    drones = _drones(work, folder / "drones")
    with mock_server() as url:

        def theirs(data: Path, processes: int, memory: bool = False) -> Cost:
            script = Path(__file__).with_name("plain_crossvid.py")
            return timed([PEERS_PYTHON, script, data, url, processes], memory=memory)

        def ours(data: Path, out: str, cache: str = "cache", memory: bool = False) -> Cost:
            flags = [
                "--data",
                data,
                "--model",
                "openai/m",
                "--base-url",
                url,
                "--out",
                folder / out,
            ]
            command = [*CROSSLENS, "run", "crossvid", *flags]
            return timed(command, {"CROSSLENS_CACHE": folder / cache}, memory)

        cores = os.cpu_count() or 1
        plain = {count: theirs(few, count) for count in (cores, 2 * cores)}
        best = min(plain, key=lambda count: plain[count].wall_seconds)
        cold, cached = ours(few, "cold"), ours(few, "cached")
        ours(many, "filling")
        cached_many = ours(many, "many")
        plain_drones, cold_drones = theirs(drones, best), ours(drones, "drones-cold")
        # Watching memory takes time, so it has runs of its own.
        largest = {"video A": "cook/2.mp4", "video B": "cook/6.mp4"}
        asked = [row("FSA", id, **largest) for id in range(best)]
        heavy = write_questions(folder / "heavy", folder, FSA=asked)
        peaks = theirs(heavy, best, True).peak_mb, ours(heavy, "peak", "empty", True).peak_mb

    def both(title: str, before: Cost, after: Cost, target: str, scale: float = 1) -> list[Row]:
        return [
            speedup(title, _AGAINST, before.wall_seconds * scale, after.wall_seconds, target),
            speedup(f"{title}, CPU time", _AGAINST, before.cpu_seconds * scale, after.cpu_seconds),
        ]

    scaled = f"CrossVid, {_MANY} questions, full cache (baseline timed on 16 and scaled)"
    return [
        *both("CrossVid, 16 questions, empty cache", plain[best], cold, "8x"),
        *both("CrossVid, 16 questions, full cache", plain[best], cached, "50x"),
        *both(scaled, plain[best], cached_many, "100x", _MANY / 16),
        *both(
            f"CrossVid, {_DRONE_QUESTIONS} drone questions, empty cache",
            plain_drones,
            cold_drones,
            "2x",
        ),
        Row(
            f"CrossVid, peak memory on {best} questions at 1080p, empty cache",
            _AGAINST,
            *(f"{peak:.0f} MB" for peak in peaks),
            f"{peaks[0] / peaks[1]:.1f}x",
            "4x",
        ),
    ]


def _rows(count: int) -> dict[str, list[dict]]:
    chance, rows = random.Random(0), {"CC": [], "FSA": [], "PSS": []}
    names = [f"cook/{number}.mp4" for number in range(len(_SIZES))]
    turn = 0
    for id in range(count):
        task = "PSS" if id % 8 == 7 else ("CC", "FSA")[(id + id // 8) % 2]
        used = {"CC": 4, "FSA": 2, "PSS": 1}[task]
        videos, turn = [names[(turn + at) % len(names)] for at in range(used)], turn + used
        if task == "CC":
            fields = {"videos": videos}
        elif task == "FSA":
            fields = {"video A": videos[0], "video B": videos[1]}
        else:
            cuts = [at * 11 + chance.randint(0, 3) for at in range(6)]
            segments = {str(n): [cuts[at : at + 2]] for n, at in enumerate((2, 0, 4, 1, 3), 1)}
            fields = {"video": videos[0], "segments": segments, "answer": "2->4->1->5->3"}
        rows[task].append(row(task, id, **fields))
    return rows


def _cooking(work: Path, folder: Path, count: int) -> Path:
    (folder / "videos/cook").mkdir(parents=True, exist_ok=True)
    for number, size in enumerate(_SIZES):
        if not (link := folder / f"videos/cook/{number}.mp4").exists():
            link.symlink_to(footage.video(work, size, 60, clip=number))
    return write_questions(folder / f"{count}-questions", folder, **_rows(count))


def _drones(work: Path, root: Path) -> Path:
    """One scene with its 26 questions: two 1080p views, and 100 objects boxed in every frame."""
    box = {"xtl": 993, "ytl": 350, "xbr": 1011, "ybr": 377}
    tracks = [{"id": id, "bbox": dict.fromkeys(range(_DRONE_FRAMES), box)} for id in range(100)]
    for view in (1, 2):
        write_json(root / f"uav/bbox/{view}/22.json", tracks)
        (root / f"uav/frames/{view}").mkdir(parents=True)
        stills = footage.images(work, "1080p", _DRONE_FRAMES, clip=view - 1)
        (root / f"uav/frames/{view}/22-{view}").symlink_to(stills)
    return write_questions(root, MOC=[row("MOC", id) for id in range(_DRONE_QUESTIONS)])


if __name__ == "__main__":
    main(measure)

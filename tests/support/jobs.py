"""A small `custom` benchmark on numbered videos, and the command line as a user runs it."""

import json
import re
import subprocess
import sys

from crosslens import engine
from crosslens.core.options import RunOptions
from tests.support.videos import read_frame, write_video

COMMAND = (sys.executable, "-m", "crosslens")
LETTERS = "ABCD"


def write_questions(folder, count=12, videos=4, **fields):
    """Question `qN` shows two videos and asks which camera the first is. Returns the file."""
    folder.mkdir(parents=True, exist_ok=True)
    for camera in range(videos):
        write_video(folder / f"cam{camera}.mp4", 20, camera=camera)
    rows = [
        {
            "id": f"q{n}",
            "videos": [f"cam{n % videos}.mp4", f"cam{n % videos ^ 1}.mp4"],
            "question": f"Item q{n}: which camera is the first video from?",
            "options": ["north", "east", "south", "west"],
            "answer": LETTERS[n % videos % 4],
            "task": ["even", "odd"][n % 2],
        }
        | fields
        for n in range(count)
    ]
    return write_rows(folder / "questions.jsonl", rows)


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def id_in(request):
    return re.search(r"Item (q\d+):", request.text)[1]


def looking(request):
    """A model that reads the camera off the first frame, but errs on every third question."""
    camera, _ = read_frame(request.images[0])
    return LETTERS[(camera + (int(id_in(request)[1:]) % 3 == 0)) % 4]


def cli(*arguments, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def load_job(benchmark, data, options):
    return engine.load_job(benchmark, data, RunOptions.parse(options))

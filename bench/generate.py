"""Building a benchmark: MEVA against CrossView's generator, and growth with the number of scenes.

CROSSLENS_MEVA is a folder with one slot's KPF files and, anywhere below it, the clip table and
the KRTD files.
CROSSLENS_CROSSVIEW is a checkout of the authors' repository, which is run with templates
only. Without one, the baseline is `plain_import`: the passes over the files that their importer
makes, and no questions at all.
"""

import ast
import json
import os
import re
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import yaml

from bench.common import CROSSLENS, PEERS_PYTHON, Row, main, speedup, timed

MEVA = Path(os.environ.get("CROSSLENS_MEVA", "../shared/data/sources/meva")).absolute()
CHECKOUT = os.environ.get("CROSSLENS_CROSSVIEW")
SHARED_FAMILIES = "temporal,event_ordering,spatial,counting,best_camera,summarization"
SIMULATED_FAMILIES = "spatio_temporal,event_ordering,localisation,localisation_open"

# Their paths are constants, so they are set between importing their code and running it.
_THEIR_RUN = """
import pathlib, runpy, sys
checkout, data, krtd, *arguments = sys.argv[1:]
sys.path.insert(0, checkout + "/dataset_construction")
from builders.meva import native
native.KITWARE_ROOT, native.KRTD_DIR = pathlib.Path(data), pathlib.Path(krtd)
sys.argv[1:] = arguments
runpy.run_path(checkout + "/dataset_construction/run.py", run_name="__main__")
"""


def measure(work: Path) -> list[Row]:
    work = work / "generate"
    rows = []
    if MEVA.is_dir():
        one, ten = (_slots(work / f"meva-{count}", count) for count in (1, 10))
        options = "--families", SHARED_FAMILIES
        ours, _ = _generate(work, "meva", "--data", one, *options)
        against = "CrossView's generator" if CHECKOUT else "a plain version of its importer"
        theirs = _theirs(work, one) if CHECKOUT else _plain(one)
        rows.append(speedup("MEVA slot to questions", against, theirs, ours, "2x"))
        checked = timed([*CROSSLENS, "verify", work / "out"]).wall_seconds
        rows.append(Row("Verifying those, frames included", "", "", f"{checked:.2f} s", ""))
        more, _ = _generate(work, "meva", "--data", ten, *options, "--per-family", 2500)
        rows.append(_growth("10 MEVA slots and 10 times the questions", ours, more))

    options = "--no-render", "--families", SIMULATED_FAMILIES
    few, count = _generate(work, "simulated", "--scenes", 8, *options)
    rows.append(Row(f"{count:,} simulated questions, 8 scenes", "", "", f"{few:.2f} s", ""))
    many, count = _generate(work, "simulated", "--scenes", 80, "--per-family", 2500, *options)
    return [*rows, _growth(f"{count:,} simulated questions, 80 scenes", few, many)]


def _growth(work: str, small: float, large: float) -> Row:
    times = f"{small:.2f} s", f"{large:.2f} s"
    return Row(work, "a tenth of it", *times, f"{large / small:.1f}x the time", "about 10x")


def _generate(work: Path, source: str, *options: object) -> tuple[float, int]:
    out = work / "out"
    cost = timed([*CROSSLENS, "generate", source, "--out", out, *options])
    return cost.wall_seconds, (out / "questions.jsonl").read_bytes().count(b"\n")


def _slots(folder: Path, count: int) -> Path:
    """The fullest slot, linked under so many years, in the data set's own layout."""
    slots = defaultdict(list)
    for path in MEVA.rglob("*.yml"):
        slots[path.name[:16]].append(path)
    models = folder / "models"
    models.mkdir(parents=True, exist_ok=True)
    for path in MEVA.rglob("*.krtd"):
        shutil.copyfile(path, models / path.name)
    table = "".join(path.read_text() for path in MEVA.rglob("*clip*table*.txt")).splitlines()
    rows = (f"{int(line[:4]) + year}{line[4:]}\n" for year in range(count) for line in table)
    (models / "clip-table.txt").write_text("".join(rows))
    for year in range(count):
        for path in max(slots.values(), key=len):
            name = f"{int(path.name[:4]) + year}{path.name[4:]}"
            link = folder / name[:10] / name[11:13] / name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(path)
    return folder


def _theirs(work: Path, data: Path) -> float:
    clips = [path.name.split(".") for path in sorted(data.rglob("*.activities.yml"))]
    cameras = [clip[4] for clip in clips]
    index, config = work / "slot_index.json", work / "config.yaml"
    slot = {"cameras": cameras, "sources": {"kitware": cameras}}
    index.write_text(json.dumps({f"{clips[0][0]}.{clips[0][1][:5]}.{clips[0][3]}": slot}))
    config.write_text(json.dumps({"inputs": {"meva": str(index)}, "output": str(work / "theirs")}))
    krtd = next(MEVA.rglob("*.krtd")).parent
    arguments = "--dataset", "meva", "--config", config, "--no-gpt", "--per-category", 250
    environment = {
        "CROSSVIEW_MEVA_SLOT_INDEX": index,
        "OPENAI_BASE_URL": "http://127.0.0.1:9",
        "PYTHONDONTWRITEBYTECODE": 1,
    }
    command = [PEERS_PYTHON, "-c", _THEIR_RUN, CHECKOUT, data, krtd, *arguments]
    seconds = timed(command, environment).wall_seconds
    if not json.loads((work / "theirs/meva/qa_temporal.json").read_text()):
        raise RuntimeError("The authors' generator wrote no questions, so its time means nothing.")
    return seconds


def _plain(data: Path) -> float:
    code = "import sys; from bench.generate import plain_import; plain_import(sys.argv[1])"
    return timed([sys.executable, "-c", code, data]).wall_seconds


def plain_import(data: str) -> None:
    """Activities and types as YAML. Boxes twice, for keyframes and for each track's range, with
    every line tried as a Python literal before a pattern is."""
    pattern = re.compile(r"id1: (\d+).*?ts0: (\d+).*?g0: ([\d ]+)")
    for path in Path(data).rglob("*.yml"):
        if not path.name.endswith("geom.yml"):
            yaml.load(path.read_text(), yaml.CSafeLoader)
            continue
        for _ in range(2):
            for line in path.read_text().splitlines():
                try:
                    ast.literal_eval(line[2:])
                except (ValueError, SyntaxError):
                    pattern.search(line)


if __name__ == "__main__":
    main(measure)

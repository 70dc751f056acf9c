"""`demo`: the whole way from footage to a report, small enough for a laptop's CPU."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crosslens.construction import generate
from crosslens.construction.rows import QUESTIONS_FILE
from crosslens.core.options import Names, PathLike, user_path
from crosslens.core.progress import notify
from crosslens.engine import run
from crosslens.reporting.report import report
from crosslens.runs import Summary, read_run, summarise

MODEL = "hf/HuggingFaceTB/SmolVLM2-256M-Video-Instruct"

# On a CPU a frame takes the model over a second, so these are kinds that need few frames.
_FAMILIES = {"localisation.camera": 4, "identification.object": 4, "view_counting.objects": 4}
_SCENES = 6
_CAMERAS = 3
_FRAMES = 3
_MAX_TOKENS = 16


@dataclass(frozen=True, slots=True)
class Demo:
    summary: Summary
    questions: Path
    run: Path
    report: Path
    """The page to open."""


def demo(
    *, out: PathLike = "crosslens-demo", model: str = MODEL, base_url: Names | None = None
) -> Demo:
    """Simulate a few scenes, ask a model about them and write a report. A second call resumes.

    Args:
        out: The folder for the benchmark, the runs and the report.
        model: A spec such as "openai/NAME". The default is small enough for a CPU.
        base_url: The model's server, if it has one.
    """
    folder = user_path(out)
    questions = folder / "simulated" / QUESTIONS_FILE
    # An earlier version drew other questions, and the runs that are here were asked those.
    if not (questions.exists() and (folder / "runs").exists()):
        notify(f"Simulating {_SCENES} scenes with {_CAMERAS} cameras each.")
        generate(
            "simulated", out=questions.parent, families=_FAMILIES, scenes=_SCENES,
            cameras=_CAMERAS, frames=_FRAMES,
        )  # fmt: skip
    run_folder = folder / "runs" / _folder_name(model)
    options: dict[str, Any] = {"base_url": base_url or (), "frames": _FRAMES}
    if model == MODEL:  # another may have to reason before it answers
        options["max_tokens"] = _MAX_TOKENS
    summary = run("custom", data=questions, model=model, out=run_folder, **options)
    # Models that were tried before stay in the report, the default one first as the baseline.
    tried = sorted(path.parent for path in (folder / "runs").glob("*/summary.json"))
    runs = [path for path in tried if path == run_folder or summarise(read_run(path)).complete]
    runs.sort(key=lambda path: path.name != _folder_name(MODEL))
    return Demo(summary, questions, run_folder, report(runs, out=folder / "report").index)


def _folder_name(model: str) -> str:
    return re.sub(r"[^\w.]+", "-", model).strip(".")[-100:]

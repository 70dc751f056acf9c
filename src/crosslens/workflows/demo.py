"""`demo`: the whole way from footage to a report, small enough for a laptop's CPU."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crosslens.construction import generate
from crosslens.core.options import Names, PathLike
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
    """Simulate a few scenes, ask a model about them and write a report. A second call resumes."""
    folder = Path(out).expanduser()
    notify(f"Simulating {_SCENES} scenes with {_CAMERAS} cameras each.")
    made = generate(
        "simulated", out=folder / "simulated", families=_FAMILIES, scenes=_SCENES, cameras=_CAMERAS
    )
    run_folder = folder / "runs" / _folder_name(model)
    options: dict[str, Any] = {"base_url": base_url or (), "frames": _FRAMES}
    if model == MODEL:  # another may have to reason before it answers
        options["max_tokens"] = _MAX_TOKENS
    summary = run("custom", data=made.questions, model=model, out=run_folder, **options)
    # Models that were tried before stay in the report, the default one first as the baseline.
    tried = sorted(path.parent for path in (folder / "runs").glob("*/summary.json"))
    runs = [path for path in tried if path == run_folder or summarise(read_run(path)).complete]
    runs.sort(key=lambda path: path.name != _folder_name(MODEL))
    return Demo(summary, made.questions, run_folder, report(runs, out=folder / "report").index)


def _folder_name(model: str) -> str:
    return re.sub(r"[^\w.]+", "-", model).strip(".")[-100:]

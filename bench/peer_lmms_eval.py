"""lmms-eval's own tasks, pointed at local questions and a local server."""

import json
import os
import subprocess
from pathlib import Path

from bench.common import Cost, timed

PYTHON = os.environ.get("CROSSLENS_LMMS_EVAL_PYTHON")
"""An interpreter that has lmms-eval, whose pins do not fit beside ours."""


def time_mmsi(data: Path, url: str, scratch: Path) -> Cost:
    scratch.mkdir()
    (scratch / "mmsi_video").symlink_to(data)
    jpeg = {"LMMS_IMAGE_ENCODE_FORMAT": "JPEG"}  # its default is PNG, which is slower
    return _time("mmsi_video/mmsi_video_u50", data / "mmsivideo.json", url, scratch, "", jpeg)


def time_videomme(rows: list[dict], videos: Path, frames: int, url: str, scratch: Path) -> Cost:
    """`rows` have Video-MME's columns, and `videos` holds an MP4 for each `videoID`."""
    (scratch / "videomme").mkdir(parents=True)
    (scratch / "videomme/data").symlink_to(videos)
    (questions := scratch / "questions.json").write_text(json.dumps(rows))
    return _time("videomme/videomme", questions, url, scratch, f",max_frames_num={frames}", {})


def _time(
    task: str, questions: Path, url: str, scratch: Path, arguments: str, variables: dict[str, str]
) -> Cost:
    locate = "import importlib.resources as r; print(r.files('lmms_eval'))"
    package = Path(subprocess.check_output([PYTHON, "-c", locate], text=True).strip())
    local = {
        "include": str(package / f"tasks/{task}.yaml"),
        "task": "local",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(questions)}},
    }
    (scratch / "tasks").mkdir()
    (scratch / "tasks/local.yaml").write_text(json.dumps(local))
    command = [PYTHON, "-m", "lmms_eval", "--tasks=local", "--include_path", scratch / "tasks"]
    # Its own timeout of 10 s would end most requests to a real model on a CPU.
    model = f"model=m,base_url={url},api_key=none,timeout=600{arguments}"
    command += ["--model=openai", f"--model_args={model}", "--output_path", scratch / "out"]
    environment = {"HF_HOME": scratch, "HF_HUB_OFFLINE": 1, "HF_HUB_DISABLE_TELEMETRY": 1}
    cost = timed(command, environment | {"WANDB_MODE": "disabled"} | variables)
    # It exits with 0 after most errors.
    if not any(scratch.glob("out/**/*results.json")):
        raise RuntimeError(f"lmms-eval wrote no results under {scratch}")
    return cost

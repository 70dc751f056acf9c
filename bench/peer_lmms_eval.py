"""lmms-eval's own MMSI Uniform-50 task, pointed at local questions and a local server."""

import json
import os
import subprocess
from pathlib import Path

from bench.common import Cost, timed

PYTHON = os.environ.get("CROSSLENS_LMMS_EVAL_PYTHON")
"""An interpreter that has lmms-eval, whose pins do not fit beside ours."""


def time_mmsi(data: Path, url: str, scratch: Path) -> Cost:
    locate = "import importlib.resources as r; print(r.files('lmms_eval'))"
    package = Path(subprocess.check_output([PYTHON, "-c", locate], text=True).strip())
    scratch.mkdir()
    (scratch / "mmsi_video").symlink_to(data)
    task = {
        "include": str(package / "tasks/mmsi_video/mmsi_video_u50.yaml"),
        "task": "local",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(data / "mmsivideo.json")}},
    }
    (scratch / "tasks").mkdir()
    (scratch / "tasks/local.yaml").write_text(json.dumps(task))
    command = [PYTHON, "-m", "lmms_eval", "--tasks=local", "--include_path", scratch / "tasks"]
    command += ["--model=openai", f"--model_args=model=m,base_url={url},api_key=none,timeout=600"]
    environment = {
        "HF_HOME": scratch,
        "HF_HUB_OFFLINE": 1,
        "WANDB_MODE": "disabled",
        "LMMS_IMAGE_ENCODE_FORMAT": "JPEG",  # its default is PNG, which is slower
    }
    cost = timed([*command, "--output_path", scratch / "out"], environment)
    # It exits with 0 after most errors.
    if not any(scratch.glob("out/**/*results.json")):
        raise RuntimeError(f"lmms-eval wrote no results under {scratch}")
    return cost

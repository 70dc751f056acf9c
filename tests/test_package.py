"""crosslens as it is installed, rather than as it lies in the checkout."""

import asyncio
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import crosslens
from tests.support.jobs import cli, looking, write_questions
from tests.support.server import Server

ROOT = Path(__file__).parents[1]
EXTRAS = ("torch", "transformers", "sentence_transformers", "anthropic", "ray", "trl", "peft")


def pip_install(project, site):
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    pip = [sys.executable, "-m", "pip", "install", *offline]
    subprocess.run([*pip, "--target", site, project], check=True)
    return os.environ | {"PYTHONPATH": str(site)}


def test_the_wheel_holds_every_asset_and_runs_without_the_extras(tmp_path):
    site = tmp_path / "site"
    environment = pip_install(ROOT, site)
    (site / "sitecustomize.py").write_text(f"import sys; sys.modules |= dict.fromkeys({EXTRAS})")
    data = write_questions(tmp_path / "data", 4)
    run = ["run", "custom", "--data", data, "--out", tmp_path / "run"]

    local = cli(*run, "--model", "hf/any", env=environment)
    with Server(looking) as server:
        served = cli(*run, "--model", "openai/m", "--base-url", server.url, env=environment)
    report = cli("report", tmp_path / "run", "--out", tmp_path / "report", env=environment)

    def files(package):
        paths = (path for path in package.rglob("*.*") if "__pycache__" not in path.parts)
        return {path.relative_to(package) for path in paths}

    assert files(site / "crosslens") == files(ROOT / "src" / "crosslens")
    assert local.returncode == 2 and 'pip install ".[local]"' in local.stderr
    assert served.returncode == report.returncode == 0


def test_a_separate_package_adds_a_benchmark_and_a_provider(tmp_path):
    environment = pip_install(ROOT / "examples" / "plugin", tmp_path / "site")
    data = write_questions(tmp_path, videos=2).with_name("events.csv")
    rows = [f"cam0.mp4,cam1.mp4,{event}" for event in ("a van,b", "a dog,a", "a bus,b")]
    data.write_text("\n".join(["a,b,event,first", *rows]))

    done = cli("run", "which-first", "--data", data, "--model", "always/B", "--json",
               "--out", tmp_path / "run", env=environment)  # fmt: skip

    assert json.loads(done.stdout)["scores"]["overall"]["value"] == 2 / 3


def test_it_runs_inside_an_event_loop_as_in_a_notebook(tmp_path):
    async def cell():
        data = write_questions(tmp_path, 4)
        return crosslens.run(
            "custom", data=data, model="openai/m", base_url=url, out=tmp_path / "run"
        )

    with Server(looking) as server:
        url = server.url
        assert asyncio.run(cell()).scores["overall"].value == 0.5


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("rnu", "run"),
        ("run crosvid --data . --model openai/m --out r", "Did you mean 'crossvid'"),
        ("run custom --data nowhere --model openai/m --out r", "does not exist"),
        ("score .", "is not a run"),
    ],
)
def test_ordinary_mistakes_get_a_message(line, said, tmp_path):
    done = cli(*line.split(), cwd=tmp_path)

    assert done.returncode == 2 and said in done.stderr and not list(tmp_path.iterdir())


def test_an_error_names_what_the_user_wrote(tmp_path):
    data = write_questions(tmp_path, 2)
    with pytest.raises(crosslens.InputError, match=r"^`max_side` must be at least 0"):
        crosslens.check("custom", data=data, max_side=-1)
    assert "--max-side must be" in cli("check", "custom", "--data", data, "--max-side=-1").stderr
    assert pickle.loads(pickle.dumps(crosslens.check)) is crosslens.check

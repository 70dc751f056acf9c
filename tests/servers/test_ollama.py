import httpx2

from crosslens.runs import RunFolder
from tests.servers.programs import ollama
from tests.support.jobs import cli


def test_its_loss_stops_a_run_which_goes_on_once_the_context_is_large_enough(footage, tmp_path):
    command = ["run", "custom", "--data", footage, "--model", "openai/m", "--out", tmp_path / "run"]
    command += ["--frames", 8, "--max-tokens", 4, "--limit", 1]

    with ollama(tmp_path) as root:
        done = cli(*command, "--base-url", root)
    said = " ".join(done.stderr.split())
    assert done.returncode == 1 and "dropped frames" in said
    assert "OLLAMA_CONTEXT_LENGTH" in said and not RunFolder(tmp_path / "run").replies()

    with ollama(tmp_path, OLLAMA_CONTEXT_LENGTH="8192") as root:
        done = cli(*command, "--base-url", root)
    assert done.returncode == 0, done.stderr


def test_another_model_under_the_same_name_is_refused(footage, tmp_path):
    command = ["run", "custom", "--data", footage, "--model", "openai/m", "--out", tmp_path / "run"]
    command += ["--frames", 2, "--max-tokens", 4, "--limit", 1]

    with ollama(tmp_path) as root:
        assert cli(*command, "--base-url", root).returncode == 0
        other = {"model": "other", "from": "m", "system": "Be brief.", "stream": False}
        httpx2.post(f"{root}/api/create", json=other, trust_env=False).raise_for_status()
        assert cli(*command, "--base-url", root).returncode == 0
        copy = {"source": "other", "destination": "m"}
        httpx2.post(f"{root}/api/copy", json=copy, trust_env=False).raise_for_status()
        done = cli(*command, "--base-url", root)
    assert done.returncode == 2 and "have changed, as digest was" in " ".join(done.stderr.split())

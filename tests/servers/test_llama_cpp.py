import pytest

import crosslens
from crosslens.runs import RunFolder
from tests.servers.programs import count_encoded, llama_cpp
from tests.support.jobs import cli


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("llama.cpp") / "log"


@pytest.fixture(scope="module")
def model(log):
    with llama_cpp(log, 128, "-c", 512, "-np", 2, "-t", 1) as root:
        yield ["--model", "openai/m", "--base-url", root, "--max-tokens", 4]


def test_it_answers_on_real_footage_and_encodes_each_frame_once(model, log, footage, tmp_path):
    before = count_encoded(log)
    done = cli("run", "custom", "--data", footage, *model, "--frames", 2, "--out", tmp_path / "run")

    assert done.returncode == 0, done.stderr
    calls = list(RunFolder(tmp_path / "run").calls)
    assert [call.role for call in calls] == ["model"] * 6
    assert all(call.reply.text.strip() for call in calls)
    assert count_encoded(log) - before == 4
    assert RunFolder(tmp_path / "run").weights().keys() >= {"parameters", "bytes", "served files"}


def test_its_overflow_names_its_flag_and_the_frames_that_then_fit(model, footage, tmp_path):
    command = ["run", "custom", "--data", footage, *model, "--limit", 1]
    done = cli(*command, "--frames", 64, "--out", tmp_path / "run")

    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == 1 and "a larger -c, which its -np slots share" in said
    frames = int(said.split(" would fit")[0].split()[-1])
    assert 8 < frames < 32
    assert cli(*command, "--frames", frames, "--out", tmp_path / "fewer").returncode == 0


def test_check_finds_its_costs_and_video_is_refused(model, footage, tmp_path):
    options = {"data": footage, "model": "openai/m", "base_url": model[3], "max_tokens": 4}
    found = crosslens.check("custom", frames=64, probe=True, **options)

    (server,) = found.servers.values()
    assert (server.software, server.context_tokens) == ("llama.cpp", 256)
    assert {cost for _, cost in server.frame_tokens} == {8}  # four for the image, four around it
    assert not found.ok and "would fit" in server.problem
    with pytest.raises(crosslens.InputError, match="takes no video"):
        crosslens.run("custom", input="video", out=tmp_path / "run", **options)

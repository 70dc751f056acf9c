import pytest

import crosslens
from tests.support.jobs import looking, write_questions
from tests.support.server import Server


@pytest.fixture
def data(tmp_path):
    return write_questions(tmp_path / "data")


@pytest.fixture
def server():
    with Server(looking) as server:
        yield server


@pytest.fixture
def run(data, server, tmp_path):
    usual = {"data": data, "model": "openai/m", "out": tmp_path / "run", "frames": 4}
    return lambda **changes: crosslens.run("custom", **usual | {"base_url": server.url} | changes)

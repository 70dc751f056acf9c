import pytest

from crosslens.models._transport import client as reliable
from crosslens.models._transport import replicas
from crosslens.models._transport.client import open_model


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(reliable, "FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(replicas, "NEVER_REACHED_SECONDS", 0.2)
    monkeypatch.setattr(replicas, "NEVER_WORKED_SECONDS", 0.2)


@pytest.fixture
def connect():
    """`connect(server, ...)` opens a model on those replicas, and closes it after the test."""
    opened = []

    def connect(*servers, spec="openai/test", **options):
        urls = [server if isinstance(server, str) else server.url for server in servers]
        opened.append(open_model(spec, urls, **options))
        return opened[-1]

    yield connect
    for model in opened:
        model.close()

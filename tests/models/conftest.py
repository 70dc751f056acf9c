from contextlib import ExitStack, closing

import pytest

from crosslens.models._transport import client as reliable
from crosslens.models._transport import replicas
from tests.models.asking import OpenModel


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(reliable, "FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(replicas, "NEVER_REACHED_SECONDS", 0.2)
    monkeypatch.setattr(replicas, "NEVER_WORKED_SECONDS", 0.2)
    monkeypatch.setattr(replicas, "OUTAGE_SECONDS", (0.5, 0.5))


@pytest.fixture
def connect():
    """`connect(server, ...)` opens a model on those replicas, and closes it after the test."""
    with ExitStack() as stack:

        def connect(*servers, spec="openai/test", **options):
            urls = [server if isinstance(server, str) else server.url for server in servers]
            return stack.enter_context(closing(OpenModel(spec, urls, **options)))

        yield connect

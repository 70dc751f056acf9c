import os
import signal
from pathlib import Path

import pytest

from tests.support.decoders import spare_decoders, warm_decoders  # noqa: F401

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

if "PYTEST_XDIST_WORKER" in os.environ:  # or torch would take every core in every worker
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def _own_environment(tmp_path_factory, monkeypatch):
    """No test sees the user's cache, keys or servers."""
    for name in list(os.environ):
        if name.startswith(("CROSSLENS_", "OPENAI_", "AZURE_", "ANTHROPIC_", "GOOGLE_", "GEMINI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CROSSLENS_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def shared():
    """The benchmarks' real files, which their licences keep out of this repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the benchmarks' real files are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def takes_signals():
    """A background job ignores Ctrl-C, nohup ignores a hangup, and their children inherit that."""
    endings = signal.SIGINT, signal.SIGHUP
    before = {ending: signal.signal(ending, signal.default_int_handler) for ending in endings}
    yield
    for ending, handler in before.items():
        signal.signal(ending, handler)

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
def takes_ctrl_c():
    """A shell starts a background job with Ctrl-C ignored, and its children inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)

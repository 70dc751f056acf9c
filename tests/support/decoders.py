"""Hands decoding processes on from test to test, as starting them is half of a small run's cost."""

from contextlib import suppress

import pytest

from crosslens.media._decode import pool


@pytest.fixture(scope="module")
def spare_decoders():
    spare = []
    yield spare
    for worker in spare:
        worker.stop()


@pytest.fixture(autouse=True)
def warm_decoders(spare_decoders, monkeypatch):
    """The tests of the processes themselves, in tests/media, override this fixture."""
    start, close = pool._Worker, pool.Pool.close

    def take_or_start():
        with suppress(IndexError):
            return spare_decoders.pop()
        return start()

    def keep_and_close(closing):
        with closing._changed:
            spare_decoders.extend(closing._idle)
            closing._idle.clear()
        close(closing)

    monkeypatch.setattr(pool, "_Worker", take_or_start)
    monkeypatch.setattr(pool.Pool, "close", keep_and_close)

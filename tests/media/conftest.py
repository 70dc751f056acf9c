import pytest

from crosslens.core import Frame, Render, Video
from crosslens.media.store import FrameStore

WHOLE = Render()


class Store(FrameStore):
    """A real store that notes the jobs it hands out."""

    def __init__(self):
        super().__init__()
        self.jobs = []
        run = self._pool.run

        def noting(job, *arguments, take):
            self.jobs.append(job)
            return run(job, *arguments, take=take)

        self._pool.run = noting

    def jpegs(self, video, indices, render=WHOLE):
        video = video if isinstance(video, Video) else Video(str(video))
        return [image.data for image in self.images([Frame(video, i, 0, render) for i in indices])]


@pytest.fixture
def warm_decoders():
    """Here, each store starts and ends its own processes."""


@pytest.fixture(scope="session")
def _warm_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSLENS_CACHE", str(tmp_path_factory.mktemp("frames")))
        store = Store()
    with store:
        yield store


@pytest.fixture
def store(_warm_store):
    """One store for most tests, because starting its workers costs more than they do."""
    _warm_store.jobs.clear()
    return _warm_store


@pytest.fixture
def new_store():
    """Makes stores that share this test's own cache."""
    made = []
    yield lambda: made.append(Store()) or made[-1]
    for store in made:
        store.close()

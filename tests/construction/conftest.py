import pytest

from crosslens.construction import generate


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A benchmark with every family. Tests must not change it."""
    out = tmp_path_factory.mktemp("simulated")
    generate("simulated", out=out, scenes=5, per_family=60, render=False)
    return out


@pytest.fixture(scope="session")
def meva(shared, tmp_path_factory):
    out = tmp_path_factory.mktemp("meva")
    families = "temporal.after,temporal.before,event_ordering,spatial,counting,best_camera"
    generate("meva", data=shared / "sources/meva", out=out, families=families, per_family=30)
    return out

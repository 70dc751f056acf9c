"""The sources. Each is a module with `scenes(order)`, loaded only when it is used."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from itertools import islice
from pathlib import Path

from crosslens.construction.graph import Scene
from crosslens.core import InputError
from crosslens.core.errors import join_names

SOURCES = {
    "nuscenes": "the folder that holds nuScenes' or Lyft's tables",
    "meva": "a folder with MEVA's *.activities.yml files anywhere below it",
    "ego-exo4d": "the folder that holds Ego-Exo4D's takes.json",
    "agibot": "the folder that holds AgiBot World's task_info",
    "lerobot": "a LeRobot data set's folder, with meta/info.json, or a folder of them",
    "tracks": "a manifest of your cameras and their track files",
    "simulated": "",
}
"""With what each one takes as its data."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    """What `generate` asks of a source. Paths are absolute."""

    data: Path | None
    out: Path
    seed: int = 0
    scenes: int | None = None
    cameras: int = 4
    render: bool = True
    videos: Path | None = None

    @property
    def root(self) -> Path:
        """`data`, for a source that has some."""
        assert self.data is not None
        return self.data


@contextmanager
def laid_out(path: Path, data_set: str) -> Iterator[None]:
    """Turn a data set's missing field or broken link into a message. Its tables are too large to
    check field by field before they are read."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is not laid out as {data_set} is ({problem}). Check that its files are whole "
            "and from one release."
        ) from error


def import_scenes(source: str, order: Order) -> list[Scene]:
    if SOURCES[source] and (order.data is None or not order.data.exists()):
        problem = f"{order.data} does not exist. " if order.data else ""
        raise InputError(f"{problem}For {source}, --data is {SOURCES[source]}.")
    module = import_module(f"{__name__}.{source.replace('-', '_')}")
    scenes: list[Scene] = list(islice(module.scenes(order), order.scenes))
    if not scenes:
        raise InputError(f"Found no annotated scene in {order.data}. Give {SOURCES[source]}.")
    if repeated := [name for name, n in Counter(scene.id for scene in scenes).items() if n > 1]:
        raise InputError(f"{order.data} has several scenes named {join_names(repeated)}.")
    return scenes

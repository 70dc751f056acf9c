"""`list`: the installed benchmarks."""

from collections.abc import Mapping
from dataclasses import dataclass

from crosslens.benchmarks import benchmark_names, find_benchmark
from crosslens.core import InputError
from crosslens.core.progress import notify


@dataclass(frozen=True, slots=True, kw_only=True)
class Listed:
    name: str
    title: str
    about: str
    tasks: tuple[str, ...]
    """Empty where the data names them."""
    settings: Mapping[str, tuple[str, ...]]
    """The values that `--set` takes for each; none listed allows any."""
    default_settings: Mapping[str, str]
    frames: int | None
    """The default budget, or None for every frame."""
    max_side: int | None
    main_score: str
    licence: str
    citation: str
    repository: str | None
    """The data set on the Hugging Face Hub that `fetch` reads."""
    by_hand: str


def list_benchmarks(name: str | None = None) -> list[Listed]:
    """Describe every benchmark, those of other packages included.

    Args:
        name: The one benchmark to describe, in place of all.
    """
    if name:
        return [_listed(name)]
    found = []
    for each in benchmark_names():
        try:
            found.append(_listed(each))
        except InputError as error:
            notify(str(error))
    return found


def _listed(name: str) -> Listed:
    benchmark = find_benchmark(name)
    card, defaults, download = benchmark.card, benchmark.defaults, benchmark.download
    return Listed(
        name=benchmark.name,
        title=card.title,
        about=card.about,
        tasks=card.tasks,
        settings=card.settings,
        default_settings=defaults.settings,
        frames=defaults.frames,
        max_side=defaults.max_side,
        main_score=card.main_score,
        licence=card.licence,
        citation=card.citation,
        repository=download.repository if download else None,
        by_hand=download.by_hand if download else "",
    )

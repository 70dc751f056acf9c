"""One module or folder for each benchmark: its files, protocol, prompts and aggregation."""

from crosslens.benchmarks.base import (
    Benchmark,
    Card,
    Download,
    Published,
    Result,
    mean_of,
    pooled,
    pooled_by,
)
from crosslens.core import InputError
from crosslens.core.plugins import load_plugin
from crosslens.scoring.judges import Inquiry, Pair, fenced

__all__ = [
    "Benchmark", "Card", "Download", "Inquiry", "Pair", "Published", "Result", "fenced",
    "find_benchmark", "mean_of", "pooled", "pooled_by",
]  # fmt: skip


def find_benchmark(name: str) -> Benchmark:
    kind = load_plugin("benchmark", name)
    if not (isinstance(kind, type) and issubclass(kind, Benchmark)):
        raise InputError(f"The benchmark {name!r} must be a subclass of Benchmark.")
    if lacking := [*sorted(kind.__abstractmethods__), *["card"] * (not hasattr(kind, "card"))]:
        raise InputError(f"The benchmark {name!r} lacks `{lacking[0]}`.")
    return kind()

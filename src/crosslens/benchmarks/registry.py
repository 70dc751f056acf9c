"""Finding a benchmark by its name, by the path of its `benchmark.toml`, or from a stored run."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crosslens.benchmarks.base import Benchmark
from crosslens.benchmarks.contract import guard_benchmark
from crosslens.core import InputError
from crosslens.core.errors import unknown
from crosslens.core.files import read_toml
from crosslens.core.options import PathLike, user_path
from crosslens.core.plugins import load_plugin, plugin_names

_BUILT_IN = Path(__file__).with_name("builtin")

BenchmarkLike = PathLike | Benchmark


def benchmark_names() -> list[str]:
    """Return the names of the installed benchmarks."""
    return sorted({*plugin_names("benchmark"), *(path.stem for path in _BUILT_IN.glob("*.toml"))})


def find_benchmark(given: BenchmarkLike, declaration: Mapping[str, Any] | None = None) -> Benchmark:
    """Return a benchmark, with its `name` set.

    Args:
        given: A name, the path of a `benchmark.toml` or of its folder, or a benchmark.
        declaration: What a run or a leaderboard stored of `Benchmark.declaration`. It stands in
            for the file, which may be gone.
    """
    if isinstance(given, Benchmark):
        guard_benchmark(type(given))
        return given
    name = os.fspath(given).lower()
    if declaration is not None:
        return _declare(name, declaration, f"The stored declaration of {name}")
    if not isinstance(given, str) or name not in benchmark_names():
        return _read_declaration(given)
    if name in plugin_names("benchmark"):
        found = load_plugin("benchmark", name)
        if isinstance(found, Path):
            return _declare(name, read_toml(found), found)
        benchmark = _check_class(name, found)()
    else:
        from crosslens.benchmarks.builtin import load_built_in

        benchmark = load_built_in(_BUILT_IN / f"{name}.toml")
    benchmark.name = name
    return benchmark


def _check_class(name: str, kind: object) -> type[Benchmark]:
    if not (isinstance(kind, type) and issubclass(kind, Benchmark)):
        raise InputError(
            f"The benchmark {name!r} must be a subclass of Benchmark, or the Path of a "
            "benchmark.toml."
        )
    has_card = hasattr(kind, "card") or "__init__" in vars(kind)
    if lacking := [*sorted(kind.__abstractmethods__), *["card"] * (not has_card)]:
        raise InputError(f"The benchmark {name!r} lacks `{lacking[0]}`.")
    return guard_benchmark(kind)


def _read_declaration(given: PathLike) -> Benchmark:
    path = user_path(given)
    if (path / "benchmark.toml").is_file():
        path /= "benchmark.toml"
    if path.suffix.lower() != ".toml":
        raise InputError(
            f"{unknown('benchmark', str(given), benchmark_names())} Or give the path of a "
            "benchmark.toml."
        )
    content = read_toml(path)
    place = path.parent.name if path.stem.lower() == "benchmark" else path.stem
    label = str(content.get("name") or content.get("title") or place)
    name = re.sub(r"[^\w.]+", "-", label).strip("-.").lower() or "benchmark"
    # Its runs must never be taken for those of an installed benchmark.
    name = f"own-{name}" if name in benchmark_names() else name
    return _declare(name, content | {"title": content.get("title") or label}, path)


def _declare(name: str, content: Mapping[str, Any], where: object) -> Benchmark:
    from crosslens.benchmarks.custom import Custom
    from crosslens.benchmarks.table import TableBenchmark

    benchmark = (Custom if name == "custom" else TableBenchmark)(content, where)
    benchmark.name, benchmark.declaration = name, content
    return benchmark

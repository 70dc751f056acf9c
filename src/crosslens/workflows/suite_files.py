"""A suite's TOML file, read into the runs that it describes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from crosslens.core import InputError
from crosslens.core.code import is_reference
from crosslens.core.errors import unknown
from crosslens.core.files import column_name, parse_as, read_toml
from crosslens.core.options import Names, RunOptions
from crosslens.core.values import resolve_path
from crosslens.models import split_spec
from crosslens.runs import Labels

_OPTIONS = {item.name: item.type for item in fields(RunOptions)}
_PATHS = ("prompts", "cues")
_CODE = ("method", "sampler")
_EXAMPLE = (
    '[models.first]\nmodel = "openai/NAME"\nbase_url = "http://127.0.0.1:8000/v1"\n\n'
    '[benchmarks.crossvid]\ndata = "CrossVid"'
)

Table = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Pairing:
    """One model on one benchmark."""

    labels: Labels
    benchmark: str
    data: Path
    model: str
    options: RunOptions

    @property
    def name(self) -> str:
        return f"{self.labels.benchmark}/{self.labels.model}"


@dataclass(frozen=True, slots=True)
class SuiteFile:
    out: Path
    max_cost: float | None
    pairings: Sequence[Pairing]
    """Benchmark by benchmark, so that each model finds the frames of the one before it cached."""


def read_suite(path: Path) -> SuiteFile:
    shared = _known(read_toml(path), ("out", "models", "benchmarks"), str(path))
    out = resolve_path(path.parent, str(shared.pop("out", f"runs/{path.stem}")))
    cap = parse_as(float | None, shared.pop("max_cost", None), f"{path}, max_cost")
    return SuiteFile(out, cap, list(_pairings(path, shared)))


def _pairings(path: Path, shared: Table) -> Iterator[Pairing]:
    models = _tables(path, shared.pop("models", None), "models", ("model",))
    benchmarks = _tables(path, shared.pop("benchmarks", None), "benchmarks", ("data", "benchmark"))
    specs = {name: _resolve_model(path, str(table.pop("model"))) for name, table in models.items()}
    for title, table in benchmarks.items():
        benchmark = str(table.pop("benchmark", title))
        data = resolve_path(path.parent, str(table.pop("data")))
        for name, own in models.items():
            options = _options(path, [shared, table, own])
            yield Pairing(Labels(name, title), benchmark, data, specs[name], options)


def _tables(path: Path, found: object, section: str, own: Sequence[str]) -> dict[str, Table]:
    """The tables of a section. Each must have the first of its `own` keys."""
    if not (isinstance(found, dict) and found and all(isinstance(t, dict) for t in found.values())):
        raise InputError(f"{path} needs a table [{section}.NAME] for each, like this:\n{_EXAMPLE}")
    tables = {}
    for name, table in found.items():
        where = f"{path}, [{section}.{name}]"
        if not re.fullmatch(r"\w[\w.+-]*", name) or name == "report":
            raise InputError(f"{where}: that cannot name a folder. Use letters, digits and dashes.")
        for rest, inner in table.items():
            if isinstance(inner, dict) and own[0] in inner and own[0] not in table:
                raise InputError(f'{where}: put a name with a dot in quotes, as "{name}.{rest}".')
        tables[name] = _known(table, own, where)
        if own[0] not in tables[name]:
            raise InputError(f"{where} lacks `{own[0]}`. For example:\n{_EXAMPLE}")
    return tables


def _known(table: Table, own: Sequence[str], where: str) -> Table:
    """Its keys as Python spells them: `Base-URL` is `base_url`, and `set` is `settings`."""
    allowed = [*own, *_OPTIONS]
    spelt = {re.sub("^set$", "settings", column_name(name)): table[name] for name in table}
    for name in spelt:
        if name not in allowed:
            raise InputError(f"{where}: {unknown('key', name, allowed)}")
    return spelt


def _options(path: Path, tables: Sequence[Table]) -> RunOptions:
    """A later table wins, but key by key inside an option such as `settings`."""
    options: Table = {}
    for name, written in (item for table in tables for item in table.items()):
        value = parse_as(
            str if name in _CODE else _as_written(_OPTIONS[name]), written, f"{path}, {name}"
        )
        if name in _PATHS or (name in _CODE and is_reference(value)):
            value = str(resolve_path(path.parent, str(value)))
        options[name] = {**options.get(name, {}), **value} if isinstance(value, dict) else value
    return RunOptions.parse(options)


def _as_written(kind: Any) -> Any:
    """One name needs no list around it."""
    return Names if kind == tuple[str, ...] else kind


def _resolve_model(path: Path, spec: str) -> str:
    kind, name = split_spec(spec)
    return f"{kind}/{resolve_path(path.parent, name) if is_reference(name) else name}"

"""A suite's TOML file, read into the runs that it describes."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import product
from pathlib import Path
from typing import Any, get_origin

from crosslens.core import InputError, digest
from crosslens.core.arguments import rename_flags
from crosslens.core.code import is_reference
from crosslens.core.errors import join_names, unknown
from crosslens.core.files import column_name, parse_as, read_toml
from crosslens.core.options import Names, RunOptions, as_names, flag_of
from crosslens.core.values import quote_value, resolve_path
from crosslens.models import split_spec
from crosslens.runs import Labels

MOST_RUNS = 1000

_OPTIONS = {item.name: item.type for item in fields(RunOptions)}
_PATHS = ("prompts", "cues")
_CODE = ("method", "sampler")
_FOLDER_KINDS = ("hf", "st")
_DEFAULT = "default"
"""TOML has no null, so in a sweep this word leaves an option unset."""
_LONGEST_FOLDER = 120
_EXAMPLE = (
    '[models.first]\nmodel = "openai/NAME"\nbase_url = "http://127.0.0.1:8000/v1"\n\n'
    '[benchmarks.crossvid]\ndata = "CrossVid"'
)


@dataclass(frozen=True, slots=True)
class Pairing:
    """One model on one benchmark, with one combination of the swept options."""

    labels: Labels
    benchmark: str
    data: Path
    model: str
    """Its spec, as it is found from this process."""
    spec: str
    """What its runs call it, which stays the same when the suite's folder moves."""
    options: RunOptions
    keys: Mapping[str, str]
    """How the file spells each option that it sets."""

    @property
    def name(self) -> str:
        """Its folder, which stays the same as values are added to the sweep."""
        swept = ",".join(f"{key}={value}" for key, value in sorted(self.labels.sweep.items()))
        plain = re.sub(r"[^\w.,=+-]+", "_", swept)[:_LONGEST_FOLDER]
        if plain != swept:
            plain += f"-{digest(swept)[:6]}"
        return f"{self.labels.benchmark}/{self.labels.model}" + (plain and f",{plain}")

    def name_keys(self, message: str) -> str:
        return _name_keys(message, self.keys)


@dataclass(frozen=True, slots=True)
class SuiteFile:
    out: Path
    max_cost: float | None
    pairings: Sequence[Pairing]
    """Benchmark by benchmark, so that each model finds the frames of the one before it cached."""


@dataclass(frozen=True, slots=True)
class _Assignment:
    """One option with one value, as the file gives it."""

    option: str
    key: str
    value: Any
    """Checked, and with its paths resolved. None leaves the option unset."""
    written: str


@dataclass(frozen=True, slots=True)
class _Block:
    """The top of the file, or one model's or benchmark's table."""

    own: Mapping[str, Any]
    """Its keys that are no options, such as `model`."""
    options: Sequence[_Assignment]
    sweep: Mapping[str, Sequence[_Assignment]]


def read_suite(path: Path) -> SuiteFile:
    top = _read_block(path, read_toml(path), ("out", "models", "benchmarks", "max_cost"), str(path))
    out = _locate(path, top.own.get("out", f"runs/{path.stem}"), f"{path}, out")
    cap = parse_as(float | None, top.own.get("max_cost"), f"{path}, max_cost")
    pairings = list(_pair(path, top))
    names = Counter(pairing.name.casefold() for pairing in pairings)
    if twins := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{path} describes {join_names(twins, 3)} twice, letter case aside.")
    return SuiteFile(out, cap, pairings)


def _pair(path: Path, top: _Block) -> Iterator[Pairing]:
    models = _read_blocks(path, top.own.get("models"), "models", ("model",))
    benchmarks = _read_blocks(path, top.own.get("benchmarks"), "benchmarks", ("data", "benchmark"))
    runs = 0
    for (title, benchmark), (name, model) in product(benchmarks.items(), models.items()):
        sweep = {**top.sweep, **benchmark.sweep, **model.sweep}
        if (runs := runs + math.prod(map(len, sweep.values()))) > MOST_RUNS:
            raise InputError(f"{path} describes over {MOST_RUNS:,} runs. Sweep fewer values.")
        spec = "/".join(split_spec(str(model.own["model"])))
        for chosen in product(*sweep.values()):
            assignments = [*top.options, *benchmark.options, *model.options, *chosen]
            swept = {key: each.written for key, each in zip(sweep, chosen, strict=True)}
            yield Pairing(
                Labels(name, title, swept),
                _resolve_benchmark(path, str(benchmark.own.get("benchmark", title))),
                _locate(path, benchmark.own["data"], f"{path}, [benchmarks.{title}], data"),
                _resolve_spec(path, spec),
                spec if is_reference(spec) else _resolve_spec(path, spec),
                _merge(assignments),
                {each.option: each.key for each in assignments},
            )


def _read_blocks(path: Path, found: object, section: str, own: Sequence[str]) -> dict[str, _Block]:
    """Read the tables of a section. Each must have the first of its `own` keys."""
    if not (isinstance(found, dict) and found and all(isinstance(t, dict) for t in found.values())):
        raise InputError(f"{path} needs a table [{section}.NAME] for each, like this:\n{_EXAMPLE}")
    blocks = {}
    for name, table in found.items():
        where = f"{path}, [{section}.{name}]"
        if not re.fullmatch(r"\w[\w.+-]*", name) or name == "report":
            raise InputError(f"{where}: that cannot name a folder. Use letters, digits and dashes.")
        for rest, inner in table.items():
            if isinstance(inner, dict) and own[0] in inner and own[0] not in table:
                raise InputError(f'{where}: put a name with a dot in quotes, as "{name}.{rest}".')
        blocks[name] = _read_block(path, table, own, where)
        if own[0] not in blocks[name].own:
            raise InputError(f"{where} lacks `{own[0]}`. For example:\n{_EXAMPLE}")
    return blocks


def _read_block(path: Path, table: Mapping[str, Any], own: Sequence[str], where: str) -> _Block:
    keys = _spell_keys(table, [*own, "sweep", *_OPTIONS], where)
    options = [
        _assign(path, name, key, table[key], where)
        for name, key in keys.items()
        if name not in (*own, "sweep")
    ]
    sweep = _read_sweep(path, table[keys["sweep"]], f"{where}, [sweep]") if "sweep" in keys else {}
    return _Block({name: table[key] for name, key in keys.items() if name in own}, options, sweep)


def _read_sweep(path: Path, table: object, where: str) -> dict[str, list[_Assignment]]:
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table, with lines such as: frames = [8, 16, 32]")
    for key in table:
        if (name := column_name(key).removesuffix("s")) in ("model", "benchmark"):
            raise InputError(f"{where}: `{key}` is not swept. Give each a table [{name}s.NAME].")
    sweep = {}
    for name, key in _spell_keys(table, list(_OPTIONS), where).items():
        # `settings.form = ["closed", "open"]` sweeps one name inside an option.
        is_nested = isinstance(table[key], dict) and get_origin(_OPTIONS[name]) is Mapping
        for inner, listed in table[key].items() if is_nested else [("", table[key])]:
            values = listed if isinstance(listed, list) else [listed]
            if not values:
                raise InputError(f"{where}: `{key}` lists no values. Add some, or remove it.")
            chosen = [_choose(path, name, key, inner, value, where) for value in values]
            sweep[f"{name}.{inner}" if inner else name] = chosen
    return sweep


def _choose(path: Path, name: str, key: str, inner: str, value: Any, where: str) -> _Assignment:
    """Read one of a sweep's values."""
    words = ("", _DEFAULT, "none") if name == "method" else ("", _DEFAULT)
    if not inner and isinstance(value, str) and value.strip().casefold() in words:
        return _Assignment(name, key, None, _DEFAULT)
    checked = _assign(path, name, key, {inner: value} if inner else value, where)
    return _Assignment(name, key, checked.value, _write(value))


def _spell_keys(table: Mapping[str, Any], allowed: Sequence[str], where: str) -> dict[str, str]:
    """Return its keys by Python's name for each, such as `Base-URL` by `base_url`."""
    keys: dict[str, str] = {}
    for key in table:
        name = re.sub("^set$", "settings", column_name(key.lstrip("-")))
        if name not in allowed:
            raise InputError(f"{where}: {unknown('key', key, allowed)}")
        if keys.setdefault(name, key) != key:
            raise InputError(f"{where}: `{keys[name]}` and `{key}` are one key. Keep one.")
    return keys


def _assign(path: Path, name: str, key: str, written: Any, where: str) -> _Assignment:
    kind = _OPTIONS[name]
    if isinstance(written, list) and kind != tuple[str, ...]:
        raise InputError(
            f"{where}: `{key}` takes one value, not {quote_value(written)}. "
            "To run each of several, list them under [sweep]."
        )
    shape = str if name in _CODE else Names if kind == tuple[str, ...] else kind
    is_named_by_number = type(written) is int and kind == str | None  # a view or a revision
    value = parse_as(shape, str(written) if is_named_by_number else written, f"{where}, {key}")
    if name in _PATHS or (name in _CODE and is_reference(value)):
        value = str(_locate(path, value, f"{where}, {key}"))
    elif name == "trained_on":
        value = [str(_locate(path, each, f"{where}, {key}")) for each in as_names(value)]
    elif name == "judge":
        value = [_resolve_spec(path, each) for each in as_names(value)]
    try:
        RunOptions.parse({name: value})
    except InputError as error:
        raise InputError(f"{where}: {_name_keys(str(error), {name: key})}") from error
    return _Assignment(name, key, value, _write(written))


def _merge(assignments: Sequence[_Assignment]) -> RunOptions:
    """A later one wins, but key by key inside an option such as `settings`."""
    options: dict[str, Any] = {}
    for each in assignments:
        is_table = isinstance(each.value, dict)
        earlier = options.get(each.option) or {}
        options[each.option] = {**earlier, **each.value} if is_table else each.value
    return RunOptions.parse(options)


def _name_keys(message: str, keys: Mapping[str, str]) -> str:
    """Put the file's keys where a message names flags of `run`, which `suite` does not take."""
    names = {flag_of(name): keys.get(name, name) for name in (*_OPTIONS, "data", "model")}
    del names["--max-cost"]
    return rename_flags(message, names)


def _write(value: object) -> str:
    if isinstance(value, dict):
        return "+".join(f"{key}={_write(each)}" for key, each in value.items()) or _DEFAULT
    if isinstance(value, list):
        return "+".join(map(_write, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _locate(path: Path, written: object, where: str) -> Path:
    try:
        return resolve_path(path.parent, str(written))
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def _resolve_benchmark(path: Path, name: str) -> str:
    return str(resolve_path(path.parent, name)) if name.lower().endswith(".toml") else name


def _resolve_spec(path: Path, spec: str) -> str:
    """Return the spec of a file or a checkpoint beside the suite, as it is found from here."""
    kind, _, name = spec.strip().partition("/")
    is_local = is_reference(name) or (kind in _FOLDER_KINDS and (path.parent / name).is_dir())
    if not is_local or name.startswith(("/", "~")) or path.parent == Path.cwd():
        return spec
    return f"{kind}/{os.path.relpath(resolve_path(path.parent.resolve(), name))}"

"""`suite`: several models on several benchmarks, from one TOML file to one report."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from crosslens.core import InputError, StopError, Usage
from crosslens.core.errors import unknown
from crosslens.core.files import parsed, read_toml
from crosslens.core.options import PathLike, RunOptions, as_names
from crosslens.core.progress import notify
from crosslens.core.values import resolve_path
from crosslens.engine.folder import RunFolder
from crosslens.engine.job import Job, load_job
from crosslens.engine.judging import judges_named
from crosslens.engine.preflight import refuse_missing_media
from crosslens.engine.running import run_job
from crosslens.engine.serving import budget_of
from crosslens.engine.summary import Summary
from crosslens.models.address import split_spec
from crosslens.reporting.report import report

_PATHS = ("prompts", "cues")
_EXAMPLE = (
    '[models.first]\nmodel = "openai/NAME"\nbase_url = "http://127.0.0.1:8000/v1"\n\n'
    '[benchmarks.crossvid]\ndata = "CrossVid"'
)

Table = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Suite:
    complete: bool
    summaries: Mapping[str, Summary]
    """By run, named `BENCHMARK/MODEL` after the file's tables. Each is also a folder in `out`."""
    stopped: Mapping[str, str]
    """Why each of the other runs ended early."""
    report: Path | None


@dataclass(frozen=True, slots=True)
class _Entry:
    name: str
    job: Job
    model: str
    options: RunOptions


def suite(file: PathLike, *, out: PathLike | None = None, max_cost: float | None = None) -> Suite:
    """Run every model of a suite file on every benchmark, then write one report.

    All data is checked before the first request. A run that has to stop does not hold up the
    others, and calling this again goes on where each one ended. `max_cost` caps them together.
    """
    path = Path(file).expanduser().absolute()
    shared = _known(read_toml(path), ("out", "models", "benchmarks"), str(path))
    named = resolve_path(path.parent, str(shared.pop("out", f"runs/{path.stem}")))
    folder = named if out is None else Path(out).expanduser()
    cap = parsed(float | None, shared.pop("max_cost", None), f"{path}, max_cost")
    cap = cap if max_cost is None else max_cost
    entries = list(_entries(path, shared))
    runs = {entry.name: RunFolder(folder / entry.name) for entry in entries}
    for entry in entries:
        urls = as_names(entry.options.get("base_url"))
        judges_named(entry.job, entry.options, budget_of(entry.options), entry.model, urls)
        if not entry.options.get("allow_missing"):
            replies = runs[entry.name].replies()
            due = [question for question in entry.job.questions if question.id not in replies]
            refuse_missing_media(entry.job, due)

    summaries, stopped = {}, {}
    for number, entry in enumerate(entries, 1):
        notify(f"Run {number} of {len(entries)}: {entry.name}")
        options = entry.options.copy()
        if cap is not None:
            others = (
                use for name, run in runs.items() if name != entry.name for use in run.usage()
            )
            left = max(0.0, cap - (Usage.total(others).dollars or 0.0))
            options["max_cost"] = min(left, options.get("max_cost", left))
        try:
            summaries[entry.name] = run_job(entry.job, entry.model, runs[entry.name].path, options)
        except StopError as error:
            stopped[entry.name] = str(error)
            notify(f"{entry.name} stopped: {error}")
    finished = [runs[name].path for name in summaries]
    index = report(finished, out=folder / "report").index if finished else None
    complete = not stopped and all(summary.complete for summary in summaries.values())
    return Suite(complete, summaries, stopped, index)


def _entries(path: Path, shared: Table) -> Iterator[_Entry]:
    """Benchmark by benchmark, so that each model finds the frames of the one before it cached."""
    models = _tables(path, shared.pop("models", None), "models", ("model",))
    benchmarks = _tables(path, shared.pop("benchmarks", None), "benchmarks", ("data", "benchmark"))
    specs = {name: str(table.pop("model")) for name, table in models.items()}
    for name, spec in specs.items():
        split_spec(spec)
        if twins := [other for other in specs if specs[other] == spec and other != name]:
            raise InputError(
                f"{path}: {name} and {twins[0]} are both {spec}, so their results could not be "
                "told apart. Serve each under a name of its own (vLLM: --served-model-name)."
            )
    for title, table in benchmarks.items():
        benchmark, data = str(table.pop("benchmark", title)), str(table.pop("data"))
        for name, own in models.items():
            options = _options(path, shared | table | own)
            job = load_job(benchmark, resolve_path(path.parent, data), options)
            yield _Entry(f"{title}/{name}", job, specs[name], options)


def _tables(path: Path, found: object, section: str, own: Sequence[str]) -> dict[str, Table]:
    """The tables of a section. Each must have the first of its `own` keys."""
    if not (isinstance(found, dict) and found and all(isinstance(t, dict) for t in found.values())):
        raise InputError(f"{path} needs a table [{section}.NAME] for each, like this:\n{_EXAMPLE}")
    tables = {}
    for name, table in found.items():
        where = f"{path}, [{section}.{name}]"
        if not re.fullmatch(r"\w[\w.+-]*", name) or name == "report":
            raise InputError(f"{where}: that cannot name a folder. Use letters, digits and dashes.")
        tables[name] = _known(table, own, where)
        if own[0] not in tables[name]:
            raise InputError(f"{where} lacks `{own[0]}`. For example:\n{_EXAMPLE}")
    return tables


def _known(table: Table, own: Sequence[str], where: str) -> Table:
    """Its keys as Python spells them: `Base-URL` is `base_url`."""
    allowed = [*own, *RunOptions.__annotations__]
    spelt = {name.lower().replace("-", "_"): value for name, value in table.items()}
    for name in spelt:
        if name not in allowed:
            raise InputError(f"{where}: {unknown('key', name, allowed)}")
    return spelt


def _options(path: Path, table: Table) -> RunOptions:
    types = RunOptions.__annotations__
    options = {name: parsed(types[name], value, f"{path}, {name}") for name, value in table.items()}
    paths = {name: resolve_path(path.parent, str(table[name])) for name in _PATHS if name in table}
    return cast("RunOptions", options | paths)

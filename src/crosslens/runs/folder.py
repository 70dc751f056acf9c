"""A run on disk: one model, one protocol and one set of questions, however many writers."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import orjson
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from crosslens.benchmarks import benchmark_names, find_benchmark
from crosslens.core import InputError, Question, Reply, Usage
from crosslens.core.disk import hold_lock, write_atomically, write_json
from crosslens.core.errors import describe_disk_error, join_names
from crosslens.core.files import parse_as, read_json
from crosslens.core.identity import UNNAMED, Weights, compare_weights, describe_changes
from crosslens.core.journal import Journal
from crosslens.core.options import PathLike
from crosslens.core.progress import notify
from crosslens.models import Charge, merge_calls, open_calls
from crosslens.runs.earlier_kinds import keep_earlier_kinds
from crosslens.runs.exposure import Marker, model_record, weights_digest
from crosslens.runs.identity import find_change
from crosslens.runs.job import Job
from crosslens.runs.records import (
    FORMAT,
    SAMPLED,
    Attempt,
    Labels,
    Ruling,
    RunManifest,
    Shown,
    Stopped,
    migrate_manifest,
)

_CALLS = re.compile(rb'"calls": ?[1-9]')
"""Marks an attempt whose cost is in the calls. No text can hold it, as JSON escapes quotes."""


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.attempts = Journal(self.path / "replies", Attempt)
        self.rulings = Journal(self.path / "verdicts", Ruling)
        self.prompts = Journal(self.path / "prompts", Shown)
        self.calls = open_calls(self.path)
        self.summary_path = self.path / "summary.json"
        self._manifest_path = self.path / "manifest.json"
        self._questions_path = self.path / "asked.jsonl"
        self._stopped_path = self.path / "stopped.json"
        self._locks = self.path / ".locks"

    def exists(self) -> bool:
        return self._manifest_path.is_file()

    def manifest(self) -> RunManifest:
        if not self.exists():
            raise InputError(f"{self.path} is not a run: give a folder that --out wrote.")
        try:
            stored = orjson.loads(self._manifest_path.read_bytes())
            if stored.get("format", 0) > FORMAT:
                raise InputError(
                    f"{self.path} was written by a newer crosslens. Upgrade to read it."
                )
            return TypeAdapter(RunManifest).validate_python(migrate_manifest(stored))
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self._manifest_path} is damaged, or not a run's manifest."
            ) from error

    def job(self) -> Job:
        """The job as it was stored. Neither the data nor the media has to be at hand."""
        stored = self.manifest()
        adapter = TypeAdapter(Question)
        try:
            with self._questions_path.open("rb") as lines:
                questions = [adapter.validate_json(line) for line in lines]
            if len(questions) != stored.questions:
                raise ValueError
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self._questions_path} is missing or damaged. Run the command that made the "
                "run again; it keeps the replies."
            ) from error
        name, data = stored.benchmark, Path(stored.data)
        if stored.declaration is None and name not in benchmark_names():
            raise InputError(f"{self.path} is a run of {name}. Install the package that adds it.")
        benchmark = find_benchmark(name, stored.declaration)
        return Job(name, benchmark, data, stored.protocol, stored.wording, questions)

    def read_stop(self) -> Stopped | None:
        if not self._stopped_path.exists():
            return None
        return parse_as(Stopped, read_json(self._stopped_path), self._stopped_path)

    def write_stop(self, stopped: Stopped | None) -> None:
        """With None, the run is of all its questions again."""
        if stopped is None:
            self._stopped_path.unlink(missing_ok=True)
        else:
            write_json(self._stopped_path, stopped)

    def latest_attempts(self) -> dict[str, Attempt]:
        """For each question its first reply, or failing that its last error."""
        latest: dict[str, Attempt] = {}
        for attempt in self.attempts:
            if attempt.id not in latest or latest[attempt.id].reply is None:
                latest[attempt.id] = attempt
        return latest

    def replies(self) -> dict[str, Reply]:
        attempts = self.latest_attempts().values()
        return {attempt.id: attempt.reply for attempt in attempts if attempt.reply is not None}

    def has_replies(self) -> bool:
        return any(attempt.reply for attempt in self.attempts)

    def read_charges(self) -> Iterator[Charge]:
        """Yield what each call cost, and then what was paid for outside any gateway."""
        yield from merge_calls(self.calls.read(TypeAdapter(Charge).validate_json))
        parse = TypeAdapter(Attempt).validate_json
        for attempt in self.attempts.read(
            lambda line: None if _CALLS.search(line) else parse(line)
        ):
            if attempt and attempt.reply:
                yield Charge(role="model", question=attempt.id, usage=attempt.reply.usage)
        for ruling in self.rulings:
            if ruling.usage != Usage():
                yield Charge(role="judge", question=ruling.id, usage=ruling.usage)

    def weights(self) -> Weights:
        """Return what is known of the weights, which a server may have told only as it replied."""
        replies = (call for call in self.calls if call.is_answered and call.role == "model")
        stored = self.manifest().weights
        told = next((call for call in replies if not compare_weights(stored, call.weights)), None)
        return {**(told.weights if told else {}), **stored}

    def compare_weights(self, model: str, weights: Weights) -> list[str]:
        """Say how these weights differ from the run's, or why that cannot be told."""
        stored = self.weights()
        if SAMPLED in stored and (sampled := weights_digest(model)):
            weights = {**weights, SAMPLED: sampled}
        changes = compare_weights(stored, weights)
        if "revision" in changes and str(changes["revision"][1]).startswith(UNNAMED):
            return [
                f"nothing tells whether {model} still has the same weights (if it has, pass "
                f"--revision {stored['revision']})"
            ]
        said = ", ".join(describe_changes(changes))
        return [f"the weights of {model} have changed, as {said}"] if changes else []

    def continue_kinds(self, job: Job) -> Job:
        """Return the job with this run's own kinds, if it has replies that 0.1.0 stored."""
        is_early = job.benchmark.card.is_own and any(a.reply and not a.calls for a in self.attempts)
        return keep_earlier_kinds(job, self.job()) if is_early else job

    def continue_sample(self, job: Job) -> Job:
        """Return the job with this run's own questions, if no seed drew those."""
        job = self.continue_kinds(job)
        if job.protocol.seed is None or not self.has_replies():
            return job
        stored = self.manifest().protocol
        if (stored.limit, stored.seed) != (job.protocol.limit, None):
            return job
        same = job.protocol.seed == 0 or stored.data == job.protocol.data
        return job.with_sample_of(self.job()) if same else job

    def judges(self) -> set[str]:
        """Those whose verdicts count."""
        judged = {ruling.judge for ruling in self.rulings if ruling.verdict is not None}
        return judged and judged - {*self.manifest().dropped_judges}

    def drop_judges(self, names: Collection[str]) -> None:
        if names:
            notify(f"The verdicts of {join_names(sorted(names))} no longer count in {self.path}.")
            self._change_dropped(lambda dropped: dropped | {*names})

    def restore_judges(self, names: Collection[str]) -> None:
        if not {*names}.isdisjoint(self.manifest().dropped_judges):
            self._change_dropped(lambda dropped: dropped - {*names})

    def copy_rulings(
        self, others: Iterable["RunFolder"], job: Job, judges: Collection[str]
    ) -> None:
        """A verdict is filed under the reply that it is about, so it holds in any run."""
        ids = {question.id for question in job.questions}
        have = {(r.judge, r.id, r.case) for r in self.rulings if r.verdict is not None}
        for ruling in [ruling for other in others for ruling in other.rulings]:
            place = ruling.judge, ruling.id, ruling.case
            if ruling.verdict and ruling.judge in judges and ruling.id in ids and place not in have:
                self.rulings.append(replace(ruling, usage=Usage()))
                have.add(place)
        self.rulings.close()

    def refuse_another(self, job: Job, model: str, weights: Weights, remedy: str) -> None:
        """Refuse what `writing` would refuse, without changing anything."""
        if self.has_replies():
            self._refuse_another(self._manifest_of(job, model, weights), job, remedy)

    @contextmanager
    def writing(
        self,
        job: Job,
        model: str,
        weights: Weights | None = None,
        shard: tuple[int, int] = (0, 1),
        labels: Labels | None = None,
    ) -> Iterator[None]:
        """Start the run or go on with it, as the only process on these questions."""
        if self.path.is_file():
            raise InputError(f"--out {self.path} is a file. A run needs a folder.")
        part = "part-{}-of-{}".format(*shard)
        mine = FileLock(self._locks / part, blocking=False)
        try:
            with self.alone():
                busy = self._busy_parts()
                if part in busy or any(not name.endswith(f"-of-{shard[1]}") for name in busy):
                    raise InputError(
                        f"Another process is already running {self.path}, and their questions "
                        "overlap. Wait for it, or give every process a --shard I/N with one N."
                    )
                wanted = self._manifest_of(job, model, weights or {})
                self._adopt(replace(wanted, labels=labels), job, in_use=bool(busy))
                mine.acquire()
        except OSError as error:
            raise InputError(f"Cannot write to {describe_disk_error(error, self.path)}") from error
        try:
            yield
        finally:
            self.close()
            mine.release()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep other processes from changing the manifest or the summary meanwhile."""
        self._locks.mkdir(parents=True, exist_ok=True)
        with hold_lock(self._locks / "folder"):
            yield

    def close(self) -> None:
        for journal in (self.attempts, self.rulings, self.prompts, self.calls):
            journal.close()

    def rekey(self, job: Job) -> None:
        """Take new answer keys for the same questions."""
        with self.alone():
            if change := find_change(self.job().questions, job.questions, keys_may_change=True):
                raise InputError(
                    f"{job.data} is not the data of {self.path}: {change}. Only keys may differ. "
                    f"To ask just what is new, run with another --out and --reuse {self.path}."
                )
            stored = self.manifest()
            protocol = replace(stored.protocol, data=job.protocol.data)
            self._store(replace(stored, data=str(job.data), protocol=protocol), job.questions)

    def _change_dropped(self, change: Callable[[set[str]], set[str]]) -> None:
        with self.alone():
            stored = self.manifest()
            dropped = tuple(sorted(change({*stored.dropped_judges})))
            write_json(self._manifest_path, replace(stored, dropped_judges=dropped))

    @staticmethod
    def _manifest_of(job: Job, model: str, weights: Weights) -> RunManifest:
        seen = Marker(job.published_as).overlapping(
            job.questions, job.exposure | model_record(model, str(weights.get("root", "")))
        )
        return RunManifest(
            benchmark=job.name,
            model=model,
            data=str(job.data),
            questions=len(job.questions),
            protocol=job.protocol,
            wording=job.wording,
            weights=weights,
            trained_on=tuple(seen),
            declaration=job.benchmark.declaration,
        )

    def _adopt(self, wanted: RunManifest, job: Job, in_use: bool) -> None:
        if self.exists():
            stored = self.manifest()
            # A run with no reply yet, say after a mistyped model name, has nothing to mix with.
            if in_use or self.has_replies():
                self._refuse_another(wanted, job, "Choose another --out")
                found = {k: v for k, v in wanted.weights.items() if k != "revision"}
                # Going on without the folder or the flag that told of them changes neither.
                wanted = replace(
                    wanted,
                    weights={**found, **stored.weights},
                    trained_on=tuple(dict.fromkeys([*stored.trained_on, *wanted.trained_on])),
                    dropped_judges=stored.dropped_judges,
                    labels=wanted.labels or stored.labels,
                )
        elif self._questions_path.exists() or self.summary_path.exists() or any(self.attempts):
            raise InputError(f"{self.path} holds results with no manifest. Choose another --out.")
        self._store(wanted, job.questions)

    def _refuse_another(self, wanted: RunManifest, job: Job, remedy: str) -> None:
        stored = self.manifest()
        changed = {
            name: (getattr(stored, name), getattr(wanted, name)) for name in ("benchmark", "model")
        } | stored.protocol.differences(wanted.protocol)
        data_changed = changed.pop("data", None)
        differences = describe_changes(
            {n: pair for n, pair in changed.items() if pair[0] != pair[1]}
        )
        for name in sorted({"method", "sampler"} & changed.keys()):
            if len({str(each).partition(":")[0] for each in changed[name]}) == 1:
                differences.append(f"your {name}'s code, or data that it uses, has been edited")
        if stored.model == wanted.model:
            differences += (other_weights := self.compare_weights(wanted.model, wanted.weights))
            if "--out" in remedy and stored.benchmark == wanted.benchmark and not other_weights:
                remedy += " (--reuse with this folder keeps the replies that still apply)"
        if data_changed and not differences:
            change = find_change(self.job().questions, job.questions, keys_may_change=False)
            differences += [f"the data differs, as {change}"] if change else []
        if differences:
            raise InputError(
                f"{self.path} holds another run: {'; '.join(differences)}. {remedy}, "
                "or go back to what it was run with."
            )

    def _store(self, manifest: RunManifest, questions: Sequence[Question]) -> None:
        write_json(self._manifest_path, manifest)
        with write_atomically(self._questions_path) as file:
            for question in questions:
                file.write(orjson.dumps(question, option=orjson.OPT_APPEND_NEWLINE))

    def _busy_parts(self) -> list[str]:
        busy = []
        for path in self._locks.glob("part-*"):
            try:
                with FileLock(path, blocking=False):
                    pass
            except Timeout:
                busy.append(path.name)
        return busy


def runs_in(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The runs that paths name. A folder of runs, such as a suite's, stands for all of them."""
    found = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        patterns = ("manifest.json", "*/manifest.json", "*/*/manifest.json")
        levels = (sorted(path.expanduser().glob(pattern), key=_by_number) for pattern in patterns)
        found += [file.parent for file in next(filter(None, levels), [])] or [path]
    return found


def _by_number(path: Path) -> list[str]:
    """Step 200 comes before step 1000."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]

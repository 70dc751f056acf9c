"""The folder of one adaptation: what it was asked to do, its runs and its result."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import orjson

from crosslens.adaptation.splits import Split
from crosslens.benchmarks import pooled_by
from crosslens.core import InputError, Protocol, Reply, digest
from crosslens.core.disk import hold_lock, refuse_overwrite, write_json, write_whole
from crosslens.core.files import read_json
from crosslens.core.journal import Journal
from crosslens.core.options import PathLike, RunOptions
from crosslens.engine import continue_job, run_job
from crosslens.media.fingerprints import digest_footage
from crosslens.models import Call, Charge, Gateway, Provider, merge_calls, open_calls
from crosslens.models.local.weights import STEP_FILE
from crosslens.runs import (
    Attempt,
    Difference,
    Job,
    Run,
    RunFolder,
    Summary,
    metrics_of,
    paired_differences,
    read_run,
)

FORMAT = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Adapted:
    """The result of any method, also written to `result.json`."""

    format: int = FORMAT
    method: str
    model: str
    """What to give `run` as its model."""
    prompts: Path | None = None
    """What to give `run` as its prompts, if they are what was adapted."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """Which context won in each scope."""
    folder: Path
    train: int
    held_out: int
    differences: Sequence[Difference]
    """After against before on the held-out questions: by domain, then the benchmark's scores."""
    before: Summary
    after: Summary
    blind: Summary | None = None
    """The adapted model without frames. What it scores there, it did not get from the footage."""

    @property
    def complete(self) -> bool:
        return all(run.complete for run in (self.before, self.after, self.blind) if run)


class Workspace:
    def __init__(self, out: PathLike) -> None:
        self.path = Path(out).expanduser().absolute()
        self.checkpoints = self.path / "checkpoints"
        self.tries = self.path / "tries"
        self.calls = open_calls(self.tries)
        self._steps = self.path / STEP_FILE
        self._plan = self.path / "adaptation.json"

    @contextmanager
    def adopt(self, settings: Mapping[str, Any], split: Split) -> Iterator[None]:
        """Start here or go on, alone, unless the folder holds other work."""
        with hold_lock(self.path / ".lock", f"Another process is already adapting in {self.path}."):
            self._write_plan(settings, split)
            yield

    def evaluate(
        self, name: str, job: Job, model: Provider, options: RunOptions, gateway: Gateway
    ) -> tuple[Run, Summary]:
        """Run `job` in the folder `name`, or go on with it."""
        summary = run_job(job, model, self.path / name, options, gateway=gateway)
        return read_run(self.path / name), summary

    def continue_sample(self, pattern: str, job: Job, options: RunOptions) -> Job:
        """Return the job with the questions of the run that it will be paired with, if any.

        That run may hold a sample that no seed draws.
        """
        folder = min(self.path.glob(pattern), default=None)
        return continue_job(RunFolder(folder), job, options) if folder else job

    def read_charges(self) -> Iterator[Call | Charge]:
        yield from merge_calls(self.calls)
        for reply in self.read_format_1_notes().values():
            yield Charge(role="helper", usage=reply.usage)
        for file in self.path.glob("**/manifest.json"):
            yield from RunFolder(file.parent).read_charges()

    def read_format_1_notes(self) -> dict[str, Reply]:
        """Return the proposer's replies as version 0.1.0 stored them."""
        return {
            note.id: note.reply for note in Journal(self.tries / "notes", Attempt) if note.reply
        }

    def holds_model_at(self, steps: int) -> bool:
        return self._steps.exists() and self._steps.read_text() == str(steps)

    @contextmanager
    def replace_model(self, steps: int) -> Iterator[None]:
        self._steps.unlink(missing_ok=True)
        self._set_aside()
        yield
        write_whole(self._steps, str(steps))

    def replace_prompts(self, text: str) -> Path:
        file = self.path / "prompts.toml"
        if file.exists() and file.read_bytes() != text.encode():
            self._set_aside()
        write_whole(file, text)
        return file

    def conclude(self, result: Adapted) -> Adapted:
        write_json(self.path / "result.json", result)
        return result

    def _set_aside(self) -> None:
        """Keep what was measured of an earlier result under `earlier/`, before it is replaced."""
        if stale := [n for n in ("after", "blind", "result.json") if (self.path / n).exists()]:
            places = (self.path / f"earlier/{number}" for number in count(1))
            place = next(place for place in places if not place.exists())
            place.mkdir(parents=True)
            for name in stale:
                shutil.move(self.path / name, place)

    def _write_plan(self, settings: Mapping[str, Any], split: Split) -> None:
        train, held_out = split.train.job(limit=None), split.held_out.job()
        plan = {
            "format": FORMAT,
            **settings,
            "benchmark": train.name,
            "protocol": held_out.protocol,
            "training data": train.protocol.data,
            "training footage": digest(sorted(split.marker.record(split.train.questions))),
            "training videos": digest_footage(v for q in train.questions for v in q.videos),
            "train": [question.id for question in split.train.questions],
            "held_out": [question.id for question in split.held_out.questions],
        }
        refuse_overwrite(self._plan, "--out", b'"training data": "')
        if not self._plan.exists():
            # `before` guards itself, so several methods can share one by a copy or a link.
            if any(p.name[0] != "." and p.name != "before" for p in self.path.iterdir()):
                raise InputError(f"{self.path} is not empty. Choose another --out.")
        elif self._holds_work():
            was, now = _flatten(read_json(self._plan)), _flatten(orjson.loads(orjson.dumps(plan)))
            was.setdefault("training videos", now["training videos"])  # 0.1.0 did not record it
            # Its runs go on with their own questions.
            if was["limit"] and was["sample seed"] is None:
                del was["sample seed"], was["data"], now["sample seed"], now["data"]
            if changed := [name for name in was | now if was.get(name) != now.get(name)]:
                raise InputError(
                    f"{self.path} holds another adaptation, which differs in: "
                    f"{', '.join(changed)}. Choose another --out, or go back to what "
                    f"{self._plan.name} there says."
                )
        write_json(self._plan, plan)

    def _holds_work(self) -> bool:
        """After a mistyped model name, say, there is nothing yet to mix with."""
        tries = (RunFolder(path) for path in self.tries.glob("*"))
        has_weights = any(self.checkpoints.glob("*")) or any(self.path.glob("*.safetensors"))
        return has_weights or any(run.has_replies() for run in tries)


def compare_by_domain(before: Run, after: Run) -> list[Difference]:
    own = metrics_of(before, before.results)
    questions = [result.question for result in before.results if not result.question.copy_of]
    taken = {metric.name for metric in own}
    domains = pooled_by(lambda question: question.tags.get("domain"), questions)
    metrics = [metric for metric in domains if metric.name not in taken] + own
    return paired_differences(metrics, before.results, after.results)


def _flatten(plan: Any) -> dict[str, Any]:
    plan = dict(plan) if isinstance(plan, dict) else {}
    # A field that an earlier release lacked had its default.
    protocol = orjson.loads(orjson.dumps(Protocol())) | plan.pop("protocol", {})
    protocol["sample seed"] = protocol.pop("seed")
    return {**plan, **protocol}

"""What a run asks: its questions, and the protocol that they are asked under."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from crosslens.benchmarks import Benchmark
from crosslens.core import InputError, Metric, Protocol, Question, Wording, digest
from crosslens.core.ablations import ablate, select_by_view
from crosslens.core.content import Subtitle
from crosslens.core.options import ProtocolOptions
from crosslens.core.sample import count_limit, draw_sample
from crosslens.media.cues import IMAGES_PER_QUESTION, Cue, cues_digest, find_cues
from crosslens.media.samplers import Timelines, clip_spans, frame_at
from crosslens.media.subtitles import digest_subtitles, load_subtitles
from crosslens.runs.exposure import Marks
from crosslens.runs.identity import describe_key, describe_question


@dataclass(frozen=True, slots=True)
class Job:
    """Questions, and how they are to be asked of any model."""

    name: str
    benchmark: Benchmark
    data: Path
    protocol: Protocol
    wording: Wording
    questions: Sequence[Question]
    cues: Mapping[str, Cue] = field(default_factory=dict)
    """By question id. Only a job that is about to be asked has them."""
    subtitles: Mapping[str, Sequence[Subtitle]] = field(default_factory=dict)
    """By the path of their file. Only a job that is about to be asked has them."""
    exposure: Marks = frozenset()
    """What its prompts were fitted to, and what `--trained-on` says that the model was."""

    method: Callable[..., Any] | None = None
    sampler: Callable[..., Any] | None = None
    """The code that the protocol names. Only a job that is about to be asked has it."""
    pool: Sequence[Question] = ()
    """The questions that its sample was drawn from, if it has a limit."""

    @property
    def published_as(self) -> str | None:
        """The benchmark's name, unless the questions are the user's own."""
        return None if self.benchmark.card.is_own else self.name

    def with_wording(self, wording: Wording) -> "Job":
        # Templates that came after 0.1.0 count only once replaced, so that its runs can go on.
        own = (
            self.benchmark.wording(self.data).templates
            if wording.source == "user"
            else wording.templates
        )
        counted = {
            n: t
            for n, t in wording.templates.items()
            if not n.startswith("more.") or t != own.get(n)
        }
        prompts = f"{wording.source}:{digest(counted)[:8]}"
        return replace(self, wording=wording, protocol=replace(self.protocol, prompts=prompts))

    def with_questions(self, questions: Sequence[Question]) -> "Job":
        try:
            data = digest(
                [(describe_question(question), describe_key(question)) for question in questions]
            )
        except TypeError as error:
            raise InputError(
                f"{self.data} holds a value that cannot be stored ({error}). Put it in quotes."
            ) from error
        return replace(self, questions=questions, protocol=replace(self.protocol, data=data))

    def select(self, protocol: Protocol, questions: Sequence[Question]) -> "Job":
        """Return the job that takes from these plain questions and asks them as `protocol` says."""
        in_tasks = [q for q in questions if not protocol.tasks or q.task in protocol.tasks]
        pool = select_by_view(in_tasks, protocol)
        limit = count_limit(protocol.limit, len(pool))
        seed = None if limit is None else protocol.seed
        protocol = replace(protocol, left_out=len(in_tasks) - len(pool), limit=limit, seed=seed)
        if limit is None:
            return replace(self, pool=())._ablate(protocol, pool)
        return replace(self, pool=pool)._ablate(protocol, draw_sample(pool, limit, seed or 0))

    def with_sample_of(self, stored: "Job") -> "Job":
        """Return the job with a stored run's questions, however those were chosen."""
        shares = {question.id: question.stands_for for question in stored.questions}
        kept = [replace(q, stands_for=shares[q.id]) for q in self.pool if q.id in shares]
        return self._ablate(replace(self.protocol, seed=stored.protocol.seed), kept)

    def sample(self, question: Question, view: int, timelines: Timelines) -> Sequence[int]:
        """Return the frames that uniform sampling shows of a view, at any rate that is set."""
        uniform = self.benchmark.sample(question, view, timelines, self.protocol.frames)
        if self.protocol.fps is None:
            return uniform
        shown = question.views[view]
        timeline, step = timelines(shown.video), 1 / self.protocol.fps
        ticks = (
            frame_at(timeline, start + number * step)
            for start, stop in clip_spans(shown, timeline)
            for number in range(max(1, math.ceil(round((stop - start) / step, 6))))
        )
        distinct = (index for index, _ in groupby(ticks))
        at_rate = list(islice(distinct, len(uniform) + 1))
        return at_rate if len(at_rate) <= len(uniform) else uniform

    def list_metrics(self, questions: Iterable[Question]) -> list[Metric]:
        """Return the scores that these questions can form. Rotated copies are in none."""
        metrics = self.benchmark.metrics([q for q in questions if not q.copy_of])
        return [metric for metric in metrics if metric.parts and all(metric.parts)]

    def extra_images(self, question: Question) -> int:
        """How many images a request holds besides its frames."""
        return len(question.references) + (IMAGES_PER_QUESTION if self.protocol.cues else 0)

    def with_cues(self, options: ProtocolOptions) -> "Job":
        if options.cues is None:
            return self
        cues = find_cues(options.cues, options.cues_up, self.questions)
        return replace(self, cues=cues, protocol=replace(self.protocol, cues=cues_digest(cues)))

    def with_subtitles(self) -> "Job":
        """Return the job with its subtitles, whose digest is the same for any sample."""
        questions = self.pool or self.questions
        lines = load_subtitles(questions)
        protocol = replace(self.protocol, subtitles=digest_subtitles(questions, lines))
        return replace(self, subtitles=lines, protocol=protocol)

    def _ablate(self, protocol: Protocol, questions: Sequence[Question]) -> "Job":
        """The data's digest is taken before the ablation, and so equals that of the plain run."""
        job = replace(self, protocol=protocol).with_questions(questions)
        return replace(job, questions=[a for q in questions for a in ablate(q, protocol)])

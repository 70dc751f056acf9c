"""What a run asks: its questions, and the protocol that they are asked under."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from crosslens.benchmarks import Benchmark
from crosslens.core import InputError, Protocol, Question, Wording, digest
from crosslens.core.ablations import ablate, select_by_view
from crosslens.core.options import ProtocolOptions
from crosslens.media.cues import IMAGES_PER_QUESTION, Cue, cues_digest, find_cues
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
    exposure: Marks = frozenset()
    """What its prompts were fitted to, and what `--trained-on` says that the model was."""

    def worded(self, wording: Wording) -> "Job":
        prompts = f"{wording.source}:{digest(wording.templates)[:8]}"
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

    def ablating(self, protocol: Protocol, questions: Sequence[Question]) -> "Job":
        """The job that selects from these plain questions and asks them as `protocol` says.

        Its data digest is taken before the ablation, and so equals that of the plain run.
        """
        in_tasks = [q for q in questions if not protocol.tasks or q.task in protocol.tasks]
        having = select_by_view(in_tasks, protocol)
        protocol = replace(protocol, left_out=len(in_tasks) - len(having))
        job = replace(self, protocol=protocol).with_questions(_limited(having, protocol.limit))
        return replace(job, questions=[a for q in job.questions for a in ablate(q, protocol)])

    def extra_images(self, question: Question) -> int:
        """How many images a request holds besides its frames."""
        return len(question.references) + (IMAGES_PER_QUESTION if self.protocol.cues else 0)

    def with_cues(self, options: ProtocolOptions) -> "Job":
        if options.get("cues") is None:
            return self
        cues = find_cues(options["cues"], options.get("cues_up", "-y"), self.questions)
        return replace(self, cues=cues, protocol=replace(self.protocol, cues=cues_digest(cues)))


def _limited(chosen: list[Question], limit: int | None) -> list[Question]:
    if limit is None:
        return chosen
    seen: dict[str, int] = defaultdict(int)
    turns = []
    for position, question in enumerate(chosen):
        seen[question.task] += 1
        turns.append((seen[question.task], position))
    kept = sorted(position for _, position in sorted(turns)[:limit])
    return [chosen[position] for position in kept]

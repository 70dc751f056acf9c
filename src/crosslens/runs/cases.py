"""What a run has for its judges to decide, and which of their rulings count."""

from collections.abc import Iterable
from dataclasses import dataclass

from crosslens.core import Question, Reply, digest
from crosslens.runs.identity import describe_key
from crosslens.runs.job import Job
from crosslens.runs.records import Ruling
from crosslens.scoring.credit import FREE_TEXT, answer_in, final_text
from crosslens.scoring.judges import Case


@dataclass(frozen=True, slots=True)
class DueCase:
    """A case, with the question id and the digest that its ruling is stored under."""

    id: str
    digest: str
    case: Case


def find_case(job: Job, question: Question, reply: Reply) -> DueCase | None:
    """Return what has to be judged about a reply. An empty or refused one just earns 0."""
    if question.kind not in FREE_TEXT or question.answer is None or reply.finish == "refused":
        return None
    text = final_text(question, reply)
    if answer_in(question, text) is None:
        return None
    case = job.benchmark.case(question, text, job.wording)
    if case is None:
        return None
    return DueCase(question.id, digest(question.text, describe_key(question), text), case)


def select_current(rulings: Iterable[Ruling]) -> list[Ruling]:
    """Return the rulings that count. Where a name has stood for several judges, as when a folder's
    weights were replaced, those are the rulings of the last one that gave a verdict."""
    stored = list(rulings)
    latest = {r.judge: r.about.get("identity") for r in stored if r.verdict is not None}
    return [
        r for r in stored if r.judge not in latest or latest[r.judge] == r.about.get("identity")
    ]

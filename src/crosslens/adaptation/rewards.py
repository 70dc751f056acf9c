"""What GRPO rewards: the benchmark's own credit, and a reply that can be read."""

import re

from crosslens.core import MAIN, Question, Reply
from crosslens.runs import Job
from crosslens.scoring.credit import grade_reply

WEIGHTS = {"credit": 1.0, "format": 0.1}

_THOUGHT = re.compile(r"\w.*</think>", re.DOTALL)


def find_credit(job: Job, question: Question, reply: Reply) -> float:
    """Return what `run` would score it."""
    return grade_reply(job.benchmark.grade, question, reply).credits[MAIN].value


def is_well_formed(job: Job, question: Question, reply: Reply) -> bool:
    """Tell whether it ends by itself, gives an answer, and under `--think` reasons first."""
    has_thought = reply.reasoning or _THOUGHT.search(reply.text.replace("<think>", ""))
    if reply.finish != "stop" or (job.protocol.think and not has_thought):
        return False
    return grade_reply(job.benchmark.grade, question, reply).answer is not None

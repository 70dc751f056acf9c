"""What GRPO rewards: the benchmark's own credit, and a reply that can be read."""

import re

from crosslens.core import MAIN, Question
from crosslens.runs import Job

WEIGHTS = {"credit": 1.0, "format": 0.1}

_THOUGHT = re.compile(r"\w.*</think>", re.DOTALL)  # a chat template may open the tag itself


def credit(job: Job, question: Question, reply: str) -> float:
    """What `run` would score it."""
    return job.benchmark.grade(question, reply, ()).credits[MAIN].value


def is_well_formed(job: Job, question: Question, reply: str, ended: bool) -> bool:
    """It ends by itself, gives an answer, and under `--think` reasons first."""
    if job.protocol.think and not _THOUGHT.search(reply.replace("<think>", "")):
        return False
    return ended and job.benchmark.grade(question, reply, ()).answer is not None

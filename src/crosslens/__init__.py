"""Measure how well video-language models reason across videos and cameras.

Each command is a function here. They load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crosslens.adaptation.contexts import adapt_prompt as adapt_prompt
    from crosslens.adaptation.finetune import adapt_grpo as adapt_grpo
    from crosslens.adaptation.finetune import adapt_sft as adapt_sft
    from crosslens.adaptation.sharegpt import adapt_export as adapt_export
    from crosslens.analysis.audits import audit as audit
    from crosslens.analysis.comparison import compare as compare
    from crosslens.analysis.diagnosis import diagnose as diagnose
    from crosslens.analysis.error_labels import errors as errors
    from crosslens.construction import generate as generate
    from crosslens.construction import verify as verify
    from crosslens.core import CrosslensError as CrosslensError
    from crosslens.core import Image as Image
    from crosslens.core import InputError as InputError
    from crosslens.core import Message as Message
    from crosslens.core import Question as Question
    from crosslens.core import Reply as Reply
    from crosslens.core import Request as Request
    from crosslens.core import Usage as Usage
    from crosslens.datasets import fetch as fetch
    from crosslens.datasets import list_benchmarks as list_benchmarks
    from crosslens.engine import Context as Context
    from crosslens.engine import RunStopped as RunStopped
    from crosslens.engine import export as export
    from crosslens.engine import import_replies as import_replies
    from crosslens.engine import run as run
    from crosslens.engine import score as score
    from crosslens.reporting.leaderboard import leaderboard_add as leaderboard_add
    from crosslens.reporting.leaderboard import leaderboard_build as leaderboard_build
    from crosslens.reporting.leaderboard import leaderboard_check as leaderboard_check
    from crosslens.reporting.report import report as report
    from crosslens.reporting.review import review as review
    from crosslens.runs import Summary as Summary
    from crosslens.runs import dataframe as dataframe
    from crosslens.runs import read_run as read_run
    from crosslens.scoring.readers import read_answer as read_answer
    from crosslens.workflows.asks import ask as ask
    from crosslens.workflows.checks import check as check
    from crosslens.workflows.demo import demo as demo
    from crosslens.workflows.suites import check_suite as check_suite
    from crosslens.workflows.suites import suite as suite

_HOMES = {
    "Context": "engine",
    "CrosslensError": "core",
    "Image": "core",
    "InputError": "core",
    "Message": "core",
    "Question": "core",
    "Reply": "core",
    "Request": "core",
    "RunStopped": "engine",
    "Summary": "runs",
    "Usage": "core",
    "adapt_export": "adaptation.sharegpt",
    "adapt_grpo": "adaptation.finetune",
    "adapt_prompt": "adaptation.contexts",
    "adapt_sft": "adaptation.finetune",
    "ask": "workflows.asks",
    "audit": "analysis.audits",
    "check": "workflows.checks",
    "check_suite": "workflows.suites",
    "compare": "analysis.comparison",
    "dataframe": "runs",
    "demo": "workflows.demo",
    "diagnose": "analysis.diagnosis",
    "errors": "analysis.error_labels",
    "export": "engine",
    "fetch": "datasets",
    "generate": "construction",
    "import_replies": "engine",
    "leaderboard_add": "reporting.leaderboard",
    "leaderboard_build": "reporting.leaderboard",
    "leaderboard_check": "reporting.leaderboard",
    "list_benchmarks": "datasets",
    "read_answer": "scoring.readers",
    "read_run": "runs",
    "report": "reporting.report",
    "review": "reporting.review",
    "run": "engine",
    "score": "engine",
    "suite": "workflows.suites",
    "verify": "construction",
}


def __dir__() -> list[str]:
    return list(_HOMES)


if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'crosslens' has no attribute {name!r}")
        found = getattr(import_module(f"crosslens.{_HOMES[name]}"), name)
        if not isinstance(found, type):
            found = import_module("crosslens.core.arguments").name_arguments(found)
            found.__module__ = __name__  # or it could not be pickled
        globals()[name] = found
        return found

"""Measure how well video-language models reason across videos and cameras.

Each command is a function here. They load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crosslens.adaptation.prompting import adapt_prompt as adapt_prompt
    from crosslens.adaptation.sharegpt import adapt_export as adapt_export
    from crosslens.adaptation.tuning import adapt_grpo as adapt_grpo
    from crosslens.adaptation.tuning import adapt_sft as adapt_sft
    from crosslens.analysis.auditing import audit as audit
    from crosslens.analysis.comparing import compare as compare
    from crosslens.analysis.diagnosing import diagnose as diagnose
    from crosslens.analysis.labelling import errors as errors
    from crosslens.construction import generate as generate
    from crosslens.construction import verify as verify
    from crosslens.core import CrosslensError as CrosslensError
    from crosslens.core import InputError as InputError
    from crosslens.engine.exchange import export as export
    from crosslens.engine.exchange import import_replies as import_replies
    from crosslens.engine.fetching import fetch as fetch
    from crosslens.engine.listing import list_benchmarks as list_benchmarks
    from crosslens.engine.results import read_run as read_run
    from crosslens.engine.running import RunStopped as RunStopped
    from crosslens.engine.running import run as run
    from crosslens.engine.running import score as score
    from crosslens.engine.summary import Summary as Summary
    from crosslens.reporting.leaderboard import leaderboard_add as leaderboard_add
    from crosslens.reporting.leaderboard import leaderboard_build as leaderboard_build
    from crosslens.reporting.leaderboard import leaderboard_check as leaderboard_check
    from crosslens.reporting.report import report as report
    from crosslens.reporting.review import review as review
    from crosslens.scoring.readers import read_answer as read_answer
    from crosslens.workflows.checking import check as check
    from crosslens.workflows.demo import demo as demo
    from crosslens.workflows.suites import check_suite as check_suite
    from crosslens.workflows.suites import suite as suite

_HOMES = {
    "CrosslensError": "core",
    "InputError": "core",
    "RunStopped": "engine.running",
    "Summary": "engine.summary",
    "adapt_export": "adaptation.sharegpt",
    "adapt_grpo": "adaptation.tuning",
    "adapt_prompt": "adaptation.prompting",
    "adapt_sft": "adaptation.tuning",
    "audit": "analysis.auditing",
    "check": "workflows.checking",
    "check_suite": "workflows.suites",
    "compare": "analysis.comparing",
    "demo": "workflows.demo",
    "diagnose": "analysis.diagnosing",
    "errors": "analysis.labelling",
    "export": "engine.exchange",
    "fetch": "engine.fetching",
    "generate": "construction",
    "import_replies": "engine.exchange",
    "list_benchmarks": "engine.listing",
    "leaderboard_add": "reporting.leaderboard",
    "leaderboard_build": "reporting.leaderboard",
    "leaderboard_check": "reporting.leaderboard",
    "read_answer": "scoring.readers",
    "read_run": "engine.results",
    "report": "reporting.report",
    "review": "reporting.review",
    "run": "engine.running",
    "score": "engine.running",
    "suite": "workflows.suites",
    "verify": "construction",
}


def __dir__() -> list[str]:
    return list(_HOMES)


if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'crosslens' has no attribute {name!r}")
        return getattr(import_module(f"crosslens.{_HOMES[name]}"), name)

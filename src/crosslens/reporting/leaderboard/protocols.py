"""How each row of a leaderboard was measured, in words, and which rows were measured alike."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from crosslens.benchmarks import Benchmark, Published
from crosslens.core import Protocol, digest
from crosslens.core.errors import join_names
from crosslens.reporting.leaderboard.records import Submission
from crosslens.reporting.protocols import describe_protocol, describe_settings
from crosslens.runs import (
    Comparability,
    compare_with_row,
    describe_frames,
    is_same_model,
    name_setting,
)


def describe_submissions(submissions: Mapping[str, Submission]) -> dict[str, dict[str, str]]:
    """Return each one's protocol by its slug, but for the data, which all of them share.

    Version 0.1.0 stored the settings that were asked for, and not those that were sent. Rows that
    asked for the same are therefore described by that, unless what some were sent differs.
    """
    alike = defaultdict(list)
    for slug, submission in submissions.items():
        alike[digest(replace(submission.asked_protocol, data=""))].append(slug)
    described = {}
    for slugs in alike.values():
        known = [submissions[slug] for slug in slugs if submissions[slug].asked is not None]
        sent = {digest(each.protocol.generation, each.protocol.varied) for each in known}
        for slug in slugs:
            own = submissions[slug]
            by_asked = len(known) < len(slugs) and len(sent) <= 1
            described[slug] = _describe(own.asked_protocol if by_asked else own.protocol)
    return described


def describe_published(row: Published) -> dict[str, str]:
    asked = describe_settings(row.protocol) or {"how it was asked": "not known"}
    if row.kind == "human":
        asked = {"answered by": "people"}
    facts = {
        "frames": describe_frames(row),
        "questions": row.questions and f"{row.questions:,}",
        "judged by": join_names(row.judges),
        "besides": "; ".join(row.caveats),
    }
    known = {name: str(fact) for name, fact in facts.items() if fact}
    settings = describe_settings(row.settings)
    return {"measured by": "its authors", **settings, **asked, **known, "source": row.source}


def compare_submission(
    submission: Submission, display: str, benchmark: Benchmark, rows: Sequence[Published]
) -> str:
    """Return how a submission stands to its model's published row, or else to any of them."""
    sent = None if submission.asked is None else submission.protocol
    total, protocol = submission.counts["total"], submission.asked_protocol
    found = [
        (row, compare_with_row(row, benchmark, protocol, total, sent))
        for row in rows
        if row.kind != "human"
    ]
    if own := [each for row, each in found if is_same_model(row.model, display)]:
        nearest = min(own, key=Comparability.count_differences)
        return f"Beside its published row: {nearest.describe()}"
    if alike := [each for _, each in found if each.verdict == "comparable"]:
        nearest = min(alike, key=Comparability.count_differences)
        names = join_names((each.row for each in alike if each.rest == nearest.rest), 3)
        return f"Beside {names}: {nearest.describe()}"
    return "No published row is known to have been asked alike." if found else ""


def _describe(protocol: Protocol) -> dict[str, str]:
    words = describe_protocol(protocol)
    words.pop(name_setting("data"), None)
    return {"measured by": "crosslens", **words}

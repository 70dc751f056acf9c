"""`leaderboard check`: what a maintainer's CI asks of a pull request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from crosslens.core import InputError, Usage
from crosslens.core.errors import join_names, unknown
from crosslens.core.options import JudgeOptions, Names, PathLike, as_names
from crosslens.core.score import PENDING
from crosslens.engine import name_judge, score_folder
from crosslens.models.embeddings import expand_judges
from crosslens.reporting.leaderboard.by_score import ByScore
from crosslens.reporting.leaderboard.site import drift, open_ranking
from crosslens.runs import Attempt, RunFolder, Summary

_UNJUDGED_TOLERANCE = 1e-6
_JUDGED_TOLERANCE = 1e-3
"""Half-precision embeddings move with the hardware and the batch."""


@dataclass(frozen=True, slots=True)
class Rescoring:
    slug: str
    confirmed: Sequence[str]
    mismatches: Sequence[str]
    unchecked: Sequence[str]
    """Scores that need a judge which was not named."""


@dataclass(frozen=True, slots=True)
class LeaderboardCheck:
    passed: bool
    rows: int
    questions_found: bool
    """Whether the benchmark's own files were at hand to compare the question set with."""
    drift: Sequence[str]
    rescored: Sequence[Rescoring]


def leaderboard_check(
    benchmark: str,
    *,
    data: PathLike,
    out: PathLike | None = None,
    questions: PathLike | None = None,
    rescore: Names = (),
    tolerance: float | None = None,
    **options: Any,
) -> LeaderboardCheck:
    """Check the leaderboard in `data`, changing nothing. Anything invalid raises `InputError`.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The folder that holds `results/leaderboard`.
        out: A built site, which has to be up to date.
        questions: The benchmark's files, if they are not in `data` too.
        rescore: The slugs of rows to score again from their raw replies, or "all".
        tolerance: How far a score from 0 to 1 may then be off.
        **options: Any field of `JudgeOptions`. Judges that a submission names are never used.
    """
    judging = JudgeOptions.parse(options)
    if judging.judge and not rescore:
        raise InputError("--judge is for scoring rows again. Name them with --rescore.")
    if tolerance is not None and not 0 <= tolerance < 1:
        raise InputError(f"--tolerance must be from 0 to below 1, not {tolerance}.")
    ranking = open_ranking(benchmark, data, questions)
    board = ranking.leaderboard()
    slugs = {row.slug: row.provenance for row in board.rows if row.slug}
    chosen = as_names(rescore)
    if chosen == ("all",):
        chosen = tuple(slug for slug in slugs if slugs[slug] == "community")
    for slug in sorted({*chosen} - slugs.keys()):
        raise unknown("slug", slug, slugs)
    drifted = [] if out is None else drift(board, ranking.folder, Path(out).expanduser())
    rescored = [_rescore(ranking, slug, tolerance, judging) for slug in chosen]
    passed = not drifted and not any(row.mismatches for row in rescored)
    found = ranking.folder.in_data is not None
    return LeaderboardCheck(passed, len(board.rows), found, drifted, rescored)


def _rescore(
    ranking: ByScore, slug: str, tolerance: float | None, options: JudgeOptions
) -> Rescoring:
    theirs = ranking.judges(slug)
    named = expand_judges(options.judge)
    judges = [judge for judge in named if name_judge(judge) in theirs]
    if named and theirs and not judges:
        raise InputError(f"{slug} was judged by {join_names(theirs)}. Name those with --judge.")
    fresh = _score_replies(ranking, slug, replace(options, judge=tuple(judges)))
    judges = list(map(name_judge, judges))
    # A run with one language model for a judge does not repeat its scores under that name.
    alone = {f"{judges[0]}/{name}": s for name, s in fresh.scores.items() if len(judges) == 1}
    if tolerance is None:
        tolerance = _JUDGED_TOLERANCE if judges else _UNJUDGED_TOLERANCE
    # A mean over some of the judges says nothing about the mean over all of them.
    comparable = tuple(f"{judge}/" for judge in judges) if 0 < len(judges) < len(theirs) else ""
    claims, pinned = ranking.claims(slug), ranking.folder.pinned
    pending = sum(fresh.counts.get(status, 0) for status in PENDING)
    is_whole = pending == (len(pinned.faulty) if pinned else 0)
    mismatches: dict[str, str] = {}
    unchecked = set()
    for (name, reading), claimed in claims.items():
        found = fresh.scores.get(name) or alone.get(name)
        is_final = found is not None and (is_whole or found.ceiling == found.value)
        if found is not None and is_final and name.startswith(comparable):
            if abs(getattr(found, reading) - claimed) > tolerance:
                gives = f"its replies give {getattr(found, reading):.6f}"
                mismatches.setdefault(name, f"{name} is stated as {claimed:.6f}, but {gives}.")
        elif len(judges) == len(theirs):
            why = next(iter(fresh.problems), "The benchmark has no such score.")
            mismatches[name] = f"{name} cannot be had from its replies. {why}"
        else:
            unchecked.add(name)
    confirmed = {name for name, _ in claims} - unchecked - mismatches.keys()
    if not confirmed and not mismatches:
        why = (
            next(iter(fresh.problems), "") if judges else f"Pass --judge for {join_names(theirs)}."
        )
        raise InputError(f"No score of {slug} could be checked. {why}")
    return Rescoring(slug, sorted(confirmed), list(mismatches.values()), sorted(unchecked))


def _score_replies(ranking: ByScore, slug: str, options: JudgeOptions) -> Summary:
    if (replies := ranking.replies(slug)) is None:
        raise InputError(f"The raw replies of {slug} are not in {ranking.folder.root}.")
    try:
        job = ranking.folder.load_job()
    except InputError as error:
        raise InputError(
            f"Scoring again needs the benchmark's files; name them with --questions. {error}"
        ) from error
    with TemporaryDirectory() as scratch:
        run = RunFolder(scratch)
        with run.writing(job, slug):
            for id, reply in replies.items():
                run.attempts.append(Attempt(id, replace(reply, usage=Usage())))
        return score_folder(run, options)

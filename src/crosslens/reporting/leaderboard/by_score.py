"""The usual leaderboard: published rows and submissions, in order of the main score."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from crosslens.benchmarks import Published
from crosslens.core import Reply
from crosslens.reporting.leaderboard.folder import (
    REPLIES,
    Folder,
    details_of,
    refuse,
    registry_problems,
    submission_problems,
)
from crosslens.reporting.leaderboard.records import Submission
from crosslens.reporting.leaderboard.table import (
    Column,
    Leaderboard,
    Row,
    in_words,
    letter_of,
    lettered,
)
from crosslens.runs import Run

Claims = dict[tuple[str, str], float]
"""A row's figures, by the score's name and `value` or `authors_rule`."""

_AUTHORS_RULE = "by the authors' rule"


class ByScore:
    """A way of ranking. One for a benchmark with a rule and files of its own overrides these."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def ranked_part(self, run: Run) -> Run:
        """A run without the rotated copies of its questions, which are in no plain score."""
        results = [result for result in run.results if not result.question.copy_of]
        job = replace(run.job, questions=[result.question for result in results])
        # Where its files lay is no part of a result, and not for others to see.
        settings = {k: v for k, v in run.protocol.settings.items() if not os.path.isabs(v)}
        protocol = replace(run.protocol, settings=settings)
        return replace(run, job=job, protocol=protocol, results=results)

    def further_files(self, slug: str, run: Run) -> Mapping[Path, object]:
        """What adding a run changes besides its submission, its replies and the registry."""
        return {}

    def replies(self, slug: str) -> Mapping[str, Reply] | None:
        stored = self.folder.replies(slug)
        return stored.replies if stored else None

    def judges(self, slug: str) -> list[str]:
        submission = self.folder.submissions.get(slug)
        return list(submission.protocol.judges) if submission else []

    def claims(self, slug: str) -> Claims:
        submission = self.folder.submissions.get(slug)
        return {
            (name, reading): getattr(score, reading)
            for name, score in (submission.scores if submission else {}).items()
            for reading in ("value", "authors_rule")
        }

    def leaderboard(self) -> Leaderboard:
        folder, card = self.folder, self.folder.benchmark.card
        added = {slug: folder.has(REPLIES / f"{slug}.json") for slug in folder.submissions}
        refuse(folder, [*submission_problems(folder), *registry_problems(folder, (), added)])
        main, size = card.main_score, len(folder.pinned.ids) if folder.pinned else None
        published = [row for row in folder.benchmark.published() if self._has_our_settings(row)]
        alike = [size is None or row.questions in (None, size) for row in published]
        entrants = [
            (self._published(row), same and row.kind != "human")
            for row, same in zip(published, alike, strict=True)
        ]
        entrants += [(self._submitted(*item), True) for item in folder.submissions.items()]
        refuse(folder, [] if entrants else ["It has no rows. Add a run with `leaderboard add`."])
        rows = _ranked(entrants, main)
        protocols = lettered(rows)
        rule = f"Ranked by {main}, in percent."
        if added:
            rule += (
                " Community rows read replies as a careful person would, and show 95% intervals."
            )
        if added and any(alike):
            rule += " To compare one with a published row, use its score by the authors' rule."
        if not all(alike):
            rule += f" Published rows that are not over these {size:,} questions have no rank."
        if any(main not in row.figures for row in rows):
            rule += f" Rows that do not report {main} have no rank."
        scores = dict.fromkeys(name for row, _ in entrants for name in row.figures)
        scores.pop(_AUTHORS_RULE, None)
        names = dict.fromkeys([main, *([_AUTHORS_RULE] if added and published else []), *scores])
        return Leaderboard(
            title=folder.registry.title or card.title,
            about=folder.registry.about or card.about,
            citation=card.citation,
            rule=rule,
            columns=[Column(name, name) for name in names],
            rows=rows,
            protocols=protocols,
            document={
                "schema_version": 1,
                "generated": date.today().isoformat(),
                "benchmark": folder.name,
                "settings": dict(folder.settings),
                "main_score": main,
                "rule": rule,
                "protocols": protocols,
                "rows": [self._stored(row, letter_of(row, protocols)) for row in rows],
            },
        )

    def _has_our_settings(self, row: Published) -> bool:
        """A row for another form or split of the benchmark answered other questions."""
        offered = self.folder.benchmark.card.settings
        ours = {name: values[0] for name, values in offered.items() if values}
        ours |= self.folder.settings
        return all(ours.get(name, value) == value for name, value in row.settings.items())

    def _published(self, row: Published) -> Row:
        figures = {name: round(percent / 100, 10) for name, percent in row.scores.items()}
        protocol = {"measured by": "its authors", "source": row.source, **row.settings}
        protocol |= {"questions": f"{row.questions:,}"} if row.questions else {}
        return Row(
            display=row.model, provenance="paper", figures=figures, protocol=protocol, note=row.note
        )

    def _submitted(self, slug: str, submission: Submission) -> Row:
        entry = self.folder.registry.models[slug]
        main = submission.scores[self.folder.benchmark.card.main_score]
        by_judge = tuple(f"{judge}/" for judge in submission.protocol.judges)
        figures = {n: s.value for n, s in submission.scores.items() if not n.startswith(by_judge)}
        return Row(
            slug=slug,
            display=entry.display,
            provenance="community",
            figures={_AUTHORS_RULE: main.authors_rule, **figures},
            protocol=in_words(submission.protocol),
            params=entry.params,
            note=", ".join(submission.protocol.ablations),
            interval=(main.low, main.high),
            details=details_of(entry),
        )

    def _stored(self, row: Row, letter: str) -> dict[str, Any]:
        scores = {name: {"value": value} for name, value in row.figures.items()}
        if row.slug is not None:
            scores = self.folder.submissions[row.slug].model_dump()["scores"]
        return {
            "rank": row.rank,
            "slug": row.slug,
            "display": row.display,
            "provenance": row.provenance,
            "params": row.params or None,
            "note": row.note,
            "protocol": letter,
            "score": row.figures.get(self.folder.benchmark.card.main_score),
            "scores": scores,
            **row.details,
        }


def _ranked(entrants: Sequence[tuple[Row, bool]], main: str) -> list[Row]:
    """Best first. Only the rows that come with True get a rank, and equal scores share one."""

    def score(row: Row) -> float:
        return round(row.figures.get(main, -math.inf), 12)

    scores = sorted((score(row) for row, competes in entrants if competes), reverse=True)
    placed = [
        replace(row, rank=scores.index(score(row)) + 1) if competes and main in row.figures else row
        for row, competes in entrants
    ]
    return sorted(placed, key=score, reverse=True)

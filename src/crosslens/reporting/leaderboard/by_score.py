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
from crosslens.reporting.leaderboard.protocols import (
    compare_submission,
    describe_published,
    describe_submissions,
)
from crosslens.reporting.leaderboard.table import (
    BoardRow,
    Column,
    Leaderboard,
    assign_letters,
    letter_of,
)
from crosslens.runs import Run, describe_frames

Claims = dict[tuple[str, str], float]
"""A row's figures, by the score's name and `value` or `authors_rule`."""

_AUTHORS_RULE = "by the authors' rule"


class ByScore:
    """A way of ranking. One for a benchmark with a rule and files of its own overrides these."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def take_ranked_part(self, run: Run) -> Run:
        """Return a run without the rotated copies of its questions, which are in no plain score."""
        results = [result for result in run.results if not result.question.copy_of]
        job = replace(run.job, questions=[result.question for result in results])
        # Where its files lay is no part of a result, and not for others to see.
        settings = {k: v for k, v in run.protocol.settings.items() if not os.path.isabs(v)}
        protocol = replace(run.protocol, settings=settings)
        return replace(run, job=job, protocol=protocol, results=results)

    def further_files(self, slug: str, run: Run) -> Mapping[Path, object]:
        """Return what adding a run changes besides its submission, its replies and the registry."""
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
            (self._make_published_row(row), same and row.kind != "human")
            for row, same in zip(published, alike, strict=True)
        ]
        for slug, protocol in describe_submissions(folder.submissions).items():
            entrants.append((self._make_submitted_row(slug, protocol, published), True))
        refuse(folder, [] if entrants else ["It has no rows. Add a run with `leaderboard add`."])
        rows = _rank_rows(entrants, main)
        protocols = assign_letters(rows)
        rule = f"Ranked by {main}, in percent."
        if added:
            rule += (
                " Community rows read replies as a careful person would, and show 95% intervals."
            )
        if faulty := len(folder.pinned.faulty) if folder.pinned else 0:
            rule += f" {faulty:,} questions are faulty in the benchmark's files, and count 0 there."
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
                "rows": [self._store_row(row, letter_of(row, protocols)) for row in rows],
            },
        )

    def _has_our_settings(self, row: Published) -> bool:
        """A row for another form or split of the benchmark answered other questions."""
        offered = self.folder.benchmark.card.settings
        ours = {name: values[0] for name, values in offered.items() if values}
        ours |= self.folder.settings
        return all(ours.get(name, value) == value for name, value in row.settings.items())

    def _make_published_row(self, row: Published) -> BoardRow:
        return BoardRow(
            display=row.model,
            provenance="paper",
            figures={name: round(percent / 100, 10) for name, percent in row.scores.items()},
            protocol=describe_published(row),
            note=row.note,
            frames=describe_frames(row),
        )

    def _make_submitted_row(
        self, slug: str, protocol: Mapping[str, str], published: Sequence[Published]
    ) -> BoardRow:
        entry, submission = self.folder.registry.models[slug], self.folder.submissions[slug]
        main = submission.scores[self.folder.benchmark.card.main_score]
        by_judge = tuple(f"{judge}/" for judge in submission.protocol.judges)
        figures = {n: s.value for n, s in submission.scores.items() if not n.startswith(by_judge)}
        return BoardRow(
            slug=slug,
            display=entry.display,
            provenance="community",
            figures={_AUTHORS_RULE: main.authors_rule, **figures},
            protocol=protocol,
            frames="0" if submission.protocol.blind else protocol.get("frames", ""),
            comparability=compare_submission(
                submission, entry.display, self.folder.benchmark, published
            ),
            params=entry.params,
            note=", ".join(submission.protocol.ablations),
            interval=(main.low, main.high),
            details=details_of(entry),
        )

    def _store_row(self, row: BoardRow, letter: str) -> dict[str, Any]:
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
            "frames": row.frames or None,
            "comparability": row.comparability or None,
            "score": row.figures.get(self.folder.benchmark.card.main_score),
            "scores": scores,
            **row.details,
        }


def _rank_rows(entrants: Sequence[tuple[BoardRow, bool]], main: str) -> list[BoardRow]:
    """Sort the best first. Only rows that come with True get a rank, and equal scores share one."""

    def score(row: BoardRow) -> float:
        return round(row.figures.get(main, -math.inf), 12)

    scores = sorted((score(row) for row, competes in entrants if competes), reverse=True)
    placed = [
        replace(row, rank=scores.index(score(row)) + 1) if competes and main in row.figures else row
        for row, competes in entrants
    ]
    return sorted(placed, key=score, reverse=True)

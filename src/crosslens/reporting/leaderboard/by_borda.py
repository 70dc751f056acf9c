"""CLIP-CC-Bench's leaderboard, with its authors' rule, folders and schema."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from crosslens.benchmarks.clip_cc import PAPER_CLIPS, UNSCORED_CLIP
from crosslens.benchmarks.clip_cc.files import PREDICTIONS, read_predictions
from crosslens.benchmarks.clip_cc.results import SUMMARIES, file_name, scores_by_clip, summary_of
from crosslens.core import Reply
from crosslens.core.errors import join_names
from crosslens.models.embeddings import PRESETS
from crosslens.reporting.leaderboard.borda import borda_count, ties
from crosslens.reporting.leaderboard.by_score import ByScore, Claims
from crosslens.reporting.leaderboard.folder import (
    HOME,
    Folder,
    details_of,
    id_difference,
    refuse,
    registry_problems,
    submission_problems,
)
from crosslens.reporting.leaderboard.pools import Means, Pool, published_pool, read_pool
from crosslens.reporting.leaderboard.protocols import describe_submissions
from crosslens.reporting.leaderboard.records import RegistryEntry
from crosslens.reporting.leaderboard.table import (
    BoardRow,
    Column,
    Leaderboard,
    assign_letters,
    differences,
    letter_of,
)
from crosslens.runs import Run

ADDITIONS = HOME / "additions"
FROZEN = HOME / "paper_v1.json"

_RULE = (
    "Each judge orders the models by mean HM-CF and gives each a point for every model below it. "
    "Models are ranked by their total, the Borda count, and then by their unrounded mean HM-CF."
)
_SIX_DECIMALS = 1e-6


def ranking_for(folder: Folder) -> ByScore:
    return ByBorda(folder) if folder.benchmark.card.ranking == "borda" else ByScore(folder)


class ByBorda(ByScore):
    def take_ranked_part(self, run: Run) -> Run:
        results = [result for result in run.results if result.question.id != UNSCORED_CLIP]
        protocol = replace(run.protocol, settings=run.job.benchmark.defaults.settings)
        return super().take_ranked_part(replace(run, results=results, protocol=protocol))

    def further_files(self, slug: str, run: Run) -> Mapping[Path, object]:
        earlier = [path for path in self.folder.files(ADDITIONS, "*/*.json") if path.stem == slug]
        files: dict[Path, object] = dict.fromkeys(earlier)
        for judge in run.protocol.judges:
            if scores := scores_by_clip(run.results, judge):
                key = file_name(judge)
                files[ADDITIONS / key / f"{slug}.json"] = summary_of(scores, key, slug)
        return files

    def replies(self, slug: str) -> Mapping[str, Reply] | None:
        if (stored := super().replies(slug)) is not None:
            return stored
        if not self.folder.has(path := PREDICTIONS / f"{slug}.json"):
            return None
        replies = read_predictions(self.folder.root / path)
        return {id: reply for id, reply in replies.items() if id != UNSCORED_CLIP}

    def judges(self, slug: str) -> list[str]:
        return super().judges(slug) or list(self._pool[slug])

    def claims(self, slug: str) -> Claims:
        return super().claims(slug) | self._list_ranked_claims(slug)

    def leaderboard(self) -> Leaderboard:
        folder, card = self.folder, self.folder.benchmark.card
        replies = {slug: self.replies(slug) for slug in self._added}
        refuse(folder, submission_problems(folder))
        refuse(folder, self._pool_problems(replies))
        added = {slug: found is not None for slug, found in replies.items()}
        refuse(
            folder, [*registry_problems(folder, self._stored_paper, added), *self._names_taken()]
        )
        refuse(folder, self._gate())

        table = self._table(self._pool)
        rows = [self._row(stored) for stored in table["rows"]]
        protocols = assign_letters(rows)
        for stored, row in zip(table["rows"], rows, strict=True):
            stored |= {"provenance": row.provenance, "params": row.params, **row.details}
            if len(protocols) > 1:
                stored["protocol"] = letter_of(row, protocols)
        means = {"hm_cf": "HM-CF", "coarse": "Coarse", "f1": "Fine F1"}
        means |= {f"{judge}/hm_cf": judge for judge in table["judges"]}
        return Leaderboard(
            title=folder.registry.title or card.title,
            about=folder.registry.about or card.about,
            citation=card.citation,
            rule=f"{_RULE} A judge's column is the HM-CF that it gives.",
            columns=[
                Column("borda", "Borda", 1, 0, most=max(1, table["max_borda"])),
                *(Column(name, title, 1, 3) for name, title in means.items()),
            ],
            rows=rows,
            protocols=protocols,
            document={
                "schema_version": 1,
                "generated": date.today().isoformat(),
                "rule": _RULE,
                **table,
                **({"protocols": protocols} if len(protocols) > 1 else {}),
            },
        )

    @cached_property
    def _protocols(self) -> dict[str, dict[str, str]]:
        return describe_submissions(self.folder.submissions)

    @cached_property
    def _clips(self) -> int:
        return len(self.folder.questions.ids) if self.folder.questions else PAPER_CLIPS

    @cached_property
    def _added(self) -> Pool:
        return read_pool(self.folder, ADDITIONS, self._clips)

    @cached_property
    def _stored_paper(self) -> Pool:
        return read_pool(self.folder, SUMMARIES, self._clips)

    @cached_property
    def _shipped(self) -> dict[str, RegistryEntry]:
        """A folder without the authors' results gets ours, unless its judges are not theirs."""
        judges = {judge for by_judge in self._added.values() for judge in by_judge}
        if self._stored_paper or self._clips != PAPER_CLIPS or judges not in (set(), set(PRESETS)):
            return {}
        rows = self.folder.benchmark.published()
        return {
            file_name(row.model): RegistryEntry(display=row.model, params=row.note) for row in rows
        }

    @cached_property
    def _paper(self) -> Pool:
        if self._shipped:
            return published_pool(self.folder.benchmark.published())
        return self._stored_paper

    @cached_property
    def _pool(self) -> Pool:
        return self._added | self._paper

    @cached_property
    def _entries(self) -> Mapping[str, RegistryEntry]:
        return self.folder.registry.models | self._shipped

    def _pool_problems(self, replies: Mapping[str, Mapping[str, Reply] | None]) -> Iterable[str]:
        if not self._pool:
            yield "It has no rows. Add a run with `leaderboard add`."
        judges = {judge for by_judge in (self._paper or self._added).values() for judge in by_judge}
        uneven = [
            f"The judges of {slug} must be {join_names(sorted(judges))}, but it {difference}."
            for slug, by_judge in (*self._paper.items(), *self._added.items())
            if (difference := id_difference(by_judge, judges))
        ]
        yield from uneven
        for judge, first, second in () if uneven else ties(_hm_cf(self._pool)):
            yield f"{first} and {second} tie under {judge}, and the count has no rule for a tie."
        questions = self.folder.questions
        for slug, found in replies.items():
            if found is not None and questions and (gap := id_difference(found, questions.ids)):
                yield f"The prediction file of {slug} {gap}."
        for slug in self.folder.submissions:
            stated = ByScore.claims(self, slug)
            if slug not in self._added or any(
                abs(stated.get(name, 2) - mean) > _SIX_DECIMALS
                for name, mean in self._list_ranked_claims(slug).items()
            ):
                yield f"The results of {slug} in {ADDITIONS} are not those of its submission."

    def _names_taken(self) -> Iterable[str]:
        taken = {n.casefold() for slug, e in self._shipped.items() for n in (slug, e.display)}
        for slug, entry in self.folder.registry.models.items():
            if taken & {slug.casefold(), entry.display.casefold()}:
                yield f"{slug} has the slug or display name of a published model. Choose another."

    def _gate(self) -> Iterable[str]:
        """The paper's pool, ranked on its own, has to give the table that was published."""
        if not self.folder.has(FROZEN):
            if self._stored_paper:
                yield f"{FROZEN} is missing, so the paper's results cannot be checked against it."
            return
        frozen, table = self.folder.read(FROZEN, dict), self._table(self._paper)
        for difference in differences({name: frozen.get(name) for name in table}, table):
            yield f"The paper's table is frozen (new models go in {ADDITIONS}): its {difference}."

    def _table(self, pool: Pool) -> dict[str, Any]:
        judges = sorted(next(iter(pool.values()), {}))
        rows = []
        for rank, (slug, points) in enumerate(borda_count(_hm_cf(pool)).items(), 1):
            hm_cf, coarse, f1 = map(fmean, zip(*pool[slug].values(), strict=True))
            rows.append({
                "slug": slug, "display": self._entries[slug].display, "borda": points,
                "mean_hm_cf": hm_cf, "mean_coarse": coarse, "mean_fine": f1,
                "hm_cf_2dp": f"{hm_cf:.2f}", "rank": rank,
            })  # fmt: skip
        most = len(judges) * (len(pool) - 1)
        return {"judges": judges, "V": len(pool), "max_borda": most, "rows": rows}

    def _row(self, stored: Mapping[str, Any]) -> BoardRow:
        slug = stored["slug"]
        entry, submission = self._entries[slug], self.folder.submissions.get(slug)
        authors = {
            "measured by": "the authors' code",
            "judges": ", ".join(sorted(self._pool[slug])),
        }
        if slug not in self._added:
            authors["source"] = self.folder.benchmark.published()[0].source
        return BoardRow(
            rank=stored["rank"],
            slug=slug,
            display=entry.display,
            provenance="community" if slug in self._added else "paper",
            figures={
                "borda": stored["borda"],
                "hm_cf": stored["mean_hm_cf"],
                "coarse": stored["mean_coarse"],
                "f1": stored["mean_fine"],
                **{f"{judge}/hm_cf": means.hm_cf for judge, means in self._pool[slug].items()},
            },
            protocol=self._protocols.get(slug, authors),
            params=entry.params,
            note=", ".join(submission.protocol.ablations) if submission else "",
            details=details_of(entry) if slug in self._added else {},
        )

    def _list_ranked_claims(self, slug: str) -> Claims:
        """Return the means that the row is ranked on, under the names that a run gives them."""
        names = {file_name(judge): judge for judge in self.judges(slug)}
        return {
            (f"{names.get(key, key)}/{measure}", "authors_rule"): mean
            for key, means in self._pool[slug].items()
            for measure, mean in zip(Means._fields, means, strict=True)
        }


def _hm_cf(pool: Pool) -> dict[str, dict[str, float]]:
    return {slug: {judge: means.hm_cf for judge, means in pool[slug].items()} for slug in pool}

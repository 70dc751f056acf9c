"""CLIP-CC-Bench's summaries, one for each model and judge, as its authors store them."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AliasPath, BaseModel, Field

from crosslens.benchmarks import Published
from crosslens.benchmarks.clip_cc.results import file_name
from crosslens.models.embeddings import PRESETS
from crosslens.reporting.leaderboard.folder import Folder, refuse
from crosslens.reporting.leaderboard.records import Number

# The authors' code now names a judge's folder after its model, which would count it twice.
_JUDGE_KEYS = {
    name.casefold(): key
    for key, recipe in PRESETS.items()
    for name in (key, recipe.source.rpartition("/")[2])
}

_Cosine = Annotated[Number, Field(ge=-1, le=1)]
_Share = Annotated[Number, Field(ge=0, le=1)]


class Means(NamedTuple):
    hm_cf: float
    coarse: float
    f1: float


Pool = dict[str, dict[str, Means]]
"""By slug, then by judge."""


class _Summary(BaseModel):
    total_evaluations: int
    successful_evaluations: int | None = None
    error_rate: Number = 0.0
    hm_cf: _Share = Field(validation_alias=AliasPath("hybrid_stats", "hm_cf", "mean"))
    coarse: _Cosine = Field(validation_alias=AliasPath("coarse_grained_stats", "mean"))
    f1: _Share = Field(validation_alias=AliasPath("fine_grained_stats", "f1", "mean"))


def read_pool(folder: Folder, under: Path, clips: int) -> Pool:
    """The summaries in `under/JUDGE/SLUG.json`, each of which has to be over all the clips."""
    pool: Pool = defaultdict(dict)
    problems = []
    for path in folder.files(under, "*/*.json"):
        judge = _JUDGE_KEYS.get(path.parent.name.casefold(), path.parent.name)
        summary = folder.read(path, _Summary)
        if judge in pool[path.stem]:
            problems.append(f"{path} is a second result of {judge} for {path.stem}. Keep one.")
        if summary.total_evaluations != clips:
            problems.append(
                f"{path} is over {summary.total_evaluations} clips, not the {clips} that are "
                "ranked. `crosslens import` scores just those."
            )
        elif summary.error_rate or summary.successful_evaluations not in (None, clips):
            problems.append(f"{path} has clips that could not be scored. Score them again.")
        pool[path.stem][judge] = Means(summary.hm_cf, summary.coarse, summary.f1)
    refuse(folder, problems)
    return dict(pool)


def published_pool(rows: Iterable[Published]) -> Pool:
    """The paper's pool from the scores that ship with crosslens."""

    def means(row: Published, judge: str) -> Means:
        return Means(*(round(row.scores[f"{judge}/{name}"] / 100, 6) for name in Means._fields))

    return {file_name(row.model): {judge: means(row, judge) for judge in PRESETS} for row in rows}

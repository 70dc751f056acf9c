"""The authors' result files: predictions, scores by clip, and a summary for each judge."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from crosslens.benchmarks.base import Result
from crosslens.benchmarks.clip_cc.files import PREDICTIONS
from crosslens.core import InputError
from crosslens.core.disk import write_json, write_whole
from crosslens.core.progress import notify
from crosslens.core.score import PENDING
from crosslens.scoring.similarity import MEASURES

SUMMARIES = Path("results/embedding_models/aggregated_results")
_BY_CLIP = Path("results/embedding_models/individual_results/csv")
_COLUMNS = ("video_id", "coarse_similarity", "fine_precision", "fine_recall", "fine_f1", "hm_cf")

ByClip = Mapping[str, Sequence[float]]
"""Each clip's `MEASURES` under one judge."""


def write_result_files(
    path: Path, results: Sequence[Result], model: str, judges: Sequence[str]
) -> list[Path]:
    """Into the folder `path`, laid out as the authors' repository. A .json path takes only the
    predictions."""
    predictions = {result.question.id: result.reply.text for result in results if result.reply}
    if path.suffix.lower() == ".json":
        return [write_json(path, predictions)]
    if len({file_name(judge).lower() for judge in judges}) < len(judges):
        raise InputError(f"Two of the judges {', '.join(judges)} would share a folder.")
    slug = file_name(model.rpartition("/")[2])
    written = [write_json(path / PREDICTIONS / f"{slug}.json", predictions)]
    for judge in judges:
        if (scores := scores_by_clip(results, judge)) is None:
            notify(f"{judge} has not scored every clip, so none of its scores are written.")
            continue
        table = path / _BY_CLIP / file_name(judge) / f"{slug}.csv"
        rows = [[file_name(id), *(round(value, 4) for value in row)] for id, row in scores.items()]
        # Not `write_csv`: the authors' code would take its byte order mark for part of a name.
        write_whole(table, "".join(",".join(map(str, row)) + "\n" for row in (_COLUMNS, *rows)))
        summary = summary_of(scores, file_name(judge), slug)
        written += [
            table,
            write_json(path / SUMMARIES / file_name(judge) / f"{slug}.json", summary),
        ]
    return written


def scores_by_clip(results: Sequence[Result], judge: str) -> ByClip | None:
    """Under the authors' rule, or None if a clip still waits. An empty description earns 0."""
    scores = {}
    for result in results:
        if (verdict := result.verdicts.get(judge)) is not None:
            scores[result.question.id] = [verdict.credits[name].authors_rule for name in MEASURES]
        elif result.score.status in PENDING:
            return None
        else:
            scores[result.question.id] = [0.0] * len(MEASURES)
    return scores


def summary_of(scores: ByClip, judge: str, slug: str) -> dict[str, Any]:
    coarse, precision, recall, f1, hm_cf = map(_spread, zip(*scores.values(), strict=True))
    return {
        "decoder_name": judge,  # as in the published files
        "embedding_model_name": judge,  # as the authors' code now writes it
        "model_name": slug,
        "total_evaluations": len(scores),
        "successful_evaluations": len(scores),
        "error_rate": 0.0,
        "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
        "coarse_grained_stats": coarse,
        "fine_grained_stats": {"precision": precision, "recall": recall, "f1": f1},
        "hybrid_stats": {"hm_cf": hm_cf},
    }


def file_name(name: str) -> str:
    """A name as one harmless part of a path, or cell of a table."""
    return re.sub(r"[^A-Za-z0-9._+-]+", "_", name)[-100:].strip("._+-") or "model"


def _spread(values: Sequence[float]) -> dict[str, float]:
    spread = {"mean": fmean(values), "std": pstdev(values), "min": min(values), "max": max(values)}
    return {name: round(value, 6) for name, value in spread.items()}

"""`leaderboard add`: a complete run becomes a submission."""

import dataclasses
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path

import orjson
from anyascii import anyascii

from crosslens.benchmarks.clip_cc.results import file_name
from crosslens.core import InputError, digest
from crosslens.core.disk import cache_folder, hold_lock, refuse_overwrite
from crosslens.core.errors import join_names
from crosslens.core.files import parse_as
from crosslens.core.options import PathLike
from crosslens.core.score import PENDING
from crosslens.reporting.leaderboard.by_borda import ranking_for
from crosslens.reporting.leaderboard.folder import (
    DECLARATION,
    QUESTION_SET,
    REGISTRY,
    REPLIES,
    SUBMISSIONS,
    Folder,
)
from crosslens.reporting.leaderboard.records import SLUG, QuestionSet, RegistryEntry, StatedScore
from crosslens.reporting.leaderboard.table import billions_in, size_in
from crosslens.runs import Run, Summary, read_run, summarise


@dataclass(frozen=True, slots=True)
class Added:
    benchmark: str
    slug: str
    display: str
    rank: int | None
    files: list[Path]


def leaderboard_add(
    run: PathLike,
    *,
    data: PathLike,
    questions: PathLike | None = None,
    slug: str | None = None,
    display: str | None = None,
    params: str | None = None,
    raw_outputs_url: str | None = None,
    hf_url: str | None = None,
    replace: bool = False,
) -> Added:
    """Add a run's scores, protocol and raw replies to the leaderboard in `data`, or start one.

    Args:
        run: The run's folder.
        data: The folder that holds, or is to hold, `results/leaderboard`.
        questions: The benchmark's files, if they are not in `data` too.
        slug: What its files are called. By default, that comes from `display`.
        display: Its name. By default, the model's.
        params: Its size, such as "8B". By default, the one in its name.
        raw_outputs_url: A link to its replies.
        hf_url: A link to the model.
        replace: Put it in place of the community row with this slug or name.

    Raises:
        InputError: The run cannot be ranked. Nothing has been written.
    """
    whole = read_run(run)
    folder = Folder.at(whole.job.benchmark, data, questions)
    ranked = ranking_for(folder).take_ranked_part(whole)
    # Circular scores would need the rotated copies, which are not kept.
    plain = dataclasses.replace(ranked.protocol, rotate=False)
    summary = summarise(dataclasses.replace(ranked, protocol=plain))
    _refuse_unfit(summary, run, sum(bool(q.fault) for q in ranked.job.questions))
    name = whole.model.rstrip("/").rpartition("/")[2]
    display = name if display is None else display
    if slug is not None and not SLUG.fullmatch(slug):
        raise InputError(f"--slug {slug!r} may hold only letters, digits and . _ + -")
    params = (size_in(display) or size_in(name) or "unknown") if params is None else params
    links = {"raw_outputs_url": raw_outputs_url, "hf_url": hf_url}
    details = {"display": display, "params": params, "params_b": billions_in(params)}
    details |= {"added": date.today().isoformat()} | {k: v for k, v in links.items() if v}
    entry = parse_as(RegistryEntry, details, "The registry entry")

    # The lock is kept out of the folder, which is usually a git checkout.
    with hold_lock(cache_folder() / "locks" / digest(str(folder.root.resolve()))):
        slug = slug or _choose_slug(entry.display, folder.registry.models)
        if (taken := folder.registry.models.get(slug)) and not replace:
            raise InputError(
                f"The leaderboard already has {taken.display} as {slug}. Give this run another "
                "--display and --slug, or pass --replace to put it in place of that row."
            )
        changed = dataclasses.replace(
            folder, changes=_changes(folder, slug, entry, ranked, summary)
        )
        (row,) = [row for row in ranking_for(changed).leaderboard().rows if row.slug == slug]
        for path in changed.changes:
            if path.stem == slug and not replace:
                refuse_overwrite(folder.root / path, "--slug")
        changed.save_changes()
    files = [folder.root / path for path in changed.changes if changed.has(path)]
    return Added(folder.name, slug, row.display, row.rank, files)


def _choose_slug(display: str, entries: Mapping[str, RegistryEntry]) -> str:
    """Return the slug of the row with this name, or else one that no other row has."""
    for slug, entry in entries.items():
        if entry.display == display:
            return slug
    slug = file_name(anyascii(display))
    is_taken = slug.casefold() in map(str.casefold, entries)
    return f"{slug[:90]}-{digest(display)[:6]}" if is_taken else slug


def _refuse_unfit(summary: Summary, run: PathLike, faulty: int) -> None:
    protocol, counts = summary.protocol, summary.counts
    if protocol.is_subset:
        part = f"only {join_names(protocol.tasks, 5)}" if protocol.tasks else "only some questions"
        raise InputError(f"{run} is a subset: it has {part}. Run the whole benchmark.")
    if sum(counts.get(status, 0) for status in PENDING) > faulty:
        raise InputError(
            f"{run} is incomplete: {counts['failed']:,} questions failed, "
            f"{counts['unjudged']:,} are unjudged and {counts.get('unasked', 0):,} are not yet "
            f"asked. {next(iter(summary.problems), '')}"
        )
    if trained_on := summary.trained_on:
        raise InputError(
            f"The model of {run} was trained on {trained_on:,} of its questions or on "
            "their footage, so it cannot be ranked."
        )


def _changes(
    folder: Folder, slug: str, entry: RegistryEntry, run: Run, summary: Summary
) -> dict[Path, object]:
    asked = QuestionSet.of(folder.name, run.protocol, run.job.questions)
    submission = {
        "format": 1,
        "benchmark": folder.name,
        "questions": asked.digest,
        "protocol": orjson.loads(orjson.dumps(run.protocol)),
        "asked": orjson.loads(orjson.dumps(run.job.protocol.generation)),
        "counts": summary.counts,
        "scores": {
            name: {
                key: value
                for key, value in asdict(score).items()
                if key in StatedScore.model_fields
            }
            for name, score in summary.scores.items()
        },
    }
    replies = {
        result.question.id: {"text": result.reply.text, "finish": result.reply.finish}
        for result in run.results
        if result.reply
    }
    registry = folder.registry.model_dump(by_alias=True, exclude_unset=True)
    registry["models"][slug] = entry.model_dump(exclude_unset=True)
    declared = folder.benchmark.declaration
    return {
        **({} if folder.pinned else {QUESTION_SET: asked.model_dump()}),
        **({} if folder.pinned or not declared else {DECLARATION: {folder.name: declared}}),
        REPLIES / f"{slug}.json": {"format": 1, "replies": replies},
        SUBMISSIONS / f"{slug}.json": submission,
        **ranking_for(folder).further_files(slug, run),
        REGISTRY: {"schema_version": 1, **registry},
    }

"""`generate`: import a source, draw its questions, and write the benchmark's folder.

`authoring` is imported only where a model is asked, since it loads the engine.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from crosslens.construction.budget import PROTOCOL_FILE, PROTOCOL_MARK, FrameBudget, write_protocol
from crosslens.construction.crossview_layout import (
    clear_crossview,
    refuse_recordings,
    write_crossview,
)
from crosslens.construction.family_options import CAPTIONS, Wanted, explain_absence, parse_families
from crosslens.construction.graph import FORMAT, GRAPH_FILE, Scene, write_graph
from crosslens.construction.index import IndexedScene
from crosslens.construction.rows import (
    QUESTIONS_FILE,
    REVIEW_FILE,
    Record,
    family_rows,
    lines_of,
)
from crosslens.construction.sources import SOURCES, Order, import_scenes
from crosslens.core import InputError
from crosslens.core.disk import refuse_overwrite, write_json, write_whole
from crosslens.core.errors import unknown
from crosslens.core.files import read_json
from crosslens.core.options import AuthorOptions, Names, PathLike, user_path

if TYPE_CHECKING:
    from crosslens.construction.authoring.authors import Authors

RECORD_FILE = "generation.json"
PER_FAMILY = 250
_USUAL = FrameBudget()
_OWN_FILES = {
    RECORD_FILE: b'"skipped": {',
    GRAPH_FILE: b'"cameras":[{"name":',
    PROTOCOL_FILE: PROTOCOL_MARK,
    "drafts.jsonl": b'"captioner":',
    "crossview/{source}/qa_*.json": b'"claim": {',
}
"""What generating replaces besides the questions, and the text that tells each file as ours."""


@dataclass(frozen=True, slots=True)
class Generated:
    folder: Path
    questions: Path
    """The file to give `run custom` as its data."""
    scenes: int
    counts: Mapping[str, int]
    """Questions by family."""
    skipped: Mapping[str, str]
    """Why a family that was asked for has none."""
    frames: int
    """The frame budget that the questions were built for, or 0 for drafts."""
    missing_videos: int
    """How many cameras' files are not there. Generating does not need them, but a run does."""
    model_labelled: int
    """How many questions rest on what a model says that it saw."""
    unverified: int
    """How many a model drafted. Nothing vouches for them until a person accepts them."""
    model_work: Mapping[str, int]
    """What became of the items that models were asked about, by stage."""
    dollars: float
    """What the stored replies cost in all, where prices are known."""
    failures: Sequence[str]
    """Why requests or videos failed. The same call tries those again."""

    @property
    def total(self) -> int:
        return sum(self.counts.values())


def generate(
    source: str,
    *,
    data: PathLike | None = None,
    out: PathLike,
    seed: int = 0,
    families: Names | Mapping[str, int] | None = None,
    per_family: int = PER_FAMILY,
    preset: str | None = None,
    test_share: float = 0.0,
    scenes: int | None = None,
    max_side: int = _USUAL.max_side,
    cameras: int = 4,
    render: bool = True,
    videos: PathLike | None = None,
    crossview: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Generated:
    """Build a `custom` benchmark from annotated footage. A seed gives the same bytes.

    The source `captions` needs no annotations: `model` captions the videos, and `writer` drafts
    the questions. With any other source they can `describe` and `reword`. Replies are stored in
    `out`, so the same call resumes.

    Args:
        source: The kind of annotations, such as "meva", "tracks" or "simulated".
        data: The data set's folder, your tracks' manifest, or your videos.
        out: The benchmark's folder.
        seed: It decides which questions are drawn.
        families: Only these, each as `NAME`, `NAME=COUNT` or `NAME.FORM`.
        per_family: The most questions in a family that has no count of its own.
        preset: "paper" asks for CrossView's families and counts.
        test_share: This share of the scenes goes to the split `test`, and the rest to `train`.
        scenes: How many scenes to import or simulate.
        max_side: The longer side of the frames that the questions have to be answerable from.
        cameras: For `simulated`, the cameras in a scene.
        render: For `simulated`, whether to write the videos.
        videos: For `meva`, where the video files are if they are not under `data`.
        crossview: Also write the questions in CrossView's layout.
        overwrite: Discard any edits and review decisions in `out`.
        **options: Any field of `AuthorOptions`. `frames` is the number of frames that a question
            has to be answerable from, and is 128 unless it is given.
    """
    source, folder = source.lower(), user_path(out)
    if source not in (*SOURCES, CAPTIONS):
        raise unknown("source", source, (*SOURCES, CAPTIONS))
    if source == CAPTIONS and crossview:
        raise InputError("CrossView's layout has no place for drafts. Leave out --crossview.")
    if not 0 <= test_share < 1:
        raise InputError(f"The test share is {test_share:g}, but must be from 0 to below 1.")
    if scenes is not None and scenes < 1:
        raise InputError(f"At least one scene is needed, not {scenes}.")
    wanted = parse_families(source, families, per_family, preset)
    if not overwrite:
        _protect(folder, source)
    order = Order(
        data=None if data is None else user_path(data),
        out=folder,
        seed=seed,
        scenes=scenes,
        cameras=cameras,
        render=render,
        videos=None if videos is None else user_path(videos),
    )
    chosen = AuthorOptions.parse(options)
    budget = FrameBudget(chosen.frames or _USUAL.frames, max_side)
    if source != CAPTIONS:
        chosen = replace(chosen, frames=None)
    with _open_authors(source, folder, chosen) as authors:
        if authors and source == CAPTIONS:
            graph, rows = list[Scene](), _draft(authors, order, wanted, test_share)
        else:
            graph, rows = _draw(authors, source, order, budget, wanted, test_share)
    work, failures = (dict(+authors.tally), authors.failures) if authors else ({}, [])
    counts = dict(Counter(row["task"] for row in rows))
    skipped = {
        family: explain_absence(family, forms, graph) if graph else "none of its drafts was kept"
        for family, (forms, _) in wanted.items()
        if family not in counts
    }
    if not rows:
        reasons = "".join(f"\n  {name}: {why}" for name, why in (work | skipped).items())
        reasons += "".join(f"\n  {failure}" for failure in failures[:3])
        what = "These annotations support no question" if graph else "No draft was kept"
        raise InputError(f"{what}.{reasons}")

    if crossview:
        refuse_recordings(graph, folder)
    if graph:
        write_graph(folder, graph)
        write_protocol(folder, budget)
    else:
        for name in (GRAPH_FILE, PROTOCOL_FILE):
            (folder / name).unlink(missing_ok=True)
    how = {"source": source, "seed": seed, **(asdict(budget) if graph else {}), "skipped": skipped}
    _write_questions(folder, rows, how)
    (folder / REVIEW_FILE).unlink(missing_ok=True)
    clear_crossview(folder, source)
    if crossview:
        write_crossview(folder, source, rows, graph)
    paths = (c.files or c.images or [c.video] for scene in graph for c in scene.cameras)
    missing = sum(not (folder / path[0]).exists() for path in paths)
    return Generated(
        folder=folder,
        questions=folder / QUESTIONS_FILE,
        scenes=len(graph) or len({row["group"] for row in rows}),
        counts=counts,
        skipped=skipped,
        frames=budget.frames if graph else 0,
        missing_videos=missing,
        model_labelled=sum(row["tags"]["labels"] == "model-labelled" for row in rows),
        unverified=0 if graph else len(rows),
        model_work=work,
        dollars=authors.gateway.budget.spent_dollars if authors else 0.0,
        failures=failures,
    )


def _open_authors(
    source: str, folder: Path, options: AuthorOptions
) -> "AbstractContextManager[Authors | None]":
    if source != CAPTIONS and options == AuthorOptions():
        return nullcontext()
    from crosslens.construction.authoring.authors import Authors, refuse_idle_options

    refuse_idle_options(options, is_drafting=source == CAPTIONS)
    return Authors(folder, options)


def _draw(
    authors: "Authors | None",
    source: str,
    order: Order,
    budget: FrameBudget,
    wanted: Wanted,
    test_share: float,
) -> tuple[list[Scene], list[Record]]:
    graph = import_scenes(source, order)
    splits = _split_groups((scene.group or scene.id for scene in graph), test_share, order.seed)
    if authors and authors.describes:
        from crosslens.construction.authoring.descriptions import describe

        describe(authors, order.out, graph)
    footage = [
        IndexedScene(scene, budget, splits.get(scene.group or scene.id, ""), among=len(graph))
        for scene in graph
    ]
    rows = [
        row
        for family, (forms, most) in wanted.items()
        for row in family_rows(family, forms, footage, most, order.seed)
    ]
    if authors and authors.options.reword:
        from crosslens.construction.authoring.paraphrases import reworded_rows

        rows = reworded_rows(authors, rows)
    return graph, rows


def _draft(authors: "Authors", order: Order, wanted: Wanted, test_share: float) -> list[Record]:
    from crosslens.construction.authoring.captions import captioned_rows
    from crosslens.construction.authoring.collection import labelled_videos

    found = labelled_videos(order.data, order.out)
    labels = [label for label, videos in found.items() if len(videos) > 1]
    authors.tally["labels: skipped, as they have one video"] = len(found) - len(labels)
    groups = {label: found[label] for label in labels[: order.scenes]}
    splits = _split_groups(groups, test_share, order.seed)
    counts = {family: most for family, (_, most) in wanted.items()}
    rows = captioned_rows(authors, groups, counts, order.out, order.seed)
    return [row | {"split": splits[row["group"]]} for row in rows] if splits else rows


def _write_questions(folder: Path, rows: Sequence[Record], how: Mapping[str, object]) -> None:
    """Write the questions, and a record of `how` they were made that tells later edits."""
    content = lines_of(rows)
    write_whole(folder / QUESTIONS_FILE, content)
    record = {"format": FORMAT, **how, "sha256": hashlib.sha256(content).hexdigest()}
    write_json(folder / RECORD_FILE, record)


def _protect(folder: Path, source: str) -> None:
    """Refuse a folder that holds work which generating again would not bring back."""
    questions, record = folder / QUESTIONS_FILE, folder / RECORD_FILE
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder to write the benchmark into.")
    for pattern, mark in _OWN_FILES.items():
        for path in folder.glob(pattern.format(source=source)):
            refuse_overwrite(path, "--out", mark)
    if (folder / REVIEW_FILE).exists():
        loss = "review decisions"
    elif not questions.exists():
        return
    elif not record.exists():
        loss = "questions that were not generated"
    else:
        stored, digest = read_json(record), hashlib.sha256(questions.read_bytes()).hexdigest()
        if isinstance(stored, dict) and stored.get("sha256") == digest:
            return
        loss = "questions that were edited"
    raise InputError(f"{folder} holds {loss}. Choose another folder, or --overwrite to lose them.")


def _split_groups(names: Iterable[str], test_share: float, seed: int) -> dict[str, str]:
    """Return the split of each group of scenes, or nothing if there is no split."""
    if not test_share:
        return {}
    groups = list(dict.fromkeys(names))
    if len(groups) < 2:
        raise InputError("A split keeps each scene whole, so it needs at least two scenes.")
    held_out = min(max(round(test_share * len(groups)), 1), len(groups) - 1)
    test = set(Random(f"{seed} split").sample(groups, held_out))
    return {group: "test" if group in test else "train" for group in groups}

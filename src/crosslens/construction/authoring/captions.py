"""Questions for footage with no annotations: caption, draft, then drop those with a shortcut."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from random import Random
from string import ascii_uppercase as LETTERS

from crosslens.benchmarks.custom.questions import questions_of
from crosslens.construction.authoring.authors import PROMPTS, Authors, field_in
from crosslens.construction.fixes import list_dissent
from crosslens.construction.graph import FORMAT
from crosslens.construction.preview import custom_planner
from crosslens.construction.rows import Record, lines_of
from crosslens.core import Answer, Frame, InputError, Protocol, Question, Render, Video
from crosslens.core.ablations import ablate, can_rotate
from crosslens.core.disk import write_whole
from crosslens.core.files import Row
from crosslens.core.options import ProtocolOptions
from crosslens.engine import Planner
from crosslens.media.samplers import evenly
from crosslens.scoring.credit import answer_in
from crosslens.scoring.judges import Unusable, fenced
from crosslens.scoring.readers import visible_text

DRAFTS_FILE = "drafts.jsonl"

_MOST_VIDEOS = 4
_FRAMES_PER_CAPTION = 4
_FRAMES_PER_SECOND = 2
_RENDER = Render(max_side=640)
_OPTIONS = 4
_TRIES_WITH_ALL_VIDEOS = 2
"""Two rotations, so that a favourite letter cannot pass for agreement."""
_RIGHT_TO_DROP = 3
"""Of four rotations. A favourite letter is right in one, and chance gets there 1 time in 20."""


@dataclass(frozen=True, slots=True)
class _Brief:
    """What one draft is to be about."""

    id: str
    task: str
    label: str
    videos: tuple[Video, ...]


def captioned_rows(
    authors: Authors,
    groups: Mapping[str, Sequence[Video]],
    counts: Mapping[str, int],
    folder: Path,
    seed: int,
) -> list[Record]:
    """Return the drafts that need several videos, and list every draft in `drafts.jsonl`."""
    frames = authors.options.frames or 32
    if frames < _MOST_VIDEOS:
        raise InputError(f"--frames must be at least {_MOST_VIDEOS}, one for each video.")
    briefs = [
        brief for task, n in counts.items() for brief in islice(_briefs(groups, task, seed), n)
    ]
    captions = _captions(authors, list(dict.fromkeys(v for b in briefs for v in b.videos)), frames)
    ready = [brief for brief in briefs if all(video in captions for video in brief.videos)]
    authors.tally["drafts: a video has no captions"] += len(briefs) - len(ready)

    drafts = authors.each("drafts", partial(_draft, authors, captions, seed), ready)
    unique: dict[object, Record] = {}
    for row in filter(None, drafts):
        said = row["question"].casefold(), frozenset(row["options"])
        if unique.setdefault((said, *(video["path"] for video in row["videos"])), row) is not row:
            authors.tally["dropped: a repeat"] += 1
    rows = list(unique.values())

    options = ProtocolOptions(frames=frames, max_tokens=authors.options.max_tokens)
    abstaining = {"instruction.choice": PROMPTS.templates["one_view"]}
    blind, one_view = (custom_planner(authors.store, options, words) for words in ({}, abstaining))
    fates = authors.each("checks", partial(_check, authors, blind, one_view), rows)
    for row, fate in zip(rows, fates, strict=True):
        if fate != "":
            row["dropped"] = fate or "not checked"
            authors.tally[f"dropped: {row['dropped']}"] += 1
        elif list_dissent(row):
            authors.tally["kept, but the model disagrees with the key"] += 1
    write_whole(folder / DRAFTS_FILE, lines_of(rows))
    return [row for row in rows if "dropped" not in row]


def _briefs(groups: Mapping[str, Sequence[Video]], task: str, seed: int) -> Iterator[_Brief]:
    """Labels take turns. Asking for more leaves the first ones as they were, and paid for."""

    def sets(label: str) -> Iterator[tuple[str, tuple[Video, ...]]]:
        rng, videos = Random(f"{seed} {task} {label}"), groups[label]
        sizes = range(2, min(len(videos), _MOST_VIDEOS) + 1)
        drawn: set[frozenset[Video]] = set()
        while len(drawn) < sum(math.comb(len(videos), size) for size in sizes):
            if frozenset(chosen := rng.sample(videos, rng.choice(sizes))) not in drawn:
                drawn.add(frozenset(chosen))
                yield label, tuple(chosen)

    labels = Random(f"{seed} {task}").sample(list(groups), len(groups))
    turns = (found for turn in zip_longest(*map(sets, labels)) for found in turn if found)
    for number, (label, videos) in enumerate(turns, 1):
        yield _Brief(f"{task}-{number:04}", task, label, videos)


def _captions(authors: Authors, videos: Sequence[Video], most: int) -> dict[Video, str]:
    """Return timed captions for the videos that have one for every stretch. A gap would let the
    writer claim that something never happens."""
    store = authors.store

    def stretches(video: Video) -> list[list[Frame]]:
        timeline = store.timeline(video)
        count = min(most, len(timeline), math.ceil(_FRAMES_PER_SECOND * timeline.duration_seconds))
        indices = evenly(len(timeline), count)
        store.prepare(video, indices, _RENDER)
        frames = [Frame(video, at, timeline.seconds[at], _RENDER) for at in indices]
        return [frames[n : n + _FRAMES_PER_CAPTION] for n in range(0, count, _FRAMES_PER_CAPTION)]

    def caption(frames: Sequence[Frame]) -> str:
        images, prompt = store.images(frames), PROMPTS.text("caption")
        text = authors.ask(authors.looker, [*images, prompt], _read_caption)
        return f"[{frames[0].seconds:.1f} to {frames[-1].seconds:.1f} s] {text}"

    due = [frames for found in authors.each("videos", stretches, videos) for frames in found or ()]
    lines: dict[Video, list[str]] = {}
    for frames, line in zip(due, authors.each("captions", caption, due), strict=True):
        lines.setdefault(frames[0].video, []).append(line or "")
    return {video: "\n".join(own) for video, own in lines.items() if all(own)}


def _read_caption(reply: str) -> str:
    if text := " ".join(visible_text(reply).split()):
        return text
    raise ValueError("it was empty")


def _draft(authors: Authors, captions: Mapping[Video, str], seed: int, brief: _Brief) -> Record:
    videos = {f"Video {number}": video for number, video in enumerate(brief.videos, 1)}
    told = {name: captions[video] for name, video in videos.items()}
    prompt = PROMPTS.text(
        "draft",
        count=str(len(videos)),
        label=brief.label,
        captions=fenced("\n\n".join(f"{name}:\n{text}" for name, text in told.items())),
        task=PROMPTS.text(f"task.{brief.task}"),
        names=", ".join(videos),
    )

    def read(reply: str) -> Record:
        text, right, rationale = (
            field_in(reply, n, str).strip() for n in ("question", "right", "rationale")
        )
        options = [right, *(option.strip() for option in field_in(reply, "wrong", list))]
        if len(options) != _OPTIONS or not all((text, rationale, *options)):
            raise ValueError("it needs a question, a rationale, one right answer and three wrong")
        Random(f"{seed} {brief.id}").shuffle(options)
        row = {
            "id": brief.id,
            "task": brief.task,
            "question": text,
            "kind": "choice",
            "options": options,
            "answer": LETTERS[options.index(right)],
            "videos": [{"name": name, "path": video.path} for name, video in videos.items()],
            "group": brief.label,
            "tags": {"labels": "model-labelled"},
            "review": "unverified",
            "rationale": rationale,
            "provenance": {
                "format": FORMAT,
                "captioner": authors.looker_spec,
                "writer": authors.writer_spec,
                "captions": told,
            },
        }
        _refuse_faults(_question(row))
        return row

    return authors.ask(authors.writer, [prompt], read)


def _question(row: Record) -> Question:
    try:
        return questions_of([Row(row, "the draft")], Path())[0]
    except InputError as error:
        raise ValueError(error) from error


def _refuse_faults(question: Question) -> None:
    words = " ".join((question.text, *question.options))
    named = re.findall(r"\b[Vv]ideo (\d+|[A-Z])\b", words)
    faults = {
        "two answers say the same": question.has_twin_options,
        "an answer has a letter, or refers to another": not can_rotate(question),
        "it speaks of the captions": "caption" in words.casefold(),
        "it names a video that is not there": {f"Video {name}" for name in named}
        - {view.name for view in question.views},
        "it repeats the form's placeholder": "<text>" in words,
    }
    for fault in filter(faults.get, faults):
        raise ValueError(fault)


def _check(authors: Authors, forcing: Planner, abstaining: Planner, row: Record) -> str:
    """Return why a draft is dropped, or else "" and record what the model makes of all its videos.

    A disagreement drops nothing: the key may be wrong or the question hard, and a person can tell.
    """
    if shortcut := _find_shortcut(authors, forcing, abstaining, row):
        return shortcut
    chosen = row["provenance"]["answers_with_all_videos"] = []
    for turned in ablate(_question(row), Protocol(rotate=True))[:_TRIES_WITH_ALL_VIDEOS]:
        options = dict(zip(LETTERS, turned.options, strict=False))
        chosen.append(options.get(str(_ask_draft(authors, forcing, turned)), ""))
    return ""


def _ask_draft(authors: Authors, planner: Planner, question: Question) -> Answer | None:
    reply = authors.looker.reply(planner.request(question, planner.plan(question)))
    answer = answer_in(question, reply)
    if answer is None and (reply.finish != "stop" or not reply.text.strip()):
        raise Unusable("The model did not get as far as answering or declining.")
    return answer


def _find_shortcut(authors: Authors, forcing: Planner, abstaining: Planner, row: Record) -> str:
    """Return how the model gets a draft right without all of its videos, or "" if it does not.

    Blind, it has to choose, since a believable key is a shortcut. With one video it may decline:
    that video often leaves two options, and picking between them would be luck half of the time.
    """
    question = _question(row)
    trials = [("No video", forcing, Protocol(blind=True, rotate=True))] + [
        (f"Only {view.name}", abstaining, Protocol(view=view.name, rotate=True))
        for view in question.views
    ]
    checks = row["provenance"]["checks"] = {}
    for name, planner, protocol in trials:
        right = wrong = 0
        for turned in ablate(question, protocol):
            if right < _RIGHT_TO_DROP and wrong <= _OPTIONS - _RIGHT_TO_DROP:
                answer = _ask_draft(authors, planner, turned)
                right, wrong = right + (answer == turned.answer), wrong + (answer != turned.answer)
        checks[name] = f"{right} of {right + wrong}"
        if right == _RIGHT_TO_DROP:
            return "answered blind" if protocol.blind else "answered from one video"
    return ""

"""From balanced drafts to the rows of a `custom` benchmark."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from random import Random
from string import ascii_uppercase as LETTERS
from typing import Any

import orjson

from crosslens.construction.balance import draw_balanced
from crosslens.construction.claims import Account, Act, Claim, Thing, Value
from crosslens.construction.families import FAMILIES, has_options
from crosslens.construction.families.draft import Draft
from crosslens.construction.graph import FORMAT, Entity, Event, Scene
from crosslens.construction.index import IndexedScene
from crosslens.core import digest
from crosslens.core.moments import Moment

QUESTIONS_FILE = "questions.jsonl"
REVIEW_FILE = "review.jsonl"

Record = dict[str, Any]


def lines_of(rows: Iterable[Record]) -> bytes:
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def family_rows(
    family: str, forms: Sequence[str], scenes: Sequence[IndexedScene], wanted: int, seed: int
) -> list[Record]:
    """Return up to `wanted` questions, shared evenly among the forms while each has more."""
    rng = Random(f"{seed} {family}")
    rows = list(islice(_rows(family, forms, scenes, seed, rng), wanted))
    if len(rows) < wanted:
        rows = _drop_constant_counts(rows)
    rng.shuffle(rows)
    return [{"id": f"{family}-{number:04}", **row} for number, row in enumerate(rows, 1)]


def _drop_constant_counts(rows: Sequence[Record]) -> list[Record]:
    """If all that the data gives of a form has one count as its key, that count is a safe guess."""
    counts = defaultdict(set)
    for row in rows:
        key = row["options"][LETTERS.index(row["answer"])] if "options" in row else row["answer"]
        if str(key).isdecimal():
            counts[row["tags"]["form"]].add(key)
    return [row for row in rows if len(counts[row["tags"]["form"]]) != 1]


def _rows(
    family: str, forms: Sequence[str], scenes: Sequence[IndexedScene], seed: int, rng: Random
) -> Iterator[Record]:
    recipes = {f"{family.removesuffix('_open')}.{form}": FAMILIES[family][form] for form in forms}
    able = {
        form: [each for each in scenes if all(need.met(each.scene) for need in recipe.needs)]
        for form, recipe in recipes.items()
    }
    places: dict[tuple[str, int], Iterator[int]] = {}
    for form, questions in draw_balanced(recipes, able, f"{seed} {family}"):
        for draft, wrong in rng.sample(questions, len(questions)):
            answers = rng.sample(wrong, len(wrong)) if has_options(family) else []
            dealt = places.setdefault((form, len(answers)), _deal(len(answers) + 1, rng))
            answers.insert(next(dealt), draft.key)
            yield _row(family, form, draft, answers)


def _deal(places: int, rng: Random) -> Iterator[int]:
    """Yield places for keys, each once before any comes again."""
    return (place for _ in count() for place in rng.sample(range(places), places))


def _row(family: str, form: str, draft: Draft, answers: list[Value]) -> Record:
    excerpt, footage = draft.excerpt, draft.excerpt.footage
    claim = Claim(
        form=form,
        start=excerpt.start,
        end=excerpt.end,
        only_camera=excerpt.cameras[0] if len(excerpt.cameras) == 1 else "",
        cameras=excerpt.cameras,
        slots=draft.slots,
        answers=tuple(answers),
    )
    actors: list[Event | Entity] = [
        footage.entities[e.actor] for e in draft.events if e.actor in footage.entities
    ]
    by_model = any(fact.model_labelled for fact in draft.facts + actors)
    if footage.model_words:  # a wrong option may use them too
        text = " ".join((claim.question(), *claim.answer_texts())).casefold()
        by_model |= any(words.casefold() in text for words in footage.model_words)
    return {
        "task": family,
        **visible(claim, answers.index(draft.key)),
        "videos": videos(footage.scene, claim),
        "group": footage.scene.group or footage.scene.id,
        **({"split": footage.split} if footage.split else {}),
        "tags": {
            "form": form,
            "cameras": "several" if draft.several_cameras else "any",
            "labels": "model-labelled" if by_model else "annotations",
        },
        "provenance": {
            "format": FORMAT,
            "scene": footage.scene.id,
            "claim": claim,
            "events": [event.id for event in draft.events],
            "entities": [entity.id for entity in draft.entities],
            "distractors": [
                None if answer == draft.key else draft.why_false(answer) for answer in answers
            ],
            "evidence": _list_moments(draft, claim),
        },
    }


def _list_moments(draft: Draft, claim: Claim) -> list[Moment]:
    """Return all that a viewer has to see, in order of time."""
    excerpt, letters = draft.excerpt, dict[Moment | None, str]()
    for letter, answer in zip(LETTERS, claim.answers, strict=False):
        events = excerpt.matches(answer) if isinstance(answer, Act) else ()
        for moment in (*map(excerpt.moment, events), *draft.moments(answer)):
            # What every option rests on belongs to none of them.
            letters[moment] = letter if len(claim.answers) > 1 and moment not in letters else ""
    things = (part for part in claim.parts() if isinstance(part, Thing) and part in excerpt.owners)
    named = (excerpt.first_sight(excerpt.owners[thing], thing.camera) for thing in things)
    found = dict.fromkeys((*map(excerpt.moment, draft.events), *named), "") | letters
    moments = [replace(moment, option=letter) for moment, letter in found.items() if moment]
    return sorted(moments, key=lambda moment: moment.start)


def visible(claim: Claim, key: int) -> Record:
    """Return the fields that put a claim to a model, where the answer at `key` is right."""
    texts, answer = claim.answer_texts(), claim.answers[key]
    if len(texts) > 1:
        fields: Record = {"kind": "choice", "options": texts, "answer": LETTERS[key]}
    elif isinstance(answer, int):
        fields = {"kind": "count", "answer": answer}
    else:
        kind = "description" if isinstance(answer, Account) else "open"
        fields = {"kind": kind, "answer": texts[0]}
    return {"question": claim.question(), **fields}


def videos(scene: Scene, claim: Claim) -> list[Record]:
    """Return each shown camera's part of a claim's span, in its own time and with its offset."""
    entries = []
    for camera in scene.cameras:
        start = round(max(claim.start, camera.start) - camera.start, 3)
        end = round(min(claim.end, camera.end) - camera.start, 3)
        if not claim.shows(camera.name) or end <= start:
            continue
        if camera.images:
            first, stop = (math.ceil(time * camera.fps - 0.01) for time in (start, end))
            offset = round(camera.start + first / camera.fps, 3)
            entry: Record = {"path": camera.images[first:stop], "fps": camera.fps, "offset": offset}
        else:
            path = camera.files or camera.video
            entry = {"path": path, "start": start, "end": end, "offset": camera.start}
            entry |= {"fps": camera.fps} if camera.is_folder else {}
        entries.append({"name": camera.name, **entry})
    return entries


def reworded(row: Record, question: str, options: Sequence[str], by: str) -> Record:
    """A row in other words, with its options in the same order.

    `verify` still derives its answer from the claim, and checks that the words are the ones
    recorded here. Whether they mean the claim is vouched for by `by` alone.
    """
    wording = {"by": by, "digest": wording_digest(row["provenance"]["claim"], question, options)}
    return {
        **row,
        "question": question,
        **({"options": list(options)} if options else {}),
        "provenance": {**row["provenance"], "wording": wording},
    }


def wording_digest(claim: Record, question: str, options: Sequence[str]) -> str:
    return digest(claim, question, list(options))

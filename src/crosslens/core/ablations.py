"""Questions with something taken away or turned, to find out what a score rests on."""

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase as LETTERS

from crosslens.core.errors import InputError, unknown
from crosslens.core.protocol import Protocol
from crosslens.core.question import Question

_POINTS_AT_OPTIONS = re.compile(
    r"\b(?:of|as|than|the|all|none|both) (?:above|below)\W*(?:$|(?:are|is|appl|except|but|ment))"
    r"|\bof the (?:above|below|following|preceding|previous|foregoing)\b"
    r"|\b(?:above|below|previous|preceding|first|second|third|last|next)"
    r"(?: two| three)? (?:option|choice|answer|statement)s?\b"
    r"|\b(?:option|choice|answer|statement)s? (?:above|below|listed above|\(?[1-9]\b)"
    r"|\bthe (?:former|latter)\b|^\W*(?:both of )?the (?:first|last) (?:two|three)\W*$"
    r"|^\W*(?:both |neither |either )?\(?[a-h]\)?(?:,| and| or| nor| ?&) ?\(?[a-h]\b"
    r"|以上(?:都|皆|均|全|选项|答案|说法)|上述|前两[项个]",
    re.IGNORECASE,
)
_LETTER = r"(?<![A-Za-z0-9'’-])[A-Z](?![A-Za-z0-9'’-])"
# "Video A" and "cameras B and C" name things in the footage, and mean the same in any place.
_LABELLED = re.compile(
    r"(?i:\b(?:video|clip|camera|cam|view|segment|scene|image|frame|person|object|vehicle|car|"
    rf"room|point|dish|chef|player)s?|视频) ?{_LETTER}(?:(?:,|,? and|,? or| &) {_LETTER})*"
)
_ARTICLE = re.compile(r"(?:^|(?<=[.:;!?>→] ))A (?!(?:and|or|nor|but|is|only|plus|then)\b)(?=\w)")
_LETTER_IN_QUESTION = re.compile(r"(?i:\b(?:option|choice)s?) \(?[A-H]\b|(?:^|\s)\(?B[.):] \S")


def ablate(question: Question, protocol: Protocol) -> list[Question]:
    """What is asked in a question's stead. It has to have the view that `protocol` names."""
    if protocol.blind:
        question = replace(_hiding(question, range(len(question.views))), references=())
    elif protocol.view is not None:
        kept = position_of(protocol.view, question)
        question = _hiding(question, [at for at in range(len(question.views)) if at != kept])
    elif protocol.drop_view is not None:
        question = _hiding(question, [position_of(protocol.drop_view, question)])
    return rotations(question) if protocol.rotate else [question]


def select_by_view(questions: Sequence[Question], protocol: Protocol) -> list[Question]:
    """The questions that a view ablation applies to.

    Asking the others blind, or whole, would mix another experiment into the score.
    """
    if protocol.blind + (protocol.view is not None) + (protocol.drop_view is not None) > 1:
        raise InputError("Choose one of --blind, --view and --drop-view.")
    name = protocol.drop_view if protocol.view is None else protocol.view
    if name is None:
        return list(questions)
    if having := [question for question in questions if position_of(name, question) is not None]:
        return having
    numbers = range(1, 1 + max(len(question.views) for question in questions))
    names = (view.name for question in questions for view in question.views)
    raise unknown("view", name, [*map(str, numbers), *names])


def position_of(view: str, question: Question) -> int | None:
    """Where a view is, given its name in any letter case or its number from 1."""
    wanted, names = view.strip().casefold(), [seen.name.casefold() for seen in question.views]
    # Where cameras are named by number, 3 is camera 3 and never the third one.
    if wanted not in names and not all(name.isdecimal() for name in names):
        names = [str(number) for number in range(1, len(names) + 1)]
    return names.index(wanted) if wanted in names else None


def rotations(question: Question) -> list[Question]:
    """The question itself, then a copy for each further turn of its options."""
    turns = len(question.options) if can_rotate(question) else 1
    return [question, *(_turned(question, steps) for steps in range(1, turns))]


def can_rotate(question: Question) -> bool:
    """Whether the key stays true in any order, unlike "both A and B" or "all of the above".

    A doubtful question counts as fixed: that costs a little power, while a false key costs trust.
    """
    if question.kind not in ("choice", "multi") or not 1 < len(question.options) <= len(LETTERS):
        return False
    if _LETTER_IN_QUESTION.search(_LABELLED.sub("", question.text)):
        return False
    letters = set(LETTERS[: len(question.options)])
    for option in question.options:
        bare = _ARTICLE.sub("", _LABELLED.sub("_", option.strip()))
        if _POINTS_AT_OPTIONS.search(bare) or letters.intersection(re.findall(_LETTER, bare)):
            return False
    return True


def _turned(question: Question, steps: int) -> Question:
    options, answer = question.options, question.answer
    if isinstance(answer, str):
        answer = "".join(sorted(LETTERS[(LETTERS.index(a) + steps) % len(options)] for a in answer))
    return replace(
        question,
        id=f"{question.id}~rotation{steps}",
        copy_of=question.id,
        options=options[-steps:] + options[:-steps],
        answer=answer,
    )


def _hiding(question: Question, positions: Sequence[int | None]) -> Question:
    views = (replace(view, hidden=at in positions) for at, view in enumerate(question.views))
    return replace(question, views=tuple(views))

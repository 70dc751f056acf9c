"""Options that carry their own letters, as CrossVid and CrossView store them."""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

from crosslens.core import Question
from crosslens.core.values import quote_value

_LABEL = re.compile(r"\s*\(?([A-Z])\s?[.):：、]\s*", re.IGNORECASE)


def split_labels(lines: Sequence[str]) -> tuple[tuple[str, ...], dict[str, list[str]]]:
    """The options' texts, and for `Question.details` any labels not written as `A. `."""
    if not 2 <= len(lines) <= len(LETTERS):
        raise ValueError(f"There must be 2 to {len(LETTERS)} options, not {len(lines)}.")
    usual = [f"{letter}. " for letter in LETTERS[: len(lines)]]
    if all(map(str.startswith, lines, usual)):
        return tuple(line[3:] for line in lines), {}
    found = [_LABEL.match(line) for line in lines]
    # "U.S. flag" among plain options has no label.
    if not all(found) and not (found[0] and found[0][1].upper() == "A"):
        return tuple(lines), {}
    for letter, line, label in zip(LETTERS, lines, found, strict=False):
        if label and label[1].upper() != letter:
            raise ValueError(f"Option {letter} is labelled otherwise: {quote_value(line)}.")
    texts = (line[m.end() :] if m else line for line, m in zip(lines, found, strict=True))
    labels = [m[0] if m else label for label, m in zip(usual, found, strict=True)]
    return tuple(texts), {"labels": labels}


def option_lines(question: Question) -> str:
    """One option a line, labelled as in the file."""
    labels = question.details.get("labels", ())
    if len(labels) != len(question.options):
        return question.option_lines()
    return "\n".join(map(str.__add__, labels, question.options))


def key_letters(key: object, options: int) -> str:
    """A key such as `b`, `AC` or `["C", "A"]` as sorted capitals."""
    text = "".join(map(str, key)) if isinstance(key, list) else str(key)
    letters = set(re.sub(r"[\s,.()]", "", text).upper())
    if not letters or not letters <= set(LETTERS[:options]):
        raise ValueError(
            f"{quote_value(key)} names none of the options A to {LETTERS[options - 1]}."
        )
    return "".join(sorted(letters))

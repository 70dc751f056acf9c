"""A question's key held against the annotations or a model, even after a fix.

Options are followed by their text, since a fix may move them.
"""

from collections.abc import Callable, Mapping
from string import ascii_uppercase as LETTERS
from typing import Any

from crosslens.construction.decisions import read_provenance
from crosslens.construction.evidence import UnsoundError
from crosslens.core.values import plain_words

Fields = Mapping[str, Any]


def trace_options(row: Fields, first: Fields) -> list[int | None]:
    """Return where each of a row's options stood in its first form, or None for a new text."""
    places = {plain_words(str(text)): at for at, text in enumerate(first.get("options") or ())}
    return [places.get(plain_words(str(text))) for text in row.get("options") or ()]


def find_fault(row: Fields, first: Fields, check: Callable[[Fields], None]) -> str:
    """Return what is wrong with a row's key under its first form's words, or "" if nothing is.

    `check` raises `UnsoundError` unless a generated row is sound.
    """
    options = first.get("options") or []

    def test(answer: object) -> str:
        try:
            check({**row, "question": first["question"], "options": options, "answer": answer})
        except UnsoundError as error:
            return str(error)
        return ""

    right = next((at for at in range(len(options)) if not test(LETTERS[at])), None)
    if right is None:
        return test(row.get("answer"))
    letters = dict(zip(trace_options(row, first), LETTERS, strict=False))
    if letters.get(right) == row.get("answer"):
        return ""
    wanted = repr(letters[right]) if right in letters else "the option that read"
    return f"its key is {row.get('answer')!r}, but should be {wanted} ({options[right]})"


def list_dissent(row: Fields) -> list[str]:
    """Return what a model chose in place of a draft's key when it saw all of the videos.

    There is one text for each such try, and "" for a try in which it chose no option.
    """
    chosen = read_provenance(row).get("answers_with_all_videos", ())
    key = dict(zip(LETTERS, row.get("options") or (), strict=False)).get(str(row.get("answer")))
    return [text for text in chosen if plain_words(text) != plain_words(str(key))]

"""A question's options, and the keys that name some of them."""

import re
from collections.abc import Iterable
from string import ascii_uppercase as LETTERS
from typing import Any

from crosslens.benchmarks.table.cells import items_of, text_of, unpack
from crosslens.benchmarks.table.declaration import KeyForm
from crosslens.core.values import BadValueError, id_text, plain_words, quote_value

MAX_OPTIONS = len(LETTERS)
LETTER = re.compile(r"(?:option )?\(?([a-z])[.):]{0,2}", re.IGNORECASE)

_LABEL_OR_BLANK = re.compile(r"\(?([a-z])(?:[):]|\.(?![a-z]\.))\.? *", re.IGNORECASE)
_LABEL = re.compile(rf"{_LABEL_OR_BLANK.pattern}(?=\S)", re.IGNORECASE)
_FIRST_OPTION = re.compile(r"(?:\s*\b(?:options|choices):)?\n\s*(?=\(?A[.):] )", re.IGNORECASE)
_POSITION = re.compile("[0-9]{1,2}")
_LIST = re.compile(r"[,;|/&+]|\band\b")


def parse_options(value: Any, is_published: bool = False) -> tuple[str, ...]:
    """Return the options without their letters. Published ones are asked with their flaws."""
    value = unpack(value)
    if isinstance(value, dict):
        texts = _order_by_label(value)
    else:
        texts = [text_of(item) for item in items_of(value)]
        texts = _split_at_labels(texts[0]) if len(texts) == 1 else texts
    is_sound = len(texts) > 1 and all(texts)
    is_askable = is_published and isinstance(value, list | dict) and any(texts)
    if len(texts) > MAX_OPTIONS or not (is_sound or is_askable):
        raise BadValueError(
            f"A question takes 2 to {MAX_OPTIONS} options, none of them empty, but it has "
            f"{quote_value(texts)}. In one cell, put | between them."
        )
    pattern = _LABEL_OR_BLANK if is_published and max(map(len, texts)) > 3 else _LABEL
    labels = [label for text in texts if (label := pattern.match(text))]
    letters = "".join(label[1].upper() for label in labels)
    is_mislabelled = is_published and len(labels) == len(texts) and letters.startswith("AB")
    if letters == LETTERS[: len(texts)] or is_mislabelled:
        return tuple(label.string[label.end() :] for label in labels)
    return tuple(texts)


def split_question(text: str) -> tuple[str, list[str]]:
    """Part a question from the lines `A. ...`, `B. ...` that end it, if it has any."""
    question, *rest = _FIRST_OPTION.split(text, maxsplit=1)
    lines = items_of(rest[0]) if rest and "\n" in rest[0].strip() else []
    letters = "".join(label[1] if (label := _LABEL.match(line)) else "?" for line in lines)
    return (question.strip(), lines) if lines and LETTERS.startswith(letters) else (text, [])


def infer_key_form(keyed: Iterable[tuple[Any, tuple[str, ...]]]) -> KeyForm | None:
    """Tell from all of a file's keys and options how keys are written, where one row cannot.

    The key `a` may be a letter or a text, and `2` a text or a position from 0 or from 1.
    """
    pairs, others = [], []
    for written, options in keyed:
        pairs.append((key := id_text(written), options))
        if not _find_texts(key, options):
            if not _POSITION.fullmatch(key):
                return None
            others.append((key, options))
    if not others:
        has_no_letter = any(not _find_letter(key, options) for key, options in pairs)
        return "text" if has_no_letter else None
    if not all(_POSITION.fullmatch(key) for key, _ in pairs):
        return None
    # Among options that are numbers, a key that is none of them may be a slip.
    if all(any(option.isdecimal() for option in options) for _, options in others):
        return None
    has_zero = any(int(key) == 0 for key, _ in pairs)
    has_last = any(int(key) == len(options) for key, options in pairs)
    if has_zero == has_last:
        return None
    return "position from 0" if has_zero else "position from 1"


def find_option(text: str, options: tuple[str, ...]) -> str | None:
    """Return the letter for `b`, `B)`, an option's text, or a letter with its own text."""
    if letter := _find_letter(text, options):
        return letter
    fits = _find_texts(text, options)
    if (label := _LABEL.match(text)) and not fits:
        fits = [fit for fit in _find_texts(text[label.end() :], options) if fit == label[1].upper()]
    if len(fits) > 1:
        raise BadValueError(
            f"{quote_value(text)} is the text of {' and '.join(fits)}. Give the letter."
        )
    return fits[0] if fits else None


def parse_letters(key: Any, options: tuple[str, ...], form: KeyForm | None = None) -> list[str]:
    """Return the letters of the options that a key names, in its order."""
    if not isinstance(key, list) and (letter := _name_option(text_of(key), options, form)):
        return [letter]
    key = unpack(key)
    if isinstance(key, list):
        names = [text_of(item) for item in key]
    else:
        text = text_of(key)
        names = [name for part in _LIST.split(text) if (name := part.strip())]
        run = text.replace(" ", "")
        # "bad" and "cab" are words, which have to be an option's text.
        if len(names) == 1 and run.isalpha() and (run.isupper() or list(run) == sorted(run)):
            names = list(run)
    letters = [
        letter for name in names[:MAX_OPTIONS] if (letter := _name_option(name, options, form))
    ]
    if names and len(set(letters)) == len(names):
        return letters
    remedy = f"Give letters from A to {LETTERS[len(options) - 1]}, or an option's text."
    if form:
        remedy = f"It has to be an option's {form}."
    elif names and all(id_text(name).isdecimal() for name in names):
        remedy = (
            "If it is a position, does it count from 0 or from 1? Give letters, or say which in a "
            'benchmark.toml beside the file: under [questions], answer_is = "position from 0".'
        )
    raise BadValueError(f"{quote_value(key)} is not among the options. {remedy}")


def _name_option(text: str, options: tuple[str, ...], form: KeyForm | None) -> str | None:
    match form:
        case None:
            return find_option(text, options)
        case "letter":
            return _find_letter(text, options)
        case "text":
            exact = [LETTERS[at] for at, option in enumerate(options) if option == text]
            return next(iter(exact or _find_texts(text, options)), None)
    first = int(form[-1])
    return {str(first + at): LETTERS[at] for at in range(len(options))}.get(id_text(text))


def _find_letter(text: str, options: tuple[str, ...]) -> str | None:
    letter = LETTER.fullmatch(text)
    return letter[1].upper() if letter and letter[1].upper() in LETTERS[: len(options)] else None


def _find_texts(text: str, options: tuple[str, ...]) -> list[str]:
    words = plain_words(text)
    return [LETTERS[at] for at, option in enumerate(options) if plain_words(option) == words]


def _order_by_label(options: dict[Any, Any]) -> list[str]:
    by_label = {str(label).upper(): text for label, text in options.items() if text is not None}
    size = len(by_label)
    for labels in (list(LETTERS[:size]), *([str(at + n) for at in range(size)] for n in (1, 0))):
        if by_label.keys() == set(labels):
            return [text_of(by_label[label]) for label in labels]
    raise BadValueError(
        f"It has options {quote_value(list(by_label))}, with a gap. Fill or close it."
    )


def _split_at_labels(text: str) -> list[str]:
    """Split options that stand in one line, as in `A) left, B) right`."""
    starts = [0]
    for label in re.finditer(r"(?<= )\(?([A-Z])[.):] ", text):
        if label[1] == LETTERS[len(starts) % MAX_OPTIONS]:
            starts.append(label.start())
    return [text[a:b].strip(" ,") for a, b in zip(starts, [*starts[1:], None], strict=True)]

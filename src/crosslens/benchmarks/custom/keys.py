"""A question's options, kind and key. Unlike a reply, a key that is in any doubt is refused."""

import re
from string import ascii_uppercase as LETTERS
from typing import Any, get_args

from crosslens.benchmarks.custom.cells import items_of, text_of, unpacked
from crosslens.core import Answer, Kind
from crosslens.core.errors import unknown
from crosslens.core.files import Row
from crosslens.core.values import (
    BadValueError,
    parse_number,
    parse_seconds,
    plain_words,
    quote_value,
)

MAX_OPTIONS = len(LETTERS)
KINDS: tuple[Kind, ...] = get_args(Kind)

_LETTER = re.compile(r"(?:option )?\(?([a-z])[.):]{0,2}", re.IGNORECASE)
_LABEL = re.compile(r"\(?([a-z])(?:[):]|\.(?![a-z]\.))\.? *(?=\S)", re.IGNORECASE)
_ARROW = re.compile(r"[-=]{0,2}>|→")
_LIST = re.compile(r"[,;|/&+]|\band\b")
_RANGE = re.compile(r"(?<=\S) ?(?:[-–—~;]|\bto\b|, )")
_LONGEST_VALUE = 2000
_UNCLEAR = "Add a 'kind' column that says which."


def options_of(value: Any) -> tuple[str, ...]:
    value = unpacked(value)
    if isinstance(value, dict):
        texts = _in_label_order(value)
    else:
        texts = [text_of(item) for item in items_of(value)]
        texts = _split_at_labels(texts[0]) if len(texts) == 1 else texts
    if not 2 <= len(texts) <= MAX_OPTIONS or not all(texts):
        raise BadValueError(
            f"A question takes 2 to {MAX_OPTIONS} options, none of them empty, but it has "
            f"{quote_value(texts)}. In one cell, put | between them."
        )
    labels = [label for text in texts if (label := _LABEL.match(text))]
    if "".join(label[1].upper() for label in labels) == LETTERS[: len(texts)]:
        return tuple(label.string[label.end() :] for label in labels)
    return tuple(texts)


def kind_and_key(row: Row, options: tuple[str, ...]) -> tuple[Kind, Answer | None]:
    if "kind" in row:
        kind = row.read("kind", _kind)
    elif "answer" in row:
        kind = row.read("answer", lambda key: _inferred(key, options, row.decimal_comma))
    else:
        kind = "choice" if options else "open"
    if kind in ("choice", "multi") and not options:
        raise row.error("options", f"It is missing or empty, and a {kind} question needs it.")
    if options and kind not in ("choice", "multi", "order"):
        raise row.error("options", f"A question of kind {kind} has none. Remove them or the kind.")
    if "answer" not in row:
        return kind, None
    return kind, row.read("answer", lambda key: _key(kind, key, options, row.decimal_comma))


def _kind(value: object) -> Kind:
    name = text_of(value)
    for kind in KINDS:
        if kind == name.lower():
            return kind
    raise BadValueError(str(unknown("kind", name, KINDS)))


def _in_label_order(options: dict[Any, Any]) -> list[str]:
    by_label = {str(label).upper(): text for label, text in options.items() if text is not None}
    size = len(by_label)
    for labels in (list(LETTERS[:size]), *([str(at + n) for at in range(size)] for n in (1, 0))):
        if by_label.keys() == set(labels):
            return [text_of(by_label[label]) for label in labels]
    raise BadValueError(
        f"It has options {quote_value(list(by_label))}, with a gap. Fill or close it."
    )


def _split_at_labels(text: str) -> list[str]:
    """Options in one line, as in `A) left, B) right`."""
    starts = [0]
    for label in re.finditer(r"(?<= )\(?([A-Z])[.):] ", text):
        if label[1] == LETTERS[len(starts) % MAX_OPTIONS]:
            starts.append(label.start())
    return [text[a:b].strip(" ,") for a, b in zip(starts, [*starts[1:], None], strict=True)]


def _inferred(key: Any, options: tuple[str, ...], decimal_comma: bool) -> Kind:
    if options:
        if not isinstance(key, list) and _option(text_of(key), options):
            return "choice"
        if isinstance(key, str) and _ARROW.search(key):
            return "order"
        letters = _letters(key, options)
        if len(letters) == len(options) and letters != sorted(letters):
            raise BadValueError(
                f"{quote_value(key)} could be an order or a set of options. {_UNCLEAR}"
            )
        return "multi"
    fitting: list[Kind] = []
    for kind in ("count", "order", "interval"):
        try:
            _key(kind, key, (), decimal_comma)
            fitting.append(kind)
        except BadValueError:
            continue
    if len(fitting) > 1:
        raise BadValueError(
            f"{quote_value(key)} could be of kind {' or '.join(fitting)}. {_UNCLEAR}"
        )
    if fitting:
        return fitting[0]
    # Sending a mistyped order or interval to a judge as free text would hide the mistake.
    if isinstance(key, list) or re.fullmatch(r"[\d:. ]+(?:[-–>→,;]+[\d:. ]+)+s?", text_of(key)):
        raise BadValueError(
            f"{quote_value(key)} is neither an order of 1 to n nor a start and a later end. "
            "Correct it, or set 'kind' to open."
        )
    if _LETTER.fullmatch(text_of(key)):
        raise BadValueError(
            f"{quote_value(key)} is a letter, but the question has no options. Add them, or set "
            "'kind' to open."
        )
    return "open"


def _key(kind: Kind, key: Any, options: tuple[str, ...], decimal_comma: bool) -> Answer:
    match kind:
        case "choice" | "multi":
            letters = sorted(set(_letters(key, options)))
            if kind == "choice" and len(letters) > 1:
                raise BadValueError(
                    f"{quote_value(key)} names several options. Set 'kind' to multi."
                )
            return "".join(letters)
        case "order":
            return _order(key, options)
        case "interval":
            return _interval(key, decimal_comma)
        case "count":
            count = parse_number(text_of(key), decimal_comma=decimal_comma)
            if not (0 <= count < 1e12 and count.is_integer()):
                raise BadValueError(f"{quote_value(key)} is not a count. Write a whole number.")
            return int(count)
        case _:
            return text_of(key)


def _option(text: str, options: tuple[str, ...]) -> str | None:
    """The letter for `b`, `B)`, an option's text, or a letter with its own text."""
    letters = LETTERS[: len(options)]
    if (letter := _LETTER.fullmatch(text)) and letter[1].upper() in letters:
        return letter[1].upper()
    label = _LABEL.match(text)
    fits = [
        letter
        for letter, option in zip(letters, options, strict=True)
        if _alike(text, option)
        or (label and label[1].upper() == letter and _alike(text[label.end() :], option))
    ]
    if len(fits) > 1:
        raise BadValueError(
            f"{quote_value(text)} is the text of {' and '.join(fits)}. Give the letter."
        )
    return fits[0] if fits else None


def _alike(first: str, second: str) -> bool:
    return plain_words(first) == plain_words(second)


def _letters(key: Any, options: tuple[str, ...]) -> list[str]:
    if not isinstance(key, list) and (letter := _option(text_of(key), options)):
        return [letter]
    key = unpacked(key)
    if isinstance(key, list):
        names = [text_of(item) for item in key]
    else:
        text = text_of(key)
        names = [name for part in _LIST.split(text) if (name := part.strip())]
        run = text.replace(" ", "")
        # "bad" and "cab" are words, which have to be an option's text.
        if len(names) == 1 and run.isalpha() and (run.isupper() or list(run) == sorted(run)):
            names = list(run)
    letters = [letter for name in names[:MAX_OPTIONS] if (letter := _option(name, options))]
    if not names or len(set(letters)) < len(names):
        raise BadValueError(
            f"{quote_value(key)} is not among the options. Give letters from A to "
            f"{LETTERS[len(options) - 1]}, or an option's text."
        )
    return letters


def _order(key: Any, options: tuple[str, ...]) -> list[int]:
    key = unpacked(key)
    if isinstance(key, list):
        names = [text_of(item) for item in key]
    else:
        text = text_of(key)
        parts = _ARROW.split(text) if _ARROW.search(text) else re.split(r"[-,;| ]+", text)
        names = [part.strip() for part in parts]
    order = [_position(name, options) for name in names[:_LONGEST_VALUE]]
    size = len(options) or max(2, len(names))
    if sorted(order) != list(range(1, size + 1)):
        raise BadValueError(
            f"{quote_value(key)} is not an order. Name each of 1 to {size} once, as in 2->1->3."
        )
    return order


def _position(name: str, options: tuple[str, ...]) -> int:
    if re.fullmatch(r"\d{1,4}", name):
        return int(name)
    letter = _option(name, options or tuple(LETTERS))
    return LETTERS.index(letter) + 1 if letter else 0


def _interval(key: Any, decimal_comma: bool) -> list[float]:
    key = unpacked(key)
    times: list[Any]
    if isinstance(key, dict):
        times = [key.get("start"), key.get("end")]
    elif isinstance(key, list):
        times = key
    else:
        text = text_of(key)[:_LONGEST_VALUE]
        times = _RANGE.split(text) if decimal_comma or _RANGE.search(text) else text.split(",")
    if len(times) != 2:
        raise BadValueError(
            f"{quote_value(key)} is not an interval. Write one like 65-80 or 1:05-1:20."
        )
    start, end = (parse_seconds(time, decimal_comma=decimal_comma) for time in times)
    if not 0 <= start < end:
        raise BadValueError(f"The interval {quote_value(key)} is empty or starts before 0.")
    return [start, end]

"""A question's kind and key. Unlike a reply, a key that is in any doubt is refused."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS
from typing import Any, get_args

from crosslens.benchmarks.table.cells import parse_range, text_of, unpack
from crosslens.benchmarks.table.declaration import KeyForm
from crosslens.benchmarks.table.options import LETTER, find_option, parse_letters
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
from crosslens.scoring.readers import read_answer

KINDS: tuple[Kind, ...] = get_args(Kind)

_WITH_OPTIONS = ("choice", "multi", "order")
_OF_SEVERAL_NUMBERS: tuple[Kind, ...] = ("order", "interval")
_ARROW = re.compile(r"[-=]{0,2}>|→")
_PLUS_MINUS = re.compile(r"±|\+/?-")
_YES_NO = dict.fromkeys(("yes", "y", "true"), "yes") | dict.fromkeys(("no", "n", "false"), "no")
_UNIT = re.compile(
    r"(?<=\d) ?(%|per ?cent|[mck]?m|(?:milli|centi|kilo)?met(?:re|er)s?|ft|feet|inch(?:es)?|miles?"
    r"|s|sec(?:ond)?s?|min(?:ute)?s?|h|hours?|k?g|km/h|m/s|mph)\.?$",
    re.IGNORECASE,
)
_LONGEST_ORDER = 2000
_UNCLEAR = "Add a 'kind' column that says which."

# What a question in English asks for. The first that fits holds.
_ASKS = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "count": r"\bhow (?:many|often)\b|\bnumber of\b|^count\b",
        "measure": r"\bhow (?:far|long|tall|high|wide|deep|big|large|fast|heavy|full|much of)\b"
        r"|\bwhat(?: is the|'s the)? (?:percent(?:age)?|share|fraction|proportion)\b"
        r"|\bwhat(?: is|'s) the (?:\w+ )?(?:distance|length|height|width|area|size|speed) (?:of|b)",
        "time": r"(?:^|[,.] )when (?:do|does|did|is|are|was|were|will)\b"
        r"|\bat (?:what|which) (?:time|point|moment|second)\b",
        "thing": r"^(?:what|which|who|whose|where|why|how)\b",
        "whether": r"^(?:is|are|was|were|do|does|did|has|have|had|will)\b",
    }.items()
}


@dataclass(frozen=True, slots=True)
class KeyReader:
    """Reads one row's key."""

    row: Row
    options: tuple[str, ...]
    form: KeyForm | None = None

    def read(self, declared: Sequence[Kind] = ()) -> tuple[Kind, Answer | None]:
        """Return the kind and the key. Of several declared kinds, the first that fits is taken."""
        row, options = self.row, self.options
        if "kind" in row:
            kind = row.read("kind", _parse_kind)
        elif declared:
            possible = [
                k for k in declared if k == "order" or (k in _WITH_OPTIONS) == bool(options)
            ]
            fitting = (k for k in possible if "answer" not in row or self._fits(k, row["answer"]))
            kind = next(fitting, (possible or declared)[0])
        elif "answer" in row:
            kind = row.read("answer", self._infer_choice if options else self._infer_free)
        else:
            kind = "choice" if options else "open"
        if kind in ("choice", "multi") and not options:
            raise row.error("options", f"It is missing or empty, and a {kind} question needs it.")
        if options and kind not in _WITH_OPTIONS:
            raise row.error(
                "options", f"A question of kind {kind} has none. Remove them or the kind."
            )
        if "tolerance" in row and kind != "moment":
            raise row.error("tolerance", f"Only a moment has one, and this is of kind {kind}.")
        if "answer" not in row:
            return kind, None
        return kind, row.read("answer", lambda key: self._parse(kind, key))

    def read_tolerance(self, default: float) -> float:
        """Return how many seconds a moment may be off: as in `0:42 ± 3`, or by its own column."""
        _, *stated = _PLUS_MINUS.split(str(self.row.get("answer", "")), maxsplit=1)
        row = self.row
        if stated:
            row = Row({"tolerance": stated[0]}, row.where, row.decimal_comma)
        seconds = row.seconds("tolerance") if "tolerance" in row else default
        if seconds < 0:
            raise row.error("tolerance", "It must be 0 seconds or more.")
        return seconds

    def _fits(self, kind: Kind, key: Any) -> bool:
        try:
            self._parse(kind, key)
        except BadValueError:
            return False
        return True

    def _infer_choice(self, key: Any) -> Kind:
        if not self.form and isinstance(key, str) and _ARROW.search(key):
            return "choice" if find_option(key, self.options) else "order"
        letters = parse_letters(key, self.options, self.form)
        if len(letters) == len(self.options) and letters != sorted(letters):
            raise BadValueError(
                f"{quote_value(key)} could be an order or a set of options. {_UNCLEAR}"
            )
        return "multi" if len(letters) > 1 or isinstance(unpack(key), list) else "choice"

    def _infer_free(self, key: Any) -> Kind:
        """Infer the kind from the key's form, unless the question asks for something else."""
        question = " ".join(str(self.row.get("question")).split())
        asks = next((name for name, pattern in _ASKS.items() if pattern.search(question)), None)
        is_measure = asks == "measure" or (asks is None and str(key).endswith("%"))
        if is_measure and self._fits("number", key):
            return "number"
        several = [kind for kind in _OF_SEVERAL_NUMBERS if self._fits(kind, key)]
        if self.row.decimal_comma and self._fits("number", key):
            return self._infer_number(key, asks)
        if several and asks == "count":
            raise BadValueError(
                f"The question asks how many, but {quote_value(key)} is an {several[0]}. Give one "
                "number, or set 'kind' to open."
            )
        if len(several) > 1:
            raise BadValueError(
                f"{quote_value(key)} could be of kind order or interval. {_UNCLEAR}"
            )
        if several:
            return several[0]
        _refuse_mistyped(key)
        text = text_of(key)
        if plain_words(text) in _YES_NO and asks not in ("count", "measure", "time", "thing"):
            return "yes_no"
        if LETTER.fullmatch(text):
            raise BadValueError(
                f"{quote_value(key)} is a letter, but the question has no options. Add them, or "
                "set 'kind' to open."
            )
        return self._infer_number(key, asks)

    def _infer_number(self, key: Any, asks: str | None) -> Kind:
        is_number, is_time = self._fits("number", key), self._fits("moment", key)
        if is_time and (asks == "time" or "tolerance" in self.row or _PLUS_MINUS.search(str(key))):
            return "moment"
        if asks == "whether" and text_of(key) in ("0", "1"):
            raise BadValueError(f"{quote_value(key)} could be of kind count or yes_no. {_UNCLEAR}")
        if self._fits("count", key) and (is_number or asks == "count"):
            return "count"
        if is_time and asks == "count":
            raise BadValueError(
                f"The question asks how many, but {quote_value(key)} is not a whole number. "
                "Correct it, or set 'kind' to number or open."
            )
        return "moment" if is_time and ":" in str(key) and asks is None else "open"

    def _parse(self, kind: Kind, key: Any) -> Answer:
        comma = self.row.decimal_comma
        match kind:
            case "choice" | "multi":
                letters = sorted(parse_letters(key, self.options, self.form))
                if kind == "choice" and len(letters) > 1:
                    raise BadValueError(
                        f"{quote_value(key)} names several options. Set 'kind' to multi."
                    )
                return "".join(letters)
            case "order":
                return _parse_order(key, self.options)
            case "interval":
                return parse_range(key, comma)
            case "moment":
                seconds = parse_seconds(_PLUS_MINUS.split(text_of(key))[0], decimal_comma=comma)
                if seconds < 0:
                    raise BadValueError(f"The moment {quote_value(key)} is before 0.")
                return seconds
            case "count":
                return _parse_count(text_of(key), comma)
            case "number":
                return parse_number(_UNIT.sub("", text_of(key)), decimal_comma=comma)
            case "yes_no":
                if word := (_YES_NO | {"1": "yes", "0": "no"}).get(plain_words(text_of(key))):
                    return word
                raise BadValueError(f"{quote_value(key)} is neither yes nor no.")
            case "open" | "description":
                return text_of(key)


def name_unit(question: str, key: object) -> str:
    """Return the question with the unit of a key such as `40%`, which the reply has to share."""
    unit = _UNIT.search(str(key).strip())
    if not unit or unit[1] in re.findall(r"[\w/']+|%", question):
        return question
    return f"{question} (in {unit[1]})"


def _parse_kind(value: object) -> Kind:
    name = text_of(value)
    for kind in KINDS:
        if kind == re.sub(r"[/ -]+(?:or )?", "_", name.lower()):
            return kind
    raise BadValueError(str(unknown("kind", name, KINDS)))


def _refuse_mistyped(key: Any) -> None:
    """Sending a mistyped order or interval to a judge as free text would hide the mistake."""
    text = "" if isinstance(key, list) else text_of(key)
    if re.fullmatch(r"\d{4}-\d\d-\d\d|\d\d?([/.])\d\d?\1\d{4}|\d\d?-[A-Z][a-z]{2}", text):
        raise BadValueError(
            f"{quote_value(key)} is a date. If a spreadsheet made it of 2-1-3 or 3-4, format the "
            "column as text and type it again. If it is meant, set 'kind' to open."
        )
    if re.fullmatch(r"#[A-Z/0]+[!?]|#N/A", text):
        raise BadValueError(f"{text} is a spreadsheet's error. Mend its formula.")
    if re.fullmatch(r"\?+|[-–—…]|\.\.\.|tb[acd]\.?|to ?do", text, re.IGNORECASE):
        raise BadValueError(
            f"{quote_value(key)} looks like a key that is still to come. Write the key, or empty "
            "the cell to ask without scoring. If it is meant, set 'kind' to open."
        )
    is_pair = re.fullmatch(r"[\d:. ]+(?:[-–>→,;]+[\d:. ]+)+s?", text)
    if isinstance(key, list) or (is_pair and not re.fullmatch(r"\d+:\d\d,\d+", text)):
        raise BadValueError(
            f"{quote_value(key)} is neither an order of 1 to n nor a start and a later end. "
            "Correct it, or set 'kind' to open."
        )


def _parse_count(text: str, decimal_comma: bool) -> int:
    if re.fullmatch(r"[A-Za-z-]+\.?", text) and isinstance(word := read_answer(text, "count"), int):
        return word
    count = parse_number(text, decimal_comma=decimal_comma)
    if not (0 <= count < 1e12 and count.is_integer()):
        raise BadValueError(f"{quote_value(text)} is not a count. Write a whole number.")
    return int(count)


def _parse_order(key: Any, options: tuple[str, ...]) -> list[int]:
    key = unpack(key)
    if isinstance(key, list):
        names = [text_of(item) for item in key]
    else:
        text = text_of(key)
        parts = _ARROW.split(text) if _ARROW.search(text) else re.split(r"[-,;| ]+", text)
        names = [part.strip() for part in parts]
    order = [_find_position(name, options) for name in names[:_LONGEST_ORDER]]
    size = len(options) or max(2, len(names))
    if sorted(order) != list(range(1, size + 1)):
        raise BadValueError(
            f"{quote_value(key)} is not an order. Name each of 1 to {size} once, as in 2->1->3."
        )
    return order


def _find_position(name: str, options: tuple[str, ...]) -> int:
    if re.fullmatch(r"\d{1,4}", name):
        return int(name)
    letter = find_option(name, options or tuple(LETTERS))
    return LETTERS.index(letter) + 1 if letter else 0

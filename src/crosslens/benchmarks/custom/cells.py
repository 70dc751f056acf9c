"""Fields that hold text or a list, whether JSON typed them or a spreadsheet cell holds them."""

import ast
import json
import math
import re
from typing import Any

from crosslens.core.values import BadValueError, quote_value


def text_of(value: object) -> str:
    """Text, or a number as it would be typed."""
    if not isinstance(value, str | int | float):
        raise BadValueError(f"It must be text, but it is {quote_value(value)}.")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def is_blank(value: object) -> bool:
    """Null, NaN as pandas writes it, an empty list or nothing but spaces."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or value == [] or (isinstance(value, float) and math.isnan(value))


def unpacked(value: Any) -> Any:
    """The list or object that a cell spells out, as JSON or as pandas writes it."""
    if not (isinstance(value, str) and value[:1] + value[-1:] in ("[]", "{}")):
        return value
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return value


def items_of(value: Any) -> list[Any]:
    """A list, or text split at line breaks, else at `|`, else at `;`."""
    value = unpacked(value)
    if not isinstance(value, str):
        return value if isinstance(value, list) else [value]
    separator = next((mark for mark in "\n|" if mark in value.strip()), ";")
    return [item for part in value.split(separator) if (item := part.strip())]


def paths_of(value: Any) -> list[Any]:
    """Like `items_of`, and also split at a comma that follows a file's extension."""
    value = unpacked(value)
    if isinstance(value, str):
        value = re.sub(r"(\.[A-Za-z]\w{1,3}) ?,|[;|]", r"\1\n", value)
    return items_of(value)

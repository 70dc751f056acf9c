"""Fields that hold text or a list, whether JSON typed them or a spreadsheet cell holds them."""

import ast
import json
import math
import re
from typing import Any

from crosslens.core.values import BadValueError, parse_seconds, quote_value

_RANGE = re.compile(r"(?<=\S) ?(?:[-–—~;]|\bto\b|, )")
_LONGEST_RANGE = 2000


def text_of(value: object) -> str:
    """Return text, or a number as it would be typed."""
    if not isinstance(value, str | int | float):
        raise BadValueError(f"It must be text, but it is {quote_value(value)}.")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def is_blank(value: object) -> bool:
    """Tell whether it is null, NaN as pandas writes it, an empty list or nothing but spaces."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or value == [] or (isinstance(value, float) and math.isnan(value))


def unpack(value: Any) -> Any:
    """Return the list or object that a cell spells out, as JSON or as pandas writes it."""
    if not (isinstance(value, str) and value[:1] + value[-1:] in ("[]", "{}")):
        return value
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return value


def items_of(value: Any) -> list[Any]:
    """Return a list, or text split at line breaks, else at `|`, else at `;`."""
    value = unpack(value)
    if not isinstance(value, str):
        return value if isinstance(value, list) else [value]
    separator = next((mark for mark in "\n|" if mark in value.strip()), ";")
    return [item for part in value.split(separator) if (item := part.strip())]


def paths_of(value: Any) -> list[Any]:
    """Split as `items_of` does, and also at a comma that follows a file's extension."""
    value = unpack(value)
    if isinstance(value, str):
        value = re.sub(r"(\.[A-Za-z]\w{1,3}) ?,|[;|]", r"\1\n", value)
    return items_of(value)


def parse_range(value: Any, decimal_comma: bool) -> list[float]:
    """Return the start and the later end of `65-80`, `1:05 to 1:20`, a pair or an object."""
    value = unpack(value)
    times: list[Any]
    if isinstance(value, dict):
        times = [value.get("start"), value.get("end")]
    elif isinstance(value, list):
        times = value
    else:
        text = text_of(value)[:_LONGEST_RANGE]
        times = _RANGE.split(text) if decimal_comma or _RANGE.search(text) else text.split(",")
    if any(isinstance(time, list) for time in times):
        raise BadValueError(
            f"{quote_value(value)} is a list of intervals. Give one, such as [65, 80]."
        )
    if len(times) != 2:
        raise BadValueError(
            f"{quote_value(value)} is not an interval. Write one like 65-80 or 1:05-1:20."
        )
    start, end = (parse_seconds(time, decimal_comma=decimal_comma) for time in times)
    if not 0 <= start < end:
        raise BadValueError(f"The interval {quote_value(value)} is empty or starts before 0.")
    return [start, end]

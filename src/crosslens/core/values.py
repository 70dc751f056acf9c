"""Numbers, times and paths as people type them."""

import math
import os
import re
import unicodedata
from pathlib import Path
from typing import cast

from crosslens.core.errors import InputError

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_CLOCK = re.compile(r"([-+]?)(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)")
_SECONDS_UNIT = re.compile(r" ?(?:s|secs?|seconds?|秒)\.?$", re.IGNORECASE)
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://|//", re.IGNORECASE)
_LONGEST_NUMBER = 64


class BadValueError(InputError, ValueError):
    """One value is wrong. Being a ValueError, it gets its place inside a pydantic validator."""


def quote_value(value: object) -> str:
    """A user's value for a message, cut short."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def points(difference: float) -> str:
    return f"{100 * difference:+z.1f}"


def plain_words(text: str) -> str:
    """The same for texts that differ only in letter case, spacing or a full stop."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(".。")


def id_text(value: object) -> str:
    """7, "7" and the 7.0 or 7,0 that pandas and spreadsheets write are one id."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", str(value).strip())


def parse_number(value: object, *, decimal_comma: bool = False) -> float:
    """A finite number, with a decimal point or comma.

    `1,234` is refused unless `decimal_comma` says that the file writes decimals that way.
    """
    text = _plain(value)
    if _THOUSANDS.fullmatch(text) and not decimal_comma:
        raise BadValueError(
            f"{text} is ambiguous. Write {text.replace(',', '.')} or {text.replace(',', '')}."
        )
    if _NUMBER.fullmatch(text) and math.isfinite(number := float(text.replace(",", "."))):
        return number
    raise BadValueError(f"{quote_value(value)} is not a number. Write one like 3 or 2.5.")


def parse_seconds(value: object, *, decimal_comma: bool = False) -> float:
    """A time such as `65`, `65 s`, `65,5`, `1:05` (minutes and seconds) or `0:01:05.5`."""
    if type(value) in (int, float) and abs(number := cast("float", value)) < 1e12:
        return float(number)
    text = _SECONDS_UNIT.sub("", _plain(value))
    if clock := _CLOCK.fullmatch(text):
        sign, hours, minutes, seconds = clock.groups()
        total = int(hours or 0) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))
        return round(-total if sign == "-" else total, 9)
    if _NUMBER.fullmatch(text):
        return parse_number(text, decimal_comma=decimal_comma)
    raise BadValueError(
        f"{quote_value(value)} is not a time. Write seconds (65.5), m:ss (1:05) or h:mm:ss "
        "(0:01:05)."
    )


def resolve_path(base: Path, text: str) -> Path:
    """The absolute path that a file in the folder `base` means by `text`. No disk is touched."""
    name = text.strip().strip('"').replace("\\", "/")
    if not name or "\0" in name:
        raise BadValueError(f"{quote_value(text)} is not a file name.")
    if _ADDRESS.match(name):
        raise BadValueError(
            f"{quote_value(text)} is a network address, which is never opened. "
            "Copy or mount the file, and give its path."
        )
    if os.name != "nt" and re.match(r"[A-Za-z]:/", name):
        raise BadValueError(
            f"{quote_value(text)} is on a Windows drive. Give its path relative to {base}."
        )
    # `..` stays, since only the file system knows where it leads from a linked folder.
    return (base / (os.path.expanduser(name) if name.startswith("~/") else name)).absolute()


def _plain(value: object) -> str:
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("−", "-")
    return text if len(text) <= _LONGEST_NUMBER else ""

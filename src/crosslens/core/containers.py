"""Opens the values in which users keep a method's settings."""

import math
import os
import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from string import Template
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel

from crosslens.core.state import CONSTANTS

_LARGEST_ARRAY = 100_000


def spell(value: Any) -> str | None:
    """Return the text of a value that its text tells whole."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, re.Pattern):
        return repr((value.pattern, value.flags))
    if isinstance(value, Template):
        return value.template
    # Other libraries' mappings are not walked, since one may load each value from a disk.
    is_mapping = isinstance(value, Mapping) and not isinstance(value, dict | type(os.environ))
    if is_mapping or isinstance(value, bytes | range | slice | timedelta | Fraction | Decimal):
        return None if " at 0x" in (text := repr(value)) else text
    return None


def unpack(value: Any) -> Sequence[object] | None:
    """Return what a record or a collection holds, in an order that is the same in any process."""
    if is_dataclass(value) and not callable(value):
        value = {item.name: getattr(value, item.name, None) for item in fields(value)}
    elif isinstance(value, Namespace | SimpleNamespace | BaseModel) and not callable(value):
        value = vars(value)
    elif type(value).__module__ == "numpy" and getattr(value, "size", math.inf) <= _LARGEST_ARRAY:
        return [value.tolist()]
    if isinstance(value, set | frozenset):
        return sorted(repr(item) for item in value if isinstance(item, (*CONSTANTS, Enum)))
    if isinstance(value, dict):
        return sorted(dict.items(value), key=lambda item: repr(item[0]))
    return value if isinstance(value, list | tuple) else None

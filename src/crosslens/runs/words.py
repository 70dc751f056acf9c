"""A protocol's settings in words that someone who has never run crosslens knows."""

from collections.abc import Mapping
from typing import Any

import orjson

_NAMES = {
    "data": "questions and keys",
    "drop_view": "view left out",
    "extra": "further request fields",
    "fps": "frames a second",
    "left_out": "questions without that view",
    "limit": "sample size",
    "max_pixels": "pixels a frame",
    "max_side": "long side",
    "max_tokens": "output limit",
    "prompts": "wording",
    "reader": "answers read by",
    "rotate": "options rotated",
    "sampler": "sampling",
    "samples": "votes",
    "scorer": "frames ranked by",
    "think": "chain of thought",
    "top_p": "top-p",
    "view": "only view",
}
_FORMS = {
    "max_pixels": "{:,}",
    "max_side": "{:,} px",
    "max_tokens": "{:,} tokens",
    "reader": "crosslens's rules, version {}",
}
_UNSET = {
    "fps": "no fixed rate",
    "frames": "all",
    "max_pixels": "unlimited",
    "max_side": "unlimited",
}
_WORDINGS = {"authors": "the authors'", "crosslens": "crosslens's own", "user": "the user's"}


def name_setting(name: str) -> str:
    """Return what to call a field of `Protocol` or `Generation`."""
    return _NAMES.get(name, name.replace("_", " "))


def describe_setting(name: str, value: Any) -> str:
    """Return the value of such a field in words."""
    if value is None:
        return _UNSET.get(name, "unset")
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(describe_setting(name, each) for each in value)
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={orjson.dumps(each).decode()}" for key, each in value.items())
    if name == "prompts":
        source, _, digest = value.partition(":")
        whose = str(_WORDINGS.get(source, source))
        return f"{whose} (digest {digest})" if digest else whose
    if isinstance(value, float):
        return f"{value:g}"
    return _FORMS.get(name, "{}").format(value) if isinstance(value, int) else str(value)

"""Prompt templates. A placeholder takes text or frames, and what fills it is never parsed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from string import Formatter

from crosslens.core.content import Part
from crosslens.core.errors import InputError, join_names, unknown


@dataclass(frozen=True, slots=True)
class Wording:
    """Named templates, with `{placeholders}` in any letter case and `{{` for a brace."""

    templates: Mapping[str, str]
    source: str = "crosslens"
    """Whose words they are: `crosslens`, `authors` or `user`."""

    def replaced(self, templates: Mapping[str, str], source: str) -> "Wording":
        return Wording({**self.templates, **templates}, source)

    def fill(self, name: str, /, **values: str | Sequence[Part]) -> tuple[Part, ...]:
        if name not in self.templates:
            raise unknown("prompt template", name, self.templates)
        parts: list[Part] = []
        for literal, placeholder in _pieces(name, self.templates[name]):
            parts.append(literal)
            if placeholder is None:
                continue
            if placeholder not in values:
                raise InputError(
                    f"The prompt template {name!r} has no placeholder {{{placeholder}}}. It can "
                    f"use: {join_names(values) or 'none'}. Write a literal brace twice."
                )
            value = values[placeholder]
            parts += [value] if isinstance(value, str) else value
        return join_parts(parts)

    def text(self, name: str, /, **values: str) -> str:
        return "".join(part for part in self.fill(name, **values) if isinstance(part, str))

    def placeholders(self, name: str) -> set[str]:
        return {found for _, found in _pieces(name, self.templates[name]) if found is not None}


def escape_braces(text: str) -> str:
    """Return the template that fills to exactly this text."""
    return text.replace("{", "{{").replace("}", "}}")


def join_parts(parts: Iterable[Part]) -> tuple[Part, ...]:
    """Neighbouring texts as one part, and empty ones left out, since some servers refuse them."""
    merged: list[Part] = []
    for part in parts:
        if not isinstance(part, str):
            merged.append(part)
        elif merged and isinstance(merged[-1], str):
            merged[-1] += part
        elif part:
            merged.append(part)
    return tuple(merged)


@cache
def _pieces(name: str, template: str) -> tuple[tuple[str, str | None], ...]:
    try:
        return tuple(
            (literal, None if placeholder is None else placeholder.lower())
            for literal, placeholder, _, _ in Formatter().parse(template)
        )
    except ValueError as error:
        raise InputError(
            f"The prompt template {name!r} has a stray brace ({error}). Write a literal one twice."
        ) from error

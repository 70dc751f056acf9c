"""A ranked table, ready to be printed, stored or shown as a page."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any, Literal

_BILLIONS = {"M": 1e-3, "B": 1.0, "T": 1e3}
_SIZE = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?) ?([MBT])(?![a-z\d])", re.IGNORECASE)
_LINK = re.compile(r"(arXiv:\d{4}\.\d{4,5}|(?:https?://|\bgithub\.com/)[^\s,;()]*[^\s,;().])")
_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    title: str
    scale: float = 100
    decimals: int = 1
    most: float = 1.0

    def format(self, value: float | None) -> str:
        return "–" if value is None else f"{self.scale * value:.{self.decimals}f}"


@dataclass(frozen=True, slots=True, kw_only=True)
class BoardRow:
    rank: int | None = None
    """None for people, and for a published row over other questions or with no main score."""
    display: str
    provenance: Literal["paper", "community"]
    figures: Mapping[str, float]
    """By column."""
    protocol: Mapping[str, str]
    """How it was measured, in words."""
    slug: str | None = None
    params: str = ""
    note: str = ""
    frames: str = ""
    comparability: str = ""
    """How a community row stands to the published ones."""
    interval: tuple[float, float] | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """The rest of its registry entry."""

    @property
    def billions(self) -> float | None:
        return self.details.get("params_b") or billions_in(self.params)


@dataclass(frozen=True, slots=True, kw_only=True)
class Leaderboard:
    title: str
    about: str
    citation: str
    rule: str
    columns: Sequence[Column]
    """The first is what the rows are ranked by."""
    rows: Sequence[BoardRow]
    protocols: Mapping[str, Mapping[str, str]]
    """By letter."""
    document: Mapping[str, Any]
    """What leaderboard.json holds."""

    def letter(self, row: BoardRow) -> str:
        return letter_of(row, self.protocols)


def assign_letters(rows: Sequence[BoardRow]) -> dict[str, Mapping[str, str]]:
    """Give a letter to each of the rows' protocols, the published ones first."""
    distinct: list[Mapping[str, str]] = []
    for row in sorted(rows, key=lambda row: row.provenance != "paper"):
        if row.protocol not in distinct:
            distinct.append(row.protocol)
    return {
        ascii_uppercase[at % 26] + str(at // 26 or ""): protocol
        for at, protocol in enumerate(distinct)
    }


def letter_of(row: BoardRow, protocols: Mapping[str, Mapping[str, str]]) -> str:
    return next(letter for letter, protocol in protocols.items() if protocol == row.protocol)


def find_links(text: str) -> list[tuple[str, str | None]]:
    """Split a citation into pieces, each with the address that it names, if any."""

    def locate(piece: str) -> str:
        piece = re.sub(r"^arXiv:", "arxiv.org/abs/", piece)
        return piece if piece.startswith("http") else f"https://{piece}"

    return [
        (piece, locate(piece) if at % 2 else None) for at, piece in enumerate(_LINK.split(text))
    ]


def size_in(name: str) -> str | None:
    """Return the parameter count that a model's name states, such as 8B."""
    found = _SIZE.search(name)
    return found[1] + found[2].upper() if found else None


def billions_in(params: str) -> float | None:
    found = _SIZE.search(params)
    return (round(float(found[1]) * _BILLIONS[found[2].upper()], 6) or None) if found else None


def differences(stored: object, computed: object, where: str = "") -> Iterator[str]:
    """Yield where two JSON documents differ. A sum's last digits depend on Python's version."""
    if isinstance(stored, dict) and isinstance(computed, dict):
        for key in stored | computed:
            place = f"{where}.{key}".lstrip(".")
            yield from differences(stored.get(key, "absent"), computed.get(key, "absent"), place)
    elif isinstance(stored, list) and isinstance(computed, list):
        if len(stored) != len(computed):
            yield f"{where} has {len(stored)} items, but the results give {len(computed)}"
        else:
            for at, pair in enumerate(zip(stored, computed, strict=True)):
                yield from differences(*pair, f"{where}[{at}]")
    elif isinstance(stored, float) and isinstance(computed, float):
        if not math.isclose(stored, computed, rel_tol=0, abs_tol=_ROUNDING):
            yield f"{where} is {stored}, but the results give {computed}"
    elif stored != computed:
        yield f"{where} is {stored!r:.80}, but the results give {computed!r:.80}"

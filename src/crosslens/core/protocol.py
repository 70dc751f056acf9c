"""Everything besides the model that can change a score."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import orjson

from crosslens.core.content import Generation


@dataclass(frozen=True, slots=True, kw_only=True)
class Protocol:
    """A benchmark's defaults with the user's options applied. Runs that differ are never merged."""

    tasks: tuple[str, ...] = ()
    """Empty for all of them."""
    limit: int | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    """Choices that only one benchmark offers, such as EgoCross's closed or open form."""

    frames: int | None = None
    """The frame budget, or None to show every frame."""
    max_side: int | None = None
    max_pixels: int | None = None
    sampler: str = "uniform"
    scorer: str | None = None
    """The image-text model that the `aks` sampler ranks frames with."""

    blind: bool = False
    view: str | None = None
    drop_view: str | None = None
    left_out: int = 0
    """How many questions were not selected because they lack that view."""
    rotate: bool = False
    think: bool = False
    cues: str | None = None
    """A digest of the point clouds that were rendered as 3D cues."""

    generation: Generation = Generation()
    """The settings that are not None replace the benchmark's own."""

    data: str = ""
    """A digest of the selected questions and their keys, the same on every machine."""
    prompts: str = ""
    """Whose wording was used, and its digest."""
    reader: int = 0
    """The version of the answer readers."""
    judges: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each judge, with whatever else decided its verdicts, such as the sentence splitter."""

    @property
    def is_subset(self) -> bool:
        return bool(self.tasks or self.left_out) or self.limit is not None

    @property
    def ablations(self) -> list[str]:
        """Each departure from the plain way of asking, in a few words."""
        words = {
            "blind": self.blind,
            f"only view {self.view}": self.view is not None,
            f"without view {self.drop_view}": self.drop_view is not None,
            "options rotated": self.rotate,
            "chain of thought": self.think,
            "3D cues": self.cues is not None,
        }
        return [text for text, applies in words.items() if applies]

    def differences(self, other: "Protocol") -> dict[str, tuple[Any, Any]]:
        """Each setting that differs, with its value here and in `other`."""
        mine, theirs = self._flat(), other._flat()
        return {
            name: (mine.get(name), theirs.get(name))
            for name in mine | theirs
            if mine.get(name) != theirs.get(name)
        }

    def _flat(self) -> dict[str, Any]:
        flat = {item.name: getattr(self, item.name) for item in fields(self)}
        generation, settings = flat.pop("generation"), flat.pop("settings")
        flat |= {item.name: getattr(generation, item.name) for item in fields(generation)}
        return {**flat, **settings}


def digest(*values: Any) -> str:
    """A short name for JSON values or dataclasses, the same in every process."""
    return hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]

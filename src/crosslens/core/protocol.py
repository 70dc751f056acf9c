"""Everything besides the model that can change a score."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import orjson

from crosslens.core.messages import Generation

IMPORTED = "imported"
"""The `prompts` of a run whose replies were made elsewhere."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Protocol:
    """A benchmark's defaults with the user's options applied. Runs that differ are never merged."""

    tasks: tuple[str, ...] = ()
    """Empty for all of them."""
    limit: int | str | None = None
    """A count. A share such as "10%" becomes one as the questions are selected."""
    seed: int | None = None
    """What drew the sample. A limit with no seed means that it was chosen otherwise."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """Choices that only one benchmark offers, such as EgoCross's closed or open form."""

    frames: int | None = None
    """The frame budget, or None to show every frame."""
    fps: float | None = None
    """The rate that a view is sampled at, where its share of the budget allows."""
    input: str = "images"
    """`images`, or `video` for one video a view."""
    max_side: int | None = None
    max_pixels: int | None = None
    sampler: str = "uniform"
    """A built-in name, or a user's function by its name and a digest of its code."""
    subtitles: str | None = None
    """A digest of the subtitles that are shown with the frames."""
    scorer: str | None = None
    """The image-text model that the `aks` sampler ranks frames with."""

    method: str | None = None
    """Named like the sampler. With None, the benchmark's prompt is asked once."""
    samples: int = 1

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
    """In a job, the settings that replace the benchmark's own. In a summary, those really sent."""
    varied: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """The generation settings that differed between requests, with each value that was sent."""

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
            f"method {(self.method or '').partition(':')[0]}": self.method is not None,
            f"majority of {self.samples}": self.samples > 1,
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
        own = {*flat, *(item.name for item in fields(Generation))}
        for name in ("generation", "varied", "settings"):
            del flat[name]
        flat |= asdict(self.generation) | dict(self.varied)
        # A benchmark may have a setting called `frames`, which must not hide ours.
        return flat | {f"set {k}" if k in own else k: v for k, v in self.settings.items()}


def digest(*values: Any) -> str:
    """A short name for JSON values or dataclasses, the same in every process."""
    return hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]

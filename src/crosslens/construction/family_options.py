"""Which families and forms `generate` is asked for, and why one of them gave no question."""

from collections.abc import Collection, Mapping, Sequence

from crosslens.construction.families import FAMILIES
from crosslens.construction.graph import Scene
from crosslens.core import InputError
from crosslens.core.errors import join_names, unknown
from crosslens.core.options import Names, as_names

CAPTIONS = "captions"
_DRAFTED: Mapping[str, Collection[str]] = {"difference": (), "similarity": (), "sequence": ()}
"""The families of `captions`, which have no forms."""
_SCENE = {"temporal": 250, "event_ordering": 250, "summarization": 250}
_PAPER = {
    "nuscenes": _SCENE | {"spatial": 500, "counting": 500},
    "meva": _SCENE | {"spatial": 500, "counting": 500, "best_camera": 500},
    "ego-exo4d": _SCENE | {"best_camera": 500},
    "agibot": _SCENE,
}

Wanted = dict[str, tuple[list[str], int]]
"""The forms and the count of each family."""


def parse_families(
    source: str, families: Names | Mapping[str, int] | None, per_family: int, preset: str | None
) -> Wanted:
    offered = _DRAFTED if source == CAPTIONS else FAMILIES
    if preset is not None:
        if preset != "paper":
            raise unknown("preset", preset, ["paper"])
        if families or source not in _PAPER:
            raise InputError(
                f"The paper's preset takes no families, and is for {join_names(_PAPER)}."
            )
        families = _PAPER[source]
    if isinstance(families, Mapping):
        families = [f"{name}={count}" for name, count in families.items()]
    wanted: Wanted = {}
    for entry in ",".join(as_names(families) or offered).lower().split(","):
        name, _, count = (piece.strip() for piece in entry.partition("="))
        family, _, form = name.replace("-", "_").partition(".")
        if family not in offered:
            raise unknown("family", family, offered)
        if form and form not in offered[family]:
            raise unknown(f"form of {family}", form, offered[family])
        count = count or str(per_family)
        if not (count.isdecimal() and len(count) < 9):
            raise InputError(f"The count of {name} is {count!r}. Give a whole number.")
        forms, before = wanted.get(family, ([], 0))
        forms = list(dict.fromkeys(forms + ([form] if form else list(offered[family]))))
        if int(count):
            wanted[family] = forms, before + int(count)
    return wanted


def explain_absence(family: str, forms: Sequence[str], graph: Sequence[Scene]) -> str:
    lacks = [
        next((need.lack for need in FAMILIES[family][form].needs if not need.met(scene)), None)
        for scene in sorted(graph, key=lambda scene: -len(scene.cameras))
        for form in forms
    ]
    if None in lacks:
        return (
            "too few cases are beyond doubt, visible within the frame budget, and varied enough to "
            "rule out guessing"
        )
    return ", and ".join(dict.fromkeys(filter(None, lacks[: len(forms)])))

"""The commit of each published judge, and the libraries under which its code is right."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata

from crosslens.core import InputError
from crosslens.models.embeddings.presets import PRESETS


@dataclass(frozen=True, slots=True)
class Pin:
    revision: str
    """The commit that mteb records. The benchmark's authors name none."""
    libraries: tuple[str, ...]
    """The authors' versions, as pip takes them. Where they pin none, the oldest that can work."""


# Under a later transformers, gte's own code crashes, and nemo's attends only backwards unnoticed.
_OF_GTE_AND_NEMO = ("transformers==4.51.3", "sentence-transformers==3.1.1", "einops")
_RECENT = ("transformers>=4.51", "sentence-transformers>=5")

PINS = {
    "Alibaba-NLP/gte-Qwen2-7B-instruct": Pin(
        "e26182b2122f4435e8b3ebecbf363990f409b45b", _OF_GTE_AND_NEMO
    ),
    "tencent/KaLM-Embedding-Gemma3-12B-2511": Pin(
        "edf22f4753f58b05e3f5495818d31f12db63056d", _RECENT
    ),
    "nvidia/llama-embed-nemotron-8b": Pin(
        "84a375593d27d3528beb4e104822515659e093b4", _OF_GTE_AND_NEMO
    ),
    "nvidia/NV-Embed-v2": Pin(
        "7604d305b621f14095a1aa23d351674c2859553a",
        ("transformers==4.44.2", "sentence-transformers==3.1.1", "einops", "datasets<5"),
    ),
    "Qwen/Qwen3-Embedding-8B": Pin("4e423935c619ae4df87b646a3ce949610c66241c", _RECENT),
}


def refuse_wrong_libraries(judges: Iterable[str], run: str = "RUN") -> None:
    """Say in one message how to run every preset that cannot run here as its authors ran it."""
    unfit: dict[tuple[str, ...], list[str]] = defaultdict(list)
    fit = []
    for judge in judges:
        pin = PINS.get(PRESETS[judge].source) if judge in PRESETS else None
        if pin and not all(map(_is_installed, pin.libraries)):
            unfit[pin.libraries].append(judge)
        else:
            fit.append(judge)
    if not unfit:
        return
    names = [name for group in unfit.values() for name in group]
    here = f"run this command with {_write_flags(fit)}" if fit else "leave out --judge"
    lines = [
        f"{', '.join(names)} would fail or give other scores under the libraries that are "
        f"installed, so nothing was downloaded. Here, {here}. Then add the others to the same "
        "run, from your crosslens checkout:"
    ]
    for libraries, group in unfit.items():
        place = f"{group[0]}-env"
        lines += [
            f"  python -m venv {place}",
            f"  {place}/bin/pip install {shlex.join(['.[local]', *libraries])}",
            f"  {place}/bin/crosslens score {shlex.quote(run)} {_write_flags(group)}",
        ]
    raise InputError("\n".join(lines))


def _write_flags(judges: Iterable[str]) -> str:
    return " ".join(f"--judge {judge}" for judge in judges)


def _is_installed(library: str) -> bool:
    from packaging.requirements import Requirement

    wanted = Requirement(library)
    try:
        return wanted.specifier.contains(metadata.version(wanted.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False

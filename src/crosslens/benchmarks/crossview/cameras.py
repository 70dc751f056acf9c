"""A question's cameras: their files, their labels and their place on the scene's clock."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from crosslens.core import Video, View
from crosslens.core.values import quote_value, resolve_path

MOST_CAMERAS = 256
_MEVA_CLIP = re.compile(r"(\d{4}-\d\d-\d\d)\.(\d\d)-(\d\d)-(\d\d)\.\d\d-\d\d-\d\d\.")


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def media_root(file: Path, example: str, usual: Path) -> Path:
    """The folder that a question file's relative paths start from: its own, or one above it."""
    relative = Path(example.replace("\\", "/"))
    top = relative.parts[: relative.parts.count("..") + 1]
    for name in (relative, Path(*top)):  # the first video may be missing
        for folder in file.parents[:3]:
            if os.path.exists(folder / name):
                return folder
    return usual


def views_of(root: Path, paths: Sequence[str], names: object) -> tuple[View, ...]:
    """One view for each distinct file, in the order listed."""
    written = {str(resolve_path(root, path)): path for path in paths}
    labels = _distinct(list(written), _labels(written, names))
    return tuple(
        View(label, Video(path), offset_seconds=offset)
        for label, path, offset in zip(labels, written, _offsets(list(written)), strict=True)
    )


def _labels(written: Mapping[str, str], names: object) -> list[str]:
    stems = [stem(path) for path in written]
    if isinstance(names, list):
        # A name that is part of a file's name belongs to that file, wherever it is listed.
        inside = [[str(name) for name in names if str(name) in each] for each in stems]
        if all(inside):
            return [max(found, key=len) for found in inside]
        return list(map(str, names)) if len(names) == len(stems) else stems
    if not isinstance(names, dict):
        raise ValueError(
            f"camera_names must map file stems to labels, not be {quote_value(names)}."
        )
    pairs = zip(written.values(), stems, strict=True)
    return [str(names.get(path) or names.get(each) or each) for path, each in pairs]


def _distinct(paths: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Cameras that share a label get, after it, the part of their paths that differs."""
    shared = {label for label, count in Counter(labels).items() if count > 1}
    distinct = list(labels)
    for label in shared:
        twins = {at: Path(paths[at]).parts for at, each in enumerate(labels) if each == label}
        for depth in range(1, max(map(len, twins.values())) + 1):
            tails = {at: "/".join(parts[-depth:]) for at, parts in twins.items()}
            if len(set(tails.values())) == len(twins):
                break
        for at, tail in tails.items():
            distinct[at] = f"{label} ({tail})"
    return distinct


def _offsets(paths: Sequence[str]) -> list[float]:
    """MEVA's clips of one slot start seconds apart, at the times in their names."""
    found = [match for path in paths if (match := _MEVA_CLIP.match(os.path.basename(path)))]
    if len(found) == len(paths):
        with suppress(ValueError):  # digits that are no date
            starts = [datetime.fromisoformat("{}T{}:{}:{}".format(*m.groups())) for m in found]
            first = min(starts)
            return [(start - first).total_seconds() for start in starts]
    return [0.0] * len(paths)

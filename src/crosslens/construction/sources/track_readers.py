"""Reading each camera's tracks in whichever format its manifest names."""

import statistics
from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from itertools import pairwise

from crosslens.construction.sources import laid_out
from crosslens.construction.sources.coco_video import read_coco_video
from crosslens.construction.sources.cvat import read_cvat
from crosslens.construction.sources.label_studio import read_label_studio
from crosslens.construction.sources.manifest import CameraEntry
from crosslens.construction.sources.marks import Tracks
from crosslens.construction.sources.track_files import (
    COLUMNS,
    name_classes,
    read_labels,
    read_lines,
)
from crosslens.core import InputError
from crosslens.core.files import read_json


def read_tracks(cameras: Sequence[CameraEntry]) -> list[Tracks]:
    """Return each camera's tracks, with named classes and with marks in order of time."""
    lines, documents = cache(read_lines), cache(read_json)  # One file may hold all the cameras.

    def read(entry: CameraEntry) -> Tracks:
        if entry.tracks is None:
            return Tracks()
        if entry.format == "cvat":
            return read_cvat(entry.tracks, entry.id_attribute)
        if entry.format in COLUMNS:
            by_camera = lines(entry.tracks, entry.format, entry.boxes)
            return [*by_camera.values()][entry.choose([(name, name) for name in by_camera])]
        document = documents(entry.tracks)
        is_coco = isinstance(document, dict) and "categories" in document
        if entry.format.startswith("coco") or (entry.format == "json" and is_coco):
            if not is_coco:
                raise InputError(f"{entry.tracks} is not COCO-video, since it has no `categories`.")
            with laid_out(entry.tracks, "COCO-video"):
                return read_coco_video(document, entry)
        with laid_out(entry.tracks, "Label Studio's video export"):
            return read_label_studio(document, entry)

    files: list[Tracks] = []
    for found in map(read, cameras):
        files.append(deepcopy(found) if any(found is other for other in files) else found)
    numbered = [pair for pair in zip(cameras, files, strict=True) if pair[0].format in COLUMNS]
    used = {label for _, f in numbered for track in f.tracks.values() for label in track.labels}
    for entry, found in numbered:
        if entry.tracks:
            classes = entry.classes or read_labels(entry.tracks)
            usual = "vehicle" if entry.format == "aicity" else "person"
            name_classes(found, classes, used, usual, str(entry.tracks))
    for found in files:
        for track in found.tracks.values():
            track.marks.sort(key=lambda mark: mark.frame)
        if not found.interpolated:
            found.step = max(found.step, _find_usual_step(found))
    return files


def _find_usual_step(found: Tracks) -> int:
    tracks = found.tracks.values()
    steps = [b.frame - a.frame for track in tracks for a, b in pairwise(track.marks[:50])]
    return statistics.median_low(steps or [1])

"""Users' own annotations. One manifest is one scene, and a folder of them is several."""

import math
import os
import statistics
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path

from crosslens.construction.claims import indefinite
from crosslens.construction.graph import Camera, Entity, Event, Scene, Sighting
from crosslens.construction.sources import Order
from crosslens.construction.sources.boxes import Sample, passages, runs, seen_by, sightings
from crosslens.construction.sources.consistency import complete, refuse_mixed_up, timeline_of
from crosslens.construction.sources.cvat import read_cvat
from crosslens.construction.sources.event_table import entity_id, merged, read_events
from crosslens.construction.sources.manifest import CameraEntry, Manifest, read_manifest
from crosslens.construction.sources.marks import Track, Tracks
from crosslens.construction.sources.track_files import READERS
from crosslens.core import InputError
from crosslens.core.errors import join_names
from crosslens.media.store import FrameStore


def scenes(order: Order) -> Iterator[Scene]:
    root = order.root
    home, paths = (root.parent, [root]) if root.is_file() else (root, sorted(root.rglob("*.toml")))
    with FrameStore() as store:
        for path in paths:
            scene = _scene(read_manifest(path), store, path.relative_to(home).with_suffix(""))
            for camera in scene.cameras:
                camera.video = _portable(Path(camera.video), home, order.out)
                camera.files = [_portable(Path(file), home, order.out) for file in camera.files]
            yield scene


def _portable(video: Path, home: Path, out: Path) -> str:
    """A benchmark that is written inside its footage's folder can move with that folder."""
    if video.is_relative_to(home) and out.resolve().is_relative_to(home.resolve()):
        return (
            Path(os.path.relpath(home.resolve(), out.resolve())) / video.relative_to(home)
        ).as_posix()
    return str(video)


def _read(manifest: Manifest, store: FrameStore) -> tuple[list[Tracks], dict[str, float]]:
    """Each camera's tracks, and by name how long those cameras run for which that is known."""
    read_lines = cache(lambda form, file, classes: READERS[form](file, classes))
    files, durations = [], {}
    for entry in manifest.cameras:
        if entry.tracks is None:
            found = Tracks()
        elif entry.format == "cvat":
            found = read_cvat(entry.tracks, entry.id_attribute)
        elif entry.id in (by_camera := read_lines(entry.format, entry.tracks, entry.classes)):
            found = by_camera[entry.id]
        else:
            raise InputError(
                f"{entry.where}: {entry.tracks} has no camera {entry.id}, only "
                f"{join_names(by_camera) or 'empty lines'}."
            )
        for track in found.tracks.values():
            track.marks.sort(key=lambda mark: mark.frame)
        if not found.interpolated:
            found.step = _usual_step(found)
        complete(found, entry, video := timeline_of(entry, found, store))
        files.append(found)
        if seconds := entry.duration or (video and video.duration_seconds):
            durations[entry.name] = seconds
    refuse_mixed_up(manifest.cameras, files)
    if manifest.global_ids and len(files) > 1 and all(found.ids_are_places for found in files):
        raise InputError(
            f"{manifest.path}: CVAT numbers each export's tracks from 0, so equal numbers are not "
            "the same object. Name the attribute that holds each object's id as id_attribute, or "
            'write id_attribute = "id" if the numbers do agree.'
        )
    return files, durations


def _scene(manifest: Manifest, store: FrameStore, name: Path) -> Scene:
    files, durations = _read(manifest, store)
    # Between two annotated frames, nobody knows when a thing came or went.
    margin = max(manifest.margin, *(found.step / found.fps if found.fps else 0 for found in files))
    entities: dict[str, Entity] = {}
    states: list[Event] = []
    for entry, found in zip(manifest.cameras, files, strict=True):
        for number, track in found.tracks.items():
            key = entity_id(manifest, entry.name, number)
            entity = entities.setdefault(key, Entity(id=key, category=track.category))
            if entity.category != track.category:
                raise InputError(
                    f"{entry.where}: the id {number} is {indefinite(track.category)} here, and "
                    f"{indefinite(entity.category)} in another camera. Check global_ids."
                )
            entity.sightings += _sightings(track, found, entry)
            states += _states(track, entity, found, entry)

    events = read_events(manifest.events, manifest, entities, durations) if manifest.events else []
    cameras = {
        entry.name: _camera(entry, found, events)
        for entry, found in zip(manifest.cameras, files, strict=True)
    }
    events += states
    if manifest.global_ids:
        for event in events:
            if event.actor in entities:
                others, _ = seen_by(entities[event.actor], event.start, event.end)
                event.cameras += [camera for camera in others if camera not in event.cameras]
        events = merged(events, margin)
    tracked = all(entry.tracks for entry in manifest.cameras)
    if not manifest.events:
        events += (event for entity in entities.values() for event in passages(entity, cameras))
    return Scene(
        id=name.as_posix(),
        cameras=list(cameras.values()),
        entities=[entity for entity in entities.values() if entity.sightings],
        events=events,
        global_ids=manifest.global_ids,
        all_entities=manifest.all_objects and tracked,
        all_events=manifest.all_objects or bool(manifest.events),
        margin_seconds=margin,
    )


def _usual_step(found: Tracks) -> int:
    tracks = found.tracks.values()
    steps = [b.frame - a.frame for track in tracks for a, b in pairwise(track.marks[:50])]
    return max(1, statistics.median_low(steps or [1]))


def _sightings(track: Track, found: Tracks, entry: CameraEntry) -> list[Sighting]:
    assert found.fps and found.size
    (width, height), stays = found.size, []
    # A gap is an absence once it is over a second long, or more if boxes are sparse.
    bridge = math.inf if found.interpolated else max(1, 1.5 * found.step / found.fps)
    for _, marks in groupby(track.marks, key=lambda mark: mark.box is None):
        samples: list[Sample] = [
            (
                entry.offset + found.seconds(frame),
                (box[0] / width, box[1] / height, box[2] / width, box[3] / height),
                uncovered,
            )
            for frame, box, uncovered, _ in marks
            if box
        ]
        stays += sightings(entry.name, samples, bridge)
    if found.step > 1:
        end = entry.offset + found.frames / found.fps
        for stay in stays:
            _widen(stay, (found.step - 1) / found.fps, entry.offset, end)
    return stays


def _widen(stay: Sighting, seconds: float, earliest: float, latest: float) -> None:
    """In the frames that were skipped on either side, it may or may not be there."""
    if (before := round(max(stay.times[0] - seconds, earliest), 3)) < stay.times[0]:
        stay.times, stay.boxes = [before, *stay.times], [stay.boxes[0], *stay.boxes]
        stay.clear.insert(0, False)
    if (after := round(min(stay.times[-1] + seconds, latest), 3)) > stay.times[-1]:
        stay.times, stay.boxes = [*stay.times, after], [*stay.boxes, stay.boxes[-1]]
        stay.clear.append(False)


def _states(track: Track, entity: Entity, found: Tracks, entry: CameraEntry) -> Iterator[Event]:
    """CVAT's attributes, merged from frames into intervals. One that never changes is no event."""
    marks = [mark for mark in track.marks if mark.box]
    for state in dict.fromkeys(state for mark in marks for state in mark.states):
        timeline = [
            (round(entry.offset + found.seconds(mark.frame), 3), state * (state in mark.states))
            for mark in marks
        ]
        spans = list(runs(timeline))
        for action, start, end in spans:
            if action:
                yield Event(
                    id=f"{entry.name}/{entity.id}/{action}/{start}",
                    subject=indefinite(entity.category),
                    action=action,
                    start=start,
                    end=end,
                    actor=entity.id,
                    cameras=[entry.name],
                    clear=len(spans) > 1 and end - start >= 1,
                )


def _camera(entry: CameraEntry, found: Tracks, events: Sequence[Event]) -> Camera:
    """Without a duration, a camera is known to run only as far as the annotations do."""
    ends = [event.end for event in events if not entry.tracks or entry.name in event.cameras]
    end = max([entry.offset + found.frames / (found.fps or 1), *ends])
    try:
        return Camera(
            name=entry.name,
            video=str(entry.video),
            files=[str(file) for file in entry.files],
            is_folder=entry.is_folder,
            size=found.size,
            fps=found.fps or 0,
            start=entry.offset,
            end=round(end if entry.duration is None else entry.offset + entry.duration, 3),
        )
    except ValueError as error:
        raise InputError(f"{entry.where}: {error}") from error

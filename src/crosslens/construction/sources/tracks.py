"""Users' own annotations. One manifest is one scene, and a folder of them is several."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from pathlib import Path

from crosslens.construction.budget import PROTOCOL_FILE
from crosslens.construction.claims import indefinite
from crosslens.construction.graph import Camera, Entity, Event, Scene, Sighting
from crosslens.construction.sources import Order
from crosslens.construction.sources.boxes import Sample, passages, runs, seen_by, sightings
from crosslens.construction.sources.consistency import (
    read_timeline,
    refuse_mix_ups,
    settle_rate_and_size,
)
from crosslens.construction.sources.doubts import refuse_corners, refuse_detections
from crosslens.construction.sources.event_table import Extent, entity_id, merge_events, read_events
from crosslens.construction.sources.manifest import CameraEntry, Manifest, read_manifest
from crosslens.construction.sources.marks import Track, Tracks
from crosslens.construction.sources.track_readers import read_tracks
from crosslens.construction.sources.trust import weigh_tracks
from crosslens.core import InputError
from crosslens.core.moments import INSTANT_SECONDS
from crosslens.media.daytimes import read_local_start
from crosslens.media.store import FrameStore


def scenes(order: Order) -> Iterator[Scene]:
    root = order.root
    # A benchmark that was generated inside the folder has a TOML file too.
    found = (path for path in root.rglob("*.toml") if path.name != PROTOCOL_FILE)
    home, paths = (root.parent, [root]) if root.is_file() else (root, sorted(found))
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


def _read(manifest: Manifest, store: FrameStore) -> tuple[list[Tracks], dict[str, Extent]]:
    """Return each camera's tracks, and by name when it recorded."""
    files, extents = read_tracks(manifest.cameras), {}
    for entry, found in zip(manifest.cameras, files, strict=True):
        refuse_detections(found, entry)
        settle_rate_and_size(found, entry, video := read_timeline(entry, found, store))
        refuse_corners(found, entry)
        known = Extent(video.duration_seconds, video.gaps) if video else Extent(math.inf, ())
        if video and not entry.is_folder:
            known = known._replace(start=read_local_start(entry.locate(None)))
        extents[entry.name] = known._replace(seconds=entry.duration or known.seconds)
    refuse_mix_ups(manifest.cameras, files)
    if manifest.global_ids and len(files) > 1 and all(found.ids_are_places for found in files):
        raise InputError(
            f"{manifest.path}: CVAT numbers each export's tracks from 0, and Label Studio names "
            "them at random, so ids do not follow an object. Name the attribute that holds each "
            'object\'s id as id_attribute, or write id_attribute = "id" if they do agree.'
        )
    return files, extents


def _scene(manifest: Manifest, store: FrameStore, name: Path) -> Scene:
    files, extents = _read(manifest, store)
    trust = weigh_tracks(manifest, files)
    # Between two annotated frames, nobody knows when a thing came or went.
    margin = max(manifest.margin, *(found.step / found.fps if found.fps else 0 for found in files))
    entities: dict[str, Entity] = {}
    labelled: list[Event] = []
    for entry, found in zip(manifest.cameras, files, strict=True):
        for number, track in found.tracks.items():
            key = entity_id(manifest, entry.name, number)
            entity = entities.setdefault(key, Entity(id=key, category=track.category))
            if entity.category != track.category and not trust.is_predicted:
                raise InputError(
                    f"{entry.where}: the id {number} is {indefinite(track.category)} here, and "
                    f"{indefinite(entity.category)} in another camera. Check global_ids."
                )
            entity.model_labelled |= found.is_predicted
            entity.sightings += _sightings(track, found, entry)
            labelled += _states(track, entity, found, entry)
        labelled += _stretches(found, entry)

    events = read_events(manifest.events, manifest, entities, extents) if manifest.events else []
    cameras = {
        entry.name: _camera(entry, found, events, extents[entry.name])
        for entry, found in zip(manifest.cameras, files, strict=True)
    }
    events += labelled
    if trust.global_ids:
        for event in events:
            if event.actor in entities:
                others, _ = seen_by(entities[event.actor], event.start, event.end)
                event.cameras += [camera for camera in others if camera not in event.cameras]
    if manifest.global_ids:
        events = merge_events(events, margin)
    for entity in () if manifest.events else entities.values():
        for event in passages(
            entity, cameras, is_predicted=trust.is_predicted, with_sides=trust.positions
        ):
            seams = trust.seams.get((entity.id, event.cameras[0]), ())
            event.clear &= all(abs(event.start - seam) > margin for seam in seams)
            events.append(event)
    _doubt_at_gaps(cameras, entities.values(), events)
    return Scene(
        id=name.as_posix(),
        cameras=list(cameras.values()),
        entities=[entity for entity in entities.values() if entity.sightings and trust.positions],
        events=events,
        global_ids=trust.global_ids,
        all_entities=trust.all_entities,
        all_events=trust.all_events,
        countable=trust.countable,
        margin_seconds=margin,
    )


def _doubt_at_gaps(
    cameras: Mapping[str, Camera], entities: Iterable[Entity], events: Iterable[Event]
) -> None:
    """Keep what a gap in the recordings interrupts from being asked about."""
    for event in events:
        reach = INSTANT_SECONDS * (event.start == event.end)
        showing = (cameras[name] for name in event.cameras[:1] or cameras)
        event.clear &= not any(c.has_gap(event.start - reach, event.end + reach) for c in showing)
    for stay in (stay for entity in entities for stay in entity.sightings):
        for at, span in enumerate(pairwise(stay.times) if cameras[stay.camera].gaps else ()):
            stay.clear[at] &= not cameras[stay.camera].has_gap(*span)


def _sightings(track: Track, found: Tracks, entry: CameraEntry) -> list[Sighting]:
    assert found.fps
    (width, height), stays = found.extent, []
    # A gap is an absence once it is over a second long, or more if boxes are sparse.
    bridge = math.inf if found.interpolated else max(1, 1.5 * found.step / found.fps)
    for _, marks in groupby(track.marks, key=lambda mark: mark.box is None):
        samples: list[Sample] = [
            (
                entry.offset + found.seconds(frame),
                (box[0] / width, box[1] / height, box[2] / width, box[3] / height),
                uncovered and not track.is_doubtful,
            )
            for frame, box, uncovered, *_ in marks
            if box
        ]
        stays += sightings(entry.name, samples, bridge)
    if found.step > 1:
        end = entry.offset + found.frames / found.fps
        for stay in stays:
            _widen(
                stay, (found.step - 1) / found.fps, entry.offset + found.seconds(found.first), end
            )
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


def _stretches(found: Tracks, entry: CameraEntry) -> Iterator[Event]:
    """Labels on the timeline have no actor, and only fit into a sentence as quotations."""
    for number, (label, first, last) in enumerate(found.stretches):
        start, end = (round(entry.offset + found.seconds(at), 3) for at in sorted((first, last)))
        yield Event(
            id=f"{entry.name}/timeline/{number}",
            subject="the video",
            action=f'shows "{label}"',
            start=start,
            end=end,
            cameras=[entry.name],
            model_labelled=found.is_predicted,
        )


def _camera(entry: CameraEntry, found: Tracks, events: Sequence[Event], extent: Extent) -> Camera:
    """Without a duration, a camera is known to run only as far as the annotations do."""
    ends = [event.end for event in events if not entry.tracks or entry.name in event.cameras]
    end = max([entry.offset + found.frames / (found.fps or 1), *ends])
    if entry.duration is not None:
        # A file that starts late covers only a part, after which nothing is known either.
        end = min(entry.offset + entry.duration, end if found.first else math.inf)
    try:
        return Camera(
            name=entry.name,
            video=str(entry.video),
            files=[str(file) for file in entry.files],
            is_folder=entry.is_folder,
            size=found.size,
            fps=found.fps or 0,
            start=entry.offset,
            annotated_from=round(entry.offset + found.seconds(found.first), 3)
            if found.first
            else None,
            end=round(end, 3),
            gaps=[(round(entry.offset + a, 3), round(entry.offset + b, 3)) for a, b in extent.gaps],
        )
    except ValueError as error:
        raise InputError(f"{entry.where}: {error}") from error

"""MEVA. A scene is one five-minute slot, across sites, whose cameras overlap.

Only those who take part in an activity have boxes, and ids hold within one clip.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from crosslens.construction.graph import MOST_SECONDS, Camera, Entity, Event, Scene
from crosslens.construction.sources import Order, kpf
from crosslens.construction.sources.boxes import sightings
from crosslens.construction.sources.meva_cameras import ClipTable, apply_camera_models
from crosslens.core import InputError
from crosslens.media.files import is_video

FPS = 30
_SLOT_MINUTES = 5
_INFRARED = ("G474", "G475", "G476", "G479")
_CLIP = re.compile(r"(\d{4}-\d\d-\d\d)\.(\d\d-\d\d-\d\d)\.(\d\d-\d\d-\d\d)\.(\w+)\.(G\d+)")


class _AnnotatedClip(NamedTuple):
    name: str
    site: str
    camera: str
    start: datetime
    end: datetime
    activities: Path

    def file(self, kind: str) -> Path:
        name = self.activities.name.replace("activities.yml", f"{kind}.yml")
        return self.activities.with_name(name)


def scenes(order: Order) -> Iterator[Scene]:
    # Contributed sets cover only some of the activities, so MEVA's own come first.
    files = sorted(order.root.rglob("*"), key=lambda path: ("contrib" in path.parts, path))
    table = ClipTable(files)
    found = sorted(order.videos.rglob("*")) if order.videos else files
    videos = {
        match[0]: path
        for path in found
        if is_video(path.suffix) and (match := _CLIP.match(path.name))
    }
    slots: dict[datetime, dict[str, _AnnotatedClip]] = defaultdict(dict)
    for path in files:
        if path.name.endswith("activities.yml") and (match := _CLIP.match(path.name)):
            clip = _clip(match, path)
            # A clip may start a little before its slot, or be cut short, so its middle decides.
            middle = clip.start + (clip.end - clip.start) / 2
            minute = middle.minute - middle.minute % _SLOT_MINUTES
            # Where several teams annotated one clip, the first stands: pooling would double it.
            slot = middle.replace(minute=minute, second=0, microsecond=0)
            slots[slot].setdefault(clip.name, clip)
    # The fullest first, so that a limit on scenes keeps the ones with most cameras.
    for slot, clips in sorted(slots.items(), key=lambda item: (-len(item[1]), item[0])):
        own = sorted(clips.values(), key=lambda clip: (clip.camera, clip.name))
        scene = _scene(slot, own, videos, order.videos or order.root / "videos")
        apply_camera_models(scene, [table.calibration(clip.name) for clip in own])
        yield scene


def _clip(match: re.Match[str], path: Path) -> _AnnotatedClip:
    day, *times, site, camera = match.groups()
    try:
        start, end = (datetime.fromisoformat(f"{day} {t.replace('-', ':')}") for t in times)
    except ValueError as error:
        raise InputError(f"The name of {path} holds no real date and time: {error}.") from error
    return _AnnotatedClip(match[0], site, camera, start, end + timedelta(days=end < start), path)


def _scene(
    slot: datetime, clips: list[_AnnotatedClip], videos: dict[str, Path], folder: Path
) -> Scene:
    cameras: list[Camera] = []
    entities: list[Entity] = []
    events: list[Event] = []
    has_boxes = any(clip.file("geom").exists() for clip in clips)
    for clip in clips:
        part = 1 + sum(camera.name.split()[1] == clip.camera for camera in cameras)
        camera = Camera(
            name=f"Camera {clip.camera}" + (f" part {part}" if part > 1 else ""),
            video=str(videos.get(clip.name, folder / f"{clip.name}.r13.avi")),
            fps=FPS,
            size=(352, 240) if clip.camera in _INFRARED else (1920, 1080),
            site=clip.site,
            # The clip table's frame offsets say the same as the names, to the second.
            start=(clip.start - slot).total_seconds(),
            end=(clip.end - slot).total_seconds(),
        )
        activities = list(kpf.read_activities(clip.activities))
        tracks = _entities(clip, camera, activities)
        cameras.append(camera)
        entities += tracks.values()
        events += (_event(clip, camera, activity, tracks, has_boxes) for activity in activities)
    return Scene(
        id=f"{slot:%Y-%m-%d.%H-%M}",
        cameras=cameras,
        entities=entities,
        events=events,
        global_ids=False,
        # Each clip's clock is good to a second, so two of them may be two apart.
        margin_seconds=2.0,
    )


def _entities(
    clip: _AnnotatedClip, camera: Camera, activities: Sequence[kpf.Activity]
) -> dict[str, Entity]:
    assert camera.size
    (width, height), types, geom = camera.size, clip.file("types"), clip.file("geom")
    ends = {frame for each in activities for frame in (each.first_frame, each.last_frame)}
    boxes = kpf.read_boxes(geom, ends) if geom.exists() else {}
    entities = {}
    for track, category in kpf.read_types(types).items() if types.exists() else ():
        samples = [
            (camera.start + frame / FPS, (x1 / width, y1 / height, x2 / width, y2 / height), True)
            for frame, (x1, y1, x2, y2) in sorted(boxes.get(track, {}).items())
        ]
        entities[track] = Entity(
            id=f"{clip.name}/{track}",
            category={"other": "object"}.get(category, category),
            sightings=sightings(camera.name, samples, 1, keep_seconds=0),
        )
    return entities


def _event(
    clip: _AnnotatedClip,
    camera: Camera,
    activity: kpf.Activity,
    tracks: dict[str, Entity],
    has_boxes: bool,
) -> Event:
    first, last = activity.first_frame, activity.last_frame
    if not 0 <= first <= last <= MOST_SECONDS:
        raise InputError(f"{clip.activities}: no clip has the frames {first} to {last}.")
    # The first actor is often the bag or the vehicle that a person acts on.
    doer = "vehicle" if activity.name.startswith("vehicle_") else "person"
    cast = (tracks[track] for track in activity.tracks if track in tracks)
    actor = next((entity for entity in cast if entity.category == doer), None)
    return Event(
        id=f"{clip.name}/{activity.id}",
        subject=f"a {doer}",
        action=kpf.ACTIONS[activity.name],
        start=round(camera.start + first / FPS, 3),
        end=round(camera.start + last / FPS, 3),
        actor=actor.id if actor else "",
        cameras=[camera.name],
        # Many of MEVA's actors are specks, so one whose boxes are missing may be too.
        clear=activity.is_good and bool(not has_boxes or (actor and actor.sightings)),
    )

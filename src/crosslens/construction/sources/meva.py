"""MEVA's KPF files. A scene is one five-minute slot, across sites, whose cameras overlap.

Only those who take part in an activity have boxes, and ids hold within one clip.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from crosslens.construction.graph import Camera, Entity, Event, Scene
from crosslens.construction.sources import Order
from crosslens.construction.sources.boxes import Sample, sightings
from crosslens.core import InputError
from crosslens.core.files import read_text
from crosslens.media.files import VIDEO_SUFFIXES

FPS = 30
_SLOT_MINUTES = 5
_MOST_BRACKETS = 2000
"""In one line. YAML's parser recurses, and no activity has hundreds of actors."""
_INFRARED = ("G474", "G475", "G476", "G479")
_CLIP = re.compile(r"(\d{4}-\d\d-\d\d)\.(\d\d-\d\d-\d\d)\.(\d\d-\d\d-\d\d)\.\w+\.(G\d+)")
_NUMBER = r"(-?\d{1,9}(?:\.\d{1,20})?)"
_ID, _FRAME = (re.compile(rf"{key}['\"]?: *['\"]?(\d{{1,30}})") for key in ("id1", "ts0"))
_BOX = re.compile(rf"g0['\"]?: *['\"]?{_NUMBER} +{_NUMBER} +{_NUMBER} +{_NUMBER}")

_ACTIONS = {
    "hand_interacts_with_person": "shakes or holds another's hand",
    "person_abandons_package": "abandons a package",
    "person_carries_heavy_object": "carries a heavy object",
    "person_closes_facility_door": "closes a building's door",
    "person_closes_trunk": "closes a vehicle's trunk",
    "person_closes_vehicle_door": "closes a vehicle's door",
    "person_embraces_person": "embraces another",
    "person_enters_scene_through_structure": "comes into the scene through a doorway",
    "person_enters_vehicle": "gets into a vehicle",
    "person_exits_scene_through_structure": "leaves the scene through a doorway",
    "person_exits_vehicle": "gets out of a vehicle",
    "person_interacts_with_laptop": "uses a laptop",
    "person_loads_vehicle": "loads a vehicle",
    "person_opens_facility_door": "opens a building's door",
    "person_opens_trunk": "opens a vehicle's trunk",
    "person_opens_vehicle_door": "opens a vehicle's door",
    "person_picks_up_object": "picks up an object",
    "person_purchases": "makes a purchase",
    "person_puts_down_object": "puts down an object",
    "person_reads_document": "reads a document",
    "person_rides_bicycle": "rides a bicycle",
    "person_steals_object": "steals an object",
    "person_talks_on_phone": "talks on a phone",
    "person_talks_to_person": "talks to another person",
    "person_texts_on_phone": "texts on a phone",
    "person_transfers_object": "hands an object to another",
    "person_unloads_vehicle": "unloads a vehicle",
    "vehicle_drops_off_person": "drops off a person",
    "vehicle_makes_u_turn": "makes a U-turn",
    "vehicle_picks_up_person": "picks up a person",
    "vehicle_starts": "starts moving",
}
"""The names that do not read well as they are."""


class _Clip(NamedTuple):
    name: str
    camera: str
    start: datetime
    end: datetime
    activities: Path


def scenes(order: Order) -> Iterator[Scene]:
    files = sorted(order.root.rglob("*"))
    found = sorted(order.videos.rglob("*")) if order.videos else files
    videos = {
        match[0]: path
        for path in found
        if path.suffix.lower() in VIDEO_SUFFIXES and (match := _CLIP.match(path.name))
    }
    slots: dict[datetime, dict[str, _Clip]] = defaultdict(dict)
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
        yield _scene(slot, list(clips.values()), videos, order.videos or order.root / "videos")


def _clip(match: re.Match[str], path: Path) -> _Clip:
    day, *times, camera = match.groups()
    try:
        start, end = (datetime.fromisoformat(f"{day} {t.replace('-', ':')}") for t in times)
    except ValueError as error:
        raise InputError(f"The name of {path} holds no real date and time: {error}.") from error
    return _Clip(match[0], camera, start, end + timedelta(days=end < start), path)


def _scene(slot: datetime, clips: list[_Clip], videos: dict[str, Path], folder: Path) -> Scene:
    cameras: list[Camera] = []
    entities: list[Entity] = []
    events: list[Event] = []
    for clip in sorted(clips, key=lambda clip: (clip.camera, clip.name)):
        part = 1 + sum(camera.name.split()[1] == clip.camera for camera in cameras)
        camera = Camera(
            name=f"Camera {clip.camera}" + (f" part {part}" if part > 1 else ""),
            video=str(videos.get(clip.name, folder / f"{clip.name}.r13.avi")),
            fps=FPS,
            # The clip table's frame offsets say the same as the names, to the second.
            start=(clip.start - slot).total_seconds(),
            end=(clip.end - slot).total_seconds(),
        )
        tracks = _entities(clip, camera)
        cameras.append(camera)
        entities += tracks.values()
        events += _events(clip, camera, tracks)
    return Scene(
        id=f"{slot:%Y-%m-%d.%H-%M}",
        cameras=cameras,
        entities=entities,
        events=events,
        global_ids=False,
        # Each clip's clock is good to a second, so two of them may be two apart.
        margin_seconds=2.0,
    )


def _entities(clip: _Clip, camera: Camera) -> dict[str, Entity]:
    types, geom = (
        clip.activities.with_name(clip.activities.name.replace("activities.yml", f"{kind}.yml"))
        for kind in ("types", "geom")
    )
    samples = _samples(geom, clip, camera) if geom.exists() else {}
    entities = {}
    for where, record in _records(types, "types") if types.exists() else ():
        try:
            track, category = str(record["id1"]), _likeliest(record["cset3"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{where} needs an id1 and a cset3, as KPF has them.") from error
        entities[track] = Entity(
            id=f"{clip.name}/{track}",
            category={"other": "object"}.get(category, category),
            sightings=sightings(camera.name, sorted(samples.get(track, ())), 1, keep_seconds=0.5),
        )
    return entities


def _samples(path: Path, clip: _Clip, camera: Camera) -> dict[str, list[Sample]]:
    """Two boxes a second. They are nearly all of MEVA's bytes, and YAML is slow, so the three
    fields that are needed are picked out of each line."""
    width, height = (352, 240) if clip.camera in _INFRARED else (1920, 1080)
    samples: dict[str, list[Sample]] = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        frame = _FRAME.search(line)
        if (frame and int(frame[1]) % (FPS // 2)) or "meta" in line or "geom" not in line:
            continue
        track, box = _ID.search(line), _BOX.search(line)
        if not (frame and track and box):
            raise InputError(f"{path}, line {number} needs an id1, a ts0 and a g0, on one line.")
        left, top, right, bottom = map(float, box.groups())
        shares = left / width, top / height, right / width, bottom / height
        samples[track[1]].append((camera.start + int(frame[1]) / FPS, shares, True))
    return samples


def _events(clip: _Clip, camera: Camera, tracks: dict[str, Entity]) -> Iterator[Event]:
    for number, (where, record) in enumerate(_records(clip.activities, "act")):
        try:
            name = _likeliest(record["act2"])
            frames = [int(frame) for span in record["timespan"] for frame in span["tsr0"]]
            start, end = (round(camera.start + f / FPS, 3) for f in (min(frames), max(frames)))
            cast = [tracks.get(str(actor["id1"])) for actor in record.get("actors") or ()]
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"{where} needs an act2, a timespan with tsr0, and actors with id1, as KPF has "
                "them."
            ) from error
        # The first actor is often the bag or the vehicle that a person acts on.
        doer = "vehicle" if name.startswith("vehicle_") else "person"
        yield Event(
            id=f"{clip.name}/{number}:{record.get('id2')}",
            subject=f"a {doer}",
            action=_ACTIONS.get(name, name.removeprefix(f"{doer}_").replace("_", " ")),
            start=start,
            end=end,
            actor=next((entity.id for entity in cast if entity and entity.category == doer), ""),
            cameras=[camera.name],
            clear=record.get("src_status") != "not_good",
        )


def _records(path: Path, kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """KPF has one record a line. The base loader builds only text, lists and mappings, so ids
    keep all their digits and nothing is executed."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        where = f"{path}, line {number}"
        if line.strip() in ("", "---", "[]") or line.lstrip().startswith("#"):
            continue
        if sum(map(line.count, "[{-?")) > _MOST_BRACKETS or ("*" in line and "meta" not in line):
            raise InputError(f"{where} is nested too deeply, or uses aliases, to be KPF.")
        try:
            items = yaml.load(line, yaml.CBaseLoader)
        except yaml.YAMLError:
            items = None
        if not (isinstance(items, list) and len(items) == 1 and isinstance(items[0], dict)):
            raise InputError(f"{where} is not a KPF record such as `- {{ {kind}: {{ ... }} }}`.")
        if isinstance(record := items[0].get(kind), dict):
            yield where, record


def _likeliest(confidences: dict[str, str]) -> str:
    return max(confidences, key=lambda name: float(confidences[name])).lower()

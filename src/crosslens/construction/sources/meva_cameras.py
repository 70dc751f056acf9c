"""What MEVA's camera models add to a scene: shared views, shared events and places on the ground.

The site is not flat, and some cameras stand over ground that is 4 m from its zero. So each clip's
ground is found from how tall its people look, and an event gets a place only where they fit it.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crosslens.construction.graph import Box, Entity, Event, Scene
from crosslens.construction.sources.krtd import CameraModel, Floats, read_krtd
from crosslens.core import InputError
from crosslens.core.files import read_text

_GYM = ("G299", "G330")
"""These two have a world of their own. All other models share one, in metres."""
_PICTURE = np.array([1920, 1080, 1920, 1080])
_PERSON_METRES = 1.75
_HEIGHT_TOLERANCE = 0.2
_BOX_ERROR_PIXELS = 3
_VEHICLE_METRES = 2.0
"""A vehicle's box touches the ground at its near side, about this far from its middle."""
_PLACED_METRES = 70
"""Further off, two cameras put one actor tens of metres apart."""
_FARTHEST_METRES = 250
_RAY_METRES, _RAY_RADIANS = 1.0, 0.01
"""By how much two cameras' rays to one actor may miss each other, near by and with distance."""


class Calibration(NamedTuple):
    """What the clip table says of one clip."""

    camera_set: str
    """Cameras of one set share a view. It is empty for those that MEVA did not place."""
    model: CameraModel | None
    world: str


class ClipTable:
    """MEVA's clip table and the camera models that it names, wherever they are among `files`."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._models = {
            p.name: p for p in files if p.suffix == ".krtd" and "old" not in p.parts[-4:-1]
        }
        self._read_model = cache(read_krtd)
        self._rows: dict[str, list[str]] = {}
        for path in files:
            if path.match("*clip*table*.txt"):
                for number, line in enumerate(read_text(path).splitlines(), 1):
                    if (fields := line.split()) and len(fields) != 7:
                        raise InputError(f"{path}, line {number} needs the clip table's 7 fields.")
                    self._rows |= {fields[0]: fields} if fields else {}

    def calibration(self, clip: str) -> Calibration | None:
        if clip not in self._rows:
            return None
        model, camera_set = self._rows[clip][2:4]
        # A camera that is skipped is on patrol, so its one model fits few of its frames.
        if camera_set in ("skip", "IR"):
            return Calibration("", None, "")
        found = self._read_model(self._models[model]) if model in self._models else None
        world = "gym" if clip.endswith(_GYM) else "site" if model.endswith(".krtd") else "indoors"
        return Calibration(camera_set, found, world)


def apply_camera_models(scene: Scene, calibrations: Sequence[Calibration | None]) -> None:
    """Fill in the cameras' `overlaps` and the events' `occurrence` and `place`."""
    known = {c.name: own for c, own in zip(scene.cameras, calibrations, strict=True) if own}
    if not known:
        return
    for camera in scene.cameras:
        camera.overlaps = [
            other.name
            for other in scene.cameras
            if other is not camera and _may_overlap(known.get(camera.name), known.get(other.name))
        ]
    models = {name: own.model for name, own in known.items() if own.model}
    actors = {entity.id: entity for entity in scene.entities if entity.sightings}
    events = [e for e in scene.events if e.actor in actors and e.cameras[0] in models]
    for name, model in models.items():
        _place_events([event for event in events if event.cameras == [name]], actors, model)
    for world in ("site", "gym"):
        own = [event for event in events if known[event.cameras[0]].world == world]
        _join_records(own, actors, models, scene.margin_seconds)


def _may_overlap(one: Calibration | None, other: Calibration | None) -> bool:
    if one is None or other is None:
        return True
    if not (one.world and other.world):  # The infrared and patrolling cameras are outdoors.
        return {one.world, other.world} <= {"", "site"}
    if one.camera_set == other.camera_set:
        return True
    if not one.world == other.world == "site":
        return False
    if one.model is None or other.model is None:
        return True
    return bool((_ground_in_view(one.model) & _ground_in_view(other.model)).any())


@cache
def _ground_in_view(model: CameraModel) -> NDArray[np.bool_]:
    """Return which points of a grid over the site it may show."""
    east, north = np.mgrid[-500:500:4, -500:500:4].reshape(2, -1)
    points = np.c_[east, north, np.zeros(len(east))]
    is_near = np.linalg.norm(points - model.centre, axis=1) < _FARTHEST_METRES
    return np.asarray(model.may_show(points) & is_near)


def _sight_lines(model: CameraModel, boxes: Sequence[Box]) -> tuple[Floats, Floats]:
    """Return the rays to the feet and to the head, scaled to advance a metre along the ground."""
    left, top, right, bottom = (np.array(boxes) * _PICTURE).T
    feet, head = (model.rays(np.c_[(left + right) / 2, edge]) for edge in (bottom, top))
    # A box that the picture cuts off does not end at the feet or the head.
    feet[(bottom > 1065) | (top < 5) | (bottom <= top)] = np.nan
    return feet / np.hypot(*feet.T[:2])[:, None], head / np.hypot(*head.T[:2])[:, None]


def _place_events(
    events: Sequence[Event], actors: Mapping[str, Entity], model: CameraModel
) -> None:
    """Put one clip's events where their actors' feet meet the ground."""
    lines = {}
    for event in events:
        times = np.linspace(event.start, event.end, 5).tolist()
        if None not in (boxes := [_box_at(actors[event.actor], time) for time in times]):
            feet, head = _sight_lines(model, [box for box in boxes if box])
            if np.isfinite(feet).all() and np.isfinite(head).all():
                lines[event.id] = feet, head[:, 2] - feet[:, 2]
    people = [
        np.median(feet[:, 2] * _PERSON_METRES / angle)
        for feet, angle in (
            lines[e.id] for e in events if e.id in lines and e.subject == "a person"
        )
        if _PERSON_METRES / angle.min() <= _PLACED_METRES
    ]
    if not people:
        return
    drop = np.median(people)
    for event in (event for event in events if event.id in lines):
        feet, angle = lines[event.id]
        ranges = drop / feet[:, 2]
        is_person = event.subject == "a person"
        misfit = abs(np.median(ranges * angle) / _PERSON_METRES - 1) if is_person else 0
        if not 0 < ranges.min() <= ranges.max() <= _PLACED_METRES or misfit > _HEIGHT_TOLERANCE:
            continue
        points = model.centre[:2] + ranges[:, None] * feet[:, :2]
        middle = np.median(points, axis=0)
        slip = _BOX_ERROR_PIXELS / model.intrinsics[1, 1] * ranges.max() ** 2 / abs(drop)
        radius = np.linalg.norm(points - middle, axis=1).max() + slip
        radius += 0 if is_person else _VEHICLE_METRES
        event.place = (
            round(float(middle[0]), 2),
            round(float(middle[1]), 2),
            round(float(radius), 2),
        )


def _join_records(
    events: Sequence[Event],
    actors: Mapping[str, Entity],
    models: Mapping[str, CameraModel],
    margin: float,
) -> None:
    """Two records are of one event if their action and times agree, the rays to their actors
    meet, and neither has another such partner in the other's camera."""
    by_action = defaultdict(list)
    for event in events:
        by_action[event.action].append(event)
    pairs = [
        (one, other)
        for alike in by_action.values()
        for one, other in combinations(alike, 2)
        if one.cameras != other.cameras
        if max(abs(one.start - other.start), abs(one.end - other.end)) <= margin
        if _rays_meet(one, other, actors, models)
    ]
    partners = Counter((a.id, b.cameras[0]) for pair in pairs for a, b in (pair, pair[::-1]))
    for one, other in pairs:
        if partners[one.id, other.cameras[0]] == partners[other.id, one.cameras[0]] == 1:
            names = {one.occurrence or one.id, other.occurrence or other.id}
            joined = [
                event for event in by_action[one.action] if (event.occurrence or event.id) in names
            ]
            if len({event.cameras[0] for event in joined}) == len(joined):
                for event in joined:
                    event.occurrence = min(names)


def _rays_meet(
    one: Event, other: Event, actors: Mapping[str, Entity], models: Mapping[str, CameraModel]
) -> bool:
    """Rays can cross by chance, so the actor also has to be equally tall in both pictures."""
    origins, rays, angles = [], [], []
    for event in (one, other):
        model, box = (
            models[event.cameras[0]],
            _box_at(actors[event.actor], (event.start + event.end) / 2),
        )
        if box is None:
            return False
        feet, head = _sight_lines(model, [box])
        origins.append(model.centre)
        rays.append((feet[0] + head[0]) / 2)
        angles.append(head[0, 2] - feet[0, 2])
    if not np.isfinite(rays).all():
        return False
    steps, between = np.stack([rays[0], -rays[1]], axis=1), origins[1] - origins[0]
    ranges = np.linalg.lstsq(steps, between, rcond=None)[0]
    heights = ranges * angles
    is_alike = heights.min() > 1 and heights.max() < min(1.5 * heights.min(), 6)
    miss = np.linalg.norm(steps @ ranges - between)
    return bool(is_alike and miss < _RAY_METRES + _RAY_RADIANS * ranges.sum())


def _box_at(actor: Entity, time: float) -> Box | None:
    return next((seen[0] for stay in actor.sightings if (seen := stay.at(time))), None)

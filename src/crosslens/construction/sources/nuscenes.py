"""The tables of nuScenes and Lyft Level 5. A scene's videos are its keyframes' images."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crosslens.construction.claims import indefinite
from crosslens.construction.graph import Camera, Entity, Event, Scene
from crosslens.construction.sources import Order, laid_out
from crosslens.construction.sources.boxes import Sample, runs, seen_by, sightings
from crosslens.core import InputError
from crosslens.core.errors import join_names
from crosslens.core.files import read_json

Record = dict[str, Any]
Array = NDArray[np.float64]

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_NEAREST_METRES = 0.1
_NOUNS = {
    "construction": "construction vehicle",
    "trafficcone": "traffic cone",
    "pushable_pullable": "cart or bin",
    "debris": "piece of debris",
    "other_vehicle": "special vehicle",
    "emergency": "emergency vehicle",
}
_NO_FRONT = ("traffic cone", "barrier", "cart or bin", "piece of debris", "bicycle rack")
_MOVING = ("moving", "driving", "walking", "running", "turn", "lane_change", "reversing")
_STILL = ("stopped", "parked", "standing", "sitting")


class _Tables:
    def __init__(self, folder: Path, root: Path) -> None:
        self.folder, self.root = folder, root
        self.samples = self._grouped("sample", "scene_token")
        self.boxes = self._grouped("sample_annotation", "sample_token")
        self.calibrations = self._by_token("calibrated_sensor")
        self.sensors = self._by_token("sensor")
        self.instances = self._by_token("instance")
        self.categories = self._by_token("category")
        self.attributes = self._by_token("attribute")
        # Sweeps are nine tenths of the two largest tables, so they are let go at once.
        self.shots: dict[str, dict[str, Record]] = defaultdict(dict)
        for shot in self.read("sample_data"):
            sensor = self.sensors[
                self.calibrations[shot["calibrated_sensor_token"]]["sensor_token"]
            ]
            if shot["is_key_frame"] and sensor["modality"] == "camera":
                self.shots[shot["sample_token"]][sensor["channel"]] = shot
        used = {shot["ego_pose_token"] for shots in self.shots.values() for shot in shots.values()}
        self.egos = {row["token"]: row for row in self.read("ego_pose") if row["token"] in used}

    def read(self, table: str) -> Any:
        return read_json(self.folder / f"{table}.json")

    def _by_token(self, table: str) -> dict[str, Record]:
        return {row["token"]: row for row in self.read(table)}

    def _grouped(self, table: str, link: str) -> dict[str, list[Record]]:
        groups = defaultdict(list)
        for row in self.read(table):
            groups[row[link]].append(row)
        return groups


def scenes(order: Order) -> Iterator[Scene]:
    for folder in _versions(order.root):
        # File names in the tables start from the folder above them.
        with laid_out(folder, "nuScenes"):
            tables = _Tables(folder, folder.parent)
            for row in tables.read("scene"):
                # By time, not by `next`, which points nowhere in a cut-down copy.
                samples = sorted(tables.samples[row["token"]], key=lambda s: s["timestamp"])
                samples = [sample for sample in samples if tables.shots[sample["token"]]]
                if any(tables.boxes[sample["token"]] for sample in samples):
                    yield _scene(str(row["name"]), samples, tables)


def _versions(root: Path) -> list[Path]:
    tables = (f"{above}sample_annotation.json" for above in ("", "*/", "*/*/"))
    found = [path.parent for pattern in tables for path in sorted(root.glob(pattern))]
    # The mini version's scenes are all in the full one, and the test version has no boxes.
    if any(folder.name.endswith("trainval") for folder in found):
        found = [folder for folder in found if not folder.name.endswith(("mini", "test"))]
    return found


def _scene(name: str, samples: Sequence[Record], tables: _Tables) -> Scene:
    # Keyframes are evenly spaced to a few milliseconds, and a list of images has one rate.
    gaps = [b["timestamp"] - a["timestamp"] for a, b in pairwise(samples)]
    fps = max(round(1e6 / statistics.median(gaps)), 1) if gaps else 2
    shots = [tables.shots[sample["token"]] for sample in samples]
    channels = sorted(set.intersection(*map(set, shots)))
    if not channels:
        raise InputError(f"{tables.folder}: no camera has every keyframe of {join_names([name])}.")
    cameras = [
        Camera(
            name=channel,
            images=[str(tables.root / shot[channel]["filename"]) for shot in shots],
            fps=fps,
            start=0.0,
            end=round(len(samples) / fps, 3),
        )
        for channel in channels
    ]

    entities: dict[str, Entity] = {}
    seen: dict[tuple[str, str], list[Sample]] = defaultdict(list)
    states: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for number, sample in enumerate(samples):
        time, rows = round(number / fps, 3), tables.boxes[sample["token"]]
        if not rows:
            continue
        centres = np.array([row["translation"] for row in rows], float)
        rotations = _rotations([row["rotation"] for row in rows])
        # Sizes are width, length, height, but a box's own x axis runs along its length.
        sizes = np.array([row["size"] for row in rows], float)[:, [1, 0, 2]]
        corners = centres[:, None] + (_CORNERS * sizes[:, None]) @ rotations.transpose(0, 2, 1)
        headings = np.arctan2(rotations[:, 1, 0], rotations[:, 0, 0]).round(3).tolist()
        for row, (x, y, z), heading in zip(rows, centres.round(3).tolist(), headings, strict=True):
            token = row["instance_token"]
            if token not in entities:
                category = tables.categories[tables.instances[token]["category_token"]]["name"]
                entities[token] = Entity(id=token, category=_noun(category))
            entity = entities[token]
            entity.pose_times.append(time)
            entity.poses.append((x, y, z, None if entity.category in _NO_FRONT else heading))
            names = " ".join(tables.attributes[token]["name"] for token in row["attribute_tokens"])
            states[token].append((time, _state(names)))
        for channel in channels:
            for at, box, uncovered in _in_view(corners, shots[number][channel], tables):
                # Visibility 1 and 2 are at most 60%, which also counts walls and trees.
                plain = uncovered and rows[at].get("visibility_token") not in ("1", "2")
                seen[rows[at]["instance_token"], channel].append((time, box, plain))

    for (token, channel), boxes in seen.items():
        entities[token].sightings += sightings(channel, boxes, 1.5 / fps, keep_seconds=0)
    return Scene(
        id=name,
        cameras=cameras,
        entities=list(entities.values()),
        events=[event for token in entities for event in _changes(entities[token], states[token])],
        global_ids=True,
        all_entities=True,
        margin_seconds=0.5,
        tick_seconds=1 / fps,
    )


def _in_view(corners: Array, shot: Mapping[str, Any], tables: _Tables) -> Iterator[Any]:
    """Each box that reaches into a picture: its index, its outline, and whether it is uncovered."""
    sensor = tables.calibrations[shot["calibrated_sensor_token"]]
    for frame in tables.egos[shot["ego_pose_token"]], sensor:
        corners = (corners - frame["translation"]) @ _rotations([frame["rotation"]])[0]
    depths = corners[..., 2]
    pixels = corners @ np.array(sensor["camera_intrinsic"], float).T
    # A corner behind the camera is pulled to just in front of it, far out on its own side.
    centre = np.array(sensor["camera_intrinsic"], float)[:2, 2]
    offsets = (pixels[..., :2] - centre * depths[..., None]) / depths.clip(_NEAREST_METRES)[
        ..., None
    ]
    shares = (offsets + centre) / (shot["width"], shot["height"])
    low, high = shares.min(axis=1), shares.max(axis=1)
    (shown,) = np.nonzero((depths.max(axis=1) > 1) & (high > 0).all(1) & (low < 1).all(1))
    low, high, depths = low[shown], high[shown], depths[shown]
    # By its nearest corner, since a long truck hides things that are nearer than its centre.
    in_front = depths.min(axis=1) < depths.min(axis=1)[:, None]
    inner_low, inner_high = low.clip(0, 1), high.clip(0, 1)
    common = np.minimum(inner_high[:, None], inner_high) - np.maximum(inner_low[:, None], inner_low)
    hidden = (common.clip(0).prod(axis=2) * in_front).sum(axis=1)
    uncovered = hidden < 0.3 * (inner_high - inner_low).prod(axis=1)
    boxes = map(tuple, np.hstack([low, high]).tolist())
    return zip(shown.tolist(), boxes, uncovered.tolist(), strict=True)


def _rotations(quaternions: Sequence[Sequence[float]]) -> Array:
    """Matrices from quaternions in the order w, x, y, z."""
    units = np.array(quaternions, float)
    w, x, y, z = (units / np.linalg.norm(units, axis=1, keepdims=True)).T
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.array(rows).transpose(2, 0, 1)


def _noun(category: str) -> str:
    """`human.pedestrian.adult` is a pedestrian. The third level is too fine to see."""
    name = category.split(".")[:2][-1]
    return _NOUNS.get(name, name.replace("_", " "))


def _state(attributes: str) -> str:
    if any(word in attributes for word in _MOVING):
        return "starts moving"
    return "comes to a stop" if any(word in attributes for word in _STILL) else ""


def _changes(entity: Entity, states: Sequence[tuple[float, str]]) -> Iterator[Event]:
    """The only activities that the tables have: the changes between moving and standing still."""
    for (before, since, start), (after, end, until) in pairwise(runs(states)):
        cameras, clear = seen_by(entity, start, end)
        if before and after and cameras:
            yield Event(
                id=f"{entity.id}/{end}",
                subject=indefinite(entity.category),
                action=after,
                start=start,
                end=end,
                actor=entity.id,
                cameras=cameras,
                # A state that lasts one keyframe is as likely a slip as a stop.
                clear=clear and since < start and end < until,
            )

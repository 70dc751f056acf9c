"""MEVA's KPF files: the activities, types and boxes of one clip."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from crosslens.construction.graph import Box
from crosslens.core import InputError
from crosslens.core.files import read_text

_MOST_BRACKETS = 2000
"""In one line. YAML's parser recurses, and no activity has hundreds of actors."""
_NUMBER = r"(-?\d{1,9}(?:\.\d{1,20})?)"
_ID, _FRAME = (re.compile(rf"{key}['\"]?: *['\"]?(\d{{1,30}})") for key in ("id1", "ts0"))
_BOX = re.compile(rf"g0['\"]?: *['\"]?{_NUMBER} +{_NUMBER} +{_NUMBER} +{_NUMBER}")

_NO_ACTIVITY = "empty_37"
"""This marks a clip in which none of the activities happens."""
_BOX_STEP = 15

ACTIONS = {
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
    "person_sits_down": "sits down",
    "person_stands_up": "stands up",
    "person_steals_object": "steals an object",
    "person_talks_on_phone": "talks on a phone",
    "person_talks_to_person": "talks to another person",
    "person_texts_on_phone": "texts on a phone",
    "person_transfers_object": "hands an object to another",
    "person_unloads_vehicle": "unloads a vehicle",
    "vehicle_drops_off_person": "drops off a person",
    "vehicle_makes_u_turn": "makes a U-turn",
    "vehicle_picks_up_person": "picks up a person",
    "vehicle_reverses": "reverses",
    "vehicle_starts": "starts moving",
    "vehicle_stops": "stops",
    "vehicle_turns_left": "turns left",
    "vehicle_turns_right": "turns right",
}
"""MEVA's 37 activities, each in the words that questions use."""


class Activity(NamedTuple):
    id: str
    name: str
    first_frame: int
    last_frame: int
    tracks: list[str]
    is_good: bool


def read_activities(path: Path) -> Iterator[Activity]:
    for number, (where, record) in enumerate(_read_records(path, "act")):
        try:
            if (name := _likeliest(record["act2"])) == _NO_ACTIVITY:
                continue
            frames = [int(frame) for span in record["timespan"] for frame in span["tsr0"]]
            first, last = min(frames), max(frames)
            tracks = [str(actor["id1"]) for actor in record.get("actors") or ()]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{where} needs an act2, a timespan with tsr0, and actors with id1, as KPF has "
                "them."
            ) from error
        if name not in ACTIONS:
            raise InputError(
                f"{where}: {name!r} is not one of MEVA's 37 activities. If it is an older name, "
                "replace it as MEVA's documents/activity-name-mapping.csv says. For activities of "
                "your own, use the source `tracks`."
            )
        is_good = record.get("src_status") != "not_good"
        yield Activity(f"{number}:{record.get('id2')}", name, first, last, tracks, is_good)


def read_types(path: Path) -> dict[str, str]:
    """Return each track's class."""
    classes = {}
    for where, record in _read_records(path, "types"):
        try:
            classes[str(record["id1"])] = _likeliest(record["cset3"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{where} needs an id1 and a cset3, as KPF has them.") from error
    return classes


def read_boxes(path: Path, frames: Collection[int]) -> dict[str, dict[int, Box]]:
    """Return each track's boxes in pixels, at these frames and twice a second.

    Boxes are nearly all of MEVA's bytes, and YAML is slow, so the three fields that are needed
    are picked out of each line.
    """
    boxes: dict[str, dict[int, Box]] = defaultdict(dict)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        frame = _FRAME.search(line)
        is_skipped = frame and int(frame[1]) % _BOX_STEP and int(frame[1]) not in frames
        if is_skipped or "meta" in line or "geom" not in line:
            continue
        track, box = _ID.search(line), _BOX.search(line)
        if not (frame and track and box):
            raise InputError(f"{path}, line {number} needs an id1, a ts0 and a g0, on one line.")
        left, top, right, bottom = map(float, box.groups())
        boxes[track[1]][int(frame[1])] = left, top, right, bottom
    return boxes


def _read_records(path: Path, kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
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

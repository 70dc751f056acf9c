"""From boxes frame by frame to the graph's sightings, and the events that they imply."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from crosslens.construction.claims import indefinite
from crosslens.construction.graph import Box, Camera, Entity, Event, Sighting

Sample = tuple[float, Box, bool]
"""A time, a box, and whether it is uncovered."""

_SMALLEST = 0.04
"""The share of the picture's height below which a thing is hard to make out in a shrunk frame."""
_NEAR_BORDER = 0.1
_SIDES = ("at the left", "in the middle", "at the right")


def sightings(
    camera: str, samples: Sequence[Sample], bridge_seconds: float, keep_seconds: float = 0.2
) -> list[Sighting]:
    """One entity's samples in time order, cut wherever a gap is over `bridge_seconds`.

    Boxes are stored `keep_seconds` apart, which is close enough to interpolate between.
    """
    cuts = [n for n in range(1, len(samples)) if samples[n][0] - samples[n - 1][0] > bridge_seconds]
    stays = (samples[first:stop] for first, stop in pairwise((0, *cuts, len(samples))))
    return [_sighting(camera, stay, keep_seconds) for stay in stays if stay]


def _sighting(camera: str, samples: Sequence[Sample], keep_seconds: float) -> Sighting:
    times: list[float] = []
    boxes, clear = [], []
    for time, box, uncovered in samples:
        needed = 0.002 if time == samples[-1][0] else keep_seconds - 0.002
        if not times or time - times[-1] > needed:
            left, top, right, bottom = (round(min(max(edge, 0.0), 1.0), 3) for edge in box)
            inside = (right - left) * (bottom - top) >= 0.7 * (box[2] - box[0]) * (box[3] - box[1])
            times.append(round(time, 3))
            boxes.append((left, top, right, bottom))
            clear.append(uncovered and inside and bottom - top >= _SMALLEST)
    return Sighting(camera=camera, times=times, boxes=boxes, clear=clear)


def covered(box: Box, nearer: Iterable[Box]) -> float:
    """At most how much of a box the nearer ones hide."""
    hidden = sum(
        max(min(box[2], other[2]) - max(box[0], other[0]), 0)
        * max(min(box[3], other[3]) - max(box[1], other[1]), 0)
        for other in nearer
    )
    return hidden / max((box[2] - box[0]) * (box[3] - box[1]), 1e-9)


def seen_by(entity: Entity, start: float, end: float) -> tuple[list[str], bool]:
    """The cameras that show an entity in a span, the clearest first, and whether that one shows
    it clearly throughout."""
    shares: dict[str, float] = {}
    for stay in entity.sightings:
        if stay.times[0] <= end and stay.times[-1] >= start:
            seen = [stay.at(start + (end - start) * step / 4) for step in range(5)]
            share = sum(bool(found and found[1]) for found in seen) / len(seen)
            shares[stay.camera] = shares.get(stay.camera, 0) + share
    cameras = sorted(shares, key=shares.__getitem__, reverse=True)
    return cameras, bool(cameras) and shares[cameras[0]] == 1


def runs(states: Sequence[tuple[float, str]]) -> Iterator[tuple[str, float, float]]:
    """Timed states merged into intervals: each state with its first and last time."""
    for state, group in groupby(states, key=lambda timed: timed[1]):
        times = [time for time, _ in group]
        yield state, times[0], times[-1]


def passages(
    entity: Entity,
    cameras: Mapping[str, Camera],
    *,
    is_predicted: bool = False,
    with_sides: bool = True,
) -> Iterator[Event]:
    """Yield an entity's comings and goings in each picture, for tracks that have no actions.

    A track that `is_predicted` may start or end anywhere because the tracker lost its object, so
    only those near the picture's border are beyond doubt.
    """
    for number, stay in enumerate(entity.sightings):
        camera = cameras[stay.camera]
        # Something that is there for a moment, or is never clear, may well go unnoticed.
        plain = stay.times[-1] - stay.times[0] >= 1 and any(stay.clear)
        for verb, at, edge in (
            ("comes into", 0, camera.known_start),
            ("goes out of", -1, camera.end),
        ):
            time, box = stay.times[at], stay.boxes[at]
            if abs(time - edge) < 1.5 / camera.fps:
                continue
            middle = (box[0] + box[2]) / 2
            # Near a border it counts on both sides, but is named on neither.
            sides = sorted({min(max(int((middle + by) * 3), 0), 2) for by in (-0.05, 0.05)})
            is_inside = min(box[0], box[1], 1 - box[2], 1 - box[3]) > _NEAR_BORDER
            is_sure = plain and abs(time - edge) >= 1 and not (is_predicted and is_inside)
            places = {side: _SIDES[side] for side in sides} if with_sides else {0: ""}
            for side, place in places.items():
                yield Event(
                    id=f"{entity.id}/{number}/{verb} {side}",
                    subject=indefinite(entity.category),
                    action=f"{verb} view {place}".rstrip(),
                    start=time,
                    end=time,
                    actor=entity.id,
                    cameras=[stay.camera],
                    clear=is_sure and len(places) == 1,
                )

"""What the sampled frames of some cameras are sure to catch."""

import math
from bisect import bisect_left, bisect_right
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from crosslens.construction.budget import frame_rate
from crosslens.construction.graph import Box, Entity, Event, Sighting

if TYPE_CHECKING:
    from crosslens.construction.index import IndexedScene, Showing


class Seen(NamedTuple):
    entity: Entity
    box: Box
    clear: bool


class Cut(NamedTuple):
    start: float
    end: float
    cameras: tuple[str, ...]
    spare: str
    """A camera whose events are never named, so that not all that are shown are needed."""


class Shot:
    """Some cameras over one span. They all run throughout, and share the frame budget evenly."""

    def __init__(self, footage: "IndexedScene", cut: Cut) -> None:
        self.footage, self.cut = footage, cut
        self.start, self.end, self.cameras, self.spare = start, end, cameras, _ = cut
        share = footage.budget.frames // max(len(cameras), 1)
        self.gap = (end - start) / (share - 1) if share > 1 else math.inf
        """The seconds from one sampled frame to the next."""
        self.margin = max(footage.margin, self.gap)
        """A viewer can tell which of two times is the earlier if they differ by more than this."""
        self._shown: dict[str, bool] = {}

    @property
    def octave(self) -> int:
        """Roughly how long it is, which the frames' times tell a model."""
        return round(math.log2(self.end - self.start))

    @cached_property
    def events(self) -> list[Event]:
        """All that may be seen in it, if only in part."""
        return self.footage.events_near(self.start, self.end, self.cameras)

    def shows(self, event: Event) -> bool:
        """Whether two frames are sure to show an event, with its actor large enough."""
        if event.id not in self._shown:
            camera = event.cameras[0] if event.cameras else ""
            self._shown[event.id] = self._catches(self.footage.showing(event), camera)
        return self._shown[event.id]

    def _catches(self, showing: "Showing | None", camera: str) -> bool:
        """Two samples fall on any run of frames that is twice as long as the longest step between
        samples. That holds wherever the samples lie, and so under any larger budget too."""
        if showing is None or camera not in ("", *self.cameras) or self.gap == math.inf:
            return False
        for name in [camera] if camera else self.cameras:
            own = self.footage.cameras[name]
            fps = frame_rate(own)
            first = math.ceil((max(showing.start, self.start) - own.start - 0.001) * fps)
            last = math.floor((min(showing.end, self.end - 1 / fps) - own.start + 0.001) * fps)
            if last - first + 1 < 2 * (math.floor(self.gap * fps + 1e-6) + 1):
                return False
        return True

    def holds(self, event: Event) -> bool:
        """Whether an event lies within it from start to end, and its frames show it."""
        if event.start < self.start or self.end < event.end:
            return False
        # Something as brief as coming into view would be missed on the first or last frame.
        edge = min(self.footage.margin, 1)
        is_inside = self.start <= event.end - edge and event.start + edge <= self.end
        return is_inside and self.shows(event)

    def precedes(self, earlier: Event, later: Event) -> bool:
        """Whether the frames leave no doubt that one event is over before the other begins."""
        is_over = earlier.end + self.footage.margin <= later.start
        return is_over and earlier.start + self.gap < later.start

    def witnesses(self, event: Event) -> frozenset[str]:
        """Return its cameras that show an event, or one that may be the same under another id."""
        return self.footage.witnesses(event).intersection(self.cameras)

    def stays(self, entity: Entity, start: float, end: float) -> list[Sighting]:
        """Return an entity's sightings in its cameras that may reach into a span."""
        start, end = start - self.footage.margin, end + self.footage.margin
        shown = (stay for stay in entity.sightings if stay.camera in self.cameras)
        return [stay for stay in shown if stay.times[0] <= end and stay.times[-1] >= start]

    def boxes(self, event: Event) -> list[Box]:
        """Return where an event's actor is meanwhile, in its clearest camera."""
        actor = self.footage.entities.get(event.actor)
        start, end = max(event.start, self.start), min(event.end, self.end)
        return [
            box
            for stay in (actor.sightings if actor else ())
            if [stay.camera] == event.cameras[:1]
            for box in stay.boxes[bisect_left(stay.times, start) : bisect_right(stay.times, end)]
        ]

    @cached_property
    def pictures(self) -> dict[str, list[Seen]]:
        """What each camera shows at the start."""
        found: dict[str, list[Seen]] = {camera: [] for camera in self.cameras}
        for entity in self.footage.scene.entities:
            for stay in entity.sightings:
                if stay.camera in found and (seen := stay.at(self.start)):
                    is_clear = seen[1] and self.footage.is_legible(stay.camera, seen[0])
                    found[stay.camera].append(Seen(entity, seen[0], is_clear))
        return found

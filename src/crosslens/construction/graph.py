"""The scene graph: what every source is imported into, and all that questions are made from.

Times are seconds on the scene's one clock. Boxes are shares of the picture's width and height.
Positions are metres, with z up, and headings are radians anticlockwise from the x axis.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import orjson

from crosslens.core import InputError, Video
from crosslens.core.disk import write_atomically
from crosslens.core.files import parse_as, parse_json

FORMAT = 1
GRAPH_FILE = "scenes.jsonl"
MOST_SECONDS = 7 * 24 * 3600

Box = tuple[float, float, float, float]
"""Left, top, right, bottom."""
Pose = tuple[float, float, float, float | None]
"""x, y, z and the heading, which a thing with no front does not have."""


@dataclass(slots=True, kw_only=True)
class Camera:
    name: str
    video: str = ""
    """An absolute path, or one relative to the benchmark's folder. Empty with `images`."""
    is_folder: bool = False
    """Whether `video` is a folder of images, which has no rate but `fps`."""
    images: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """Consecutive recordings that play as one video, which `video` then only names."""
    fps: float = 0
    """It is 0 where the source does not say."""
    size: tuple[int, int] | None = None
    """The picture's width and height, which decide how many pixels an actor is sent with."""
    site: str = ""
    """Where it stands. A question prefers the cameras of one site."""
    overlaps: list[str] | None = None
    """The cameras that may show some of the same ground, where the source knows them."""
    start: float
    """When its first frame was taken, which makes this its offset."""
    annotated_from: float | None = None
    """When its annotations begin, if that is later. No question shows anything earlier."""
    end: float
    gaps: list[tuple[float, float]] = field(default_factory=list)
    """From when to when it recorded nothing, between one file and the next, in order."""
    projection: list[list[float]] | None = None
    """For a fixed, calibrated camera: the 3x4 matrix from positions to shares of the picture."""

    def __post_init__(self) -> None:
        if not -MOST_SECONDS <= self.start <= self.end <= MOST_SECONDS:
            raise ValueError(
                f"{self.name} cannot run from {self.start:g} to {self.end:g} s. A scene's clock "
                f"starts near 0 and runs for at most {MOST_SECONDS:,} s."
            )

    @property
    def known_start(self) -> float:
        return self.start if self.annotated_from is None else self.annotated_from

    def has_gap(self, start: float, end: float) -> bool:
        """Tell whether it recorded nothing at some time from `start` to `end`."""
        at = bisect_right(self.gaps, start, key=lambda gap: gap[1])
        return at < len(self.gaps) and self.gaps[at][0] <= end

    def locate(self, folder: Path) -> Video:
        """Return its whole video, for a benchmark in `folder`."""
        images, files = (tuple(str(folder / p) for p in own) for own in (self.images, self.files))
        path = (*images, *files, str(folder / self.video))[0]
        fps = self.fps if images or self.is_folder else 1.0
        return Video(path, images, fps, files=files, square_pixels=True)


@dataclass(slots=True, kw_only=True)
class Sighting:
    """One unbroken stay of an entity in one camera's picture."""

    camera: str
    times: list[float]
    boxes: list[Box]
    clear: list[bool]
    """Whether it is large and uncovered enough to be asked about. If not, it may still be seen."""

    def __post_init__(self) -> None:
        if not 0 < len(self.times) == len(self.boxes) == len(self.clear):
            raise ValueError("A sighting needs one box and one `clear` for each of its times.")

    def at(self, time: float) -> tuple[Box, bool] | None:
        """The box, between the two nearest that are stored, and whether both are clear."""
        if not self.times[0] <= time <= self.times[-1]:
            return None
        after = bisect_left(self.times, time)
        if self.times[after] == time:
            return self.boxes[after], self.clear[after]
        share = (time - self.times[after - 1]) / (self.times[after] - self.times[after - 1])
        pairs = zip(self.boxes[after - 1], self.boxes[after], strict=True)
        left, top, right, bottom = (a + share * (b - a) for a, b in pairs)
        return (left, top, right, bottom), self.clear[after - 1] and self.clear[after]


@dataclass(slots=True, kw_only=True)
class Entity:
    id: str
    category: str
    """A singular noun, such as `car`."""
    label: str = ""
    """Its appearance as a noun phrase, such as `the red cube`."""
    model_labelled: bool = False
    sightings: list[Sighting] = field(default_factory=list)
    pose_times: list[float] = field(default_factory=list)
    poses: list[Pose] = field(default_factory=list)

    def __post_init__(self) -> None:
        if len(self.pose_times) != len(self.poses):
            raise ValueError("An entity needs one pose for each of its `pose_times`.")

    def pose_at(self, time: float) -> Pose | None:
        """The pose stored for this instant. Poses are never interpolated."""
        at = bisect_left(self.pose_times, time - 0.002)
        found = at < len(self.poses) and self.pose_times[at] <= time + 0.002
        return self.poses[at] if found else None


@dataclass(slots=True, kw_only=True)
class Event:
    id: str
    subject: str
    """Who acts, such as `a person`. Empty where `action` is a whole clause."""
    action: str
    """The rest of the clause, such as `opens a door`."""
    start: float
    end: float
    actor: str = ""
    """The entity's id, if it is known."""
    cameras: list[str] = field(default_factory=list)
    """All that show it, the clearest first. Empty where the source does not say."""
    best_camera: str = ""
    """The view that the source's annotators preferred."""
    clear: bool = True
    """A doubtful event is never named, but no option that it could make true is called false."""
    model_labelled: bool = False
    occurrence: str = ""
    """With local ids, the records that several cameras have of one real event share this."""
    place: tuple[float, float, float] | None = None
    """Where it happens on the ground: x, y and a radius that covers movement and error."""

    def __post_init__(self) -> None:
        if not -MOST_SECONDS <= self.start <= self.end <= MOST_SECONDS:
            raise ValueError(f"An event cannot run from {self.start:g} to {self.end:g} s.")


@dataclass(slots=True, kw_only=True)
class Scene:
    id: str
    group: str = ""
    """The id of a scene with the same footage, with which it stays in any split."""
    cameras: list[Camera]
    entities: list[Entity] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    global_ids: bool
    """Whether an entity keeps its id across cameras, so that each real event is stored once."""
    all_entities: bool = False
    """Whether everything of the annotated categories has boxes, so that absence can be claimed."""
    all_events: bool = True
    """Whether every occurrence of each action is annotated, and not only those of known actors."""
    countable: bool = True
    """Whether the tracks are known to be complete. If not, no key holds a count."""
    margin_seconds: float
    """How far an event's ends may be off, through annotation and clock error together."""
    tick_seconds: float = 0.5
    """Questions start and end on multiples of this."""
    layout: str = ""
    """What a viewer has to be told to place things in space."""
    format: int = FORMAT

    def __post_init__(self) -> None:
        if not self.cameras or len({camera.name for camera in self.cameras}) < len(self.cameras):
            raise ValueError("A scene needs at least one camera, and each needs its own name.")

    def keep_cameras(self, names: Collection[str]) -> "Scene":
        """Return the scene as it would be if only these cameras had been there."""
        entities = [
            replace(entity, sightings=[s for s in entity.sightings if s.camera in names])
            for entity in self.entities
        ]
        events = [
            replace(event, cameras=own)
            for event in self.events
            if (own := [name for name in event.cameras if name in names]) or not event.cameras
        ]
        cameras = [camera for camera in self.cameras if camera.name in names]
        return replace(self, cameras=cameras, entities=entities, events=events)


def relation(subject: Pose, reference: Pose) -> tuple[float, float | None]:
    """The distance on the ground, and the bearing in degrees in the reference's own frame.

    0 is straight ahead of the reference and 90 is to its left.
    """
    east, north, heading = subject[0] - reference[0], subject[1] - reference[1], reference[3]
    bearing = None if heading is None else math.degrees(math.atan2(north, east) - heading) % 360
    return math.hypot(east, north), bearing


def write_graph(folder: Path, scenes: Iterable[Scene]) -> None:
    with write_atomically(folder / GRAPH_FILE) as file:
        for scene in scenes:
            file.write(orjson.dumps(scene, option=orjson.OPT_APPEND_NEWLINE))


def read_graph(folder: Path) -> dict[str, Scene]:
    path, scenes = folder / GRAPH_FILE, {}
    try:
        with path.open(encoding="utf-8") as file:
            for number, line in enumerate(file, 1):
                where = f"{path}, line {number}"
                record = parse_json(line, where)
                if not isinstance(record, dict) or record.get("format") != FORMAT:
                    raise InputError(
                        f"{where} is not a scene in format {FORMAT}, which this crosslens reads."
                    )
                scene = parse_as(Scene, record, where)
                scenes[scene.id] = scene
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"Cannot read the scene graph {path} ({error}). "
            "Give a folder that `crosslens generate` wrote."
        ) from error
    return scenes

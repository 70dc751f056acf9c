"""A user's table of events: who does what, when, and in which camera."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from crosslens.construction.claims import indefinite
from crosslens.construction.graph import MOST_SECONDS, Entity, Event
from crosslens.construction.sources.manifest import CameraEntry, Manifest, camera_name
from crosslens.construction.sources.steps import Phrases
from crosslens.core.errors import BadRows, unknown
from crosslens.core.files import TIME_SYNONYMS, Row, each_row, read_rows
from crosslens.core.values import id_text, plain_words
from crosslens.media.daytimes import DaytimeParser, clocks_agree, find_clock_times

_REQUIRED = ("action", "start", "end")
_OPTIONAL = ("camera", "actor", "who")
_SYNONYMS = {
    **TIME_SYNONYMS,
    **dict.fromkeys(("event", "activity"), "action"),
    **dict.fromkeys(("cam", "camera_name", "camera_id", "video", "view"), "camera"),
    **dict.fromkeys(("track", "track_id", "actor_id"), "actor"),
    **dict.fromkeys(("person", "subject"), "who"),
}
_DETERMINED = re.compile(
    r"(?:an?|the|some(?:one|body|thing)?|\d+|one|two|three|four|five|six|seven|eight|nine|ten"
    r"|both|several|many|all|another|each|every(?:one|body)?|no(?:body)?|his|her|their)(?: |$)"
)
_PLURAL = re.compile(r"\b(?:people|men|women|children|staff|police|\w+[^\Wsu](?<!i)(?<!ga)s)$")
_AFTER_NOUN = re.compile(r" (?:in|with|on|at|of|from|by|near|behind|who|that|\w{2,}ing(?= ))\b.*")
_NOUN = re.compile(
    r"(?:(?:wo)?m[ae]n|person|people|boy|girl|child|children|kid|baby|lady|staff|police|guard"
    r"|courier|driver|worker|customer|visitor|pedestrian|cyclist|cook|waiter|waitress|nurse|officer"
    r"|player|operator|robot|car|van|truck|bus|bike|bicycle|forklift|vehicle|dog|cat)s?"
)


class Extent(NamedTuple):
    """How long a camera's video runs, and when in it nothing was recorded."""

    seconds: float
    gaps: Sequence[tuple[float, float]]
    start: float | None = None
    """The date and time at which its files' names say that it starts."""


def entity_id(manifest: Manifest, camera: str, track: str) -> str:
    return track if manifest.global_ids else f"{camera}/{track}"


def read_events(
    path: Path, manifest: Manifest, entities: Mapping[str, Entity], extents: Mapping[str, Extent]
) -> list[Event]:
    """Return the table's events. Its `who` becomes the label of a tracked actor."""
    cameras = _by_any_name(manifest.cameras)
    spellings: dict[str, str] = {}  # "the Guard" must not become a second person
    phrases, is_alone = Phrases(), len(manifest.cameras) == 1
    ends = [each.offset + extents[each.name].seconds for each in manifest.cameras]

    rows = read_rows(path, _OPTIONAL, _REQUIRED, _SYNONYMS)
    names_cameras = any(str(row.get("camera") or "").strip() for row in rows)

    daytimes = DaytimeParser()
    in_lower_case = {word for row in rows for word in str(row.get("who")).split() if word.islower()}

    def build(row: Row) -> Event:
        camera = _camera(row, cameras) or (manifest.cameras[0] if is_alone else None)
        if names_cameras and camera is None:
            raise row.error(
                "camera", "Name one in every row or in none. Merged cells are saved as empty ones."
            )
        start, end = _read_times(row, camera, manifest, extents, daytimes)
        if not -MOST_SECONDS / 2 <= start <= end <= MOST_SECONDS / 2 or (camera and start < 0):
            raise row.error("end", f"An event cannot run from {start:g} to {end:g} s of a video.")
        if start > (last := extents[camera.name].seconds if camera else max(ends)):
            footage = camera.name if camera else "the footage"
            raise row.error(
                "start",
                f"It is {start:g} s, but {footage} ends at {last:g} s. Give seconds or m:ss. "
                "A time of day has to lie within files whose names hold their date and time.",
            )
        if camera:
            _refuse_unrecorded(row, start, end, camera.name, extents[camera.name])
        actor = _actor(row, camera, manifest, entities)
        who = " ".join(unicodedata.normalize("NFC", str(row.get("who") or "")).split())
        if who.isdecimal():
            raise row.error("who", "It tells how someone looks. Put ids in a column named actor.")
        who = who if _is_name(who, in_lower_case) else _add_article(_clause(who))
        who = spellings.setdefault(plain_words(who), who.rstrip("."))
        if (entity := entities.get(actor)) and who.startswith("the "):
            entity.label = entity.label or who
        offset = camera.offset if camera else 0
        return Event(
            id=f"{path.name}, {row.where.rpartition(', ')[2]}",
            subject=who or (indefinite(entity.category) if entity else "someone"),
            action=_clause(phrases.usual(row.read("action", str).replace("_", " "))),
            start=round(start + offset, 3),
            end=round(end + offset, 3),
            actor=actor,
            cameras=[camera.name] if camera else [],
        )

    events = each_row(rows, build)
    if daytimes.doubts:
        raise BadRows(daytimes.doubts, events)
    return events


def _read_times(
    row: Row,
    camera: CameraEntry | None,
    manifest: Manifest,
    extents: Mapping[str, Extent],
    daytimes: DaytimeParser,
) -> list[float]:
    """Return an event's start and end in its camera's video, or else on the shared clock."""
    times = [row.seconds(field) for field in ("start", "end")]
    offsets = {camera.name: 0.0} if camera else {c.name: c.offset for c in manifest.cameras}
    starts = [start for name in offsets if (start := extents[name].start) is not None]
    written = find_clock_times([row["start"], row["end"]], times)
    if not written or len(starts) < len(offsets):
        return times
    base = min(offsets.values())
    length = max(offset + extents[name].seconds for name, offset in offsets.items()) - base
    if not (placed := daytimes.place(written, min(starts), length, row, "start")):
        return times
    if placed.keys() != set(times):
        raise row.error("start", "Only one of its times is a time of day. Write both in one way.")
    if not clocks_agree(starts, list(offsets.values())):
        raise row.error(
            "start",
            "It is a time of day, but the cameras' offsets differ from those in their files' "
            "names. Name the camera by whose clock it goes.",
        )
    return [max(placed[time], 0) + base for time in times]


def _refuse_unrecorded(row: Row, start: float, end: float, camera: str, extent: Extent) -> None:
    for first, last in extent.gaps:
        if first <= start and end < last:
            raise row.error(
                "start",
                f"{camera} recorded nothing from {first:g} to {last:g} s. Times count from the "
                "start of its first file, with the gaps between its files.",
            )


def _is_name(who: str, in_lower_case: Set[str]) -> bool:
    """Tell "Mia" or "Mia's dog" from "Courier" or "Old man", since any cell may have a capital."""
    if not who[:1].isupper() or _DETERMINED.match(who.lower()):
        return False
    if re.match(r"(?:Mrs?|Ms|Dr|Prof)\b", who):
        return True
    words = re.split(r"['’]s\b", who.rstrip("."))[0].split()
    words = words[: len(_AFTER_NOUN.sub("", who.lower()).split())]
    if not all(word[0].isupper() or word == "and" for word in words):
        return False
    return not (words[-1].lower() in in_lower_case or _NOUN.fullmatch(words[-1].lower()))


def _add_article(who: str) -> str:
    """Make "man in black" a phrase for a sentence, and leave "two people" or "workers" alone."""
    if not who[:1].islower() or _DETERMINED.match(who):
        return who
    return who if _PLURAL.search(_AFTER_NOUN.sub("", who.rstrip("."))) else indefinite(who)


def _by_any_name(cameras: Sequence[CameraEntry]) -> dict[str, CameraEntry]:
    """A camera goes by its name, or by its video's if no other's is alike."""
    files = Counter(camera.video.name.casefold() for camera in cameras)
    by_file = {name: c for c in cameras if files[name := c.video.name.casefold()] == 1}
    return by_file | {camera.name.casefold(): camera for camera in cameras}


def _camera(row: Row, cameras: Mapping[str, CameraEntry]) -> CameraEntry | None:
    if not str(row.get("camera") or "").strip():
        # Left unread, such a column would leave its times without their camera's offset.
        for column in row.keys() - {*_REQUIRED, *_OPTIONAL}:
            if str(row[column]).casefold() in cameras and not str(row[column]).isdecimal():
                raise row.error(column, "It names a camera. Call that column camera.")
        return None
    name = camera_name(row["camera"])
    if name.casefold() not in cameras:
        raise row.error("camera", str(unknown("camera", name, (c.name for c in cameras.values()))))
    return cameras[name.casefold()]


def _actor(
    row: Row, camera: CameraEntry | None, manifest: Manifest, entities: Mapping[str, Entity]
) -> str:
    if row.get("actor") is None:
        return ""
    track = id_text(row["actor"])
    actor = entity_id(manifest, camera.name if camera else "", track)
    if actor not in entities and (camera.tracks if camera else entities):
        raise row.error(
            "actor",
            f"No track has the id {track!r}. Give a track's id with its camera, and put a "
            "description in the column `who`.",
        )
    return actor


def _clause(text: str) -> str:
    """Text for the middle of a sentence. Capitals inside it, as in `the UPS driver`, stay."""
    if text.isupper() or text.istitle():
        return text.lower()
    return text if text[1:2].isupper() else text[:1].lower() + text[1:]


def merge_events(events: list[Event], margin: float) -> list[Event]:
    """Return one event for all the rows in which cameras saw the same actor do the same thing."""
    kept: list[Event] = []
    going: list[Event] = []
    for event in sorted(events, key=lambda event: event.start):
        going = [earlier for earlier in going if event.start <= earlier.end + margin]
        earlier = next((earlier for earlier in going if _same(earlier, event)), None)
        if earlier is None:
            kept.append(event)
            going.append(event)
            continue
        if not (event.actor and earlier.actor):  # Then one camera's two rows may be two people.
            earlier.clear &= set(event.cameras).isdisjoint(earlier.cameras)
        earlier.end = max(earlier.end, event.end)
        earlier.cameras += [name for name in event.cameras if name not in earlier.cameras]
    return kept


def _same(one: Event, other: Event) -> bool:
    identified = one.actor and other.actor
    same_actor = one.actor == other.actor if identified else one.subject == other.subject
    return same_actor and one.action == other.action

"""A user's table of events: who does what, when, and in which camera."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from crosslens.construction.claims import indefinite
from crosslens.construction.graph import MOST_SECONDS, Entity, Event
from crosslens.construction.sources.manifest import CameraEntry, Manifest, camera_name
from crosslens.construction.sources.steps import Phrases
from crosslens.core.errors import unknown
from crosslens.core.files import TIME_SYNONYMS, Row, each_row, read_rows
from crosslens.core.values import id_text, plain_words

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


class Extent(NamedTuple):
    """How long a camera's video runs, and when in it nothing was recorded."""

    seconds: float
    gaps: Sequence[tuple[float, float]]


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

    def build(row: Row) -> Event:
        camera = _camera(row, cameras) or (manifest.cameras[0] if is_alone else None)
        if names_cameras and camera is None:
            raise row.error(
                "camera", "Name one in every row or in none. Merged cells are saved as empty ones."
            )
        start, end = (row.seconds(field) for field in ("start", "end"))
        if not -MOST_SECONDS / 2 <= start <= end <= MOST_SECONDS / 2 or (camera and start < 0):
            raise row.error("end", f"An event cannot run from {start:g} to {end:g} s of a video.")
        if start > (last := extents[camera.name].seconds if camera else max(ends)):
            footage = camera.name if camera else "the footage"
            raise row.error(
                "start",
                f"It is {start:g} s, but {footage} ends at {last:g} s. Give seconds or m:ss.",
            )
        if camera:
            _refuse_unrecorded(row, start, end, camera.name, extents[camera.name])
        actor = _actor(row, camera, manifest, entities)
        who = _clause(" ".join(unicodedata.normalize("NFC", str(row.get("who") or "")).split()))
        if who.isdecimal():
            raise row.error("who", "It tells how someone looks. Put ids in a column named actor.")
        who = _add_article(who)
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

    return each_row(rows, build)


def _refuse_unrecorded(row: Row, start: float, end: float, camera: str, extent: Extent) -> None:
    for first, last in extent.gaps:
        if first <= start and end < last:
            raise row.error(
                "start",
                f"{camera} recorded nothing from {first:g} to {last:g} s. Times count from the "
                "start of its first file, with the gaps between its files.",
            )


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
    return text.lower() if text.isupper() or text.istitle() else text[:1].lower() + text[1:]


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

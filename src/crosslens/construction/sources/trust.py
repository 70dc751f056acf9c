"""What a scene's tracks can be trusted for, given what the user says and what the files show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crosslens.construction.sources.doubts import doubt_unsure_boxes, find_seams, find_short_reach
from crosslens.construction.sources.event_table import entity_id
from crosslens.construction.sources.manifest import CameraEntry, Manifest
from crosslens.construction.sources.marks import Track, Tracks
from crosslens.core.progress import notify

_MOST_BROKEN = 0.2
"""Where a larger share of tracks is seen to be broken, others will be broken unseen."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Trust:
    """The fields that a `Scene` has too mean the same there."""

    is_predicted: bool
    """Whether the tracks are a tracker's output."""
    positions: bool
    """Whether the boxes are known to be in their pictures' pixels."""
    seams: Mapping[tuple[str, str], Sequence[float]]
    """By entity and camera, the times at which only its id may have come or gone."""
    global_ids: bool
    all_entities: bool
    all_events: bool
    countable: bool


def weigh_tracks(manifest: Manifest, files: Sequence[Tracks]) -> Trust:
    """Put in doubt the tracks that deserve it, and tell the user what that rules out."""
    tracked = [pair for pair in zip(manifest.cameras, files, strict=True) if pair[1].tracks]

    def tell(message: str) -> None:
        notify(f"{manifest.path.name}: {message}")

    if unsure := sum(doubt_unsure_boxes(found, entry.min_confidence) for entry, found in tracked):
        tell(
            f"{unsure:,} tracks are below min_confidence or change class, and are not asked about."
        )
    if untracked := sum(found.untracked for found in files):
        tell(f"{untracked:,} boxes have no id, so they are left out and nothing is counted.")

    tracks: dict[str, list[Track]] = {}
    seams = {}
    for entry, found in tracked:
        for number, track in found.tracks.items():
            tracks.setdefault(entity_id(manifest, entry.name, number), []).append(track)
        for number, frames in find_seams(found).items():
            times = [entry.offset + found.seconds(frame) for frame in frames]
            seams[entity_id(manifest, entry.name, number), entry.name] = times
    broken = {key for key, _ in seams}
    is_fragmented = len(broken) > max(_MOST_BROKEN * len(tracks), 2)
    is_predicted = is_fragmented or any(found.is_predicted for found in files)
    if broken:
        outcome = "those are not asked about"
        if is_fragmented:
            outcome = "nothing is counted or followed across cameras"
        tell(f"{len(broken):,} of {len(tracks):,} ids seem to be pieces of tracks, so {outcome}.")
    for key, own in tracks.items():
        if (key in broken and not is_fragmented) or len({track.category for track in own}) > 1:
            for track in own:
                track.is_doubtful = True

    if tracked and manifest.all_objects is None and not (is_fragmented or untracked):
        tell("Nothing is counted. If every object has one whole track, write all_objects = true.")
    is_partial = any(found.is_partial for found in files)
    has_gaps = is_fragmented or bool(untracked) or is_partial
    is_whole = manifest.all_objects if manifest.all_objects is not None else not is_predicted
    # Every camera is checked, so that one run names all that need a look.
    positions = not sum(_question_size(entry, found) for entry, found in tracked)
    return Trust(
        is_predicted=is_predicted,
        positions=positions,
        seams=seams,
        global_ids=manifest.global_ids and not is_fragmented,
        all_entities=is_whole and not has_gaps and all(e.tracks for e in manifest.cameras),
        all_events=bool(manifest.events) or not (manifest.all_objects is False or is_partial),
        countable=not tracked or (manifest.all_objects is True and not has_gaps),
    )


def _question_size(entry: CameraEntry, found: Tracks) -> bool:
    """Return whether a camera's size is in question, and tell the user if so."""
    if entry.size_checked or found.is_sized or not (reach := find_short_reach(found)):
        return False
    notify(
        f"{entry.where}: its boxes never pass {reach[0]}x{reach[1]} in a picture of "
        f"{found.extent[0]}x{found.extent[1]}, so nothing is asked about positions. Give the "
        "`size` that the tracks were made at, or size_checked = true if it is right."
    )
    return True

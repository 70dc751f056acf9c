"""Tracks that cannot be taken at their word: unsure boxes, broken tracks and misread columns."""

import statistics
from bisect import bisect_left, bisect_right
from itertools import pairwise

from crosslens.construction.graph import Box
from crosslens.construction.sources.manifest import CameraEntry
from crosslens.construction.sources.marks import Tracks
from crosslens.core import InputError

_SEAM_SECONDS = 1
"""A track that starts this soon after another ended, and in the same place, may be its object."""
_BORDER = 0.02
_LEAST_REACH = 0.75
_LEAST_TRACKS = 3


def refuse_detections(found: Tracks, entry: CameraEntry) -> None:
    """Refuse boxes whose ids do not follow objects from frame to frame."""
    tracks = [{(m.frame, m.box) for m in track.marks if m.box} for track in found.tracks.values()]
    boxes, frames = sum(map(len, tracks)), sum(len(dict(own)) for own in tracks)
    if found.untracked > boxes:
        problem = "most of its boxes have no id"
    elif frames < 0.8 * boxes and not found.interpolated:
        problem = "one id is on several boxes of a frame"
    elif boxes > 50 and len(tracks) > 0.9 * boxes and not found.interpolated:
        problem = "nearly every box has an id of its own"
    else:
        return
    raise InputError(
        f"{entry.where}: {entry.tracks} holds detections, not tracks: {problem}. Run a tracker on "
        "them, or check the manifest's format."
    )


def refuse_corners(found: Tracks, entry: CameraEntry) -> None:
    """Refuse corners that were read as sizes. Such a box is always wider than its distance from
    the left and taller than that from the top, and it grows as it moves or leaves the picture."""
    if found.layout or len(boxes := found.list_boxes()) < 10:
        return
    if any(right < 2 * left or bottom < 2 * top for left, top, right, bottom in boxes):
        return
    for axis, side in enumerate(found.extent):
        near, far = [box[axis] for box in boxes], [box[axis + 2] for box in boxes]
        has_moved = max(near) - min(near) > side / 20
        if max(far) > 1.1 * side or (
            has_moved and statistics.linear_regression(near, far)[0] > 1.6
        ):
            raise InputError(
                f"{entry.where}: the boxes in {entry.tracks} look like two corners (x1, y1, x2, "
                'y2), not left, top, width and height. If so, write boxes = "corners" in the '
                'manifest, and if not, boxes = "sizes".'
            )


def find_short_reach(found: Tracks) -> tuple[int, int] | None:
    """Return how far right and down the boxes go, if several tracks come or go and yet all keep
    to the top left, as they do when they were drawn on a smaller copy of the video."""
    spans = [track.marks[-1].frame - track.marks[0].frame for track in found.tracks.values()]
    passing = sum(span + found.step < found.frames - found.first for span in spans)
    if found.is_relative or passing < _LEAST_TRACKS or not (boxes := found.list_boxes()):
        return None
    right, bottom = (round(max(box[edge] for box in boxes)) for edge in (2, 3))
    width, height = found.extent
    return (right, bottom) if max(right / width, bottom / height) < _LEAST_REACH else None


def doubt_unsure_boxes(found: Tracks, least: float | None) -> int:
    """Put boxes of low confidence in doubt, and with them any track that is mostly such boxes or
    keeps changing its class. Returns the number of those tracks."""
    tracks = found.tracks.values()
    scores = [mark.score for track in tracks for mark in track.marks if mark.score is not None]
    found.is_predicted |= bool(scores or found.untracked)
    if least is None:
        least = 50 if max(scores, default=0) > 10 else 0.5  # Some tools write percentages.
    for track in tracks if found.is_predicted else ():
        low = [at for at, m in enumerate(track.marks) if m.score is not None and m.score < least]
        for at in low:
            track.marks[at] = track.marks[at]._replace(uncovered=False)
        is_mixed = track.labels[track.category] < 0.8 * track.labels.total()
        track.is_doubtful = 2 * len(low) > len(track.marks) or is_mixed
    return sum(track.is_doubtful for track in tracks)


def find_seams(found: Tracks) -> dict[str, list[int]]:
    """Return, by id, the frames at which tracks seem to be broken: one ends, and another of its
    class starts there at once. An id that is on two boxes of one frame is listed too."""
    assert found.fps
    shown = {
        id: marks
        for id, track in found.tracks.items()
        if not track.is_doubtful and (marks := [(m.frame, m.box) for m in track.marks if m.box])
    }
    starts = sorted((marks[0][0], id) for id, marks in shown.items())
    seams: dict[str, list[int]] = {}
    for id, marks in shown.items():
        if any(a[0] == b[0] and not _is_alike(a[1], b[1]) for a, b in pairwise(marks)):
            seams.setdefault(id, [])
        end, box = marks[-1]
        # At the border, one may well leave just as another comes.
        frames = 0 if _touches_border(box, found.extent) else _SEAM_SECONDS * found.fps
        first = bisect_left(starts, end + 1 - frames / 5, key=lambda start: start[0])
        stop = bisect_right(starts, end + max(frames, found.step), key=lambda start: start[0])
        for _, other in starts[first:stop]:
            is_heir = shown[other][-1][0] > end and _is_alike(box, shown[other][0][1])
            if is_heir and found.tracks[id].category == found.tracks[other].category:
                seams.setdefault(id, []).append(end)
                seams.setdefault(other, []).append(shown[other][0][0])
    return seams


def _is_alike(one: Box, other: Box) -> bool:
    """Whether two boxes share at least 30% of the area that they cover."""
    width = min(one[2], other[2]) - max(one[0], other[0])
    height = min(one[3], other[3]) - max(one[1], other[1])
    both = max(width, 0) * max(height, 0)
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other))
    return both >= 0.3 * (areas - both)


def _touches_border(box: Box, extent: tuple[int, int]) -> bool:
    width, height = extent
    gaps = box[0] / width, box[1] / height, 1 - box[2] / width, 1 - box[3] / height
    return min(gaps) < _BORDER

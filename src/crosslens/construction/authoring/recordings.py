"""Which files in a folder are one camera's recording."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path

from crosslens.construction.sources.manifest import MOST_CAMERAS
from crosslens.core import InputError, MediaError, Video
from crosslens.media.files import is_image, is_video, list_media, sort_naturally
from crosslens.media.recordings import read_start_times
from crosslens.media.store import FrameStore

_MOST_DEPTH = 4
_MADE_BY_CROSSLENS = {"generation.json", "manifest.json"}
_NUMBERS = r"\d[\d .:_TZ-]*"
_LEAST_PIECE_SECONDS = 28
_SLACK = 0.07
"""A recorder cuts at keyframes, so its pieces differ in length by about this share."""


def find_cameras(folder: Path) -> dict[str, list[Path]]:
    """Return the cameras in a folder of raw footage by name, each with its files or its folder.

    A sub-folder of videos or images is a camera. So is a video in the folder itself, unless the
    names are like `door_01`, `door_02`, `yard_01` and `yard_02`, which are two cameras in pieces.
    """
    found = list(islice(_search(folder, folder, set()), MOST_CAMERAS + 1))
    if len(found) > MOST_CAMERAS:
        raise InputError(
            f"{folder} holds over {MOST_CAMERAS} cameras. Give the folder of one scene, with a "
            "file or a sub-folder for each camera."
        )
    if not found:
        raise InputError(
            f"{folder} holds no questions.jsonl and no footage. Give a folder that `generate` "
            "wrote, or one with a video or a sub-folder for each camera."
        )
    names = [name.casefold() for name, _ in found]
    return {paths[0].name if names.count(n.casefold()) > 1 else n: paths for n, paths in found}


def is_one_recording(folder: Path, store: FrameStore) -> bool:
    """Tell whether a folder's videos are the pieces that a recorder cuts, and not separate clips.

    Pieces are named alike but for their numbers, and have one size. Either the times in their
    names follow on, or their lengths are a recorder's.
    """
    inner = [path for path in folder.glob("[!.]*") if path.is_dir()]
    if inner and not _is_by_date(folder, inner):
        return False
    paths = list_media(Video(str(folder))).recordings
    if len(paths) < 2 or len({re.sub(r"\d+", "0", Path(path).name) for path in paths}) > 1:
        return False
    try:
        store.timeline(Video(str(folder)))  # which refuses files that look like several cameras
        timelines = [store.timeline(Video(path)) for path in paths]
        starts = read_start_times(paths) or []
    except MediaError:
        return False
    seconds = [timeline.duration_seconds for timeline in timelines]
    steps = zip(pairwise(starts), seconds, strict=False)
    follows_on = any(abs(later - start - length) <= 1.5 for (start, later), length in steps)
    is_one_size = len({(timeline.width, timeline.height) for timeline in timelines}) == 1
    # Without times, numbered sub-folders may as well be cameras or labels.
    return is_one_size and (follows_on or (not inner and _is_cut_evenly(seconds)))


def _is_cut_evenly(seconds: Sequence[float]) -> bool:
    """Tell whether these are a recorder's lengths. Clips of a data set and the cameras of one scene
    are often equally long too, but seldom last whole minutes or end in a shorter one."""
    piece = max(seconds)
    is_whole = [length >= piece * (1 - _SLACK) for length in seconds]
    is_minutes = abs(piece - 60 * max(round(piece / 60), 1)) <= 60 * _SLACK
    has_rest = piece >= _LEAST_PIECE_SECONDS and sum(is_whole) > 1 and not is_whole[-1]
    return all(is_whole[1:-1]) and (is_minutes or has_rest)


def _search(root: Path, folder: Path, seen: set[Path]) -> Iterator[tuple[str, list[Path]]]:
    paths = [folder / name for name in sort_naturally([p.name for p in folder.glob("[!.]*")])]
    names, inner = [p.name for p in paths if not p.is_dir()], [p for p in paths if p.is_dir()]
    if folder.resolve() in seen or (folder != root and set(names) & _MADE_BY_CROSSLENS):
        return
    seen.add(folder.resolve())  # links can lead in a circle
    videos, is_frames = [folder / name for name in names if is_video(name)], False
    if folder != root or not inner:
        is_frames = sum(map(is_image, names)) > max(len(videos), 1)
    if is_frames or (folder != root and (videos or _is_by_date(folder, inner))):
        yield " ".join(folder.relative_to(root).parts) or root.name, [folder]
        return
    yield from _group_pieces(videos)
    for other in inner if len(folder.relative_to(root).parts) < _MOST_DEPTH else ():
        yield from _search(root, other, seen)


def _is_by_date(folder: Path, inner: Sequence[Path]) -> bool:
    """Tell whether a camera's recordings lie in a sub-folder for each day or hour."""
    is_dated = all(re.fullmatch(_NUMBERS, path.name) for path in inner)
    return is_dated and bool(list_media(Video(str(folder))).recordings)


def _group_pieces(videos: Sequence[Path]) -> list[tuple[str, list[Path]]]:
    is_unnamed = all(re.fullmatch(_NUMBERS, video.stem) for video in videos)
    if is_unnamed and read_start_times([str(video) for video in videos]):
        return [(videos[0].parent.name, list(videos))]
    groups: dict[str, list[Path]] = {}
    for video in videos:
        named = re.fullmatch(rf"(.+?)[ ._-]+{_NUMBERS}", video.stem)
        groups.setdefault(named[1] if named else video.name, []).append(video)
    if len(groups) > 1 and all(len(group) > 1 for group in groups.values()):
        return list(groups.items())
    return [(video.stem, [video]) for video in videos]

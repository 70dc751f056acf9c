"""Holding what a manifest and its track files say against the videos, where those are at hand."""

import math
from collections.abc import Sequence
from pathlib import PureWindowsPath

from crosslens.construction.graph import MOST_SECONDS
from crosslens.construction.sources.manifest import CameraEntry
from crosslens.construction.sources.marks import Tracks
from crosslens.core import InputError, MediaError, Timeline
from crosslens.media.store import FrameStore


def read_timeline(entry: CameraEntry, found: Tracks, store: FrameStore) -> Timeline | None:
    fps = entry.fps or found.fps
    if entry.is_folder and not fps:
        raise InputError(f"{entry.where}: give its fps, since a folder of images has none.")
    try:
        return store.timeline(entry.locate(fps)) if entry.video.exists() else None
    except MediaError as error:
        raise InputError(f"{entry.where}: {error}") from error


def settle_rate_and_size(found: Tracks, entry: CameraEntry, video: Timeline | None) -> None:
    """Give the tracks the rate and size that the manifest, their file or the video knows."""
    found.fps = (found.is_relative and found.fps) or entry.fps or found.fps
    found.is_sized = found.size is not None and entry.size in (None, found.size)
    found.size = entry.size or found.size
    if not entry.tracks:
        if video is not None:
            found.fps, found.size = video.fps, (video.width, video.height)
        return
    if video is not None:
        _fit_to_video(found, entry, video)
    has_size = found.is_relative or (found.size and min(found.size) > 0)
    if not (found.fps and 0 < found.fps < math.inf) or not has_size:
        lacking = "size, such as [1920, 1080]," if found.fps else "fps"
        raise InputError(
            f"{entry.where}: give its {lacking} since {entry.tracks.name} has none and "
            f"{entry.video} is not there."
        )
    if not found.frames and entry.duration is None:
        raise InputError(
            f"{entry.where}: {entry.tracks.name} is empty. If nothing passed this camera, give its "
            "duration."
        )
    if found.frames / found.fps > MOST_SECONDS / 2:
        raise InputError(
            f"{entry.tracks} runs to frame {found.frames:,}, over the limit of "
            f"{MOST_SECONDS // 7200} hours. Check its format, or cut it into scenes."
        )
    boxes = [mark.box for track in found.tracks.values() for mark in track.marks[::10] if mark.box]
    width, height = found.extent
    outside = sum(box[0] > width or box[1] > height for box in boxes)
    if outside > len(boxes) / 20 or (boxes and max(box[2] for box in boxes) <= 2):
        raise InputError(
            f"{entry.where}: the boxes in {entry.tracks.name} are not pixels of a {width}x{height} "
            "picture. Check its size and format."
        )


def refuse_mix_ups(cameras: Sequence[CameraEntry], files: Sequence[Tracks]) -> None:
    videos = {camera.video.name for camera in cameras}
    for camera, found in zip(cameras, files, strict=True):
        if (source := PureWindowsPath(found.source).name) in videos - {camera.video.name}:
            raise InputError(
                f"{camera.where}: {camera.tracks} was annotated on {source}, which is another "
                "camera's video. Give each camera its own tracks."
            )


def _fit_to_video(found: Tracks, entry: CameraEntry, video: Timeline) -> None:
    found.size = found.size or (video.width, video.height)
    if found.is_relative and found.fps:
        if not found.tracks:  # Labels on the timeline do not say how long it is.
            found.frames = max(found.frames, int(video.duration_seconds * found.fps))
    elif not found.fps or math.isclose(found.fps, video.fps, rel_tol=0.01):
        found.fps, found.timestamps = video.fps, video.seconds
    # Another rate is right for tracks that were made on a resampled copy, and then fills the video.
    elif not math.isclose(found.frames / found.fps, video.duration_seconds, rel_tol=0.03):
        raise InputError(
            f"{entry.where}: {entry.video.name} has {video.fps:.4g} frames a second, not "
            f"{found.fps:g}. Leave out fps, or give the video that the tracks were made on."
        )
    if (seconds := found.frames / found.fps) > 1.03 * video.duration_seconds + 1:
        raise InputError(
            f"{entry.where}: its tracks run for {seconds:.0f} s, but {entry.video.name} for "
            f"{video.duration_seconds:.0f} s. Check that they belong together."
        )

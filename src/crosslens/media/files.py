"""What is on disk behind a `Video`, told without reading any pixels."""

import os
import re
import stat
import time
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from crosslens.core import MediaError, Video

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".avif", ".ppm", ".pgm",
)  # fmt: skip
VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts",
    ".flv", ".wmv", ".ogv", ".3gp", ".asf", ".mxf", ".dav", ".264", ".h264", ".265", ".h265",
)  # fmt: skip


class Listing(NamedTuple):
    """The files of a video that is not a single video file. It has only one of the two."""

    images: tuple[str, ...] = ()
    recordings: tuple[str, ...] = ()


def is_video(path: str) -> bool:
    return path.lower().endswith(VIDEO_SUFFIXES)


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def unreadable(path: str, error: OSError | ValueError) -> MediaError:
    return MediaError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.")


def report_change(path: str) -> MediaError:
    return MediaError(f"{path} changed while it was being read. Run again once it is complete.")


def identity(path: str) -> str:
    """Return a name that changes with the file's content, or with a folder's list of files.

    The change time is part of it because, unlike the modification time, it cannot be put back.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from None
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        raise MediaError(f"{path} is a pipe or a device. Save the video to a file first.")
    if status.st_ctime_ns % 10**9 == 0 and 0 <= (age := time.time() - status.st_ctime) < 2:
        # Where times are whole seconds, another write just now would leave them as they are.
        time.sleep(2 - age)
        return identity(path)
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {path!a}"


def list_media(video: Video) -> Listing:
    """Return a video's images or recordings, in order. A plain video file has neither."""
    if video.images or video.files:
        return Listing(video.images, video.files)
    if not os.path.isdir(video.path):
        return Listing((video.path,) if is_image(video.path) else ())
    names = _list_folder(video.path)
    images, videos = list(filter(is_image, names)), list(filter(is_video, names))
    # Frames may lie beside the video that they came from, and recordings beside their thumbnails.
    is_frames = len(images) > len(videos)
    chosen = images if is_frames else videos or _list_videos_below(video.path)
    paths = tuple(os.path.join(video.path, name) for name in sort_naturally(chosen))
    return Listing(images=paths) if is_frames else Listing(recordings=paths)


def images_of(video: Video) -> tuple[str, ...] | None:
    """Return the images that make up a video, in order, or None if it is made of video files."""
    return list_media(video).images or None


def list_files(video: Video) -> tuple[str, ...]:
    """Return every file that a video's frames come from."""
    listing = list_media(video)
    return listing.images or listing.recordings or (video.path,)


def _list_folder(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [each.name for each in entries if each.name[0] != "." and not each.is_dir()]
    except OSError as error:
        raise unreadable(folder, error) from None


def _list_videos_below(folder: str) -> list[str]:
    """Recorders often make a folder for each day or hour."""
    found: list[str] = []
    for parent, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if name[0] != "."]
        videos = (name for name in names if is_video(name) and name[0] != ".")
        found += (os.path.relpath(os.path.join(parent, name), folder) for name in videos)
    return found


def sort_naturally(names: list[str]) -> list[str]:
    """Sort names so that frame2 comes before frame10 and, among times, 1.25.jpg before 1.5.jpg."""
    stems = {name: os.path.splitext(name)[0].casefold() for name in names}
    # Fractions are told from counters, as in take1.9 and take1.10, by a counter's fixed prefix.
    decimal = len({re.sub(r"\d+\D*$", "", stem) for stem in stems.values()}) > 1
    number = re.compile(r"(\d+(?:\.\d+)?)" if decimal else r"(\d+)", re.ASCII)

    def key(name: str) -> tuple[list[str | Decimal], str]:
        parts = number.split(stems[name])
        return [Decimal(part) if i % 2 else part for i, part in enumerate(parts)], name

    return sorted(names, key=key)


def missing_files(videos: Iterable[Video]) -> list[str]:
    """Return each path that is absent, and each folder that holds neither images nor videos."""
    paths = dict.fromkeys(path for video in videos for path in video.paths)
    return [path for path in paths if not os.path.isfile(path) and not _holds_media(path)]


def _holds_media(path: str) -> bool:
    try:
        return os.path.isdir(path) and any(list_media(Video(path)))
    except MediaError:
        return False

"""What is on disk behind a `Video`, told without reading any pixels."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable
from decimal import Decimal

from crosslens.core import MediaError, Video

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".avif", ".ppm", ".pgm",
)  # fmt: skip
VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts",
    ".flv", ".wmv", ".ogv", ".3gp",
)  # fmt: skip
_SAMPLED_BLOCKS = 8
_BLOCK_BYTES = 4096


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def unreadable(path: str, error: OSError | ValueError) -> MediaError:
    return MediaError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.")


def identity(path: str) -> str:
    """A name that changes with the file's content, or with a folder's list of files.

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


def images_of(video: Video) -> tuple[str, ...] | None:
    """The images that make up a video, in order, or None for a video file."""
    if video.images:
        return video.images
    if not os.path.isdir(video.path):
        return (video.path,) if is_image(video.path) else None
    try:
        with os.scandir(video.path) as entries:
            names = [
                entry.name
                for entry in entries
                if is_image(entry.name) and not entry.name.startswith(".") and not entry.is_dir()
            ]
    except OSError as error:
        raise unreadable(video.path, error) from None
    return tuple(os.path.join(video.path, name) for name in _in_natural_order(names))


def _in_natural_order(names: list[str]) -> list[str]:
    """frame2 comes before frame10 and, among times, 1.25.jpg before 1.5.jpg."""
    stems = {name: name.rpartition(".")[0].casefold() for name in names}
    # Fractions are told from counters, as in take1.9 and take1.10, by a counter's fixed prefix.
    decimal = len({re.sub(r"\d+\D*$", "", stem) for stem in stems.values()}) > 1
    number = re.compile(r"(\d+(?:\.\d+)?)" if decimal else r"(\d+)", re.ASCII)

    def key(name: str) -> tuple[list[str | Decimal], str]:
        parts = number.split(stems[name])
        return [Decimal(part) if i % 2 else part for i, part in enumerate(parts)], name

    return sorted(names, key=key)


def missing_files(videos: Iterable[Video]) -> list[str]:
    """Every path that is absent, and every folder that holds no image, each once."""
    paths = dict.fromkeys(path for video in videos for path in video.images or (video.path,))
    return [path for path in paths if not os.path.isfile(path) and not _holds_images(path)]


def _holds_images(path: str) -> bool:
    try:
        return os.path.isdir(path) and bool(images_of(Video(path)))
    except MediaError:
        return False


def fingerprint(video: Video) -> str:
    """A cheap digest of the content, the same for a copy on another machine.

    It covers a file's size and eight blocks spread over it, or the size of each of many images.
    """
    images = images_of(video)
    digest = hashlib.sha256()
    try:
        if images is not None and len(images) != 1:
            digest.update(repr([os.path.getsize(path) for path in images]).encode())
        else:
            path = images[0] if images else video.path
            identity(path)  # opening a pipe would block
            with open(path, "rb", buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
                digest.update(b"%d" % size)
                for block in range(_SAMPLED_BLOCKS):
                    file.seek(max(0, size - _BLOCK_BYTES) * block // (_SAMPLED_BLOCKS - 1))
                    digest.update(file.read(_BLOCK_BYTES))
    except OSError as error:
        raise unreadable(error.filename or video.path, error) from None
    return digest.hexdigest()[:16]

"""Images that go to a model as their files' own bytes, vetted without decoding them.

Decoding a JPEG costs ten times what sending it does. This finds what a broken download or copy
leaves: a lost end, a stretch of zeros, or foreign bytes. A doubtful file is decoded after all.
"""

import io
import os
import re
import stat
from contextlib import suppress
from typing import NamedTuple

from PIL import ExifTags, JpegImagePlugin, PngImagePlugin
from PIL.Image import Image as Opened

from crosslens.core import Image, MediaError
from crosslens.media.limits import check_size

_MOST_BYTES = 64 * 1024**2
_ZEROS = bytes(32)
# In a JPEG's coded data, 0xFF is followed only by 0 or a restart marker.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")
_END_OF_IMAGE = b"\xff\xd9"


class Still(NamedTuple):
    image: Image
    size: tuple[int, int]


def plain_still(path: str) -> Still | None:
    """An upright JPEG or PNG that looks whole. For any other file, a worker has the last word."""
    with suppress(OSError, ValueError, SyntaxError, LookupError, MediaError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MOST_BYTES:
            with open(path, "rb", buffering=0) as file:
                data = file.read(status.st_size)
            still = _png(data) if data.startswith(b"\x89PNG") else _jpeg(data)
            if still is not None:
                check_size(path, *still.size)
            return still
    return None


def _jpeg(data: bytes) -> Still | None:
    opened = JpegImagePlugin.JpegImageFile(file := io.BytesIO(data))
    coded = file.tell()  # reading the header stops where the picture starts
    marker = _MARKER.search(data, coded)
    is_whole = marker and marker[0] == _END_OF_IMAGE and data.find(_ZEROS, coded) < 0
    return Still(Image(data), opened.size) if is_whole and _is_upright(opened) else None


def _png(data: bytes) -> Still | None:
    opened = PngImagePlugin.PngImageFile(io.BytesIO(data))
    opened.verify()  # every chunk has a checksum
    is_upright = b"eXIf" not in data and _is_upright(opened)  # that chunk may follow the picture
    return Still(Image(data, "image/png"), opened.size) if is_upright else None


def _is_upright(opened: Opened) -> bool:
    # A PNG's own `getexif` would decode it.
    return bool(Opened.getexif(opened).get(ExifTags.Base.Orientation, 1) == 1)

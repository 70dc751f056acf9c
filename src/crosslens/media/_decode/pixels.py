"""From decoded pixels to a JPEG, upright and shrunk."""

import io
from functools import cache
from typing import cast

from av import VideoFrame
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

from crosslens.core import Render

# A display matrix shows the point (x, y) at (ax + cy, bx + dy). These are the signs of a to d.
_TURNS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}

# The scaler refuses the matrices from YCgCo (8) on, but for plain BT.2020 (9). As in FFmpeg 5, that
# one stands in for constant-luminance BT.2020 (10), and BT.601 (5) for the others.
_MATRICES = {8: 5, 10: 9} | dict.fromkeys(range(11, 256), 5)


@cache
def _scaler() -> VideoReformatter:
    """It keeps its filters from one frame to the next."""
    return VideoReformatter()


def displayed_size(frame: VideoFrame, aspect: float = 1.0) -> tuple[int, int]:
    width, height = stretch_size(frame, aspect)
    return (height, width) if _matrix(frame)[0] == 0 else (width, height)


def stretch_size(frame: VideoFrame, aspect: float) -> tuple[int, int]:
    """Return the stored size with the width that pixels of this shape take up, as ffplay does."""
    return max(1, round(frame.width * aspect)), frame.height


def frame_jpeg(frame: VideoFrame, render: Render, size: tuple[int, int] | None = None) -> bytes:
    """Render a frame. A `size` overrules that of `render`, and is before the frame is turned."""
    size = size or render.size(frame.width, frame.height)
    if render.lanczos:
        image = (
            _rgb(frame, (frame.width, frame.height))
            .convert("RGB")
            .resize(size, Image.Resampling.LANCZOS)
        )
    else:
        image = _rgb(frame, size)
    turn = _TURNS.get(_matrix(frame))
    return encode_jpeg(image if turn is None else image.transpose(turn), render)


def encode_jpeg(image: Image.Image, render: Render) -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=render.quality)
    return file.getvalue()


def _rgb(frame: VideoFrame, size: tuple[int, int]) -> Image.Image:
    """Scale and convert in one step, to four bytes a pixel, which Pillow takes without a copy."""
    frame.colorspace = _MATRICES.get(frame.colorspace, frame.colorspace)
    scaled = _scaler().reformat(frame, *size, "rgb0", interpolation=Interpolation.AREA, threads=1)
    plane = scaled.planes[0]
    return Image.frombuffer("RGBX", size, cast(bytes, plane), "raw", "RGBX", plane.line_size, 1)


def _matrix(frame: VideoFrame) -> tuple[int, int, int, int]:
    """The display matrix, to the nearest quarter turn."""
    # `frame.side_data` makes a reference cycle, which keeps the pixels until the next collection.
    stored = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if stored is None:
        return 1, 0, 0, 1
    a, b, _, c, d = memoryview(stored).cast("i")[:5]
    if abs(b) > abs(a):
        return 0, -1 if b < 0 else 1, -1 if c < 0 else 1, 0
    return -1 if a < 0 else 1, 0, 0, -1 if d < 0 else 1

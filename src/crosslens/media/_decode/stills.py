"""Image files as frames."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import simplejpeg
from av import VideoFrame
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from crosslens.core import MediaError, Render
from crosslens.media._decode.pixels import encode_jpeg, frame_jpeg
from crosslens.media.limits import check_size

Pixels = NDArray[np.uint8]


# Pillow goes by content, and some of its other formats hand the file to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "AVIF", "PPM", "GIF")
_JPEG = ("JPEG", "MPO")
# Cameras often leave a few spare bytes. Many, after the picture, mean that decoding lost its way.
_JPEG_DAMAGE = re.compile(
    r"[Pp]remature end|bad \w+ code|instead of RST|\d\d+ extraneous bytes before marker 0xd[0-79]"
    r"|\d{3} extraneous bytes before marker 0x(c4|da)"  # between the scans of a progressive JPEG
)


def still_size(path: str) -> tuple[int, int]:
    with _open_image(path) as (image, _):
        return _displayed_size(image)


def still_jpeg(path: str, render: Render) -> bytes:
    """The rendered image, or no bytes where the file is sound and is to be sent as it is."""
    with _open_image(path) as (image, data):
        shown = _displayed_size(image)
        size = render.size(*shown)
        upright = _orientation(image) == 1
        as_stored = render.keep_stored and upright and size == shown
        as_stored = as_stored and image.format in (*_JPEG, "PNG")
        rgb = None
        if image.format in _JPEG:
            rgb = _jpeg_pixels(data, image.size, 8 if as_stored else _reduction(shown, size))
        if rgb is None or not upright:
            rgb = _pixels(image)
        if as_stored:
            return b""
        if render.lanczos or size == shown:
            return encode_jpeg(Image.fromarray(rgb).resize(size, Image.Resampling.LANCZOS), render)
        return frame_jpeg(VideoFrame.from_numpy_buffer(rgb), render, size)


@contextmanager
def _open_image(path: str) -> Iterator[tuple[Image.Image, bytes]]:
    try:
        with open(path, "rb") as file, Image.open(file, formats=_FORMATS) as image:
            check_size(path, *image.size)
            file.seek(0)
            yield image, file.read() if image.format in _JPEG else b""
    except UnidentifiedImageError:
        raise MediaError(f"{path} is not an image in a known format.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise MediaError(f"{path} cannot be read as an image: {error}.") from None


def _orientation(image: Image.Image) -> int:
    value = image.getexif().get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def _displayed_size(image: Image.Image) -> tuple[int, int]:
    # Pillow reports a TIFF's size as already turned.
    turned = _orientation(image) > 4 and image.format != "TIFF"
    return (image.height, image.width) if turned else image.size


def _reduction(stored: tuple[int, int], wanted: tuple[int, int]) -> int:
    """A JPEG decodes faster at a fraction of its size. Stopping at twice the wanted size, and at
    whole pixels, keeps the result as sharp and in the same place."""
    for factor in (8, 4, 2):
        if all(
            a % factor == 0 and a >= 2 * factor * b for a, b in zip(stored, wanted, strict=True)
        ):
            return factor
    return 1


def _jpeg_pixels(data: bytes, size: tuple[int, int], reduction: int) -> Pixels | None:
    """Pillow paints over damage in silence, and this does not. None leaves oddities to Pillow."""
    width, height = (-(-side // reduction) for side in size)
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(data, min_width=width, min_height=height)
    except ValueError as error:
        if _JPEG_DAMAGE.search(str(error)):
            raise
        return None
    return pixels


def _pixels(image: Image.Image) -> Pixels:
    image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        raise ValueError("its pixels are floating-point numbers. Save it with 8 or 16 bits")
    if image.mode.startswith("I"):  # converting would clip 16 bits rather than scale them
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))

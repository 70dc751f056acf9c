"""One moment from several cameras as a single labelled image, laid out as CrossView does it."""

import io
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

from anyascii import anyascii
from PIL import Image, ImageDraw, ImageFont

from crosslens.core import Render
from crosslens.core.content import grid_shape
from crosslens.media._decode.pixels import encode_jpeg
from crosslens.media.limits import check_size

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

_BLACK = (0, 128, 128)
_MARGIN = _PADDING = 5
_FONT_SIZE = 25  # capitals as tall as OpenCV's Hershey Simplex at scale 0.8
_LABEL_CHARACTERS = 200
_FONT_FOLDERS = (
    "/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts",
    "/System/Library/Fonts", "/Library/Fonts", "C:/Windows/Fonts",
)  # fmt: skip


def stitch(cells: Sequence[bytes], labels: Sequence[str], render: Render) -> bytes:
    """Fill a near-square grid row by row, each JPEG centred, unscaled, on black."""
    frames = [Image.open(io.BytesIO(cell), formats=["JPEG"]) for cell in cells]
    width, height = max(frame.width for frame in frames), max(frame.height for frame in frames)
    rows, columns = grid_shape(len(cells))
    check_size(f"The grid of {len(cells)} cameras", columns * width, rows * height)
    canvas = Image.new("YCbCr", (columns * width, rows * height), _BLACK)
    for place, (frame, label) in enumerate(zip(frames, labels, strict=True)):
        frame.draft("YCbCr", None)  # from JPEG to JPEG, colours need no converting
        if label.strip():
            frame.paste(_label(label, place), (_MARGIN, _MARGIN))
        left = place % columns * width + (width - frame.width) // 2
        canvas.paste(frame, (left, place // columns * height + (height - frame.height) // 2))
        frame.close()
    return encode_jpeg(canvas, render)


@lru_cache(256)
def _label(text: str, place: int) -> Image.Image:
    """White on a black box."""
    text = " ".join(text.split())[:_LABEL_CHARACTERS]
    font = next((font for font in _fonts() if _can_write(font, text)), None)
    if font is None:
        # Rows of empty boxes would all look alike. The number keeps homophones apart.
        text, font = f"{place + 1}: {anyascii(text)}", next(_fonts())
    left, top, right, bottom = map(int, font.getbbox(text))
    box = Image.new("RGB", (right - left + 2 * _PADDING, bottom - top + 2 * _PADDING))
    ImageDraw.Draw(box).text(
        (_PADDING - left, _PADDING - top), text, "white", font, stroke_width=0.4
    )
    return box.convert("YCbCr")


def _fonts() -> Iterator[Font]:
    """Pillow's own comes first, so that Latin labels are the same on every machine."""
    yield ImageFont.load_default(_FONT_SIZE)
    for path in _font_files():
        try:
            yield ImageFont.truetype(path, _FONT_SIZE)
        except OSError:  # bitmap fonts come in fixed sizes
            continue


@cache
def _font_files() -> list[Path]:
    found = (
        path for root in _FONT_FOLDERS for path in Path(root).expanduser().rglob("*.[ot]t[fc]")
    )
    # A plain sans-serif has the shortest name in its family. "Last resort" fonts draw boxes.
    usable = (path for path in found if "lastresort" not in path.name.lower())
    return sorted(usable, key=lambda path: ("Sans" not in path.name, len(path.name), path))


def _can_write(font: Font, text: str) -> bool:
    absent = bytes(font.getmask("\U0010fffd"))
    letters = {letter for letter in text if letter.isprintable() and letter != " "}
    return all(bytes(font.getmask(letter)) != absent for letter in letters)

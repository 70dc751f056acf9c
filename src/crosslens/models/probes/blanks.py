"""Pictures for probes. Each is new to the server, so that no cache lowers its count."""

import io
import secrets
from collections.abc import Sequence
from dataclasses import replace

from crosslens.core import Content, Image, Request, VideoContent
from crosslens.models.tokens import Size

SMALL = (128, 128)
_REPLY_TOKENS = 16
"""Some gateways refuse a smaller budget."""


def draw_blank(size: Size = SMALL) -> Image:
    from PIL import Image as Pillow

    picture, buffer = Pillow.new("RGB", size, "grey"), io.BytesIO()
    picture.paste(Pillow.frombytes("RGB", (4, 4), secrets.token_bytes(48)))
    picture.save(buffer, "JPEG")
    return Image(buffer.getvalue())


def draw_video(frames: int, step_seconds: float, size: Size = SMALL) -> VideoContent:
    blank = draw_blank(size)
    return VideoContent(tuple(blank.label("probe", n * step_seconds) for n in range(frames)))


def make_probe(like: Request, parts: Sequence[Content], system: str | None = None) -> Request:
    """Return a request of these parts, with the settings of another, since they decide costs."""
    return Request(parts, system, replace(like.generation, max_tokens=_REPLY_TOKENS))

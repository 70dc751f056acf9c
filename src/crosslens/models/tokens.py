"""How large a request is, told without asking the model."""

import math

from crosslens.core import Request

Size = tuple[int, int]
"""Width and height in pixels."""


def images_that_fit(request: Request, tokens: int, room: int) -> int | None:
    """Return how many of its images fit in `room` tokens, given that all of it took `tokens`."""
    text = count_text_bytes(request) // 3  # on the high side, to be safe
    return len(request.frames) * (room - text) // (tokens - text) if text < room < tokens else None


def count_text_bytes(request: Request) -> int:
    """Bytes go with tokens better than characters do, as a Chinese character is about a token."""
    return len(((request.system or "") + request.text).encode())


def image_sizes(request: Request) -> list[Size]:
    return [image.open().size for image in request.frames]


def count_squares(width: int, height: int, side: float) -> int:
    """Return how many squares of that side it takes to cover an image."""
    return math.ceil(round(width / side, 6)) * math.ceil(round(height / side, 6))

"""How many tokens a request will count as, told without asking the model."""

import io
import math
import re
from collections import Counter
from collections.abc import Iterable

from crosslens.core import Request
from crosslens.models.spec import split_spec

Size = tuple[int, int]
"""Width and height in pixels."""

_CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_TURN = 10

# OpenAI's tiled models: tokens for each image, and for each 512 px tile of it.
_TILED = {
    r"gpt-4o-mini": (2833, 5667),
    r"gpt-4o|chatgpt-4o|gpt-4\.[15](?!-mini|-nano)|gpt-4-turbo": (85, 170),
    r"gpt-5(?![.]|-mini|-nano)": (70, 140),
    r"o[13](?!-mini)": (75, 150),
}
# Its other models count 32 px patches, times a factor.
_PATCHED = {r"gpt-.*-nano": 2.46, r"gpt-.*-mini": 1.62, r"o4-mini": 1.72, r"gpt-\d": 1.2}


def estimate_input_tokens(
    spec: str, text_characters: int, image_sizes: Iterable[Size], detail: str | None = None
) -> int:
    """For one request: by the provider's published rule, else a token for each 28 px square."""
    provider, name = split_spec(spec)
    images = sum(
        count * _image_tokens(provider, name.lower(), *size, detail)
        for size, count in Counter(image_sizes).items()
    )
    return math.ceil(images + text_characters / _CHARACTERS_PER_TOKEN) + _TOKENS_PER_TURN


def images_that_fit(request: Request, tokens: int, room: int) -> int | None:
    """How many of its images fit in `room` tokens, given that the whole prompt took `tokens`."""
    text = len(text_of(request).encode()) // 3  # on the high side, to be safe
    return len(request.images) * (room - text) // (tokens - text) if text < room < tokens else None


def text_of(request: Request) -> str:
    return (request.system or "") + "".join(p for p in request.parts if isinstance(p, str))


def image_sizes(request: Request) -> list[Size]:
    from PIL import Image

    return [Image.open(io.BytesIO(image.data)).size for image in request.images]


def _image_tokens(provider: str, name: str, width: int, height: int, detail: str | None) -> float:
    if provider == "anthropic":
        return min(
            width * height / 750, 1600 if re.search(r"claude-3|-4(-[0-6]\b|-20)", name) else 4800
        )
    if provider == "google" or name.startswith("gemini"):
        if not re.search(r"gemini-[12]", name):
            return 280 if detail == "low" else 1120
        if detail == "low" or max(width, height) <= 384:
            return 64 if detail == "low" else 258
        tile = min(max(min(width, height) / 1.5, 256), 768)
        return 258 * _squares(width, height, tile)
    for pattern, (base, per_tile) in _TILED.items():
        if re.match(pattern, name):
            scale = min(1, 2048 / max(width, height), 768 / min(width, height))
            return base + (
                0 if detail == "low" else per_tile * _squares(width, height, 512 / scale)
            )
    for pattern, factor in _PATCHED.items():
        if re.match(pattern, name):
            return factor * min(_squares(width, height, 32), 1536)
    return 64 if "smolvlm" in name else _squares(width, height, 28)


def _squares(width: int, height: int, side: float) -> int:
    return math.ceil(round(width / side, 6)) * math.ceil(round(height / side, 6))

"""Noticing that a server dropped images without a word, as Ollama does when its context is full.

Only the reported prompt tokens can tell, so every bound here is one that an honest server meets.
"""

import os
import threading
from dataclasses import dataclass
from functools import cached_property

from crosslens.core import Request, Usage
from crosslens.models.failures import SHRINK, TooLarge
from crosslens.models.tokens import Size, count_text_bytes, image_sizes

# Half of what the thriftiest models use: 64 tokens an image, or one for each 32 px square.
_FLOOR_TOKENS = 32
_FLOOR_PIXELS_PER_TOKEN = 2048
_FEWEST_TO_COMPARE = 2
"""Some models cut a lone image into more tiles than each of several."""


@dataclass
class _Sample:
    request: Request
    images: int
    tokens: int

    @cached_property
    def sizes(self) -> list[Size]:
        return image_sizes(self.request)

    @cached_property
    def without_text(self) -> int:
        """At least this many of its tokens were not for text: none is shorter than a byte."""
        return self.tokens - count_text_bytes(self.request)


class TruncationCheck:
    def __init__(self) -> None:
        self._enabled = os.environ.get("CROSSLENS_CHECK_PROMPT_TOKENS") != "0"
        self._smallest: list[_Sample] = []
        """The two replies with the fewest images, which are the likeliest to be whole."""
        self._lock = threading.Lock()

    def check(self, request: Request, usage: Usage) -> None:
        # A count below the cached tokens must have left them out.
        uncounted = usage.cached_tokens if usage.cached_tokens > usage.input_tokens else 0
        sample = _Sample(request, len(request.images), usage.input_tokens + uncounted)
        if not (self._enabled and sample.images and sample.tokens):
            return
        if _is_under_floor(sample) or self._is_under_trend(sample):
            raise TooLarge(
                f"The server counted only {sample.tokens:,} prompt tokens for {sample.images:,} "
                "images, so it dropped frames and the model did not see them all. Serve the model "
                f"with a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH). {SHRINK} otherwise."
            )
        if sample.images >= _FEWEST_TO_COMPARE:
            with self._lock:
                by_count = {known.images: known for known in (sample, *self._smallest)}
                self._smallest = [by_count[count] for count in sorted(by_count)[:2]]

    def _is_under_trend(self, sample: _Sample) -> bool:
        """Whether its further images cost under half of what such images have cost before."""
        smallest = self._smallest
        if len(smallest) < 2 or sample.images <= smallest[1].images:
            return False
        few, more = smallest
        # Taking a difference cancels whatever the server adds to every prompt.
        per_image = (more.without_text - few.tokens) / (more.images - few.images)
        least = more.without_text + per_image / 2 * (sample.images - more.images)
        return sample.tokens < least and len({*few.sizes, *more.sizes, *sample.sizes}) == 1


def _is_under_floor(sample: _Sample) -> bool:
    for_images = sample.tokens - 1  # the question takes at least one
    if for_images >= _FLOOR_TOKENS * sample.images:  # the usual case needs no image opened
        return False
    floors = (min(w * h // _FLOOR_PIXELS_PER_TOKEN, _FLOOR_TOKENS) for w, h in sample.sizes)
    return for_images < sum(max(1, floor) for floor in floors)

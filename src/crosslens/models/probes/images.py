"""Holding a reply's count of prompt tokens to what its images cost on that server."""

import math
import re
from collections.abc import Sequence
from typing import Protocol

from crosslens.core import Image, Request
from crosslens.models.probes.blanks import SMALL, draw_blank, make_probe
from crosslens.models.tokens import Size, image_sizes

QUESTION = "Reply with OK."
_FILLER = (
    " These grey pictures only measure the server.\nThey hold no question, and nothing in them has "
    "to be described.\nPicture 1: blank, at 0.5 s.\nPicture 2: blank too, at 12.5 s.\nOne word is "
    "enough."
)
_KEPT_IMAGES = 2
"""Every probe has so many, since some models cut a lone image into more tiles than several."""
_TOLERANCE = 0.04
_LEAST_COST = 2


class Count(Protocol):
    def __call__(self, probe: Request, reuse: bool = False) -> int:
        """Return a probe's prompt tokens. With `reuse`, an earlier one of its shape may answer."""


class ImageAudit:
    """A count that falls short is only a suspicion, which further probes have to bear out.

    `measure` may use the server's tokenizer, while `ask` goes the way that questions go.
    """

    def __init__(self, measure: Count, ask: Count) -> None:
        self._measure, self._ask = measure, ask
        self._base: int | None = None
        self._costs: dict[tuple[Size, str | None], int] = {}
        self._text_line: tuple[float, float] | None = None
        """The tokens of the chat template, and those of each piece of text."""
        self._text_scale = 1.0
        """The least that real text has taken, as a share of what that line predicts."""
        self._proved_tokens = 0
        """Prompts of this length arrive whole, although the server may count them lower."""

    def find_cost(self, like: Request, size: Size) -> int:
        """Return the tokens of one more image, or 0 if the server's counts leave images out."""
        key = size, like.generation.image_detail
        if key not in self._costs:
            self._base = self._base or self._measure(_probe_with(like, []), reuse=True)
            cost = self._measure(_probe_with(like, [size]), reuse=True) - self._base
            self._costs[key] = cost if cost >= _LEAST_COST else 0
        return self._costs[key]

    def count_lost(self, request: Request, tokens: int) -> int:
        """Return about how many of its images the server dropped, given the reply's count."""
        sizes = image_sizes(request)
        if len(sizes) <= _KEPT_IMAGES or not self.find_cost(request, sizes[0]):
            return 0
        costs = [self.find_cost(request, size) for size in sizes]
        slack, text = max(min(costs) / 2, _TOLERANCE * sum(costs)), self._estimate_text(request)
        rough = sum(costs) + self._text_scale * text
        if tokens >= rough - slack or rough <= self._proved_tokens:
            return 0
        expected = self.predict_tokens(request)
        self._text_scale = min(self._text_scale, (expected - sum(costs)) / text)
        if tokens >= expected - slack:
            return 0
        # The server may leave its cache out of the count, and new images are in no cache.
        copy = copy_blank(request, sizes)
        missing = expected - (counted := self._ask(copy))
        if missing <= slack or not self._is_dropping(copy, counted, missing, sizes[-1]):
            self._proved_tokens = math.ceil(expected * (1 + _TOLERANCE))
            return 0
        return max(1, round(missing * len(costs) / sum(costs)))

    def predict_tokens(self, request: Request) -> int:
        """Return the count of a request that arrives whole, from a probe with only its text."""
        sizes = image_sizes(request)
        left_out = sum(self.find_cost(request, size) for size in sizes[_KEPT_IMAGES:])
        return self._measure(copy_blank(request, sizes[:_KEPT_IMAGES])) + left_out

    def _estimate_text(self, request: Request) -> float:
        """Return about what all but its images cost, with no probe of the question's own words."""
        if self._text_line is None:
            images = _KEPT_IMAGES * self.find_cost(request, SMALL)
            longer = self._measure(_probe_with(request, []).extend(_FILLER), reuse=True)
            rate = max(0, longer - (self._base or 0)) / _count_pieces(_FILLER)
            self._text_line = (self._base or 0) - images - rate * _count_pieces(QUESTION), rate
        template, rate = self._text_line
        return max(1.0, template + rate * _count_pieces((request.system or "") + request.text))

    def _is_dropping(self, copy: Request, counted: int, missing: int, size: Size) -> bool:
        """Tell a loss from counts that mean nothing, and from a model that shrinks its images."""
        cost = self.find_cost(copy, size)
        again = self._ask(_probe_with(copy, [size])) - self._ask(_probe_with(copy, []))
        if not (cost and counted) or abs(again - cost) > max(1, _TOLERANCE * cost):
            return False
        if missing % cost == 0:
            return True
        # Where the context is full, further images only push others out.
        growth = self._ask(copy.extend(draw_blank(size), draw_blank(size))) - counted
        return growth < counted / len(copy.images) / 2


def copy_blank(request: Request, sizes: Sequence[Size]) -> Request:
    """Return the request with new images of these sizes in the place of its own, or fewer."""
    blanks, parts = map(draw_blank, sizes), []
    for part in request.parts:
        if kept := (next(blanks, None) if isinstance(part, Image) else part):
            parts.append(kept)
    return make_probe(request, parts, request.system)


def _count_pieces(text: str) -> int:
    """Tokenizers spend about as much on a short word, a digit, a sign or a Chinese character."""
    return len(re.findall(r"[A-Za-z]{1,9}|\S|\n+", text))


def _probe_with(like: Request, sizes: Sequence[Size]) -> Request:
    small = [draw_blank() for _ in range(_KEPT_IMAGES)]
    return make_probe(like, [*small, *map(draw_blank, sizes), QUESTION])

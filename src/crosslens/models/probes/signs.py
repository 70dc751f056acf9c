"""What makes a server that does not name itself worth probing. Without one it gets no probe."""

from crosslens.core import Request
from crosslens.models.provider import Provider
from crosslens.models.tokens import count_text_bytes, image_sizes

_THRIFTY_TOKENS = 60
"""Few models spend less on an image, unless it is small."""
_DEAR_TOKENS = 3500
"""Few spend more."""
_USUAL_CONTEXTS = [2**power for power in range(12, 21)]


class Signs:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._shortest: tuple[int, int, float] | None = None
        """The images of the reply with the fewest, its tokens, and those of them for images."""

    def suggest_loss(self, request: Request, tokens: int, context: int | None) -> bool:
        """Whether a count is very low, fills a context, or has not grown with the images."""
        images = len(request.images)
        visual = tokens - count_text_bytes(request) / 4
        if self._shortest is None or images < self._shortest[0]:
            self._shortest = images, tokens, visual
        fewest, its_tokens, its_visual = self._shortest
        # A count that never changes is a constant, and no count at all.
        is_flat = (
            images > fewest
            and tokens != its_tokens
            and visual - its_visual < (images - fewest) * its_visual / fewest / 2
        )
        is_full = any(
            0 <= length - reserved - tokens < min(1.25 * tokens / images, _DEAR_TOKENS)
            for length in ([context] if context else _USUAL_CONTEXTS)
            for reserved in (0, request.generation.max_tokens or 0)
        )
        is_low = visual < _THRIFTY_TOKENS * images and visual < 0.6 * self._estimate(request)
        return is_flat or is_full or is_low or bool(context and self._estimate(request) > context)

    def _estimate(self, request: Request) -> int:
        detail = request.generation.image_detail
        return self._provider.estimate_tokens(0, image_sizes(request), detail)

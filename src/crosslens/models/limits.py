"""How much one request may hold. A request over a limit fails; it is never thinned."""

from dataclasses import dataclass

from crosslens.core import Request
from crosslens.models.failures import SHRINK, TooLarge
from crosslens.models.tokens import count_text_bytes, image_sizes

MEGABYTE = 1_000_000
_JSON_BYTES_PER_PART = 80


@dataclass(frozen=True, slots=True)
class Limits:
    """None where no limit is known."""

    max_images: int | None = None
    max_bytes: int | None = None
    """Of the request as sent."""
    max_sides: tuple[tuple[int, int], ...] = ()
    """Pairs: with more images than the first number, no side may be longer than the second."""

    def max_side(self, images: int) -> int | None:
        """The longest side allowed in a request with this many images."""
        return min((side for above, side in self.max_sides if images > above), default=None)

    def check(self, request: Request) -> None:
        images = request.frames
        if self.max_images is not None and len(images) > self.max_images:
            raise TooLarge(
                f"The request has {len(images):,} images and the limit is {self.max_images:,}. "
                "Lower --frames, or set --max-images if your limit is higher.",
                self.max_images,
            )
        if self.max_bytes is not None and (size := _sent_bytes(request)) > self.max_bytes:
            text = count_text_bytes(request)
            raise TooLarge(
                f"The request is {size / MEGABYTE:.3g} MB and the limit is "
                f"{self.max_bytes / MEGABYTE:g} MB. {SHRINK}, or set --max-request-mb if your "
                "limit is higher.",
                max(0, len(images) * (self.max_bytes - text) // max(1, size - text)),
            )
        allowed = self.max_side(len(images))
        if allowed and (side := max(map(max, image_sizes(request)))) > allowed:
            raise TooLarge(
                f"An image is {side:,} px on a side, and with {len(images):,} images the limit is "
                f"{allowed:,} px. Set --max-side {allowed}."
            )


def wire_bytes(image_bytes: int, text_bytes: int, parts: int) -> int:
    """The size of a request's body, in which base64 makes images a third larger."""
    return image_bytes * 4 // 3 + text_bytes + _JSON_BYTES_PER_PART * parts


def _sent_bytes(request: Request) -> int:
    images = sum(len(image.data) for image in request.frames)
    return wire_bytes(images, count_text_bytes(request), len(request.parts))

"""How much one request may hold. A request over a limit fails; it is never thinned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from crosslens.core import InputError, Request
from crosslens.models.failures import SHRINK, TooLarge
from crosslens.models.prices import context_tokens
from crosslens.models.spec import split_spec, urls_of
from crosslens.models.tokens import image_sizes, text_of

_MB = 1_000_000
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
        images = request.images
        if self.max_images is not None and len(images) > self.max_images:
            raise TooLarge(
                f"The request has {len(images):,} images and the limit is {self.max_images:,}. "
                "Lower --frames, or set --max-images if your limit is higher.",
                self.max_images,
            )
        if self.max_bytes is not None and (size := _sent_bytes(request)) > self.max_bytes:
            text = len(text_of(request).encode())
            raise TooLarge(
                f"The request is {size / _MB:.3g} MB and the limit is {self.max_bytes / _MB:g} MB. "
                f"{SHRINK}, or set --max-request-mb if your limit is higher.",
                max(0, len(images) * (self.max_bytes - text) // max(1, size - text)),
            )
        allowed = self.max_side(len(images))
        if allowed and (side := max(map(max, image_sizes(request)))) > allowed:
            raise TooLarge(
                f"An image is {side:,} px on a side, and with {len(images):,} images the limit is "
                f"{allowed:,} px. Set --max-side {allowed}."
            )


def limits_of(
    spec: str,
    base_urls: Sequence[str] = (),
    max_images: int | None = None,
    max_request_mb: float | None = None,
) -> Limits:
    """The provider's published limits, with the user's in their place. 0 lifts a limit."""
    if not ((max_images or 0) >= 0 and 0 <= (max_request_mb or 0) < float("inf")):
        raise InputError("--max-images and --max-request-mb must be numbers from 0 up.")
    limits = _published(*split_spec(spec), base_urls)
    if max_images is not None:
        limits = replace(limits, max_images=max_images or None)
    if max_request_mb is not None:
        limits = replace(limits, max_bytes=round(max_request_mb * _MB) or None)
    return limits


def _published(provider: str, name: str, base_urls: Sequence[str]) -> Limits:
    hosts = {urlsplit(url).hostname or "" for url in urls_of(provider, base_urls)}
    if provider == "anthropic":
        long_context = (context_tokens(provider, name) or 0) > 200_000
        return Limits(600 if long_context else 100, 32 * _MB, ((0, 8000), (20, 2000)))
    if provider == "google":
        return Limits(3600, 100 * _MB)
    if provider == "azure" or any(host.endswith(".openai.azure.com") for host in hosts):
        return Limits(50)
    if provider == "openai" and hosts <= {"api.openai.com"}:
        return Limits(1500, 512 * _MB)
    return Limits()


def wire_bytes(image_bytes: int, text_bytes: int, parts: int) -> int:
    """The size of a request's body, in which base64 makes images a third larger."""
    return image_bytes * 4 // 3 + text_bytes + _JSON_BYTES_PER_PART * parts


def _sent_bytes(request: Request) -> int:
    images = sum(len(image.data) for image in request.images)
    return wire_bytes(images, len(text_of(request).encode()), len(request.parts))

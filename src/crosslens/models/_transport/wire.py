"""What the providers that speak HTTP share: the connection, and JSON that holds many images."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import httpx2
import orjson

from crosslens.core import Connection, Image, Reply, TransientError
from crosslens.models.failures import TimedOut, Unavailable, Unreachable, malformed

_CONNECT_SECONDS = 4.0
_CHUNK_BYTES = 300_000
_SLOT = b"\0"
"""JSON escapes it, so no text can hold it."""
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def timeout(connection: Connection) -> httpx2.Timeout:
    return httpx2.Timeout(connection.timeout_seconds, connect=_CONNECT_SECONDS)


def http_client(url: str, connection: Connection) -> httpx2.Client:
    """A client for an SDK. It follows no redirect, so a key goes to `url` and nowhere else."""
    return httpx2.Client(
        follow_redirects=False,
        timeout=timeout(connection),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        # Clusters set HTTP_PROXY for everyone, and a proxy cannot reach this machine's loopback.
        trust_env=httpx2.URL(url).host not in _THIS_MACHINE,
    )


def connection_failure(error: BaseException | None) -> TransientError:
    """What an error of the HTTP library means for the run."""
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return Unreachable(f"No connection could be made ({error}).")
    if isinstance(error, httpx2.TimeoutException):
        return TimedOut(
            "The request timed out. If the model is just slow, raise --timeout or lower "
            "--concurrency.",
            overloaded=True,
        )
    return Unavailable(f"The connection was dropped ({error}).")


def base64_slot(prefix: str = "") -> orjson.Fragment:
    """A JSON string that a `Body` fills with the next of its images."""
    return orjson.Fragment(b'"%b%b"' % (prefix.encode(), _SLOT))


def json_body(fields: Mapping[str, Any]) -> bytes:
    """Fields that are None are left out, so a null in `Generation.extra` removes one of ours."""
    return orjson.dumps({name: value for name, value in fields.items() if value is not None})


class Body:
    """JSON whose images are put in as it is sent, so their megabytes are never scanned."""

    def __init__(self, fields: Mapping[str, Any], images: Sequence[Image]) -> None:
        self._pieces, self._images = json_body(fields).split(_SLOT), images

    def __len__(self) -> int:
        encoded = sum((len(image.data) + 2) // 3 * 4 for image in self._images)
        return encoded + sum(map(len, self._pieces))

    def __iter__(self) -> Iterator[bytes]:
        chunk, size = [self._pieces[0]], 0
        for image, piece in zip(self._images, self._pieces[1:], strict=True):
            if size >= _CHUNK_BYTES:
                yield b"".join(chunk)
                chunk, size = [], 0
            chunk += image.base64, piece
            size += len(image.data)
        yield b"".join(chunk)


def length_option(body: Body | bytes) -> Any:
    """Without a length a body is sent in HTTP chunks, which some servers cannot read."""
    return {"headers": {"Content-Length": str(len(body))}}


def parsed(body: bytes, read: Callable[[Any], Reply]) -> Reply:
    """`read` assumes the documented shape, and any other is a malformed reply."""
    try:
        return read(orjson.loads(body))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise malformed(body) from None


def count(fields: Mapping[str, Any] | None, *names: str) -> int:
    """The sum of token counts, any of which may be absent or null."""
    return sum(min(max(0, int((fields or {}).get(name) or 0)), 2**40) for name in names)

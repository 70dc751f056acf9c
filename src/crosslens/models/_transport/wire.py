"""What the providers that speak HTTP share: the connection, and JSON that holds many images."""

import json
import ssl
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from http.cookiejar import CookieJar
from typing import Any

import httpx2
import orjson

from crosslens.core import Connection, Image, Reply, Request, TransientError
from crosslens.models._transport.lanes import Lanes
from crosslens.models.failures import (
    KeyRefused,
    TimedOut,
    Unavailable,
    Unreachable,
    http_failure,
    malformed,
)

_CONNECT_SECONDS = 4.0
_CHUNK_BYTES = 300_000
_SLOT = b"\0"
"""JSON escapes it, so no text can hold it."""
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class Endpoint:
    """An API's root. It follows no redirect, so a key goes to that address and nowhere else.

    Unless it `needs_key` from the start, the server gets the key only once it has asked for one.
    """

    def __init__(
        self,
        root: str,
        connection: Connection,
        key_headers: Mapping[str, str],
        needs_key: bool,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._root, _, self._query = root.partition("?")
        self._key_headers, self._needs_key = key_headers, needs_key
        self._timeout_seconds = connection.timeout_seconds
        url = httpx2.URL(root)
        # Clusters set HTTP_PROXY for everyone, and a proxy cannot reach our loopback.
        trust_env = url.host not in _THIS_MACHINE
        open_client = partial(
            httpx2.Client,
            headers={
                "content-type": "application/json",
                "user-agent": "crosslens",
                **(headers or {}),
            },
            cookies=CookieJar(),
            follow_redirects=False,
            timeout=httpx2.Timeout(
                self._timeout_seconds, connect=min(_CONNECT_SECONDS, self._timeout_seconds * 0.9)
            ),
            trust_env=trust_env,
            verify=_load_certificates(url, trust_env),
        )
        self._lanes = Lanes(open_client)

    def send(
        self, path: str, body: "Body | bytes | None" = None, beside_api: bool = False
    ) -> bytes:
        """Post a body, or with none get the path. Any answer but success raises its failure.

        A path `beside_api` is one of the server's own, outside its /v1.
        """
        root = self._root.removesuffix("/v1") if beside_api else self._root
        url, with_key = root + path + (self._query and f"?{self._query}"), self._needs_key
        response, content = self._exchange(url, body, self._key_headers if with_key else {})
        if response.is_success:
            return content
        failure = http_failure(response.status_code, response.headers, content)
        if isinstance(failure, KeyRefused) and self._key_headers and not with_key:
            self._needs_key = True
            return self.send(path, body, beside_api)
        raise failure

    def close(self) -> None:
        self._lanes.close()

    def _exchange(
        self, url: str, body: "Body | bytes | None", headers: Mapping[str, str]
    ) -> tuple[httpx2.Response, bytes]:
        """The library's timeout is for each read, so another thread reads while this one waits."""
        if body is not None:  # with no length it goes in chunks, which some servers cannot read
            headers = {**headers, "content-length": str(len(body))}
        deadline = time.monotonic() + self._timeout_seconds

        def read(client: httpx2.Client) -> tuple[httpx2.Response, bytes]:
            verb, chunks = "GET" if body is None else "POST", []
            with client.stream(verb, url, content=body, headers=headers) as response:
                for chunk in response.iter_bytes():
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    chunks.append(chunk)
            return response, b"".join(chunks)

        try:
            return self._lanes.submit(read).result(self._timeout_seconds)
        except (httpx2.RequestError, TimeoutError) as error:
            raise _connection_failure(error) from None


def _load_certificates(url: httpx2.URL, trust_env: bool) -> ssl.SSLContext:
    """Loading them takes as long as 30 requests, so plain HTTP gets a context that trusts none."""
    if url.scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx2.create_ssl_context(trust_env=trust_env)


def _connection_failure(error: BaseException | None) -> TransientError:
    """What an error of the HTTP library means for the run."""
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return Unreachable(f"No connection could be made ({error}).")
    if isinstance(error, httpx2.TimeoutException | TimeoutError):
        return TimedOut(
            "The request timed out. If the model is just slow, raise --timeout or lower "
            "--concurrency.",
            overloaded=True,
        )
    return Unavailable(f"The connection was dropped ({error}).")


@cache
def base64_slot(prefix: str = "", images: int = 1) -> orjson.Fragment:
    """A JSON string that a `Body` fills with the next of its images, separated by commas."""
    return orjson.Fragment(b'"%b%b"' % (prefix.encode(), b",".join([_SLOT] * images)))


def split_shared(request: Request) -> list[int]:
    """Return, for each message, after how many of its parts the shared prefix ends, or 0."""
    counts, left = [], request.shared
    for message in request.messages:
        counts.append(left if 0 < left <= len(message.content) else 0)
        left -= len(message.content) + 1  # `parts` has a label before each further message
    return counts


def json_body(fields: Mapping[str, Any]) -> bytes:
    """Fields that are None are left out, so a null in `Generation.extra` removes one of ours."""
    return orjson.dumps({name: value for name, value in fields.items() if value is not None})


class Body:
    """JSON whose images are put in as it is sent, so their megabytes are never scanned."""

    def __init__(self, fields: Mapping[str, Any], images: Sequence[Image]) -> None:
        self._pieces, self._images = json_body(fields).split(_SLOT), images
        if len(self._pieces) != len(images) + 1:
            raise ValueError("Each image needs a `base64_slot(prefix)`, as a whole JSON value.")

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


def parse_reply(body: bytes, read: Callable[[Any], Reply]) -> Reply:
    """`read` assumes the documented shape, and any other is a malformed reply."""
    try:
        # A token can end inside a character, which orjson would take for a broken reply.
        return read(json.loads(body.decode(errors="replace")))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise malformed(body) from None


def count(fields: Mapping[str, Any] | None, *names: str) -> int:
    """The sum of token counts, any of which may be absent or null."""
    return sum(min(max(0, int((fields or {}).get(name) or 0)), 2**40) for name in names)

"""A scripted OpenAI-compatible server on 127.0.0.1, for tests and benches.

    with Server(lambda request: "B" if len(request.images) == 4 else error(500)) as server:
        crosslens.run(..., model="openai/any", base_url=server.url)
    assert server.requests[0].text.startswith("Who")

A script is called from many threads. It returns the reply's text, a dict to send as JSON (see
`completion`), a `Response` (see `error`), or one of `DROP`, `SILENCE` and `MALFORMED`. It answers
every POST, so it can speak other wire formats too, going by `request.path` and `request.body`.

On its own, `python -m tests.support.server --delay 0.2 --slots 32` prints its URL and serves
until it is ended. `GET /stats` then tells how busy it was.
"""

import argparse
import base64
import io
import re
import socket
import threading
import time
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson

TOKENS_PER_IMAGE = 100


@dataclass
class Received:
    """One request, decoded only as far as it is looked at. Header names are in lower case."""

    number: int
    """How many came before it."""
    path: str
    headers: dict[str, str]
    raw: bytes = field(repr=False)

    @cached_property
    def body(self):
        return orjson.loads(self.raw)

    @property
    def model(self):
        return self.body["model"]

    @property
    def system(self):
        return next((m["content"] for m in self.body["messages"] if m["role"] == "system"), None)

    @cached_property
    def parts(self):
        """The user's turn in order: `str` for text and `bytes` for an image."""
        return [
            part["text"]
            if part["type"] == "text"
            else base64.b64decode(part["image_url"]["url"].partition(",")[2])
            for part in self._content
        ]

    @property
    def text(self):
        return "".join(part["text"] for part in self._content if part["type"] == "text")

    @property
    def images(self):
        return [part for part in self.parts if isinstance(part, bytes)]

    @property
    def prompt_tokens(self):
        images = sum(part["type"] != "text" for part in self._content)
        return TOKENS_PER_IMAGE * images + len(self.text) // 4 + 1

    @property
    def is_probe(self):
        """Whether it only measures the server, with grey pictures and a tiny output budget."""
        if not re.search(rb'"max_(completion_)?tokens":16\b|"maxOutputTokens":16\b', self.raw):
            return False
        from PIL import Image

        found = re.search(rb'(?:image/jpeg;base64,|"data":")([\w+/=]+)', self.raw)
        picture = found and Image.open(io.BytesIO(base64.b64decode(found[1])))
        return bool(picture) and picture.getpixel((-1, -1)) == (128, 128, 128)

    @property
    def _content(self):
        content = self.body["messages"][-1]["content"]
        return [{"type": "text", "text": content}] if isinstance(content, str) else content


@dataclass(frozen=True)
class Response:
    """Any HTTP response. A `body` that is not bytes is sent as JSON."""

    status: int = 200
    body: object = b""
    headers: dict[str, str] = field(default_factory=dict)


DROP = object()
"""Close the connection without a word."""
SILENCE = object()
"""Accept the request and never answer."""
MALFORMED = Response(200, b'{"choices": [{"mess')


def error(status, message="The script failed this request.", headers=None, **fields):
    """An error in OpenAI's shape. `fields` such as `code` go beside the message."""
    return Response(status, {"error": {"message": message, **fields}}, headers or {})


def completion(text, finish_reason="stop", usage=None, **message):
    """A chat completion. `message` takes further fields, such as `reasoning` or `refusal`."""
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text, **message},
        "finish_reason": finish_reason,
    }
    head = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": "scripted"}
    return {**head, "choices": [choice], "usage": usage}


class Server:
    """Answers with `script`, after `delay` seconds in one of `slots`.

    `requests` lists what arrived, unless `record` is off; `count` and `peak`, the most in flight
    at once, are always kept. `stop()` cuts every connection and `start()` reopens the same port.
    An exception in the script is raised when the `with` block ends.
    """

    def __init__(self, script=lambda request: "A", *, record=True, delay=0.0, slots=None, port=0):
        self.script, self.record, self.delay, self.port = script, record, delay, port
        self.requests = []
        self.hides_probes = True
        """Probes are then answered honestly, and neither scripted, counted nor listed."""
        self.probe_tokens = 0
        self.models = None
        """What `GET /v1/models` lists. With None it answers 404."""
        self.count = self.peak = self._in_flight = 0
        self._first_at = self._last_at = 0.0
        self._slots = threading.Semaphore(slots) if slots else nullcontext()
        self._lock = threading.Lock()
        self._listener = None
        self._errors = []

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def stats(self):
        """`seconds` runs from the first request's arrival to the last one's answer."""
        return {"count": self.count, "peak": self.peak, "seconds": self._last_at - self._first_at}

    def start(self):
        self._listener = _Listener(self)
        self.port = self._listener.server_address[1]
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self):
        with self._lock:
            listener, self._listener = self._listener, None
        if listener:
            listener.shutdown()
            listener.server_close()
            listener.stopped.set()
            for connection in list(listener.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    __enter__ = start

    def __exit__(self, *exception):
        self.stop()
        if self._errors:
            raise self._errors[0]

    def drain(self):
        """Wait until all that a client sent before it ended has been counted."""
        # Connections are accepted in order, so this one's answer shows that the others have been.
        with closing(HTTPConnection("127.0.0.1", self.port)) as last:
            last.request("GET", "/stats")
            last.getresponse().read()
        deadline = time.monotonic() + 60
        while self._listener.connections:
            assert time.monotonic() < deadline, "A client is still connected."
            time.sleep(0.005)

    @property
    def billed_tokens(self):
        return self.probe_tokens + sum(request.prompt_tokens for request in self.requests)

    def _answer(self, path, headers, raw):
        if (
            self.hides_probes
            and self.record
            and (probe := Received(-1, path, headers, raw)).is_probe
        ):
            if not path.endswith("/chat/completions"):
                return error(404)
            tokens = probe.prompt_tokens
            with self._lock:
                self.probe_tokens += tokens
            return Response(200, completion("OK", usage={"prompt_tokens": tokens}))
        with self._lock:
            request = Received(self.count, path, headers, raw)
            self._first_at = self._first_at or time.monotonic()
            self.count += 1
            self._in_flight += 1
            self.peak = max(self.peak, self._in_flight)
            if self.record:
                self.requests.append(request)
        try:
            with self._slots:
                if self.delay:
                    time.sleep(self.delay)
                answer = self.script(request)
            if isinstance(answer, str):
                tokens = {
                    "prompt_tokens": request.prompt_tokens,
                    "completion_tokens": len(answer) // 4 + 1,
                }
                answer = completion(answer, usage=tokens)
            return Response(200, answer) if isinstance(answer, dict) else answer
        except Exception as problem:
            self._errors.append(problem)
            return error(400, f"The script raised {problem!r}")
        finally:
            with self._lock:
                self._in_flight -= 1
                self._last_at = time.monotonic()


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, owner):
        super().__init__(("127.0.0.1", owner.port), _Handler)
        self.owner, self.connections, self.stopped = owner, set(), threading.Event()

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        self.connections.discard(request)
        super().shutdown_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # clients are killed and time out on purpose
            super().handle()

    def do_GET(self):
        owner = self.server.owner
        pages = {"/stats": owner.stats, "/v1/models": owner.models and {"data": owner.models}}
        self._send(Response(200, page) if (page := pages.get(self.path)) else error(404))

    def do_POST(self):
        length = int(self.headers["content-length"] or 0)
        raw = self.rfile.read(length)
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.owner._answer(self.path, headers, raw) if len(raw) == length else DROP
        if answer is SILENCE:
            self.server.connections.discard(self.request)  # nothing more will be read from it
            self.server.stopped.wait()
        if answer is SILENCE or answer is DROP:
            self.close_connection = True
        else:
            self._send(answer)

    def _send(self, response):
        body = response.body if isinstance(response.body, bytes) else orjson.dumps(response.body)
        given = {name.lower(): value for name, value in response.headers.items()}
        headers = {"content-type": "application/json", "content-length": len(body), **given}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.wfile.write(f"HTTP/1.1 {response.status} Scripted\r\n{lines}\r\n".encode() + body)


def main():
    parser = argparse.ArgumentParser(description="Answer every request alike, without parsing it.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--delay", type=float, default=0.0, help="seconds that a request takes")
    parser.add_argument("--slots", type=int, help="requests served at once; the rest queue")
    parser.add_argument("--reply", default="A")
    options = vars(parser.parse_args())
    reply = Response(200, orjson.dumps(completion(options.pop("reply"))))
    with Server(lambda request: reply, record=False, **options) as server:
        print(server.url, flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()

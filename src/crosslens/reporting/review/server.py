"""`review`: a server for one browser on this machine. It maps no address to a file."""

import secrets
import threading
from contextlib import ExitStack, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, Self
from urllib.parse import parse_qs

import orjson

from crosslens.construction.rows import QUESTIONS_FILE
from crosslens.core import CrosslensError, InputError
from crosslens.core.disk import hold_lock
from crosslens.core.files import parse_as, parse_json
from crosslens.core.options import PathLike
from crosslens.media.store import FrameStore
from crosslens.reporting.pages import render
from crosslens.reporting.review.desk import Desk, Move

_MOST_BODY_BYTES = 1_000_000
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class ReviewPage:
    """A page that is served at `url` until it is closed."""

    def __init__(self, url: str, resources: ExitStack) -> None:
        self.url, self._resources, self._closed = url, resources, threading.Event()

    def __repr__(self) -> str:
        return f"Review at {self.url}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def wait(self) -> None:
        self._closed.wait()

    def close(self) -> None:
        self._closed.set()
        self._resources.close()


def review(
    folder: PathLike,
    *,
    sample: bool = False,
    seed: int = 0,
    frames: int | None = None,
    port: int = 0,
) -> ReviewPage:
    """Serve a page on 127.0.0.1 for accepting, fixing and rejecting a folder's questions.

    It returns at once. With `sample`, the page starts on the random tenth that `seed` picks.
    """
    folder = Path(folder).expanduser().absolute()
    folder = folder.parent if folder.name == QUESTIONS_FILE else folder
    if not (folder / QUESTIONS_FILE).is_file():
        raise InputError(
            f"{folder} is not a folder with a {QUESTIONS_FILE}, such as `generate` writes."
        )
    with ExitStack() as stack:
        busy = f"{folder} is under review already. Stop that one first."
        stack.enter_context(hold_lock(folder / ".review.lock", busy))
        desk = Desk(folder, stack.enter_context(FrameStore()), seed, frames)
        stack.callback(desk.close)
        page = render("review/page.html", name=folder.name, sample=sample, seed=seed)
        try:
            server = stack.enter_context(_Server(port, desk, page.encode()))
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on port {port} ({error}). Try another.") from error
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        stack.callback(server.shutdown)
        url = f"http://127.0.0.1:{server.server_address[1]}{server.root}"
        return ReviewPage(url, stack.pop_all())


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, port: int, desk: Desk, page: bytes) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.desk, self.page = desk, page
        # Everybody who is logged in to a shared machine can reach its loopback ports.
        self.root = f"/{secrets.token_hex(16)}/"


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 60

    def handle(self) -> None:
        with suppress(ConnectionError):  # the page has moved on to another question
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged, since their addresses hold the secret."""

    def do_GET(self) -> None:
        root, (path, _, query) = self.server.root, self.path.partition("?")
        if not (
            self._is_local() and secrets.compare_digest(path[: len(root)].encode(), root.encode())
        ):
            return self._refuse(HTTPStatus.FORBIDDEN, "Open the whole address that review printed.")
        desk, id = self.server.desk, parse_qs(query).get("id", [""])[0]
        value: object
        try:
            match self.command, path.removeprefix(root):
                case "GET", "":
                    return self._send(HTTPStatus.OK, self.server.page, "text/html")
                case "GET", "questions":
                    value = desk.overview()
                case "GET", "question":
                    value = desk.sheet(id)
                case "GET", "frames":
                    value = desk.strips(id)
                case "POST", "decisions":
                    value = desk.decide(self._move())
                case _:
                    return self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")
        except (CrosslensError, OSError) as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, str(error))
        return self._send(HTTPStatus.OK, orjson.dumps(value), "application/json")

    do_POST = do_GET

    def _is_local(self) -> bool:
        """A site whose name is made to lead here still sends that name. Any port will do, since
        an SSH tunnel may change it."""
        host = self.headers.get("Host", "")
        own = f"http://{host}"
        is_loopback = host.partition(":")[0] in ("127.0.0.1", "localhost")
        return is_loopback and self.headers.get("Origin", own) == own

    def _move(self) -> Move:
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= _MOST_BODY_BYTES):
            raise InputError(f"A decision takes up to {_MOST_BODY_BYTES:,} bytes.")
        text = self.rfile.read(int(length)).decode(errors="replace")
        return parse_as(Move, parse_json(text, "The decision"), "The decision")

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, message.encode(errors="replace"), "text/plain")

    def _send(self, status: HTTPStatus, body: bytes, media_type: str) -> None:
        self.send_response(status)
        content = {"Content-Type": f"{media_type}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | content).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

"""`review`: a server for browsers on this machine. It maps no address to a file."""

import secrets
import threading
from contextlib import ExitStack, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, Self
from urllib.parse import parse_qsl

import orjson

from crosslens.construction.rows import QUESTIONS_FILE
from crosslens.core import CrosslensError, InputError
from crosslens.core.disk import cache_folder
from crosslens.core.files import parse_as, parse_json
from crosslens.core.options import PathLike, ProtocolOptions, user_path
from crosslens.core.threads import WAKE_SECONDS
from crosslens.media.cache import Cache
from crosslens.media.store import FrameStore
from crosslens.reporting.pages import render
from crosslens.reporting.review.desk import Move
from crosslens.reporting.review.player import FrameRange
from crosslens.reporting.review.scene_files import (
    Change,
    find_manifest,
    refuse_other_footage,
    start_manifest,
)
from crosslens.reporting.review.workspace import ReviewWorkspace

_MOST_BODY_BYTES = 1_000_000
_CACHE_BYTES = 2_000_000_000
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
        while not self._closed.wait(WAKE_SECONDS):
            pass

    def close(self) -> None:
        self._closed.set()
        self._resources.close()


def review(
    folder: PathLike,
    *,
    out: PathLike | None = None,
    sample: bool = False,
    seed: int = 0,
    frames: int | None = None,
    port: int = 0,
) -> ReviewPage:
    """Serve a page on 127.0.0.1 for watching footage, and for reviewing and writing questions.

    It returns at once. Close what it returns, or use that in a `with` block.

    Args:
        folder: A folder with a `questions.jsonl`, or one of raw footage, with a video or a
            sub-folder for each camera.
        out: For raw footage, the folder for its offsets, events and questions, if not its own.
        sample: Start on a random tenth of the questions.
        seed: Picks that tenth.
        frames: The frames per question, if not the number that a plain `run` would send.
        port: The port to listen on, or 0 for a free one.
    """
    folder = _prepare_folder(user_path(folder), None if out is None else user_path(out))
    with ExitStack() as stack:
        options = ProtocolOptions.parse({"frames": frames})
        # Hours of playback must not push out the frames that runs have decoded.
        store = stack.enter_context(FrameStore(Cache(cache_folder() / "review", _CACHE_BYTES)))
        workspace = ReviewWorkspace(folder, store, options, seed)
        stack.callback(workspace.close)
        page = render("review/page.html", name=folder.name, sample=sample, seed=seed)
        try:
            server = stack.enter_context(_Server(port, workspace, page.encode()))
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on port {port} ({error}). Try another.") from error
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        stack.callback(server.shutdown)
        url = f"http://127.0.0.1:{server.server_address[1]}{server.root}"
        return ReviewPage(url, stack.pop_all())


def _prepare_folder(given: Path, out: Path | None) -> Path:
    """Return the folder to work in. Raw footage gets a manifest when it is first opened."""
    if given.name == QUESTIONS_FILE or given == find_manifest(given.parent):
        given = given.parent
    if not given.is_dir():
        raise InputError(
            f"{given} is not a folder. Give one with a {QUESTIONS_FILE}, or with raw footage."
        )
    folder = out or given
    if (manifest := find_manifest(folder)) and folder != given:
        refuse_other_footage(manifest, given)
    if manifest or (folder == given and (folder / QUESTIONS_FILE).is_file()):
        return folder
    if other := next((p for p in folder.glob("questions.*") if p.name != QUESTIONS_FILE), None):
        raise InputError(
            f"Review reads only {QUESTIONS_FILE}, and a new one would hide {other} from runs. To "
            "work on the footage, give --out another folder."
        )
    try:
        start_manifest(given, folder)
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Give --out a folder for your work."
        ) from error
    return folder


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, port: int, workspace: ReviewWorkspace, page: bytes) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.workspace, self.page = workspace, page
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
        workspace, asked = self.server.workspace, dict(parse_qsl(query))
        id = asked.get("id", "")
        value: object
        try:
            match self.command, path.removeprefix(root):
                case "GET", "":
                    return self._send(HTTPStatus.OK, self.server.page, "text/html")
                case "GET", "state":
                    value = workspace.tell_state(asked.get("since", ""))
                case "GET", "question":
                    value = workspace.describe_question(id)
                case "GET", "footage":
                    value = workspace.describe_footage(id)
                case "GET", "sent":
                    value = workspace.render_sent(id)
                case "GET", "frames":
                    value = workspace.player.read(parse_as(FrameRange, asked, "The request"))
                case "POST", "decisions":
                    value = workspace.decide(parse_as(Move, self._read_body(), "The decision"))
                case "POST", "changes":
                    value = workspace.change_scene(
                        parse_as(Change, self._read_body(), "The change")
                    )
                case _:
                    return self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")
        except (CrosslensError, OSError) as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, str(error))
        return self._send(HTTPStatus.OK, orjson.dumps(value), "application/json")

    do_POST = do_GET

    def _is_local(self) -> bool:
        """Tell whether our own page sent the request. A site whose name is made to lead here
        still sends that name. Any port will do, since an SSH tunnel may change it."""
        host = self.headers.get("Host", "")
        own = f"http://{host}"
        is_loopback = host.partition(":")[0] in ("127.0.0.1", "localhost")
        return is_loopback and self.headers.get("Origin", own) == own

    def _read_body(self) -> Any:
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= _MOST_BODY_BYTES):
            raise InputError(f"A request takes up to {_MOST_BODY_BYTES:,} bytes.")
        text = self.rfile.read(int(length)).decode(errors="replace")
        return parse_json(text, "The request")

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, message.encode(errors="replace"), "text/plain")

    def _send(self, status: HTTPStatus, body: bytes, media_type: str) -> None:
        self.send_response(status)
        content = {"Content-Type": f"{media_type}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | content).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

"""All that the page can ask of a folder, with those who share the folder taking turns."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from filelock import FileLock, Timeout

from crosslens.construction.rows import Record
from crosslens.core import InputError, Kind, View
from crosslens.core.options import ProtocolOptions
from crosslens.media.store import FrameStore
from crosslens.reporting.review.desk import Desk, Move
from crosslens.reporting.review.player import Player
from crosslens.reporting.review.projector import Projector
from crosslens.reporting.review.scene_files import Change, SceneFiles, find_manifest

_PATIENCE_SECONDS = 30


class ReviewWorkspace:
    """Its methods return JSON values, and are safe to call from many threads and processes."""

    def __init__(
        self, folder: Path, store: FrameStore, options: ProtocolOptions, seed: int
    ) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._shared_lock = FileLock(folder / ".review.lock", _PATIENCE_SECONDS, thread_local=False)
        self.player = Player(store)
        self._projector = Projector(folder, store, self.player, options)
        self._desk = Desk(folder, self._projector, seed)
        self._scene = SceneFiles(path) if (path := find_manifest(folder)) else None

    def close(self) -> None:
        if self._desk.is_reviewed:
            with self._take_turn(writes=True):
                self._desk.update_layout()

    def tell_state(self, since: str) -> Record:
        """Return the lists of questions and events, or nothing if they are still as of `since`."""
        with self._take_turn():
            version = self._desk.version + (self._scene.version if self._scene else "")
            if version == since:
                return {}
            scene = self._scene and self._scene.describe()
            state = {"version": version, "kinds": get_args(Kind), "scene": scene}
            return state | self._desk.list_questions()

    def describe_question(self, id: str) -> Record:
        with self._take_turn():
            return self._desk.describe(id)

    def describe_footage(self, id: str) -> Record:
        """Return a question's footage or, with no id, the raw cameras."""
        with self._take_turn():
            loaded, views = (self._desk.load(id), []) if id else (None, self._list_raw_views())
        if loaded:
            return self._projector.describe(*loaded)
        return {"cameras": self.player.describe(views), "boxes": []}

    def render_sent(self, id: str) -> list[Record]:
        with self._take_turn():
            _, question, _ = self._desk.load(id)
        return self._projector.render_sent(question)

    def decide(self, move: Move) -> Record:
        with self._take_turn(writes=True):
            if move.verb != "write":
                return self._desk.decide(move)
            if move.id:
                return self._desk.write(move, self._projector.list_views(*self._desk.load(move.id)))
            self._get_scene().refuse_unknown_rates(move.cameras)
            return self._desk.write(move, self._list_raw_views())

    def change_scene(self, change: Change) -> Change:
        with self._take_turn(writes=True):
            return self._get_scene().apply(change)

    def _list_raw_views(self) -> list[View]:
        return self._get_scene().list_views()

    def _get_scene(self) -> SceneFiles:
        if self._scene is None:
            raise InputError("This folder holds questions, and no raw footage.")
        return self._scene

    @contextmanager
    def _take_turn(self, writes: bool = False) -> Iterator[None]:
        """Files are replaced whole, so only those who write have to wait for other processes."""
        with self._lock:
            try:
                if writes:
                    self._shared_lock.acquire()
                self._desk.refresh()
                if self._scene:
                    self._scene.refresh()
                yield
            except Timeout:
                raise InputError(
                    f"Another program keeps {self._folder} locked. Stop it, and try again."
                ) from None
            finally:
                self._shared_lock.release()

"""What the models saw, small and as sent, for as many questions as size and time allow."""

import hashlib
import io
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path

from crosslens.core import (
    Frame,
    Grid,
    Image,
    MediaError,
    Picture,
    Question,
    Render,
    StopError,
    Video,
    digest,
)
from crosslens.core.content import frames_in
from crosslens.core.disk import cache_folder
from crosslens.core.progress import notify
from crosslens.core.threads import concurrently
from crosslens.media.fingerprints import fingerprint, is_same_content
from crosslens.media.store import FrameStore
from crosslens.reporting.report.entries import RunEntry, classify, compare_rules
from crosslens.reporting.report.prompts import Prompts
from crosslens.reporting.report.sections import Section
from crosslens.runs import Shown

FOLDER = "frames"
NOT_CHOSEN = "Left out to keep the report small. A larger --frames-mb brings more."
OUT_OF_TIME = "Left out for lack of time. A larger --frames-seconds brings more."

_GONE = "A video could not be read when this report was written."
_CHANGED = "A video has changed since the run, so its frames are not shown."
_UNANSWERED = "No reply came, so the run holds no record of what the videos were."
_FRAME_SIDE = 480
_GRID_SIDE = 960
_QUALITY = 70
_ORIGINALS_SHARE = 0.6
"""Once this much of the budget is spent, further questions get thumbnails alone."""
_MOST_MISFITS = 4
_QUICK_PROMPTS = 100


@dataclass(frozen=True, slots=True)
class Thumbnails:
    """A file name for each picture of one prompt, and why any is None."""

    names: tuple[str | None, ...] = ()
    reason: str = ""
    originals: tuple[str | None, ...] = ()
    """The files of the same pictures as they were sent, where there was room."""


@dataclass(frozen=True, slots=True)
class Album:
    found: Mapping[tuple[RunEntry, str], Thumbnails]
    """By run and question id."""
    rest: Thumbnails
    """What holds for every other question."""
    questions: int
    """How many have a thumbnail."""
    size_bytes: int


def write_thumbnails(
    folder: Path,
    sections: Sequence[Section],
    prompts: Mapping[RunEntry, Prompts],
    budget_bytes: float,
    seconds: float,
) -> Album:
    found: dict[tuple[RunEntry, str], Thumbnails] = {}
    if not (budget_bytes and any(prompts.values())):
        return Album(found, Thumbnails(reason=NOT_CHOSEN), 0, 0)
    if sum(map(len, prompts.values())) > _QUICK_PROMPTS:
        notify(f"Making thumbnails, for at most {seconds:g} s.")
    (folder / FOLDER).mkdir()
    reason, questions, spent, misfits = NOT_CHOSEN, 0, 0, 0
    with FrameStore() as store:
        maker, late = _Maker(store), threading.Event()

        def stop() -> None:
            late.set()
            store.close()  # one long video must not hold up the report

        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), stop)
        timer.start()
        try:
            for section, id in _order_by_interest(sections):
                if late.is_set() or misfits == _MOST_MISFITS:
                    break
                asked = [entry for entry in section.entries if id in prompts[entry]]
                made = {(entry, id): maker.thumbnails(entry, id, prompts[entry]) for entry in asked}
                if late.is_set():  # its frames may have failed for that reason alone
                    break
                if spent + maker.count_unsaved() > _ORIGINALS_SHARE * budget_bytes:
                    maker.drop_originals()
                if spent + (size := maker.count_unsaved()) > budget_bytes:
                    misfits += 1
                    maker.discard()
                    continue
                maker.save(folder / FOLDER)
                found |= {key: maker.add_originals(each) for key, each in made.items()}
                spent += size
                questions += any(any(each.names) for each in made.values())
        except StopError as error:
            if not late.is_set():
                notify(f"The report will lack frames. {error}")
        finally:
            timer.cancel()
    reason = OUT_OF_TIME if late.is_set() else reason
    return Album(found, Thumbnails(reason=reason), questions, spent)


def _order_by_interest(sections: Sequence[Section]) -> Iterator[tuple[Section, str]]:
    """Tasks take turns. In each, splits between runs or readings come first, then errors."""
    lanes: dict[tuple[Section, str], list[tuple[tuple[bool, ...], Section, str]]] = {}
    for section in sections:
        for id, question in section.questions.items():
            results = [entry.results[id] for entry in section.entries if id in entry.results]
            outcomes = {classify(result) for result in results} - {"failed", "unasked"}
            interest = (
                not question.copy_of,
                "right" in outcomes and len(outcomes) > 1,
                any(map(compare_rules, results)),
                bool(outcomes - {"right"}),
            )
            lanes.setdefault((section, question.task), []).append((interest, section, id))
    ranked = [sorted(lane, key=lambda item: item[0], reverse=True) for lane in lanes.values()]
    return (item[1:] for item in chain.from_iterable(zip_longest(*ranked)) if item)


class _Maker:
    """Keeps and shrinks the very images that were sent, each once."""

    def __init__(self, store: FrameStore) -> None:
        self.unsaved: dict[str, bytes] = {}
        self._saved: set[str] = set()
        self._names: dict[object, str] = {}
        self._originals: dict[str, str] = {}
        self._new_originals: dict[str, tuple[str, bytes]] = {}
        self._store = store
        self._fingerprint = cache(_fingerprint_or_none)

    def save(self, folder: Path) -> None:
        for name, data in self.unsaved.items():
            (folder / f"{name}.jpg").write_bytes(data)
        for name, (file, data) in self._new_originals.items():
            (folder / file).write_bytes(data)
            self._originals[name] = file
        self._saved.update(self.unsaved)
        self.discard()

    def discard(self) -> None:
        self.unsaved, self._new_originals = {}, {}

    def drop_originals(self) -> None:
        self._new_originals = {}

    def count_unsaved(self) -> int:
        originals = (data for _, data in self._new_originals.values())
        return sum(map(len, chain(self.unsaved.values(), originals)))

    def add_originals(self, made: Thumbnails) -> Thumbnails:
        return replace(made, originals=tuple(self._originals.get(n or "") for n in made.names))

    def thumbnails(self, entry: RunEntry, id: str, prompts: Prompts) -> Thumbnails:
        question, media = entry.results[id].question, prompts.media(id)
        if len(media) != len(question.videos):
            return Thumbnails(reason=_UNANSWERED)
        now = [self._fingerprint(video) for video in question.videos]
        states = zip(question.videos, media, now, strict=True)
        same = [video for video, old, new in states if new and is_same_content(old, new)]
        reason = "" if len(same) == len(now) else _GONE if None in now else _CHANGED
        if reason and not same:
            return Thumbnails(reason=reason)
        shown = _relocate(prompts.read_shown(id), question)
        # Hashing a video hashes every image that it lists, so it is done once for each source.
        keys = {
            (view, video.path): digest(video, render)
            for view, video, render in shown.sources
            if video in same or _is_cue(video)
        }

        def key(picture: Picture) -> object:
            own = tuple((keys.get((c.view, c.video.path)), c.index) for c in frames_in(picture))
            labels = picture.labels if isinstance(picture, Grid) else ()
            return (own, labels) if all(source for source, _ in own) else None

        pictures = shown.prompt().pictures
        wanted = [key(picture) for picture in pictures]
        pairs = zip(wanted, pictures, strict=True)
        try:
            self._make({k: picture for k, picture in pairs if k and not self._has(k)})
        except MediaError:
            return Thumbnails(reason=_GONE)
        names = tuple(self._names.get(each) for each in wanted)
        return Thumbnails(names, reason or ("" if all(names) else _GONE))

    def _has(self, key: object) -> bool:
        name = self._names.get(key)
        return name in self._saved or name in self.unsaved

    def _make(self, pictures: Mapping[object, Picture]) -> None:
        def shrink(job: tuple[object, Image]) -> tuple[object, Image, bytes, bytes]:
            key, image = job
            side = _FRAME_SIDE if isinstance(pictures[key], Frame) else _GRID_SIDE
            return key, image, _shrink(image.data, side), _strip_metadata(image.data)

        sent = self._store.images(list(pictures.values()))
        threads = min(len(pictures), self._store.workers)
        for key, image, small, whole in concurrently(
            shrink, zip(pictures, sent, strict=True), threads
        ):
            self._names[key] = name = hashlib.sha256(image.data).hexdigest()[:16]
            if name not in self._saved:
                self.unsaved[name] = small
                suffix = "png" if image.media_type == "image/png" else "jpg"
                self._new_originals[name] = f"{name}-sent.{suffix}", whole


def _fingerprint_or_none(video: Video) -> str | None:
    with suppress(MediaError):
        return fingerprint(video)
    return None


def _relocate(shown: Shown, question: Question) -> Shown:
    """Put the videos where they lie now, since a run can go on after its data has moved."""

    def now(view: str, video: Video) -> Video:
        if video in question.videos:
            return video
        places = [each.video for each in question.views if each.name == view]
        places = places or [v for v in question.references if Path(v.path).name == name(video)]
        return places[0] if len(places) == 1 else video

    def name(video: Video) -> str:
        return Path(video.path).name

    return replace(shown, sources=[(view, now(view, v), r) for view, v, r in shown.sources])


def _is_cue(video: Video) -> bool:
    """A 3D cue is named after its content, so it cannot have changed."""
    path = Path(video.path)
    return not video.images and path.parent == cache_folder() / "cues" and path.is_file()


def _strip_metadata(data: bytes) -> bytes:
    """A stored photograph may be sent as it is, with a place and time that are not for readers."""
    from PIL import Image as Pillow

    with Pillow.open(io.BytesIO(data)) as image:
        if all(str(name).startswith(("jfif", "dpi")) for name in image.info):
            return data
        pixels, kind = image.copy(), "PNG" if image.format == "PNG" else "JPEG"
    pixels.info.clear()
    pixels.save(plain := io.BytesIO(), kind, quality=100, subsampling=0)
    return plain.getvalue()


def _shrink(data: bytes, side: int) -> bytes:
    from PIL import Image as Pillow

    with Pillow.open(io.BytesIO(data)) as image:
        # Decoding a JPEG at half or a quarter of its size costs far less than resizing it.
        image.draft("RGB", Render(side * 5 // 8).size(*image.size))
        pixels = image.convert("RGB")
    pixels.thumbnail((side, side))
    pixels.info.clear()  # a stored photograph's metadata is not for the report's readers
    pixels.save(small := io.BytesIO(), "JPEG", quality=_QUALITY)
    return small.getvalue()

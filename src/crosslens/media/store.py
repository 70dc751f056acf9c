"""The one door to frames: look in the cache, and have the workers render what it lacks."""

from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from typing import Any, Self

from crosslens.core import Frame, Grid, Image, MediaError, Part, Picture, Render, Timeline, Video
from crosslens.core.memo import Memo
from crosslens.core.threads import concurrently
from crosslens.media._decode.index import PARTS, Index, Irregular
from crosslens.media._decode.pool import Pool, usable_cores
from crosslens.media.cache import Add, Cache, Produce, Shelf, short_name
from crosslens.media.files import identity, images_of, unreadable
from crosslens.media.limits import check_length

_REMEMBERED_BYTES = 32_000_000
_PIECES_PER_WORKER = 4
_LEAST_STILLS = 4
_MOST_THREADS = 8


@dataclass(frozen=True, slots=True)
class _Wanted:
    """Some frames of one video, as entries on a shelf."""

    shelf: Shelf
    names: Mapping[int, str]
    produce: Produce
    stills: Sequence[str] = ()

    def fetch(self) -> dict[int, Image]:
        entries = self.shelf.fetch(self.names.values(), self.produce)
        return {
            index: Image(entries[name]) if entries[name] else _as_stored(self.stills[index])
            for index, name in self.names.items()
        }


class FrameStore:
    """Exact frames as JPEG bytes. Every method blocks, and is safe to call from many threads.

    A file that cannot be read raises `MediaError`; a cache that cannot be written, `StopError`.
    A `thorough` store also decodes the images that are sent as they are stored, to find any damage.
    """

    def __init__(self, thorough: bool = False) -> None:
        self._thorough = thorough
        self.workers = usable_cores()
        self._cache = Cache()
        self._pool = Pool(self.workers)
        self._indexes: Memo[Index] = Memo(
            _REMEMBERED_BYTES, lambda index: 1000 + 8 * (len(index.timeline) + len(index.gops))
        )
        self._listings: Memo[tuple[str, ...] | None] = Memo(
            _REMEMBERED_BYTES, lambda paths: 1000 + 150 * len(paths or ())
        )
        # Questions on one video come together, and often show the very same frames.
        self._recent: Memo[dict[int, Image]] = Memo(
            _REMEMBERED_BYTES, lambda images: sum(len(image.data) for image in images.values())
        )
        self._faults: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers. Calls that are waiting on them raise `StopError`."""
        self._pool.close()

    def timeline(self, video: Video) -> Timeline:
        """The size of a sequence of images is that of its first."""
        if (stills := self._stills(video)) is None:
            return self._index(video.path, identity(video.path)).timeline
        version = identity(stills[0])
        first = self._indexes.get(version, partial(self._still_index, stills[0], version)).timeline
        return replace(first, seconds=_steady_seconds(len(stills), video.fps), fps=video.fps)

    def prepare(self, video: Video, indices: Iterable[int], render: Render) -> None:
        """Decode whichever of these frames the cache lacks, in one pass."""
        if not self._kept_stills(video, render):
            wanted = self._wanted(video, set(indices), render)
            wanted.shelf.stock(wanted.names.values(), wanted.produce)

    def images(self, pictures: Sequence[Picture]) -> list[Image]:
        """The bytes for each picture. Whatever is not in the cache is rendered now."""
        frames = iter(self._frames([item for item in pictures if isinstance(item, Frame)]))
        grids = iter(self._grids([item for item in pictures if isinstance(item, Grid)]))
        return [next(frames if isinstance(item, Frame) else grids) for item in pictures]

    def rendered(self, parts: Sequence[Part]) -> tuple[str | Image, ...]:
        """A prompt's parts, with bytes in the place of each picture."""
        images = iter(self.images([part for part in parts if not isinstance(part, str)]))
        return tuple(part if isinstance(part, str) else next(images) for part in parts)

    def _frames(self, frames: Sequence[Frame]) -> list[Image]:
        images: dict[int, Image] = {}
        for (video, render), places in _grouped(frames).items():
            indices = {frames[place].index for place in places}
            found = self._unchanged_stills(video, indices, render)
            if rest := indices - found.keys():
                wanted = self._wanted(video, rest, render)
                key = wanted.shelf.name, frozenset(wanted.names.items())
                found |= self._recent.get(key, wanted.fetch)
            images.update((place, found[frames[place].index]) for place in places)
        return [images[place] for place in range(len(frames))]

    def _kept_stills(self, video: Video, render: Render) -> Sequence[str]:
        """A video's images if, going by the first, they need no worker and no cache."""
        if self._thorough or not render.keep_stored or not (stills := self._stills(video)):
            return ()
        first = self.timeline(video)
        return stills if render.scale(first.width, first.height) == 1 else ()

    def _unchanged_stills(
        self, video: Video, indices: Collection[int], render: Render
    ) -> dict[int, Image]:
        if not (stills := self._kept_stills(video, render)):
            return {}
        from crosslens.media.unchanged import plain_still

        _check_range(video.path, indices, len(stills))
        return {
            index: still.image
            for index in indices
            if (still := plain_still(stills[index])) and render.scale(*still.size) == 1
        }

    def _grids(self, grids: Sequence[Grid]) -> list[Image]:
        if not grids:
            return []
        cells = [cell for grid in grids for cell in grid.cells]
        contents: dict[Frame, tuple[str, str]] = {}
        for (video, render), places in _grouped(cells).items():
            own = [cells[place] for place in places]
            wanted = self._wanted(video, {cell.index for cell in own}, render)
            contents |= {cell: (wanted.shelf.name, wanted.names[cell.index]) for cell in own}
        names = [short_name(ascii([g.labels, *map(contents.get, g.cells)])) for g in grids]
        shelf = self._cache.shelf("grids", *sorted({cell.video.path for cell in cells}))
        found = shelf.fetch(names, partial(self._stitch, dict(zip(names, grids, strict=True))))
        return [Image(found[name]) for name in names]

    def _wanted(self, video: Video, indices: Collection[int], render: Render) -> _Wanted:
        """Frames are filed under the identity of their file, so a changed file finds none."""
        if (stills := self._stills(video)) is None:
            version = identity(video.path)
            shelf = self._cache.shelf(version, render)
            produce = partial(self._decode, video.path, version, render)
            return _Wanted(shelf, {index: str(index) for index in indices}, produce)
        _check_range(video.path, indices, len(stills))
        names = {index: short_name(identity(stills[index])) for index in sorted(indices)}
        paths = {name: stills[index] for index, name in names.items()}
        shelf = self._cache.shelf(stills[0], render)
        return _Wanted(shelf, names, partial(self._convert, video.path, paths, render), stills)

    def _stills(self, video: Video) -> tuple[str, ...] | None:
        stills = video.images or self._listings.get(identity(video.path), partial(images_of, video))
        if stills == ():
            raise MediaError(f"{video.path} is a folder with no images in it.")
        check_length(video.path, len(stills or ()))
        return stills

    def _index(self, path: str, version: str) -> Index:
        return self._indexes.get(version, partial(self._stored_index, "index", path, version))

    def _still_index(self, path: str, version: str) -> Index:
        from crosslens.media.unchanged import plain_still

        if still := plain_still(path):
            return Index(Timeline([0.0], 1.0, *still.size))
        return self._stored_index("still_index", path, version)

    def _stored_index(self, job: str, path: str, version: str) -> Index:
        def produce(absent: list[str], add: Add) -> None:
            with self._reading(path, version):
                self._pool.run(job, path, path, take=add)

        return Index.restored(self._cache.shelf(version).fetch(PARTS, produce))

    def _decode(self, path: str, version: str, render: Render, names: list[str], add: Add) -> None:
        index, frames = self._index(path, version), sorted(map(int, names))
        _check_range(path, frames, len(index.timeline))
        settings = astuple(render)

        def threads(packets: int, pieces: int) -> int:
            """Decoder threads put to work the cores that there are too few keyframes for."""
            return index.ways(packets, min(_MOST_THREADS, self._pool.free // pieces))

        def in_order(total: int | None) -> None:
            count = threads(total or frames[-1], 1)
            self._run([("plain_frames", path, count, path, frames, settings, total)], add)

        with self._reading(path, version):
            if index.order == "decoding":
                in_order(total=None)
                return
            pieces = index.split(frames, _PIECES_PER_WORKER * self.workers)
            count = threads(max(piece.packets for piece in pieces), len(pieces))
            job = "sparse_frames", path, count, path, version, index.order, settings
            try:
                self._run([(*job, piece.gops, piece.frames) for piece in pieces], add)
            except Irregular:
                in_order(total=len(index.timeline))  # these frames replace any added so far

    def _convert(
        self, subject: str, paths: Mapping[str, str], render: Render, names: list[str], add: Add
    ) -> None:
        step = max(_LEAST_STILLS, -(-len(names) // (_PIECES_PER_WORKER * self.workers)))
        pairs = [(name, paths[name]) for name in names]
        shares = [pairs[start : start + step] for start in range(0, len(pairs), step)]
        self._run([("stills", subject, share, astuple(render)) for share in shares], add)
        for name, path in pairs:
            if short_name(identity(path)) != name:
                raise _changed(path)

    def _stitch(self, grids: Mapping[str, Grid], names: list[str], add: Add) -> None:
        # Stitching reads upright JPEGs, so a cell is never a file's own bytes.
        cells = [
            replace(cell, render=replace(cell.render, keep_stored=False))
            for name in names
            for cell in grids[name].cells
        ]
        jpegs = (image.data for image in self._frames(cells))
        jobs = []
        for name in names:
            grid, first = grids[name], grids[name].cells[0]
            data = list(islice(jpegs, len(grid.cells)))
            jobs.append(("grid", first.video.path, name, data, grid.labels, astuple(first.render)))
        self._run(jobs, add)

    def _run(self, jobs: Sequence[tuple[Any, ...]], add: Add) -> None:
        threads = min(len(jobs), self.workers)
        list(concurrently(lambda job: self._pool.run(*job, take=add), jobs, threads))

    @contextmanager
    def _reading(self, path: str, version: str) -> Iterator[None]:
        """Guard the reading of a file. One that fails is not read again for each question."""
        if version in self._faults:
            raise MediaError(self._faults[version])
        try:
            yield
        except MediaError as error:
            self._faults[version] = str(error)
            raise
        if identity(path) != version:
            raise _changed(path)


def _grouped(frames: Sequence[Frame]) -> dict[tuple[Video, Render], list[int]]:
    """The places in `frames` of each video and rendering."""
    groups: dict[tuple[Video, Render], list[int]] = {}
    video = render = None
    for place, frame in enumerate(frames):
        # Hashing a video hashes every image that it lists, so neighbours skip it.
        if frame.video is not video or frame.render is not render:
            video, render = frame.video, frame.render
            places = groups.setdefault((video, render), [])
        places.append(place)
    return groups


@lru_cache(32)
def _steady_seconds(count: int, fps: float) -> Sequence[float]:
    return array("d", [index / fps for index in range(count)])


def _check_range(path: str, indices: Collection[int], count: int) -> None:
    for index in indices:
        if not 0 <= index < count:
            raise MediaError(f"{path} has {count:,} frames, so there is no frame {index:,}.")


def _changed(path: str) -> MediaError:
    return MediaError(f"{path} changed while it was being read. Run again once it is complete.")


def _as_stored(path: str) -> Image:
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.read()
    except OSError as error:
        raise unreadable(path, error) from None
    return Image(data, "image/png" if data.startswith(b"\x89PNG") else "image/jpeg")

"""The one door to frames: look in the cache, and have the workers render what it lacks."""

import os
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from typing import Self

from crosslens.core import Frame, Grid, Image, MediaError, Part, Picture, Render, Timeline, Video
from crosslens.core.memo import Memo
from crosslens.core.progress import notify
from crosslens.core.threads import concurrently
from crosslens.media._decode.pool import PIECES_PER_WORKER, Pool, usable_cores
from crosslens.media._decode.reader import FileReader, FileTrack, check_range
from crosslens.media.cache import Add, Cache, Produce, Shelf, short_name
from crosslens.media.files import Listing, identity, list_media, report_change, unreadable
from crosslens.media.limits import check_length
from crosslens.media.recordings import Playlist, Recording, join_recordings

_REMEMBERED_BYTES = 32_000_000
_LEAST_STILLS = 4


@dataclass(frozen=True, slots=True)
class _Wanted:
    """Some frames of one video, as entries on a shelf."""

    shelf: Shelf
    names: Mapping[int, str]
    produce: Produce
    stills: Sequence[str] = ()

    def stock(self) -> None:
        self.shelf.stock(self.names.values(), self.produce)

    def fetch(self) -> dict[int, Image]:
        """An empty entry says that an image decoded soundly and is sent as it is stored."""
        entries = self.shelf.fetch(self.names.values(), self.produce)
        return {
            index: Image(entries[name]) if entries[name] else _read_stored(self.stills[index])
            for index, name in self.names.items()
        }


class FrameStore:
    """Exact frames as JPEG bytes. Every method blocks, and is safe to call from many threads.

    A file that cannot be read raises `MediaError`; a cache that cannot be written, `StopError`.
    """

    def __init__(self, cache: Cache | None = None) -> None:
        self.workers = usable_cores()
        self._cache = cache or Cache()
        self._pool = Pool(self.workers)
        self._reader = FileReader(self._cache, self._pool)
        self._listings: Memo[Listing] = Memo(
            _REMEMBERED_BYTES, lambda listing: 1000 + 150 * sum(map(len, listing))
        )
        self._playlists: Memo[Playlist] = Memo(
            8 * _REMEMBERED_BYTES, lambda playlist: 1000 + 8 * len(playlist.timeline)
        )
        # Questions on one video come together, and often show the very same frames.
        self._recent: Memo[dict[int, Image]] = Memo(
            _REMEMBERED_BYTES, lambda images: sum(len(image.data) for image in images.values())
        )
        self._assumptions: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers. Calls that are waiting on them raise `StopError`."""
        self._pool.close()

    def timeline(self, video: Video) -> Timeline:
        """Return a video's times and size. Several files or images have the size of the first."""
        if isinstance(found := self._locate(video), FileTrack):
            return self._describe(video, found).timeline
        stills, recordings = found
        if recordings:
            return self._playlist(video, recordings).timeline
        first = self._reader.index(FileTrack.of(stills[0]), is_image=True).timeline
        return replace(first, seconds=steady_seconds(len(stills), video.fps), fps=video.fps)

    def looks_as_in_format_1(self, video: Video) -> bool:
        """Tell whether version 0.1.0 showed the same track of a video, in the same shape."""
        if not isinstance(track := self._locate(video), FileTrack):
            return True
        header = self._reader.index(track).header
        return header.is_preferred and (header.pixel_aspect == 1 or not video.square_pixels)

    def prepare(self, video: Video, indices: Iterable[int], render: Render) -> None:
        """Decode whichever of these frames the cache lacks, in one pass over each file."""
        files = self._want(video, set(indices), render)
        list(concurrently(_Wanted.stock, files, min(len(files), self.workers)))

    def images(self, pictures: Sequence[Picture]) -> list[Image]:
        """Return the bytes for each picture. Whatever is not in the cache is rendered now."""
        frames = iter(self._frames([item for item in pictures if isinstance(item, Frame)]))
        grids = iter(self._grids([item for item in pictures if isinstance(item, Grid)]))
        return [next(frames if isinstance(item, Frame) else grids) for item in pictures]

    def rendered(self, parts: Sequence[Part]) -> tuple[str | Image, ...]:
        """Return a prompt's parts, with bytes in the place of each picture."""
        images = iter(self.images([part for part in parts if not isinstance(part, str)]))
        return tuple(part if isinstance(part, str) else next(images) for part in parts)

    def _frames(self, frames: Sequence[Frame]) -> list[Image]:
        images: dict[int, Image] = {}
        for (video, render), places in _group(frames).items():
            found: dict[int, Image] = {}
            for wanted in self._want(video, {frames[place].index for place in places}, render):
                key = wanted.shelf.name, frozenset(wanted.names.items())
                found |= self._recent.get(key, wanted.fetch)
            images.update((place, found[frames[place].index]) for place in places)
        return [images[place] for place in range(len(frames))]

    def _grids(self, grids: Sequence[Grid]) -> list[Image]:
        if not grids:
            return []
        cells = [cell for grid in grids for cell in grid.cells]
        contents: dict[Frame, tuple[str, str]] = {}
        for (video, render), places in _group(cells).items():
            own = [cells[place] for place in places]
            entries = {
                index: (wanted.shelf.name, name)
                for wanted in self._want(video, {cell.index for cell in own}, render)
                for index, name in wanted.names.items()
            }
            contents |= {cell: entries[cell.index] for cell in own}
        names = [short_name(ascii([g.labels, *map(contents.get, g.cells)])) for g in grids]
        shelf = self._cache.shelf("grids", *sorted({cell.video.path for cell in cells}))
        found = shelf.fetch(names, partial(self._stitch, dict(zip(names, grids, strict=True))))
        return [Image(found[name]) for name in names]

    def _want(self, video: Video, indices: Collection[int], render: Render) -> list[_Wanted]:
        """Frames are filed under the identity of their file, so a changed file finds none."""
        if isinstance(found := self._locate(video), FileTrack):
            return [self._want_of_file(video, found, {i: str(i) for i in indices}, render)]
        stills, recordings = found
        if stills:
            check_range(video.path, indices, len(stills))
            names = {index: short_name(identity(stills[index])) for index in sorted(indices)}
            paths = {name: stills[index] for index, name in names.items()}
            produce = partial(self._convert, video.path, paths, render)
            return [_Wanted(self._cache.shelf(stills[0], render), names, produce, stills)]
        playlist = self._playlist(video, recordings)
        check_range(video.path, indices, len(playlist.timeline))
        by_file: dict[str, dict[int, str]] = defaultdict(dict)
        for index in sorted(indices):
            path, number = playlist.locate(index)
            by_file[path][index] = str(number)
        return [
            self._want_of_file(video, FileTrack.of(path, video.track), own, render)
            for path, own in by_file.items()
        ]

    def _want_of_file(
        self, video: Video, track: FileTrack, names: Mapping[int, str], render: Render
    ) -> _Wanted:
        aspect = self._reader.index(track).header.pixel_aspect if video.square_pixels else 1.0
        produce = partial(self._reader.decode, track, render, aspect)
        return _Wanted(self._cache.shelf(track, render, aspect), names, produce)

    def _locate(self, video: Video) -> FileTrack | Listing:
        """Return a plain video file as it is now, or else the images or recordings of a video."""
        if video.images or video.files:
            listing = list_media(video)
        else:
            track = FileTrack.of(video.path, video.track)
            listing = self._listings.get(track.version, partial(_list_unless_empty, video))
            if not any(listing):
                return track
        check_length(video.path, len(listing.images))
        return listing

    def _describe(self, video: Video, track: FileTrack) -> Recording:
        index = self._reader.index(track)
        timeline, header = index.timeline, index.header
        if video.square_pixels and header.pixel_aspect != 1:
            timeline = replace(timeline, width=header.shaped_size[0], height=header.shaped_size[1])
        return Recording(track.path, timeline, header.created, header.origin)

    def _playlist(self, video: Video, paths: Sequence[str]) -> Playlist:
        tracks = tuple(FileTrack.of(path, video.track) for path in paths)

        def join() -> Playlist:
            described = concurrently(partial(self._describe, video), tracks, self.workers)
            by_path = {recording.path: recording for recording in described}
            playlist = join_recordings(video, [by_path[path] for path in paths])
            if playlist.assumption and playlist.assumption not in self._assumptions:
                self._assumptions.add(playlist.assumption)
                notify(f"The files of {video.path}, and of any like it, {playlist.assumption}.")
            return playlist

        return self._playlists.get((video, tracks), join)

    def _convert(
        self, subject: str, paths: Mapping[str, str], render: Render, names: list[str], add: Add
    ) -> None:
        step = max(_LEAST_STILLS, -(-len(names) // (PIECES_PER_WORKER * self.workers)))
        pairs = [(name, paths[name]) for name in names]
        shares = [pairs[start : start + step] for start in range(0, len(pairs), step)]
        self._pool.run_all([("stills", subject, share, astuple(render)) for share in shares], add)
        for name, path in pairs:
            if short_name(identity(path)) != name:
                raise report_change(path)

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
        self._pool.run_all(jobs, add)


def _list_unless_empty(video: Video) -> Listing:
    listing = list_media(video)
    if not any(listing) and os.path.isdir(video.path):
        raise MediaError(f"{video.path} is a folder with no images or videos in it.")
    return listing


def _group(frames: Sequence[Frame]) -> dict[tuple[Video, Render], list[int]]:
    """Return the places in `frames` of each video and rendering."""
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
def steady_seconds(count: int, fps: float) -> Sequence[float]:
    """The times of frames at a constant rate."""
    return array("d", [index / fps for index in range(count)])


def _read_stored(path: str) -> Image:
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.read()
    except OSError as error:
        raise unreadable(path, error) from None
    return Image(data, "image/png" if data.startswith(b"\x89PNG") else "image/jpeg")

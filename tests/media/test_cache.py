"""Nothing is decoded twice, and nothing stale or broken is served."""

import errno
import os
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from crosslens.core import InputError, Render, StopError, Video
from crosslens.core.disk import cache_folder
from crosslens.core.memo import Memo
from crosslens.media import cache
from crosslens.media.cache import Cache, cache_limit_bytes
from crosslens.media.store import FrameStore
from tests.support.videos import read_frame, read_number, write_video


def packs():
    return sorted(cache_folder().rglob("*.pack"))


def numbers(store, path, indices):
    return [read_number(data) for data in store.jpegs(path, indices)]


def test_a_second_store_decodes_only_what_is_new(new_store, tmp_path):
    path = write_video(tmp_path / "a.mp4")
    first, second = new_store(), new_store()
    first.prepare(Video(str(path)), [3, 20, 3], Render())
    assert first.jobs == ["index", "sparse_frames"]
    assert (numbers(second, path, [20, 3, 20]), second.jobs) == ([20, 3, 20], [])
    first.prepare(Video(str(path)), [3, 21], Render())
    assert (numbers(second, path, [21]), second.jobs) == ([21], [])
    assert first.jpegs(path, [3], Render(quality=50)) != second.jpegs(path, [3])


def test_many_threads_share_one_decode(store, tmp_path):
    path = write_video(tmp_path / "a.mp4")
    with ThreadPoolExecutor(16) as threads:
        found = list(threads.map(lambda _: numbers(store, path, [1, 29]), range(32)))
    assert (found, store.jobs) == ([[1, 29]] * 32, ["index", "sparse_frames"])


def test_a_changed_file_is_not_served_though_size_and_time_are_the_same(store, tmp_path):
    path = write_video(tmp_path / "a.avi", 5, codec="rawvideo", camera=1)
    other = write_video(tmp_path / "b.avi", 5, codec="rawvideo", camera=2).read_bytes()
    assert read_frame(*store.jpegs(path, [4])) == (1, 4)
    before = path.stat()
    with path.open("r+b") as file:
        file.write(other)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert read_frame(*store.jpegs(path, [4])) == (2, 4)


def test_the_cache_can_be_deleted_while_it_is_being_written(new_store, tmp_path):
    path, store, done = write_video(tmp_path / "a.mp4"), new_store(), threading.Event()

    def delete():
        while not done.wait(0.003):
            shutil.rmtree(cache_folder(), ignore_errors=True)

    with ThreadPoolExecutor() as threads:
        threads.submit(delete)
        try:
            for index in range(29):
                store.prepare(Video(str(path)), [index], Render())
                assert numbers(store, path, [index, 29]) == [index, 29]
        finally:
            done.set()


def maker(size=1000):
    """A stand-in for decoding, and the list of what it has been asked for."""
    made = []

    def produce(names, add):
        made.extend(names)
        for name in names:
            add(name, name.encode() * size)

    return produce, made


@pytest.mark.parametrize("reopen", [False, True])
def test_any_flipped_byte_or_cut_in_a_pack_is_noticed(reopen):
    produce, _ = maker(4)
    expected = {"a": b"aaaa", "b": b"bbbb"}
    Cache().shelf("video").stock("ab", produce)
    data = packs()[0].read_bytes()
    flips = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(0, len(data), 3)]
    for harmed in flips + [data[:at] for at in range(0, len(data), 3)]:
        shutil.rmtree(cache_folder())
        shelf = Cache().shelf("video")
        shelf.stock("ab", produce)
        shelf.fetch("ab", produce)
        packs()[0].write_bytes(harmed)
        assert (Cache().shelf("video") if reopen else shelf).fetch("ab", produce) == expected
        assert len(packs()) == 1


def test_the_least_recently_used_go_first_and_few_writes_walk_the_cache(monkeypatch):
    monkeypatch.setenv("CROSSLENS_CACHE_GB", "0.00005")
    walks, evict = [], Cache._evict
    monkeypatch.setattr(Cache, "_evict", lambda self: walks.append(1) or evict(self))
    produce, made = maker()
    for video in range(120):
        Cache().shelf(video).stock("a", produce)
        for pack in packs():  # file times are too coarse to order such quick steps
            os.utime(pack, (0, pack.stat().st_mtime - 1))
        Cache().shelf("favourite").fetch("f", produce)
        assert sum(pack.stat().st_size for pack in packs()) <= 50_000
    assert made.count("f") == 1 and len(walks) < 12
    made.clear()
    for video in (119, 0):
        Cache().shelf(video).fetch("a", produce)
    assert made == ["a"]


def test_a_cache_too_small_for_anything_still_gives_frames(new_store, tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSLENS_CACHE_GB", "1e-9")
    assert numbers(new_store(), write_video(tmp_path / "a.mp4"), [0, 17]) == [0, 17]
    assert not packs()


def test_the_default_limit_leaves_half_of_a_small_disk(monkeypatch):
    for free, limit in [(8e9, 4e9), (9e12, 50e9)]:
        monkeypatch.setattr(
            shutil, "disk_usage", lambda path, free=free: SimpleNamespace(free=free)
        )
        assert cache_limit_bytes() == limit


@pytest.mark.parametrize("size", ["big", "0", "-1", "nan"])
def test_a_bad_cache_size_is_refused(monkeypatch, size):
    monkeypatch.setenv("CROSSLENS_CACHE_GB", size)
    with pytest.raises(InputError, match="CROSSLENS_CACHE_GB"):
        FrameStore()


def test_an_unwritable_cache_stops_the_run_and_blames_no_video(new_store, tmp_path, monkeypatch):
    path, store = write_video(tmp_path / "a.mp4"), new_store()
    store.timeline(Video(str(path)))

    class FullDisk:
        def tell(self):
            return 0

        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(cache, "write_atomically", lambda path: nullcontext(FullDisk()))
        with pytest.raises(StopError, match=r"No space left.*CROSSLENS_CACHE"):
            store.jpegs(path, range(30))
    assert numbers(store, path, [5]) == [5]

    monkeypatch.setenv("CROSSLENS_CACHE", str(path / "below-a-file"))
    with pytest.raises(StopError, match="below-a-file cannot be written"):
        new_store().timeline(Video(str(path)))


def test_memory_of_results_is_bounded():
    memo, made = Memo(10, weigh=len), []
    for key in ["aaaa", "bbbb", "aaaa", "cccc", "aaaa", "bbbb"]:
        assert memo.get(key, lambda key=key: made.append(key) or key) == key
    assert made == ["aaaa", "bbbb", "cccc", "bbbb"]


def test_any_choice_of_entries_is_read_back_however_they_lie_in_the_pack(tmp_path):
    rng = random.Random(0)
    stored = {str(n): rng.randbytes(rng.choice((0, 9, 30_000, 200_000))) for n in range(80)}

    def produce(names, add):
        for name in names:
            add(name, stored[name])

    shelf = Cache(tmp_path).shelf("video")
    shelf.stock(stored, produce)
    for count in (1, 2, 5, 20, 60, 80):
        names = rng.sample(list(stored), count)
        assert shelf.fetch(names, None) == {name: stored[name] for name in names}

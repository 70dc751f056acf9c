"""Real worker processes: how they start, fail and end."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from crosslens.core import MediaError, Render, StopError, Video
from crosslens.media._decode import pool
from tests.support.videos import read_number, write_images, write_video

# No main guard, as in a quick script.
SCRIPT = """
import sys
from crosslens.core import Frame, Grid, Render, Video
from crosslens.media.store import FrameStore

print("started", flush=True)
store = FrameStore()
videos = [Video(path) for path in sys.argv[1:]]
frames = tuple(Frame(video, len(store.timeline(video)) - 1, 0, Render(64)) for video in videos)
store.images([*frames, Grid(frames, ("A", "B"))])
print(sorted({"av", "simplejpeg", "numpy"} & set(sys.modules)), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def script(tmp_path):
    """Starts the script, and returns it with its workers once it has its frames."""
    (tmp_path / "script.py").write_text(SCRIPT)
    arguments = [
        tmp_path / "script.py",
        write_video(tmp_path / "a.mp4"),
        write_images(tmp_path / "b"),
    ]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)

    def start():
        process = subprocess.Popen([sys.executable, *arguments], **pipes, start_new_session=True)
        assert [process.stdout.readline(), process.stdout.readline()] == [b"started\n", b"[]\n"]
        return process, psutil.Process(process.pid).children()

    return start


def test_workers_end_with_a_killed_parent_and_a_cached_run_starts_none(script):
    process, workers = script()
    assert workers
    process.kill()
    # They hold its standard error, which therefore closes only once all of them have ended.
    assert process.communicate(timeout=60) == (b"", b"")
    process, workers = script()
    assert (workers, process.communicate(timeout=60)) == ([], (b"", b""))


def test_ctrl_c_does_not_reach_workers(script):
    process, workers = script()
    assert all(os.getpgid(worker.pid) != process.pid for worker in workers)
    assert process.communicate(timeout=60) == (b"", b"")


def workers_of(store):
    return [worker.process for worker in store._pool._idle]


def test_a_killed_worker_is_replaced_and_closing_reaps_all(new_store, tmp_path):
    path, store = write_video(tmp_path / "a.mp4"), new_store()
    store.timeline(Video(str(path)))
    for process in workers_of(store):
        process.kill()
    assert read_number(*store.jpegs(path, [9])) == 9
    processes = workers_of(store)
    store.close()
    assert processes and not any(psutil.pid_exists(process.pid) for process in processes)
    with pytest.raises(StopError, match="closed"):
        store.jpegs(path, [10])


def faulty_decoder(monkeypatch, fault):
    """Workers meet `fault` when they open a file whose name has "cursed" in it."""
    patch = (
        "import av, os, time; real = av.open; "
        f"av.open = lambda name, **k: {fault} if 'cursed' in name else real(name, **k); "
    )
    monkeypatch.setattr(pool, "_START", patch + pool._START)


def test_a_crash_fails_only_its_file(new_store, tmp_path, monkeypatch):
    faulty_decoder(monkeypatch, f"os.kill(os.getpid(), {signal.SIGKILL:d})")
    store = new_store()
    with pytest.raises(MediaError, match=r"crashed twice on .*cursed\.mp4"):
        store.jpegs(write_video(tmp_path / "cursed.mp4"), [0])
    assert read_number(*store.jpegs(write_video(tmp_path / "a.mp4"), [9])) == 9


def test_a_hang_fails_only_its_file(new_store, tmp_path, monkeypatch):
    faulty_decoder(monkeypatch, "time.sleep(999)")
    path, store = write_video(tmp_path / "a.mp4"), new_store()
    store.timeline(Video(str(path)))
    with monkeypatch.context() as patch:
        patch.setattr(pool, "HANG_SECONDS", 0.3)
        with pytest.raises(MediaError, match=r"cursed\.mp4 made no progress"):
            store.jpegs(write_video(tmp_path / "cursed.mp4"), [0])
    assert read_number(*store.jpegs(path, [9])) == 9


def test_closing_frees_a_thread_that_is_waiting(new_store, tmp_path, monkeypatch):
    os.mkfifo(gate := tmp_path / "gate")
    faulty_decoder(monkeypatch, f"open({str(gate)!r}).read()")
    store, video = new_store(), Video(str(write_video(tmp_path / "cursed.mp4")))
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(store.prepare, video, [0], Render())
        with gate.open("w"):  # returns once the worker is in the middle of the job
            store.close()
        with pytest.raises(StopError, match="closed"):
            waiting.result()


def test_a_broken_installation_stops_the_run(new_store, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_START", "raise SystemExit(3)")
    with pytest.raises(StopError, match=r"did not start \(exit status 3\)"):
        new_store().jpegs(write_video(tmp_path / "a.mp4"), [0])

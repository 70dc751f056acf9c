import os
import random
import shutil

import pytest

from crosslens.core import StopError, Video
from crosslens.media import fingerprints
from crosslens.media.fingerprints import Watch, fingerprint, is_same_content, sample_content


def flip(path, at):
    """Change one byte, and put the modification time back."""
    before, data = path.stat(), bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def footage(tmp_path):
    for name in ("a.mp4", "frames/1.bmp", "frames/2.bmp", "camera/1.mp4", "camera/2.mp4"):
        (path := tmp_path / "here" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(random.Random(name).randbytes(1_100_000))
    return tmp_path / "here"


@pytest.mark.parametrize("file", ["a.mp4", "frames/2.bmp", "camera/2.mp4"])
def test_every_byte_counts_and_the_place_does_not(footage, file):
    copy, name = shutil.copytree(footage, footage.with_name("there")), file.partition("/")[0]
    seen = {fingerprint(Video(str(root / name))) for root in (footage, copy)}
    assert len(seen) == 1
    for at in random.Random(0).sample(range(1_100_000), 5):
        flip(copy / file, at)
        seen.add(fingerprint(Video(str(copy / name))))
    assert len(seen) == 6


def test_a_file_is_read_once_even_by_another_process(footage, monkeypatch):
    first = fingerprint(video := Video(str(footage / "a.mp4")))
    monkeypatch.setattr(fingerprints, "_known", fingerprints.Memo(1))
    monkeypatch.setattr(fingerprints, "xxh3_128", None)
    assert fingerprint(video) == first
    assert not is_same_content(first, fingerprint(Video(video.path, track=2)))


@pytest.mark.parametrize(
    ("name", "stored"), [("a.mp4", "b4f25a6fbc39261b"), ("frames", "3cff256f50e7c851")]
)
def test_what_version_0_1_0_stored_still_matches(footage, name, stored):
    video = Video(str(footage / name))
    assert sample_content(video) == stored and is_same_content(stored, fingerprint(video))


def test_a_watch_passes_a_touch_and_stops_at_a_change(footage):
    watch, videos = Watch(), [Video(str(footage / "frames"))]
    watch.begin(videos)
    first = watch.confirm(videos)
    (footage / "frames/1.bmp").touch()
    assert watch.confirm(videos) == first
    shutil.copy(footage / "frames/1.bmp", footage / "frames/3.bmp")
    with pytest.raises(StopError, match="frames changed during the run"):
        watch.confirm(videos)

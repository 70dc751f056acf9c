"""Image folders and lists, and what is told from files alone."""

import io
import random

import numpy as np
import pytest
from PIL import Image

from crosslens.core import Frame, MediaError, Render, Video
from crosslens.media.files import images_of, missing_files
from tests.media.test_pixels import pixels
from tests.support.videos import (
    image_size,
    numbered,
    read_number,
    write_image,
    write_images,
)


def test_a_folder_is_a_video(store, tmp_path):
    write_images(tmp_path, 12)
    write_image(tmp_path / "frame12.PNG", 12, size=(64, 200))
    write_image(tmp_path / "._frame3.jpg", 99)
    (tmp_path / "Thumbs.db").touch()
    (tmp_path / "old.jpg").mkdir()
    video = Video(str(tmp_path), fps=2)
    timeline = store.timeline(video)
    assert list(timeline.seconds) == [index / 2 for index in range(13)]
    assert (timeline.fps, timeline.width, timeline.height) == (2, 128, 96)
    found = store.jpegs(video, range(13), Render(100))
    assert [read_number(data) for data in found] == list(range(13))
    assert [image_size(found[0]), image_size(found[12])] == [(100, 75), (32, 100)]


@pytest.mark.parametrize(
    "names",
    [
        ["Frame1.jpg", "frame2.png", "frame10.jpg"],
        ["9.75.png", "10.png", "10.25.png", "10.5.png"],
        ["take1.2.jpg", "take1.9.jpg", "take1.10.jpg"],
        ["00:09.50_frame_15_9.jpg", "00:10.00_frame_15_10.jpg", "01:00.00_frame_15_60.jpg"],
    ],
)
def test_folders_sort_as_people_read_them(tmp_path, names):
    for name in names:
        (tmp_path / name).touch()
    assert images_of(Video(str(tmp_path))) == tuple(str(tmp_path / name) for name in names)


def test_a_list_keeps_its_order_and_repeats(store, tmp_path):
    write_images(tmp_path, 3)
    video = Video("clip", tuple(str(tmp_path / f"frame{n}.jpg") for n in (2, 0, 2, 1)))
    assert [read_number(data) for data in store.jpegs(video, range(4))] == [2, 0, 2, 1]


def test_changes_to_a_folder_are_seen(store, tmp_path):
    write_images(tmp_path, 2)
    store.jpegs(tmp_path, [0, 1])
    write_image(tmp_path / "frame1.jpg", 50)
    write_image(tmp_path / "frame2.jpg", 2)
    assert [read_number(data) for data in store.jpegs(tmp_path, range(3))] == [0, 50, 2]


# How the EXIF standard says that each orientation is stored.
STORED = {
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).swapaxes(0, 1),
    8: lambda upright: np.rot90(upright, -1),
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation(store, tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation](numbered(5))).save(
        path := tmp_path / f"a.{suffix}", exif=exif
    )
    timeline = store.timeline(Video(str(path)))
    (data,) = store.jpegs(path, [0], Render(keep_stored=True))
    assert (timeline.width, timeline.height) == image_size(data) == (128, 96)
    assert read_number(data) == 5


@pytest.mark.parametrize(
    ("name", "mode", "stored", "shown"),
    [
        ("a.png", "RGBA", (0, 0, 0, 0), (255, 255, 255)),
        ("a.png", "RGBA", (255, 0, 0, 128), (255, 127, 127)),
        ("a.png", "LA", (0, 128), (127, 127, 127)),
        ("a.png", "I;16", 0x4000, (64, 64, 64)),
        ("a.tif", "I;16", 0xC000, (192, 192, 192)),
        ("a.png", "P", (0, 0, 255), (0, 0, 255)),
        ("a.png", "1", 1, (255, 255, 255)),
        ("a.jpg", "L", 80, (80, 80, 80)),
        ("a.jpg", "CMYK", (0, 255, 255, 0), (255, 0, 0)),
    ],
)
def test_pixel_formats(store, tmp_path, name, mode, stored, shown):
    Image.new(mode, (64, 64), stored).save(tmp_path / name)
    assert np.abs(pixels(*store.jpegs(tmp_path / name, [0], Render(32))) - shown).max() <= 3


def test_keep_stored_sends_only_what_needs_no_change(store, tmp_path):
    paths = [write_image(tmp_path / name) for name in ("a.jpg", "b.png", "c.bmp")]
    paths.append(write_image(tmp_path / "d.png", size=(400, 300)))
    render, video = Render(200, keep_stored=True), Video(str(tmp_path))
    for _ in ("cold", "warm"):
        images = store.images([Frame(video, index, 0, render) for index in range(4)])
        same = [image.data == path.read_bytes() for image, path in zip(images, paths, strict=True)]
        assert same == [True, True, False, False]
        assert [image.media_type[6:] for image in images] == ["jpeg", "png", "jpeg", "jpeg"]


def test_lanczos_is_pillows(store, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (90, 120, 3), np.uint8)
    Image.fromarray(noise).save(path := tmp_path / "a.png")
    expected = io.BytesIO()
    Image.open(path).resize((80, 60), Image.Resampling.LANCZOS).save(expected, "JPEG", quality=85)
    (data,) = store.jpegs(path, [0], Render(80, quality=85, lanczos=True))
    assert data == expected.getvalue()


HARMS = {
    "cut": lambda data: data[:4000],
    "empty": lambda data: b"",
    "text": lambda data: b"<html>Not found",
    "zeros": lambda data: data[:2048] + bytes(2048) + data[4096:],
    "zeros to the end": lambda data: data[:2048].ljust(len(data), b"\0"),
    "overwritten": lambda data: data[:2048] + random.Random(0).randbytes(2048) + data[4096:],
}


def write_harmed(path, harm):
    noise = np.random.default_rng(0).integers(0, 255, (96, 128, 3), np.uint8)
    Image.fromarray(noise).save(path)
    path.write_bytes(harm(path.read_bytes()))


@pytest.mark.parametrize("render", [Render(50), Render(keep_stored=True)])
@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_image_fails_only_itself(store, tmp_path, harm, suffix, render):
    write_images(tmp_path, 3)
    write_harmed(tmp_path / f"frame3.{suffix}", HARMS[harm])
    with pytest.raises(MediaError, match=f"frame3.{suffix}"):
        store.jpegs(tmp_path, range(4), render)
    assert read_number(*store.jpegs(tmp_path, [2], render)) == 2


@pytest.mark.parametrize("render", [Render(50), Render(keep_stored=True)])
@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("lost", [1000, 2000])
def test_bytes_missing_from_the_middle_are_found(store, tmp_path, name, render, lost):
    write_harmed(tmp_path / name, lambda data: data[:2000] + data[2000 + lost :])
    with pytest.raises(MediaError, match=name):
        store.jpegs(tmp_path / name, [0], render)


def test_a_stored_image_is_decoded_once_until_it_changes(new_store, tmp_path):
    paths = [write_image(tmp_path / name) for name in ("a.jpg", "b.png")]
    render = Render(keep_stored=True)
    for store, jobs in ((new_store(), ["stills"]), (new_store(), [])):
        assert store.jpegs(tmp_path, [0, 1], render) == [path.read_bytes() for path in paths]
        assert store.jobs == jobs
    write_harmed(paths[0], lambda data: data[:2000] + data[4000:])
    with pytest.raises(MediaError, match=r"a\.jpg"):
        store.jpegs(tmp_path, [0], render)


@pytest.mark.parametrize("options", [{"progressive": True}, {"optimize": True}])
def test_a_sound_jpeg_that_looks_odd_is_still_sent_as_stored(store, tmp_path, options):
    Image.new("RGB", (640, 480)).save(path := tmp_path / "black.jpg", **options)
    assert store.jpegs(path, [0], Render(keep_stored=True)) == [path.read_bytes()]
    assert "stills" in store.jobs


def test_missing_files_lists_each_absent_path_once(tmp_path):
    full, empty = write_images(tmp_path / "full", 1), tmp_path / "empty"
    empty.mkdir()
    (empty / "notes.txt").touch()
    here, gone, lost = (str(full / name) for name in ("frame0.jpg", "gone.jpg", "lost.mp4"))
    videos = [Video(str(full)), Video(str(empty)), Video("list", (here, gone, gone)), Video(lost)]
    assert missing_files(videos * 2) == [str(empty), gone, lost]

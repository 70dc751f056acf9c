"""Frames, counts and times against a plain front-to-back decode."""

import gzip
import random
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from crosslens.core import MediaError, Render, Video
from crosslens.media._decode.index import Index
from crosslens.media._decode.pixels import frame_jpeg
from tests.support.videos import image_size, numbered, read_number, remux, write_video

FRAMES = 50
NOISE = np.random.default_rng(0).integers(0, 24, (96, 128, 3), np.uint8)


def moving(number, camera, size):
    """Texture in motion makes each frame lean on its references, so a wrong one shows."""
    texture = np.roll(np.resize(NOISE, (*size[::-1], 3)), (number, 2 * number), (0, 1))
    return numbered(number, camera, size) + texture


def x264(parameters):
    return {"options": {"x264-params": f"b-adapt=0:scenecut=0:{parameters}"}}


def x265(parameters):
    quiet = "log-level=none:pools=none:frame-threads=1:scenecut=0"
    return {"codec": "libx265", "options": {"x265-params": f"{quiet}:{parameters}"}}


FRAGMENTS = "frag_keyframe+empty_moov"
UNEVEN = [40 * number + 500 * (number // 7) for number in range(FRAMES)]
SEEKABLE = {
    "h264.mp4": {},
    "h264.mov": {},
    "h264.mkv": {},
    "h264.avi": {},
    "h264.ts": {},
    "h264.flv": {},
    "raw.h264": {},
    "open-gop.mp4": x264("open-gop=1"),
    "open-gop.avi": x264("open-gop=1"),
    "open-gop.ts": x264("open-gop=1"),
    "open-gop.mkv": x264("open-gop=1:ref=4:bframes=5"),
    "no-b-frames.avi": x264("bframes=0"),
    "one-long-gop.avi": x264("bframes=7:keyint=999:cqm=jvt:slices=3"),
    "baseline.mp4": {"options": {"profile": "baseline"}},
    "444.avi": {"pixel_format": "yuv444p", "size": (131, 97)},
    "10-bit.mp4": {"pixel_format": "yuv420p10le"},
    "fragmented.mp4": {"container_options": {"movflags": FRAGMENTS}},
    "indexed-fragments.mp4": {"container_options": {"movflags": "dash+frag_keyframe"}},
    "uneven.mp4": {"milliseconds": UNEVEN},
    "uneven.mkv": {"milliseconds": UNEVEN},
    "ntsc.mkv": {"fps": 30000 / 1001},
    "hevc.mp4": x265("open-gop=0"),
    "hevc-open-gop.mp4": x265("open-gop=1"),
    "hevc-open-gop.ts": x265("open-gop=1"),
    "hevc-layers.mkv": x265("temporal-layers=3"),
    "hevc-10-bit.mkv": x265("open-gop=1") | {"pixel_format": "yuv420p10le"},
    "vp8.webm": {"codec": "libvpx"},
    "vp9.webm": {"codec": "libvpx-vp9", "size": (131, 97)},
    "vp9.mp4": {"codec": "libvpx-vp9"},
    "av1.mp4": {"codec": "libsvtav1"},
    "av1.mkv": {"codec": "libsvtav1"},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mpeg4-b-frames.avi": {"codec": "mpeg4", "b_frames": 2},
    "mpeg4-b-frames.mp4": {"codec": "mpeg4", "b_frames": 2},
    "mpeg2.ts": {"codec": "mpeg2video", "b_frames": 2, "fps": 25},
    "mjpeg.avi": {"codec": "mjpeg"},
    "mjpeg.mov": {"codec": "mjpeg", "size": (131, 97)},
}
AWKWARD = {
    "raw.hevc": x265("open-gop=1"),
    "interlaced.ts": x264("interlaced=1"),
    "intra-refresh.mp4": x264("intra-refresh=1"),
    "mpeg2.mpg": {"codec": "mpeg2video", "b_frames": 2, "fps": 25},
    "wmv.asf": {"codec": "wmv2"},
}


def plain_decode(path):
    """As a player does it, passing over the packets of a cut file that cannot be decoded."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for packet in container.demux(video=0):
            with suppress(av.InvalidDataError):
                yield from packet.decode()


def check_against_plain_decode(store, path, seed=0):
    """Ask for a few frames at a time, so that each is reached by seeking and skipping."""
    render = Render(160)
    truth = [frame_jpeg(frame, render) for frame in plain_decode(path)]
    assert len(store.timeline(Video(str(path)))) == len(truth)
    order = random.Random(seed).sample(range(len(truth)), min(len(truth), 50))
    for start, stop in [(0, 1), (1, 2), (2, 3), (3, 5), (5, 9), (9, 20), (20, 50)]:
        chosen = order[start:stop]
        found = store.jpegs(path, chosen, render)
        assert [i for i, data in zip(chosen, found, strict=True) if data != truth[i]] == []
    return truth


@pytest.mark.parametrize("name", SEEKABLE | AWKWARD)
def test_frames_are_bit_for_bit_those_of_a_plain_decode(store, tmp_path, name):
    path = write_video(tmp_path / name, FRAMES, draw=moving, **(SEEKABLE | AWKWARD)[name])
    truth = check_against_plain_decode(store, path)
    assert [read_number(data) for data in truth] == list(range(FRAMES))
    if name in SEEKABLE:
        assert "plain_frames" not in store.jobs


@pytest.mark.parametrize(
    "name", ["open-gop.mkv", "open-gop.avi", "hevc-open-gop.ts", "vp9.webm", "av1.mp4", "raw.hevc"]
)
def test_decoder_threads_change_nothing(store, tmp_path, monkeypatch, name):
    monkeypatch.setattr(Index, "ways", lambda index, packets, most: 3)
    path = write_video(tmp_path / name, FRAMES, draw=moving, **(SEEKABLE | AWKWARD)[name])
    check_against_plain_decode(store, path)
    assert ("plain_frames" in store.jobs) == (name in AWKWARD)


def shifted(by):
    def edit(number, packet):
        packet.pts -= round(by / packet.time_base)
        packet.dts -= round(by / packet.time_base)
        return True

    return edit


def stored_order_as_time(number, packet):
    packet.pts = packet.dts = number * packet.duration
    return True


def repeated_times(number, packet):
    packet.pts = packet.dts = round(number // 2 * Fraction(1, 5) / packet.time_base)
    return True


@pytest.mark.parametrize(
    ("settings", "name", "edit", "first"),
    [
        ({}, "edit-list.mp4", shifted(0.5), 5),
        ({}, "edit-list-past-a-keyframe.mp4", shifted(1.7), 17),
        (x265("open-gop=1"), "hevc-edit-list.mp4", shifted(0.5), 5),
        ({}, "false-times.mp4", stored_order_as_time, 0),
        (x265("open-gop=1"), "hevc-false-times.mp4", stored_order_as_time, 0),
        ({}, "repeated-times.mkv", repeated_times, 0),
        ({"codec": "libvpx-vp9"}, "vp9-repeated-times.mkv", repeated_times, 0),
        ({}, "starts-mid-gop.ts", lambda number, packet: number > 4, 12),
        (
            x264("open-gop=1:repeat-headers=1"),
            "starts-on-open-gop.ts",
            lambda number, packet: number > 8,
            12,
        ),
        (x265("open-gop=1"), "hevc-starts-on-open-gop.mkv", lambda number, packet: number > 8, 12),
        ({}, "ends-between-b-frames.mp4", lambda number, packet: number < 42, 0),
    ],
)
def test_cut_and_retimed_files(store, tmp_path, settings, name, edit, first):
    original = write_video(tmp_path / "original.mp4", FRAMES, draw=moving, **settings)
    path = remux(original, tmp_path / name, edit)
    truth = check_against_plain_decode(store, path)
    assert read_number(truth[0]) == first
    times = sorted(frame.time for frame in plain_decode(path))
    expected = [time - times[0] for time in times]
    assert list(store.timeline(Video(str(path))).seconds) == pytest.approx(expected)


@pytest.mark.parametrize("stated", [0, 7, 9000])
def test_a_false_frame_count_is_ignored(store, tmp_path, stated):
    path = write_video(tmp_path / "count.avi", FRAMES)
    data = bytearray(path.read_bytes())
    for at in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        assert int.from_bytes(data[at : at + 4], "little") >= FRAMES
        data[at : at + 4] = stated.to_bytes(4, "little")
    path.write_bytes(data)
    assert len(check_against_plain_decode(store, path)) == FRAMES


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
@pytest.mark.parametrize("fps", [10, 25, 30000 / 1001])
def test_rate_and_times_of_ordinary_files(store, tmp_path, suffix, fps):
    timeline = store.timeline(Video(str(write_video(tmp_path / f"a.{suffix}", 40, fps=fps))))
    assert (timeline.fps, timeline.width, timeline.height) == (fps, 128, 96)
    assert list(timeline.seconds) == pytest.approx([n / fps for n in range(40)], abs=0.001)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_variable_rate_keeps_its_real_times(store, tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", milliseconds=UNEVEN, fps=25)
    timeline = store.timeline(Video(str(path)))
    assert list(timeline.seconds) == pytest.approx([time / 1000 for time in UNEVEN])
    assert timeline.duration_seconds == pytest.approx(UNEVEN[-1] / 1000, rel=0.08)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_one_frame_clips(store, tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", 1, draw=moving)
    assert list(store.timeline(Video(str(path))).seconds) == [0]
    assert read_number(*store.jpegs(path, [0])) == 0
    with pytest.raises(MediaError, match="has 1 frames, so there is no frame 1"):
        store.jpegs(path, [1])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_frames_are_turned_upright(store, tmp_path, rotation, mirrored):
    path = write_video(tmp_path / "a.mp4", 14, rotation=rotation, mirrored=mirrored)
    timeline = store.timeline(Video(str(path)))
    assert (timeline.width, timeline.height) == (128, 96)
    for render in (Render(), Render(63), Render(63, lanczos=True)):
        (data,) = store.jpegs(path, [13], render)
        assert (read_number(data), image_size(data)) == (13, render.size(128, 96))


def test_a_long_video_is_split_among_workers(store, tmp_path, monkeypatch):
    monkeypatch.setattr("crosslens.media._decode.index._LEAST_PIXELS", 0)
    path = write_video(tmp_path / "a.mkv", 400, **x264("open-gop=1"))
    wanted = range(0, 400, 3)
    store.prepare(Video(str(path)), wanted, Render())
    pieces = store.jobs.count("sparse_frames")
    assert [read_number(data) for data in store.jpegs(path, wanted)] == list(wanted)
    assert pieces > 2 and store.jobs == ["index", *["sparse_frames"] * pieces]


OPENCV = Path("/usr/share/doc/opencv-doc")
IMAGEIO = Path("/usr/lib/python3/dist-packages/imageio/resources/images")


@pytest.mark.parametrize(
    ("clip", "decords_fps"),
    [
        (OPENCV / "examples/data/Megamind.avi", 23.976),  # two frames packed into one packet
        (OPENCV / "opencv4/html/box.mp4.gz", 29.966484852467634),  # false times, a junk unit
        (IMAGEIO / "cockatoo.mp4", 20.0),  # 4:4:4 from an x264 with a known bug
        (IMAGEIO / "realshort.mp4", 30.020013342228154),
    ],
)
def test_real_files_with_quirks(store, tmp_path, clip, decords_fps):
    if not clip.exists():
        pytest.skip("needs Debian's opencv-doc and python3-imageio")
    path = tmp_path / "clip"
    path.write_bytes((gzip.decompress if clip.suffix == ".gz" else bytes)(clip.read_bytes()))
    check_against_plain_decode(store, path)
    assert store.timeline(Video(str(path))).fps == decords_fps

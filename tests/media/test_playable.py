"""What a player shows is what is shown: the first track, its shape, and files with oddities."""

from fractions import Fraction

import av
import pytest

from crosslens.core import MediaError, Render, Video
from tests.support.videos import image_size, numbered, read_frame, write_video


def write_tracks(path, *sizes, aspect=1, colorspace=2):
    with av.open(str(path), "w") as container:
        streams = [container.add_stream("libx264", 10, width=w, height=h) for w, h in sizes]
        for stream in streams:
            stream.disposition = av.stream.Disposition.default.value
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)
            stream.codec_context.colorspace = colorspace
        for camera, (stream, size) in enumerate(zip(streams, sizes, strict=True)):
            for number in range(5):
                frame = av.VideoFrame.from_ndarray(numbered(number, camera, size), "rgb24")
                container.mux(stream.encode(frame.reformat(format="yuv420p")))
            container.mux(stream.encode())
    return str(path)


def test_the_first_track_is_shown_unless_another_is_named(store, tmp_path):
    path = write_tracks(tmp_path / "dashcam.mp4", (128, 96), (640, 480))
    assert read_frame(*store.jpegs(Video(path), [3])) == (0, 3)
    assert read_frame(*store.jpegs(Video(path, track=2), [3])) == (1, 3)
    assert not store.looks_as_in_format_1(Video(path))
    with pytest.raises(MediaError, match=r"2 video track.*no track 3"):
        store.timeline(Video(path, track=3))


@pytest.mark.parametrize(
    ("aspect", "shaped", "render", "size"),
    [
        (2, False, Render(), (352, 288)),
        (2, True, Render(), (704, 288)),
        (2, True, Render(352), (352, 144)),
        ("10/11", True, Render(lanczos=True), (320, 288)),
    ],
)
def test_pixels_that_are_not_square(store, tmp_path, aspect, shaped, render, size):
    video = Video(write_tracks(tmp_path / "a.mp4", (352, 288), aspect=aspect), square_pixels=shaped)
    (jpeg,), timeline = store.jpegs(video, [2], render), store.timeline(video)
    assert image_size(jpeg) == render.size(timeline.width, timeline.height) == size
    assert read_frame(jpeg) == (0, 2)
    assert store.looks_as_in_format_1(video) != shaped


@pytest.mark.parametrize("colorspace", [8, 10, 11, 12, 13, 14])
def test_any_colour_matrix_plays(store, tmp_path, colorspace):
    path = write_tracks(tmp_path / "a.mkv", (128, 96), colorspace=colorspace)
    assert read_frame(*store.jpegs(path, [2])) == (0, 2)


@pytest.mark.parametrize(
    "options",
    [{}, {"codec": "libx265"}, {"codec": "mpeg2video"}, {"options": {"flags": "+ildct+ilme"}}],
)
def test_transport_streams_joined_end_to_end(store, tmp_path, options):
    parts = [write_video(tmp_path / f"{n}.ts", 15, camera=n, **options) for n in range(3)]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    timeline = store.timeline(Video(str(path)))
    assert list(timeline.seconds) == pytest.approx([frame / 10 for frame in range(45)])
    wanted = [0, 13, 14, 15, 29, 31, 44]
    assert [read_frame(jpeg) for jpeg in store.jpegs(path, wanted)] == [
        divmod(n, 15) for n in wanted
    ]


def test_a_transport_stream_captured_from_the_middle_of_a_packet(store, tmp_path):
    data = write_video(tmp_path / "a.ts", 30).read_bytes()
    (tmp_path / "late.ts").write_bytes(data[1001:])
    assert read_frame(*store.jpegs(tmp_path / "late.ts", [0])) == (0, 12)


def test_tags_that_are_not_utf_8(store, tmp_path):
    path = write_video(tmp_path / "a.mp4", 5)
    path.write_bytes(
        path.read_bytes().replace(b"Lavf", b"L\xe4vf").replace(b"VideoH", b"Vid\xe9oH")
    )
    assert read_frame(*store.jpegs(path, [2])) == (0, 2)

"""Benchmark videos of any size, length and codec, made from real clips.

The clips come with Debian's opencv-doc and python3-imageio. Up to 20 s of one is encoded, and
longer videos repeat those packets, so an hour takes little longer to make than a minute and costs
a decoder as much for each frame.
"""

import gzip
import io
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from crosslens.core.disk import write_atomically

_OPENCV = Path("/usr/share/doc/opencv-doc")
CLIPS = (
    _OPENCV / "examples/data/vtest.avi",
    Path("/usr/lib/python3/dist-packages/imageio/resources/images/cockatoo.mp4"),
    _OPENCV / "opencv4/html/box.mp4.gz",
    _OPENCV / "examples/data/Megamind.avi",
    _OPENCV / "opencv4/html/cup.mp4.gz",
)
SIZES = {"480p": (854, 480), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
FPS = 30
KEYFRAME_SECONDS = 5

# Quick presets that keep what decoding pays for: B-frames, arithmetic coding and deblocking.
_ENCODERS = {
    "h264": ("libx264", {"preset": "veryfast"}),
    "hevc": ("libx265", {"preset": "ultrafast", "x265-params": "log-level=none:open-gop=0"}),
    "av1": ("libsvtav1", {"preset": "11"}),
    "vp9": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "32", "b": "0"}),
    "mpeg4": ("mpeg4", {"qmin": "4", "qmax": "4"}),
}
_FORMATS = {"mkv": "matroska", "ts": "mpegts"}


def video(
    work: Path,
    size: str = "720p",
    seconds: int = 60,
    codec: str = "h264",
    container: str = "mp4",
    clip: int = 0,
) -> Path:
    """A video at 30 fps, made on first use. Each `clip` number gives a file of its own."""
    path = work / "footage" / f"{clip}-{size}-{seconds}s-{codec}.{container}"
    if not path.exists():
        _repeat(_encoded(work, size, codec, clip % len(CLIPS)), path, seconds * FPS)
    return path


def images(work: Path, size: str = "720p", count: int = 100, clip: int = 0) -> Path:
    """A folder of JPEG frames named 00000.jpg and so on, made on first use."""
    folder = work / "footage" / f"{clip}-{size}-{count}-images"
    if not (folder / f"{count - 1:05}.jpg").exists():
        for number, frame in enumerate(islice(_frames(clip % len(CLIPS), size), count)):
            with write_atomically(folder / f"{number:05}.jpg") as file:
                frame.to_image().save(file, "JPEG", quality=90)
    return folder


def _frames(clip: int, size: str) -> Iterator[av.VideoFrame]:
    """A clip's frames, over and over."""
    source = CLIPS[clip]
    if not source.exists():
        raise SystemExit("The benches need: apt install opencv-doc python3-imageio")
    data = gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
    scaler = VideoReformatter()
    while True:
        with av.open(io.BytesIO(data)) as container:
            for frame in container.decode(video=0):
                yield scaler.reformat(frame, *SIZES[size], "yuv420p", interpolation="BICUBIC")


def _encoded(work: Path, size: str, codec: str, clip: int) -> Path:
    path = work / "footage" / f"source-{clip}-{size}-{codec}.mp4"
    if path.exists():
        return path
    seconds = {"4K": 5, "1080p": 10}.get(size, 20)
    name, options = _ENCODERS[codec]
    with write_atomically(path) as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream(name, FPS, options)
        stream.width, stream.height = SIZES[size]
        stream.codec_context.gop_size = KEYFRAME_SECONDS * FPS
        stream.codec_context.thread_type = "FRAME"  # slices would make it unlike real files
        for number, frame in enumerate(islice(_frames(clip, size), seconds * FPS)):
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, FPS), 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _repeat(source: Path, path: Path, frames: int) -> None:
    kind = _FORMATS.get(path.suffix[1:], path.suffix[1:])
    with (
        write_atomically(path) as file,
        av.open(file, "w", kind) as output,
        av.open(source) as original,
    ):
        template = original.streams.video[0]
        stream = output.add_stream_from_template(template, opaque=True)
        stream.time_base = Fraction(1, FPS)
        annex_b = kind == "avi" and template.codec_context.name == "h264"
        recode = av.BitStreamFilterContext(
            "h264_mp4toannexb" if annex_b else "null", template, stream
        )
        packets = [
            (bytes(out), out.pts, out.dts, out.is_keyframe)
            for packet in original.demux(template)
            if packet.size
            for out in recode.filter(packet)
        ]
        stream.time_base = Fraction(1, FPS)
        ticks = int(1 / (FPS * template.time_base))
        for number in range(frames):
            data, pts, dts, is_keyframe = packets[number % len(packets)]
            start = number - number % len(packets)
            packet = av.Packet(data)
            packet.pts, packet.dts = start + pts // ticks, start + dts // ticks
            packet.duration, packet.time_base = 1, Fraction(1, FPS)
            packet.stream, packet.is_keyframe = stream, is_keyframe
            output.mux(packet)

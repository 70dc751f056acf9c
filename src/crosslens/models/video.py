"""A view's frames as one MP4. Their JPEGs go in unchanged, so nothing is decoded or encoded."""

import io
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from crosslens.core import Image, QuestionError, VideoContent

_TICK = Fraction(1, 10_000)
_SEND_IMAGES = "Leave out --input video to send the frames as images."


def mux_frames(frames: Sequence[Image], seconds: Sequence[float]) -> Image:
    """Return an MP4 that shows each of two or more frames at its time."""
    import av

    sizes = {frame.open().size for frame in frames}
    if len(sizes) > 1:
        raise QuestionError(f"The frames of {frames[0].view!r} differ in size. {_SEND_IMAGES}")
    ticks = [round(second / _TICK) for second in seconds]
    if ticks[0] < 0 or any(a >= b for a, b in pairwise(ticks)):
        raise QuestionError(
            f"The times of {frames[0].view!r} do not rise from 0 or later. {_SEND_IMAGES}"
        )
    # Decoders take the rate from the length, so the last frame lasts as long as the average one.
    ends = [*ticks[1:], ticks[-1] + round((ticks[-1] - ticks[0]) / (len(ticks) - 1))]
    is_jpeg = all(frame.media_type == "image/jpeg" for frame in frames)
    buffer, (width, height) = io.BytesIO(), sizes.pop()
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_mux_stream("mjpeg" if is_jpeg else "png", width=width, height=height)
        stream.time_base = _TICK
        for frame, start, end in zip(frames, ticks, ends, strict=True):
            packet = av.Packet(frame.data if is_jpeg else _encode_png(frame))
            packet.stream, packet.time_base, packet.is_keyframe = stream, _TICK, True
            packet.pts, packet.dts, packet.duration = start, start, end - start
            container.mux(packet)
    return Image(buffer.getvalue(), "video/mp4")


def find_step(seconds: Sequence[float], start: float = 0.0) -> float:
    """Return the even spacing that leads from `start` to the last of these times."""
    return round((seconds[-1] - start) / (len(seconds) - 1) / _TICK) * float(_TICK)


def measure_drift(seconds: Sequence[float], step: float, start: float = 0.0) -> float:
    """Return the most seconds that a frame would be off if all were `step` apart from `start`."""
    return max(abs(second - start - number * step) for number, second in enumerate(seconds))


def keeps_time(seconds: Sequence[float], step: float, start: float = 0.0) -> bool:
    """Whether such even spacing leaves every frame within a frame of its true time."""
    return step > 0 and measure_drift(seconds, step, start) <= find_step(seconds, seconds[0])


def refuse_retiming(video: VideoContent, server: str, remedy: str = "") -> QuestionError:
    return QuestionError(
        f"{server} spaces a video's frames evenly, which would give wrong times to those of "
        f"{video.view!r}: they start late or are unevenly spaced. {remedy}{_SEND_IMAGES}"
    )


def _encode_png(frame: Image) -> bytes:
    if frame.media_type == "image/png":
        return frame.data
    buffer = io.BytesIO()
    frame.open().convert("RGB").save(buffer, "PNG")
    return buffer.getvalue()

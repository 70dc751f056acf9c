"""Writing pictures as a video, with the same bytes every time."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
from PIL.Image import Image

from crosslens.core.disk import write_atomically


def write_video(path: Path, pictures: Iterable[Image], fps: float) -> None:
    with write_atomically(path) as file, av.open(file, "w", format="mp4") as container:
        # One thread, because x264's output depends on how many it has.
        options = {"preset": "ultrafast", "crf": "20", "threads": "1", "g": "8"}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        for number, picture in enumerate(pictures):
            if not number:
                stream.codec_context.width, stream.codec_context.height = picture.size
            pixels = (picture if picture.mode == "RGBA" else picture.convert("RGBA")).tobytes()
            container.mux(stream.encode(av.VideoFrame.from_bytes(pixels, *picture.size)))
        container.mux(stream.encode())

"""Videos and image folders whose frames show their own number and camera.

A frame is 8 by 4 black or white cells: 16 bits of number, 8 of camera and 8 of checksum. They
survive scaling and compression, and a turned, mirrored or mangled frame fails the checksum.
"""

import io
import os
import zlib
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder prints a banner otherwise

_QUICK = {
    "libx264": {"preset": "veryfast", "x264-params": "b-adapt=0:scenecut=0"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:scenecut=0"},
    "libvpx": {"cpu-used": "8"},
    "libvpx-vp9": {"cpu-used": "8", "deadline": "realtime"},
    "libsvtav1": {"preset": "11", "svtav1-params": "lp=1"},
}


def numbered(number, camera=0, size=(128, 96)):
    """One frame, as an RGB array."""
    message = number.to_bytes(2) + camera.to_bytes(1)
    bits = np.unpackbits(np.frombuffer(message + _checksum(message), np.uint8)).reshape(4, 8)
    width, height = size
    grey = (bits * 200 + 28)[np.arange(height) * 4 // height][:, np.arange(width) * 8 // width]
    return np.dstack([grey] * 3)


def write_video(
    path,
    frames=30,
    *,
    camera=0,
    fps=10,
    size=(128, 96),
    codec="libx264",
    gop=12,
    b_frames=None,
    pixel_format=None,
    options=None,
    container_options=None,
    milliseconds=None,
    rotation=0,
    mirrored=False,
    draw=numbered,
):
    """Write a video in the container that the suffix names, and return its path.

    `milliseconds` gives each frame its own time. With `rotation` (degrees anticlockwise) or
    `mirrored`, frames are stored so that they are upright, and of `size`, once displayed.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", container_options=container_options or {}) as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream(codec, rate, _QUICK.get(codec, {}) | (options or {}))
        encoder = stream.codec_context
        encoder.width, encoder.height = size[::-1] if rotation % 180 else size
        encoder.pix_fmt = pixel_format or ("yuvj420p" if codec == "mjpeg" else "yuv420p")
        encoder.gop_size, encoder.thread_count = gop, 1
        encoder.time_base = Fraction(1, 1000) if milliseconds else 1 / rate
        if b_frames is not None:
            encoder.max_b_frames = b_frames
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for number in range(len(milliseconds) if milliseconds else frames):
            pixels = draw(number, camera, size)
            pixels = np.rot90(pixels[:, ::-1] if mirrored else pixels, -rotation // 90)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame = frame.reformat(format=encoder.pix_fmt, threads=1)
            frame.pts = milliseconds[number] if milliseconds else number
            frame.time_base = encoder.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def remux(source, path, edit=lambda number, packet: True):
    """Copy a video's packets. `edit` may change each one, and says whether to keep it."""
    with av.open(str(source)) as original, av.open(str(path), "w") as copy:
        stream = copy.add_stream_from_template(original.streams.video[0], opaque=True)
        for number, packet in enumerate(original.demux(video=0)):
            if packet.size and edit(number, packet):
                packet.stream = stream
                copy.mux(packet)
    return Path(path)


def write_image(path, number=0, *, camera=0, size=(128, 96)):
    """Write one frame in the format that the suffix names, and return its path."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(numbered(number, camera, size)).save(path)
    return path


def write_images(folder, frames=10, *, camera=0, size=(128, 96), name="frame{}.jpg"):
    """Write a folder of frames, and return it."""
    for number in range(frames):
        write_image(Path(folder) / name.format(number), number, camera=camera, size=size)
    return Path(folder)


def read_frame(image):
    """The (camera, number) that an image shows, given its bytes or an array of its pixels."""
    grey = _grey(image)
    height, width = grey.shape
    # Low in each cell, because a stitched frame has a label over its top left corner.
    rows = ((np.arange(4) + 0.75) * height / 4).astype(int)
    columns = ((np.arange(8) + 0.5) * width / 8).astype(int)
    message = np.packbits(grey[rows][:, columns] > 128).tobytes()
    assert message[3:] == _checksum(message[:3]), "this is not an upright numbered frame"
    return message[2], int.from_bytes(message[:2])


def read_number(image):
    return read_frame(image)[1]


def read_grid(image, cameras):
    """The (camera, number) of each cell of a stitched image.

    The frames must be of one size, and 240 pixels high or more so that labels hide no bit.
    """
    columns = int(np.ceil(np.sqrt(cameras)))
    rows = np.vsplit(_grey(image), -(-cameras // columns))
    cells = [cell for row in rows for cell in np.hsplit(row, columns)]
    return [read_frame(cell) for cell in cells[:cameras]]


def image_size(data):
    return Image.open(io.BytesIO(data)).size


def _grey(image):
    opened = Image.open(io.BytesIO(image)) if isinstance(image, bytes) else Image.fromarray(image)
    return np.asarray(opened.convert("L"))


def _checksum(message):
    return (zlib.crc32(message) & 0xFF).to_bytes(1)

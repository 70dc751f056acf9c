"""One contender of `decode.py`: evenly spaced frames of a video, as JPEGs of 360 pixels.

    python decode_job.py WHO VIDEO FRAMES FOLDER

Each imports only what it needs, because imports are part of its time and the peers have an
environment of their own.
"""

import sys
import time
from pathlib import Path

SIDE = 360
CHECKED_FRAMES = 450


def evenly(total, count):
    return [*(int(i * ((total - 1) / (count - 1))) for i in range(count - 1)), total - 1]


def crosslens(path, count):
    from crosslens.core import Frame, Render, Video
    from crosslens.media.store import FrameStore

    video, render = Video(path), Render(SIDE)
    with FrameStore() as store:
        timeline = store.timeline(video)
        frames = [
            Frame(video, i, timeline.seconds[i], render) for i in evenly(len(timeline), count)
        ]
        return {
            frame.index: image.data
            for frame, image in zip(frames, store.images(frames), strict=True)
        }


def decord(path, count):
    from decord import VideoReader

    reader = VideoReader(path)
    indices = evenly(len(reader), count)
    return dict(zip(indices, map(opencv_jpeg, reader.get_batch(indices).asnumpy()), strict=True))


def torchcodec(path, count):
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(path, dimension_order="NHWC", num_ffmpeg_threads=0)
    return {i: opencv_jpeg(decoder[i].numpy()) for i in evenly(len(decoder), count)}


def opencv_jpeg(rgb):
    import cv2

    height, width = rgb.shape[:2]
    scale = SIDE / max(width, height)
    small = cv2.resize(rgb, (int(width * scale), int(height * scale)), interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR))[1].tobytes()


def plain(path, count):
    """The wanted frames and their neighbours, by counting from the start for a while."""
    import av

    from crosslens.core import Render
    from crosslens.media._decode.pixels import frame_jpeg

    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        wanted = evenly(stream.frames, count)
        last = max(i for i in wanted if i <= max(CHECKED_FRAMES, wanted[2]))
        return {
            f"{number - step}-{step}": frame_jpeg(frame, Render(SIDE))
            for number, frame in zip(range(last + 2), container.decode(stream), strict=False)
            for step in (-1, 0, 1)
            if number - step in wanted and number - step <= last
        }


def floor(path, count):
    """The CPU time spent inside the decoder on the packets that crosslens feeds it."""
    from crosslens.media._decode.decoder import sparse
    from crosslens.media._decode.index import Gop
    from crosslens.media._decode.indexer import build_index
    from crosslens.media._decode.source import Source

    spent = 0.0

    class Timed(Source):
        def decode(self, *arguments, **options):
            nonlocal spent
            started = time.process_time()
            frames = super().decode(*arguments, **options)
            spent += time.process_time() - started
            return frames

    index = build_index(lambda: Source(path, lambda: None))
    (piece,) = index.split(evenly(len(index.timeline), count), 1)
    gops = [Gop(*gop) for gop in piece.gops]
    for _ in sparse(Timed(path, lambda: None), index.order, gops, piece.frames):
        pass
    (Path(sys.argv[4]) / "seconds").write_text(str(spent))
    return {}


if __name__ == "__main__":
    who, video_path, frame_count, folder = sys.argv[1:]
    contender = {job.__name__: job for job in (crosslens, decord, torchcodec, plain, floor)}[who]
    for name, jpeg in contender(video_path, int(frame_count)).items():
        Path(folder, f"{name}.jpg").write_bytes(jpeg)

"""Exact frames from a video file, decoding only what they depend on.

Frame n is the nth picture that a plain front-to-back decode gives. `sparse` predicts which packet
that is, checks the prediction against the decoder, and raises `Irregular` rather than guess.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import av
from av import VideoFrame
from av.video.frame import PictureType

from crosslens.media._decode import h264
from crosslens.media._decode.index import Gop, Irregular, Order
from crosslens.media._decode.source import Packet, Source

# Where skipping the frames that nothing refers to leaves the others bit for bit the same.
_SKIPPABLE = {"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4"}


class GopPackets(NamedTuple):
    """One GOP's packets, by their numbers in the file."""

    shown: list[int]
    """In display order."""
    leading: set[int]
    """Those displayed before the keyframe, which may depend on the previous GOP."""


@dataclass
class _Run:
    """An unbroken stretch of packets to feed to the decoder."""

    start: Gop
    orphans: set[int]
    last_packet: int = 0
    wanted: set[int] = field(default_factory=set)


def is_shown(source: Source, packet: Packet) -> bool:
    """Edit lists hide packets, and VP8 stores some frames only for others to refer to."""
    return not packet.is_discard and (source.codec != "vp8" or bool(memoryview(packet)[0] & 0x10))


def layout(source: Source, order: Order, gop: Gop) -> GopPackets:
    """Read a GOP without decoding it."""
    extradata = source.stream.codec_context.extradata or b""
    counter = h264.Counter(extradata) if order == "counters" else None
    places: dict[Any, int] = {}
    hidden, size = set(), 0
    for number, packet in enumerate(
        islice(source.packets_from(gop), gop.packets), gop.first_packet
    ):
        place = counter(memoryview(packet)) if counter else packet.pts
        if place is None or (number == gop.first_packet and packet.pos != gop.position):
            raise Irregular
        places[place] = number
        size += packet.size
        if not is_shown(source, packet):
            hidden.add(number)
    if (len(places), size) != (gop.packets, gop.size):
        raise Irregular
    ordered = [places[place] for place in sorted(places)]
    leading = set(ordered[: ordered.index(gop.first_packet)])
    return GopPackets([number for number in ordered if number not in hidden], leading)


def sparse(
    source: Source, order: Order, gops: Sequence[Gop], frames: Sequence[int]
) -> Iterator[tuple[int, VideoFrame]]:
    """Yield each of the sorted `frames` with its index."""
    runs, frame_of = _plan(source, order, gops, frames)
    for run in runs:
        previous = None
        for frame in _feed(source, run):
            if frame.pts in run.orphans:
                continue
            index = frame_of.get(frame.pts)
            if index is None or (previous is not None and index <= previous):
                raise Irregular
            if frame.pts == run.start.first_packet and frame.pict_type != PictureType.I:
                raise Irregular  # flagged as a keyframe, but not one
            previous = index
            if frame.pts in run.wanted:
                run.wanted.remove(frame.pts)
                yield index, frame
        if run.wanted:
            raise Irregular


def _plan(
    source: Source, order: Order, gops: Sequence[Gop], frames: Sequence[int]
) -> tuple[list[_Run], dict[int | None, int]]:
    """The runs that reach `frames`, and the frame that each packet on the way should give."""
    layouts: dict[int, GopPackets] = {}
    frame_of: dict[int | None, int] = {}

    def read(at: int) -> GopPackets:
        if at not in layouts:
            layouts[at] = layout(source, order, gops[at])
            frame_of.update((p, n) for n, p in enumerate(layouts[at].shown, gops[at].first_frame))
        return layouts[at]

    runs: list[_Run] = []
    firsts = [gop.first_frame for gop in gops]
    for frame in frames:
        at = bisect_right(firsts, frame) - 1
        shown, leading = read(at)
        if frame - firsts[at] >= len(shown):
            raise Irregular
        packet = shown[frame - firsts[at]]
        if packet in leading and at:
            at -= 1
        if not runs or gops[at].first_packet > runs[-1].last_packet:
            runs.append(_Run(gops[at], set(read(at).leading)))
        runs[-1].wanted.add(packet)
        runs[-1].orphans.discard(packet)
        runs[-1].last_packet = max(runs[-1].last_packet, packet)
    return runs, frame_of


def _feed(source: Source, run: _Run) -> Iterator[VideoFrame]:
    """Each frame comes out with its packet's number in place of a timestamp."""
    skippable = source.codec in _SKIPPABLE
    numbers = range(run.start.first_packet, run.last_packet + 1)
    for number, packet in zip(numbers, source.packets_from(run.start), strict=False):
        packet.pts = number
        skip = skippable and number not in run.wanted
        yield from source.decode(packet, only_reference=skip, orphan=number in run.orphans)
    yield from source.decode(None)


def plain(source: Source) -> Iterator[VideoFrame]:
    """Every frame of a file that has just been opened."""
    start, orphan = None, False
    for number, packet in enumerate(source.all_packets()):
        # A file cut from a longer one may open with frames that depend on what was cut away.
        if number == 0:
            start = packet.pts
        elif number == 1 or orphan:
            orphan = start is not None and packet.pts is not None and packet.pts < start
        if source.format == "avi":
            packet.pts = packet.dts  # FFmpeg only guesses at AVI's presentation times
        yield from source.decode(packet, orphan=orphan)
    yield from source.decode(None)


def prime(source: Source) -> VideoFrame | None:
    """Decode the first keyframe of a file that has just been opened.

    Encoders sign the first packet only, and decoders make up for their known bugs by it. Without
    that, seeking in 4:4:4 video from an old x264 gives garbage.
    """
    for packet in source.all_packets():
        return next(iter(source.decode(_shown_copy(packet)) + source.decode(None)), None)
    return None


def _shown_copy(packet: Packet) -> Packet:
    """The packet without the mark by which an edit list hides it."""
    copy: Packet = av.Packet(bytes(packet))
    for side_data in packet.iter_sidedata():
        copy.set_sidedata(side_data)
    return copy

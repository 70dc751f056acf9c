"""Building a video's index as cheaply as the file allows: from its own table, from its packets,
or, where packets and frames do not pair up, by decoding it."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from av import VideoFrame

from crosslens.core import MediaError, Timeline
from crosslens.media._decode.decoder import is_shown, layout, plain, prime
from crosslens.media._decode.index import Gop, Header, Index, Irregular, Order
from crosslens.media._decode.pixels import displayed_size
from crosslens.media._decode.source import Packet, Source

# Codecs that store one frame in a packet, and whose keyframes need nothing from before them.
_REGULAR = {
    "h264", "hevc", "av1", "vp8", "vp9", "mpeg1video", "mpeg2video", "mpeg4", "msmpeg4v2",
    "msmpeg4v3", "mjpeg", "prores", "dnxhd", "dvvideo", "ffv1", "huffyuv", "utvideo", "rawvideo",
}  # fmt: skip
# DivX and Xvid pack two frames into one packet and pad with an empty one, up to this size.
_EMPTY_MPEG4_BYTES = 8
_OPENING_PACKETS = 64
_GOP_FIELDS = len(Gop._fields)


class _PacketRow(NamedTuple):
    ticks: int | None
    seek_ticks: int
    position: int
    size: int
    is_keyframe: bool
    is_shown: bool


def build_index(reopen: Callable[[], Source]) -> Index:
    with closing(reopen()) as source:
        first = prime(source)
        # The two fields of an interlaced frame may or may not be packets of their own.
        if first and source.codec in _REGULAR and not _may_be_fields(source, first):
            with suppress(Irregular):
                return _from_table(source, first)
            with suppress(Irregular), closing(reopen()) as again:
                return _assemble(again, first, _rows(again, again.all_packets()))
    with closing(reopen()) as source:
        return _by_decoding(source)


def _may_be_fields(source: Source, first: VideoFrame) -> bool:
    return first.interlaced_frame and source.codec in ("h264", "hevc")


def _from_table(source: Source, first: VideoFrame) -> Index:
    """MP4 and AVI list their packets, which saves reading the whole file."""
    if source.format not in ("mov", "avi") or source.codec == "vp8":
        raise Irregular
    index = _assemble(source, first, _listed_rows(source))
    # The list may stop early, and a file cut between B-frames ends with a gap in its times.
    last = Gop(*index.gops[-_GOP_FIELDS:])
    tail = list(islice(_rows(source, source.packets_from(last)), last.packets + 1))
    times = sorted(row.ticks or 0 for row in tail if row.is_shown)
    if len(tail) != last.packets or (source.format == "mov" and not _is_even(times)):
        raise Irregular
    return index


def _listed_rows(source: Source) -> Iterator[_PacketRow]:
    entries = source.stream.index_entries
    # MP4 lists decoding times. They give the presentation times only where the rate is constant.
    if source.format == "mov" and not _is_even(entry.timestamp for entry in entries):
        raise Irregular
    header = 8 if source.format == "avi" else 0
    for entry in entries:
        time, shown = entry.timestamp, not entry.is_discard
        yield _PacketRow(time, time, entry.pos + header, entry.size, entry.is_keyframe, shown)


def _is_even(times: Iterable[int]) -> bool:
    return len({later - earlier for earlier, later in pairwise(times)}) <= 1


def _rows(source: Source, packets: Iterable[Packet]) -> Iterator[_PacketRow]:
    for packet in packets:
        ticks = packet.dts if source.format == "avi" else packet.pts
        # Matroska is sought by presentation time, the others by decoding time.
        seek = packet.pts if source.format == "matroska" or packet.dts is None else packet.dts
        position = -1 if packet.pos is None else packet.pos
        shown = is_shown(source, packet)
        yield _PacketRow(ticks, seek or 0, position, packet.size, packet.is_keyframe, shown)


def _assemble(source: Source, first: VideoFrame, rows: Iterable[_PacketRow]) -> Index:
    gops, ticks = array("q"), array("q")
    packets, timed = 0, True
    for group in _by_keyframe(rows):
        key = group[0]
        if key.position <= (gops[-2] if gops else -1):
            raise Irregular  # positions would not tell keyframes apart
        if source.codec == "mpeg4" and any(row.size <= _EMPTY_MPEG4_BYTES for row in group):
            raise Irregular
        size = sum(row.size for row in group)
        gops.extend(Gop(len(ticks), packets, len(group), size, key.position, key.seek_ticks))
        timed = timed and all(row.ticks is not None for row in group)
        ticks.extend(sorted(row.ticks or 0 for row in group if row.is_shown))
        packets += len(group)
    if not ticks:
        raise Irregular
    order = _order(source, gops, distinct=timed and all(a != b for a, b in pairwise(ticks)))
    shown, leading = layout(source, order, Gop(*gops[:_GOP_FIELDS]))
    if leading.intersection(shown):
        raise Irregular  # cut from a longer file: only the decoder knows which of these it shows
    return Index(_timeline(source, first, ticks, timed), order, gops, _header(source, first))


def _by_keyframe(rows: Iterable[_PacketRow]) -> Iterator[list[_PacketRow]]:
    group: list[_PacketRow] = []
    for row in rows:
        if row.is_keyframe and group:
            yield group
            group = []
        if not group and not row.is_keyframe:
            raise Irregular
        group.append(row)
    if group:
        yield group


def _order(source: Source, gops: Sequence[int], distinct: bool) -> Order:
    """Timestamps that never go back may be no more than the packets' numbers."""
    opening = islice(source.packets_from(Gop(*gops[:_GOP_FIELDS])), _OPENING_PACKETS)
    times = [packet.pts or 0 for packet in opening]
    trusted = distinct and times != sorted(times)
    if source.codec == "h264":
        return "timestamps" if trusted and source.format != "avi" else "counters"
    if trusted or (distinct and not source.stream.codec_context.reorder_depth):
        return "timestamps"
    raise Irregular


def _by_decoding(source: Source) -> Index:
    first, timed, key_tick = None, True, -math.inf
    runs = [array("q")]
    for frame in plain(source):
        first = first or frame
        if frame.key_frame and frame.pts is not None:
            if frame.pts <= key_tick:  # recordings were joined, and the clock starts again
                runs.append(array("q"))
            key_tick = frame.pts
        runs[-1].append(frame.pts or 0)
        timed = timed and frame.pts is not None
    if first is None:
        raise MediaError(f"{source.path} holds no frame that can be decoded.")
    ticks = [tick for run in runs for tick in sorted(run)]
    return Index(_timeline(source, first, ticks, timed), header=_header(source, first))


def _header(source: Source, first: VideoFrame) -> Header:
    stream = source.stream
    aspect = float(stream.sample_aspect_ratio or 1)
    origin = float((stream.start_time or 0) * (stream.time_base or 0))
    size = displayed_size(first, aspect)
    return Header(aspect, size, source.read_creation_time(), origin, source.is_preferred)


def _timeline(source: Source, first: VideoFrame, ticks: Sequence[int], timed: bool) -> Timeline:
    stream = source.stream
    stated = stream.average_rate if timed else stream.codec_context.framerate
    fps = float(stated or stream.guessed_rate or 25)
    if timed and stream.time_base:
        above, below = stream.time_base.numerator, stream.time_base.denominator
        seconds = array("d", (tick * above / below for tick in _from_zero(ticks)))
    else:
        seconds = array("d", (frame / fps for frame in range(len(ticks))))
    # Other tools report the stated rate, so it stands unless the timestamps plainly contradict it.
    frames = len(seconds) - 1
    if seconds[-1] and abs(seconds[-1] * fps - frames) > 5 + frames / 100:
        fps = frames / seconds[-1]
    return Timeline(seconds, fps, *displayed_size(first))


def _from_zero(ticks: Sequence[int]) -> Iterator[int]:
    """Where recordings were joined and the clock starts again, time goes on by one frame."""
    usual = max(0, ticks[1] - ticks[0]) if len(ticks) > 1 else 0
    steps = (b - a if b >= a else usual for a, b in pairwise(ticks))
    return accumulate(steps, initial=0)

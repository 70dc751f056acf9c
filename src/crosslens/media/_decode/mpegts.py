"""Transport streams, which may be cut at any packet and joined end to end."""

import os
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

from av import Packet

_SYNC = b"G"
_PACKET_BYTES = 188
_STRIDES = (188, 192, 204)
"""Blu-ray puts 4 bytes before each packet, and DVB 16 after it."""
_PARSER_DELAY = 2
_JUMP_SECONDS = 1


def ends_whole(path: str) -> bool:
    with open(path, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 3 * max(_STRIDES)))
        tail = file.read()
    lasts = (_PACKET_BYTES, _PACKET_BYTES, max(_STRIDES))
    starts = (tail[-last::-stride][:3] for last, stride in zip(lasts, _STRIDES, strict=True))
    return _SYNC * 3 in starts


def pass_joins(path: str, packets: "Iterator[Packet[Any]]") -> "Iterator[Packet[Any]]":
    """Yield the packets, without the mark of damage that FFmpeg leaves just before a join.

    Both a join and a loss break the count of packets. After a join comes a keyframe, at which the
    count starts again or the clock jumps.
    """
    for packet in packets:
        following = list(islice(packets, _PARSER_DELAY)) if packet.is_corrupt else []
        if any(_starts_recording(path, *pair) for pair in pairwise([packet, *following])):
            packet.is_corrupt = False
        yield packet
        yield from following


def _starts_recording(path: str, before: "Packet[Any]", packet: "Packet[Any]") -> bool:
    if not packet.is_keyframe or packet.pos is None:
        return False
    step = ((packet.dts or 0) - (before.dts or 0)) * packet.time_base
    with open(path, "rb") as file:
        file.seek(packet.pos)
        header = file.read(8)
    counter = header[3 if header.startswith(_SYNC) else 7] & 0x0F
    return counter == 0 or not 0 < step < _JUMP_SECONDS

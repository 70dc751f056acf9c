"""The display order of H.264 packets, from the picture order counts in their slice headers.

AVI and raw streams have no presentation times, and MP4s made from them have false ones. Section
numbers are those of ITU-T H.264.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crosslens.media._decode.index import Irregular

_SLICE, _IDR_SLICE, _SEQUENCE = 1, 5, 7
_HIGH_PROFILES = {100, 110, 122, 244, 44, 83, 86, 118, 128, 138, 139, 134, 135}
_START_CODE = re.compile(b"\0\0\1")


class _Bits:
    def __init__(self, unit: bytes | memoryview) -> None:
        data = bytes(unit).replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(data), 8 * len(data)

    def fixed(self, count: int) -> int:
        if count > self._left:
            raise Irregular
        self._left -= count
        read, self._value = divmod(self._value, 1 << self._left)
        return read

    def golomb(self) -> int:
        zeros = self._left - self._value.bit_length()
        return self.fixed(2 * zeros + 1) - 1


class _Sequence(NamedTuple):
    """What a sequence parameter set says about the layout of slice headers."""

    bits_before_field_flag: int
    count_bits: int
    """0 where frames are displayed in the order that they are stored."""
    has_fields: bool


class Counter:
    """Call it with each packet in turn, from a keyframe. The results sort into display order."""

    def __init__(self, extradata: bytes) -> None:
        self._sequence: _Sequence | None = None
        self._period = self._reference = 0
        self._length_bytes = 0
        if extradata[:1] == b"\1" and len(extradata) > 8:  # an MP4-style avcC record
            self._length_bytes = (extradata[4] & 3) + 1
            self._sequence = _read_sequence(_Bits(extradata[9:])) if extradata[5] & 31 else None
        else:
            for unit in self._units(memoryview(extradata)):
                if unit[0] & 31 == _SEQUENCE:
                    self._sequence = _read_sequence(_Bits(unit[1:1024]))

    def __call__(self, packet: memoryview) -> tuple[int, int]:
        for unit in self._units(packet):
            kind = unit[0] & 31
            if kind == _SEQUENCE:
                self._sequence = _read_sequence(_Bits(unit[1:1024]))
            elif kind in (_SLICE, _IDR_SLICE) and self._sequence and _is_valid(unit):
                return self._place(unit, self._sequence)
        raise Irregular

    def _place(self, unit: memoryview, sequence: _Sequence) -> tuple[int, int]:
        """Sections 7.3.3 and 8.2.1.1."""
        bits, is_idr = _Bits(unit[1:32]), unit[0] & 31 == _IDR_SLICE
        for _ in ("first macroblock", "slice type", "picture parameter set"):
            bits.golomb()
        bits.fixed(sequence.bits_before_field_flag)
        if sequence.has_fields and bits.fixed(1):
            raise Irregular  # half a frame
        restarted = is_idr or not sequence.count_bits or not self._period
        self._period += restarted
        if is_idr:
            bits.golomb()
        count, wrap = bits.fixed(sequence.count_bits), 1 << sequence.count_bits
        if not restarted:
            # Only the low bits are stored. The rest put it nearest to the last reference frame.
            ahead = (count - self._reference) % wrap
            count = self._reference + (ahead if ahead <= wrap // 2 else ahead - wrap)
        if unit[0] & 0x60:
            self._reference = count
        return self._period, count

    def _units(self, data: memoryview) -> Iterator[memoryview]:
        """Each NAL unit, running on to the end of the data: only their starts are read."""
        if not self._length_bytes:
            found = _START_CODE.finditer(data)
            yield from (data[match.end() :] for match in found if match.end() < len(data))
            return
        while len(data) > self._length_bytes:
            yield data[self._length_bytes :]
            data = data[self._length_bytes + int.from_bytes(data[: self._length_bytes]) :]


def _is_valid(slice_unit: memoryview) -> bool:
    """An IDR slice has to be intra. Decoders pass over units that break this, which do occur."""
    bits = _Bits(slice_unit[1:32])
    bits.golomb()
    return slice_unit[0] & 31 != _IDR_SLICE or bits.golomb() in (2, 7)


def _read_sequence(bits: _Bits) -> _Sequence:
    """Section 7.3.2.1.1."""
    profile = bits.fixed(24) >> 16
    bits.golomb()
    separate_planes = 0
    if profile in _HIGH_PROFILES:
        is_444 = bits.golomb() == 3
        separate_planes = bits.fixed(is_444)
        for _ in ("luma depth", "chroma depth"):
            bits.golomb()
        if bits.fixed(2) & 1:
            for matrix in range(12 if is_444 else 8):
                if bits.fixed(1):
                    _skip_scaling_list(bits, 16 if matrix < 6 else 64)
    frame_number_bits = bits.golomb() + 4
    kind = bits.golomb()
    count_bits = bits.golomb() + 4 if kind == 0 else 0
    if kind not in (0, 2) or count_bits > 16:
        raise Irregular
    bits.golomb()  # reference frames
    bits.fixed(1)  # gaps allowed
    for _ in ("width", "height"):
        bits.golomb()
    return _Sequence(2 * separate_planes + frame_number_bits, count_bits, not bits.fixed(1))


def _skip_scaling_list(bits: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return

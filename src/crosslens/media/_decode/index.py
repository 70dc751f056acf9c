"""What is stored about a video file, so that any frame can be found without searching."""

import json
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from crosslens.core import Timeline

Order = Literal["timestamps", "counters", "decoding"]
"""What tells the display order of packets: their timestamps, H.264's own picture counters, or
nothing short of decoding the file from its start."""

PARTS = ("facts", "seconds", "gops")

# Less than this is not worth another process or thread.
_LEAST_PACKETS = 60
_LEAST_PIXELS = 150_000_000


class Irregular(Exception):
    """The file does not behave as its index predicts, so it has to be decoded from its start."""


class Gop(NamedTuple):
    """A keyframe and the packets up to the next one. Their frames are displayed together."""

    first_frame: int
    first_packet: int
    packets: int
    size: int
    position: int
    timestamp: int
    """With `position`, where to seek to."""


class Piece(NamedTuple):
    """A share of the wanted frames, with the GOPs that decoding them may touch."""

    frames: list[int]
    gops: list[tuple[int, ...]]
    packets: int
    """About how many have to be decoded."""


class Header(NamedTuple):
    """What a file says of a track besides its frames."""

    pixel_aspect: float = 1.0
    """A stored pixel's width over its height."""
    shaped_size: tuple[int, int] = (0, 0)
    """The size at which a player shows it, if the pixels are not square."""
    created: float | None = None
    origin: float = 0.0
    is_preferred: bool = True
    """Whether FFmpeg would choose this track, as version 0.1.0 let it."""


@dataclass(frozen=True, slots=True)
class Index:
    timeline: Timeline
    order: Order = "decoding"
    gops: Sequence[int] = ()
    """The fields of every `Gop`, one after another. An hour of MJPEG has 100,000 of them."""
    header: Header = Header()  # noqa: RUF009 (it is immutable)

    def serialise(self) -> dict[str, bytes]:
        timeline = self.timeline
        facts = json.dumps([timeline.fps, timeline.width, timeline.height, self.order, self.header])
        seconds, gops = array("d", timeline.seconds), array("q", self.gops)
        return {"facts": facts.encode(), "seconds": seconds.tobytes(), "gops": gops.tobytes()}

    @classmethod
    def restore(cls, parts: Mapping[str, bytes]) -> "Index":
        fps, width, height, order, header = json.loads(parts["facts"])
        timeline = Timeline(array("d", parts["seconds"]), fps, width, height)
        return cls(timeline, order, array("q", parts["gops"]), Header(*header))

    def ways(self, packets: int, most: int) -> int:
        """How many ways it pays to divide the decoding of so many packets."""
        least = max(_LEAST_PACKETS, _LEAST_PIXELS // (self.timeline.width * self.timeline.height))
        return max(1, min(most, packets // least))

    def split(self, frames: Sequence[int], most: int) -> list[Piece]:
        """Divide sorted frames, at keyframes, into at most `most` pieces of about equal work."""
        firsts = self.gops[:: len(Gop._fields)]
        wanted: dict[int, list[int]] = {}
        for frame in frames:
            wanted.setdefault(bisect_right(firsts, frame) - 1, []).append(frame)
        work = {gop: chosen[-1] - firsts[gop] + len(chosen) for gop, chosen in wanted.items()}
        total = sum(work.values())
        count = self.ways(total, most)
        shares: dict[int, list[int]] = {}
        done = 0
        for gop, packets in work.items():
            shares.setdefault((done + packets // 2) * count // total, []).append(gop)
            done += packets
        return [
            Piece(
                [frame for gop in gops for frame in wanted[gop]],
                list(self._rows(gops)),
                sum(work[gop] for gop in gops),
            )
            for gops in shares.values()
        ]

    def _rows(self, gops: Sequence[int]) -> Iterator[tuple[int, ...]]:
        # The first frames of an open GOP depend on the GOP before it.
        width = len(Gop._fields)
        for gop in sorted({*gops, *(gop - 1 for gop in gops if gop)}):
            yield tuple(self.gops[gop * width : (gop + 1) * width])

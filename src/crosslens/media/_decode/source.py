"""An open video file: its packets, its decoder, and every sign of damage that they give."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import dropwhile
from typing import Any, TypeAlias

import av
from av.stream import Discard, Disposition

from crosslens.core import MediaError
from crosslens.media._decode import mpegts
from crosslens.media._decode.index import Gop, Irregular
from crosslens.media.limits import MAX_PIXELS, check_length, check_size

Packet: TypeAlias = "av.Packet[Any]"

# FFmpeg goes by content, not by name. These hold their own pictures; playlists, concat scripts
# and image patterns would have it open other files or addresses.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,nut,dv,gif,ivf,yuv4mpegpipe,"
    "rm,wtv,dhav,apng,h263,h264,hevc,vvc,vc1,av1,obu,m4v,mpegvideo,mjpeg"
)
_SOUGHT_BY_POSITION = {"mpegts", "mpeg", "h264", "hevc", "obu", "m4v", "mpegvideo", "mjpeg"}
_ZEROS = bytes(32)
# Tags that are not UTF-8 must not keep a file from opening. PyAV 19 sees to that itself.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)

# Demuxers and decoders carry on past damage, and often say so only in the log.
_LOST_PACKETS = re.compile(r"ended prematurely|EBML|[Ee]lement|Read error|partial file|Invalid")
_LOST_SLICE = re.compile(r"undecodable NALU: ([12]?\d|3[01])\b")
# These concern metadata, or units that are skipped whole. A slice that goes missing with one is
# still caught, because its frame is then absent or marked as concealed.
_HARMLESS = re.compile(
    r"SEI|VUI|APP fields|EXIF|mmco: unref short|number of reference frames|in an IDR NAL unit"
    r"|decode_slice_header error|low_delay flag|header overread|[Oo]verread [A-Z]"
)


@cache
def _log() -> list[tuple[int, str, str]]:
    """FFmpeg's messages. The log belongs to the process, which is why only workers come here."""
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    return av.logging.Capture(local=False).__enter__()


def _has_hole(packet: Packet) -> bool:
    """Unfinished downloads leave stretches of zeros, which decoders often take for a picture.

    H.264 and HEVC escape zeros inside a unit, so only padding between units can have them.
    """
    data = bytes(packet)
    if _ZEROS not in data:
        return False
    units, at = [], 0
    while (end := at + 4 + int.from_bytes(data[at : at + 4])) <= len(data):
        units.append(data[at + 4 : end])
        at = end
    if at < len(data):  # the units are not led by their lengths, but by start codes
        units = data.split(b"\0\0\1")
    return data.startswith(_ZEROS) or any(_ZEROS in unit.rstrip(b"\0") for unit in units)


class Source:
    """`alive` is called for each packet, which is how a slow file is told from a hang."""

    def __init__(
        self, path: str, alive: Callable[[], None], threads: int = 1, track: int = 1
    ) -> None:
        self.path, self._alive, self.threads = path, alive, threads
        _log().clear()
        try:
            self._container = av.open(
                f"file:{path}",
                options={"max_pixels": str(MAX_PIXELS)},
                container_options={"format_whitelist": _FORMATS, "protocol_whitelist": "file"},
                **_ANY_METADATA,
            )
        except av.FFmpegError as error:
            raise MediaError(
                f"{path} cannot be opened as a video ({error.strerror}). It may be cut short, or "
                "be a playlist or another kind of file."
            ) from None
        self.format = self._container.format.name.partition(",")[0]
        self.stream = self._choose_stream(track)
        self.is_preferred = self._container.streams.best("video") is self.stream
        self._decoder = self.stream.codec_context
        self.codec = self._decoder.codec.canonical_name
        check_size(path, self._decoder.width, self._decoder.height)
        self._decoder.thread_count, self._decoder.thread_type = threads, "AUTO"
        self._decoder.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "crccheck"}
        self._check_complete()
        self._check_log(decoding=False)

    def _choose_stream(self, track: int) -> av.VideoStream:
        streams = [
            stream
            for stream in self._container.streams.video
            if stream.codec_context and not stream.disposition & Disposition.attached_pic
        ]
        if not streams:
            raise MediaError(f"{self.path} has no video stream in a known codec.")
        if not 1 <= track <= len(streams):
            raise MediaError(
                f"{self.path} has {len(streams)} video track(s), so there is no track {track}."
            )
        main: av.VideoStream = streams[track - 1]
        for stream in self._container.streams:
            if stream is not main:
                stream.discard = Discard.all
        return main

    def read_creation_time(self) -> float | None:
        """Return the time that the file's metadata gives, in seconds since 1970."""
        with suppress(KeyError, ValueError):
            time = datetime.fromisoformat(self._container.metadata["creation_time"])
            return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        return None

    def _check_complete(self) -> None:
        entries = self.stream.index_entries
        check_length(self.path, len(entries))
        end = entries[-1].pos + entries[-1].size if len(entries) else 0
        if self.format == "avi":
            with open(self.path, "rb") as file:
                declared = int.from_bytes(file.read(8)[4:], "little")
            # A writer that could not go back to fill in the length leaves all ones there.
            end = max(end, declared % 0xFFFFFFFF)
        is_torn = self.format == "mpegts" and not mpegts.ends_whole(self.path)
        if is_torn or end > os.path.getsize(self.path):
            raise self.damaged("it is cut short")

    def close(self) -> None:
        # Freeing a decoder holds the GIL, which its threads need if they are still logging.
        self._decoder.flush_buffers()
        self._container.close()

    def damaged(self, why: str) -> MediaError:
        return MediaError(f"{self.path} is damaged ({why}). Download or export it again.")

    def packets(self) -> Iterator[Packet]:
        """The packets from wherever the file was left."""
        packets = self._container.demux(self.stream)
        try:
            for packet in (
                mpegts.pass_joins(self.path, packets) if self.format == "mpegts" else packets
            ):
                self._alive()
                self._check_log(decoding=False)
                if packet.is_corrupt or (self.codec in ("h264", "hevc") and _has_hole(packet)):
                    raise self.damaged("a packet is incomplete")
                if packet.size:
                    yield packet
        except av.FFmpegError as error:
            raise self.damaged(error.strerror or "unreadable") from None

    def all_packets(self) -> Iterator[Packet]:
        """Every packet from the first keyframe on, of a file that has just been opened."""
        count, started = 0, False
        for count, packet in enumerate(self.packets(), 1):
            check_length(self.path, count)
            if started := started or packet.is_keyframe:
                yield packet
        if self.format in ("mov", "avi"):
            listed = sum(entry.size > 0 for entry in self.stream.index_entries)
            if count < listed:
                raise self.damaged(f"only {count:,} of its {listed:,} packets can be read")

    def packets_from(self, gop: Gop) -> Iterator[Packet]:
        """Seek, which resets the decoder. It may land early, so the position has the last word."""
        try:
            if self.format in _SOUGHT_BY_POSITION:
                self._container.seek(gop.position, unsupported_byte_offset=True)
            else:
                self._container.seek(gop.timestamp, stream=self.stream)
        except av.FFmpegError:
            raise Irregular from None
        return dropwhile(lambda packet: (packet.pos or 0) < gop.position, self.packets())

    def decode(
        self, packet: "Packet | None", *, only_reference: bool = False, orphan: bool = False
    ) -> list[av.VideoFrame]:
        """Feed one packet, or None to drain, and return the frames that are ready.

        An `orphan` depends on frames from before the keyframe that decoding began at. It is
        expected to fail, and nothing later depends on its pixels.
        """
        self._decoder.skip_frame = "NONREF" if only_reference else "DEFAULT"
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError as error:
            if not orphan:
                raise self.damaged(error.strerror or "undecodable") from None
            frames = []
        self._check_log(decoding=not orphan)
        if any(frame.is_corrupt for frame in frames):
            raise self.damaged("part of a frame is missing")
        return frames

    def _check_log(self, decoding: bool) -> None:
        log = _log()
        # Decoder threads log at any moment, not only while a packet is being fed.
        threaded = not decoding and self.threads > 1 and self._decoder.is_open
        for level, sender, message in log[:]:
            if sender.partition(",")[0] == self.format != self.codec:
                cut = level <= av.logging.ERROR and _LOST_PACKETS.search(message)
                bad = bool(cut) and (self.format == "matroska" or "partial file" in message)
            else:
                serious = level <= av.logging.ERROR or _LOST_SLICE.search(message)
                bad = (decoding or threaded) and bool(serious) and not _HARMLESS.search(message)
            del log[0]
            if bad:
                raise self.damaged(message.strip().rstrip("."))

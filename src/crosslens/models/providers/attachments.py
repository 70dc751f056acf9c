"""The images and videos of one chat request, in the form that its server takes."""

from collections import Counter
from collections.abc import Container
from typing import Any

from crosslens.core import Image, Request, VideoContent, digest
from crosslens.models._transport import wire
from crosslens.models.providers.chat import Block
from crosslens.models.software import SGLANG, VLLM
from crosslens.models.video import (
    find_step,
    keeps_time,
    measure_drift,
    mux_frames,
    refuse_retiming,
)

_LOADER_STEP_SECONDS = 0.5001
"""Qwen's loaders keep every frame of a video that has fewer than two a second."""
_UNSEEN_SECONDS = 0.05
"""Models are told times to a tenth of a second."""


def build_video_fields(listed_seconds: tuple[float, ...] = ()) -> dict[str, Any]:
    """Return the fields that turn vLLM's sampling off, and give times to a list of JPEGs."""
    loader: dict[str, Any] = {"video_backend": "opencv", "num_frames": -1, "fps": -1}
    if milliseconds := [round(second * 1000) for second in listed_seconds]:
        loader |= {"fps": 1000, "frames_indices": milliseconds}
        loader["total_num_frames"] = max(milliseconds[-1] + 1, len(milliseconds))
    return {
        "media_io_kwargs": {"video": loader},
        "mm_processor_kwargs": {"do_sample_frames": False},
    }


class Attachments:
    """Builds blocks, and gathers the bytes that fill them and the fields that go with them.

    vLLM and SGLang ignore the times in an MP4, and space its frames evenly from 0. vLLM also takes
    a list of JPEGs with any times, but only one set of times for a whole request.

    Args:
        request: Whose pictures they are.
        software: The name of the server's software.
        takes_fields: Whether vLLM lets a request say how its videos are loaded.
        takes_times: Whether the times of a list are known to reach the model.
        cached: The names of what vLLM has been sent before, or None if it takes no names.
    """

    def __init__(
        self,
        request: Request,
        software: str = "",
        *,
        takes_fields: bool = False,
        takes_times: bool = False,
        cached: Container[str] | None = None,
    ) -> None:
        self.files: list[Image] = []
        self.names: list[str] = []
        self.left_out = 0
        """How many go by name alone."""
        self._detail = request.generation.image_detail
        self._software, self._cached, self._takes_fields = software, cached, takes_fields
        self._listed = _choose_listed(request) if takes_times else ()
        self.fields = build_video_fields(self._listed) if takes_fields and request.videos else {}

    def build(self, part: Image | VideoContent) -> Block:
        if isinstance(part, VideoContent) and len(part.frames) == 1:
            part = part.frames[0]  # loaders refuse so short a video
        kind = "image_url" if isinstance(part, Image) else "video_url"
        block: Block = {"type": kind, kind: None}
        if self._cached is not None:
            block["uuid"] = name = self._name(part)
            self.names.append(name)
            if name in self._cached:
                self.left_out += 1
                return block
        if isinstance(part, Image):
            block[kind] = self._attach([part], part.media_type)
            block[kind] |= {"detail": self._detail} if self._detail else {}
        elif tuple(part.seconds) == self._listed:
            block[kind] = self._attach(list(part.frames), "video/jpeg")
        else:
            block[kind] = self._attach([self._mux(part)], "video/mp4")
        return block

    def _name(self, part: Image | VideoContent) -> str:
        if isinstance(part, Image):
            return part.digest
        return digest([frame.digest for frame in part.frames], part.seconds, self.fields)

    def _attach(self, files: list[Image], media_type: str) -> Block:
        self.files += files
        return {"url": wire.base64_slot(f"data:{media_type};base64,", len(files))}

    def _mux(self, video: VideoContent) -> Image:
        frames, seconds = list(video.frames), video.seconds
        if self._software not in (VLLM.name, SGLANG.name):
            return mux_frames(frames, seconds)
        step = find_step(seconds)
        if step < _LOADER_STEP_SECONDS < step * 1.02 and keeps_time(seconds, _LOADER_STEP_SECONDS):
            step = _LOADER_STEP_SECONDS
        if not keeps_time(seconds, step):
            may_help = self._software == VLLM.name and not self._takes_fields
            remedy = f"Serving it with {VLLM.whole_videos} allows one set of such times a request. "
            raise refuse_retiming(video, self._software, remedy * may_help)
        if self._software == SGLANG.name and len(frames) % 2:
            frames.append(frames[-1])  # it would drop a frame to make their number even
        return mux_frames(frames, [number * step for number in range(len(frames))])


def _choose_listed(request: Request) -> tuple[float, ...]:
    """Return the times that gain most from being given exactly, if any do."""
    uses = Counter(tuple(video.seconds) for video in request.videos if len(video.frames) > 1)

    def rank(seconds: tuple[float, ...]) -> tuple[bool, float]:
        step = find_step(seconds)
        return not keeps_time(seconds, step), measure_drift(seconds, step) * uses[seconds]

    worst = max((seconds for seconds in uses if seconds[0] >= 0), key=rank, default=())
    return worst if worst and rank(worst)[1] > _UNSEEN_SECONDS else ()

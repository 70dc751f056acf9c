"""A view's frames as a transformers processor takes a video: all of them, each at its time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers.video_utils import VideoMetadata

from crosslens.core import Image, QuestionError, VideoContent

_TICKS_PER_SECOND = 1000
"""A processor tells a frame's time from its index and a rate, so indices are milliseconds."""


def decode_video(processor: Any, video: VideoContent) -> NDArray[np.uint8]:
    """Return the frames' pixels as one array."""
    frames = [frame.open().convert("RGB") for frame in _list_frames(processor, video)]
    if len({frame.size for frame in frames}) > 1:
        raise QuestionError(
            f"The frames of {video.view} differ in size, so they cannot be one video. Leave out "
            "--input video to send them as images."
        )
    return np.stack([np.asarray(frame) for frame in frames])


def describe_video(processor: Any, video: VideoContent) -> VideoMetadata:
    """Return metadata that gives each frame its own time, and the video its mean rate."""
    frames = _list_frames(processor, video)
    ticks = [round((frame.seconds or 0) * _TICKS_PER_SECOND) for frame in frames]
    gap = (max(ticks) - min(ticks)) / max(1, len(ticks) - 1) or _TICKS_PER_SECOND
    return VideoMetadata(
        total_num_frames=round(gap * len(ticks)),  # Qwen2.5-VL finds the rate from this
        fps=_TICKS_PER_SECOND,
        duration=max(0, *ticks) / _TICKS_PER_SECOND,
        frames_indices=ticks,
    )


def _list_frames(processor: Any, video: VideoContent) -> tuple[Image, ...]:
    """Qwen takes frames in pairs. It repeats an odd last one itself, but refuses a single one."""
    together = getattr(processor.video_processor, "temporal_patch_size", None) or 1
    return video.frames + video.frames[-1:] * (together - len(video.frames))

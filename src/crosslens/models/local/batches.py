"""A request as a model's inputs, and joining those of several into one batch."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from crosslens.core import Image, Request, VideoContent, digest

Inputs = Mapping[str, Any]
Media = Image | VideoContent


@dataclass(frozen=True, slots=True)
class MediaSpan:
    """The tokens from an image's or a video's first feature to its last."""

    media: Media
    start: int
    stop: int


@dataclass(frozen=True, slots=True)
class TokenizedPrompt:
    """One prompt as a batch of one. Its pixels are either in `inputs` or still in `spans`."""

    inputs: Inputs
    spans: tuple[MediaSpan, ...] = ()

    @property
    def length(self) -> int:
        return int(self.inputs["input_ids"].shape[1])

    @property
    def frames_end(self) -> int:
        """The token after the last span. Only text comes from there on."""
        return self.spans[-1].stop if self.spans else 0

    @property
    def marks(self) -> NDArray[np.int64]:
        """A number for each token. As far as two prompts' are equal, so is the model's state."""
        marks = np.array(self.inputs["input_ids"][0].tolist(), np.int64)
        for span in self.spans:
            marks[span.start : span.stop] = -1 - int(name_media(span.media)[:15], 16)
        return marks


def list_media(request: Request) -> list[Media]:
    return [part for part in request.parts if not isinstance(part, str)]


def name_media(media: Media) -> str:
    """Return a digest of all that a model is told of it."""
    if isinstance(media, Image):
        return media.digest
    return digest([frame.digest for frame in media.frames], media.seconds)


def find_layout(inputs: Inputs) -> Hashable:
    """Return a key that is equal for inputs that can be joined."""
    if not all(isinstance(value, torch.Tensor) for value in inputs.values()):
        return object()
    return frozenset(
        (name, None if _is_per_token(name) else value.shape[1:]) for name, value in inputs.items()
    )


def join_inputs(rows: Sequence[Inputs], pad_token_id: int = 0) -> dict[str, Any]:
    """Tokens are padded on the left, so that every reply starts in the same column."""
    if len(rows) == 1:
        return dict(rows[0])
    return {
        name: torch.nn.utils.rnn.pad_sequence(
            [row[name][0] for row in rows],
            batch_first=True,
            padding_value=pad_token_id if name == "input_ids" else 0,
            padding_side="left",
        )
        if _is_per_token(name)
        else torch.cat([row[name] for row in rows])
        for name in rows[0]
    }


def place_inputs(inputs: Inputs, model: Any) -> dict[str, Any]:
    """Put them on the model's device, with pixels in its precision."""
    return {
        name: value.to(model.device, model.dtype if _holds_pixels(name, value) else None)
        if isinstance(value, torch.Tensor)
        else value
        for name, value in inputs.items()
    }


def _holds_pixels(name: str, value: torch.Tensor) -> bool:
    return bool(value.is_floating_point()) and name != "second_per_grid_ts"


def _is_per_token(name: str) -> bool:
    return name in ("input_ids", "attention_mask") or name.endswith("token_type_ids")

"""Each image or video goes through the processor and the vision encoder once, however often it is
shown. A prompt is tokenized without its pixels, and their features are added afterwards."""

import copy
import inspect
import io
import logging
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from cachetools import LRUCache
from PIL import Image as Pillow
from transformers.image_utils import load_image

from crosslens.core import Image, Request, VideoContent, digest
from crosslens.models.local.batches import (
    Inputs,
    Media,
    MediaSpan,
    TokenizedPrompt,
    find_layout,
    join_inputs,
    list_media,
    name_media,
    place_inputs,
)
from crosslens.models.local.chat import model_inputs
from crosslens.models.local.checkpoint import list_media_tokens
from crosslens.models.local.videos import decode_video, describe_video

MODEL_TYPES = (
    "gemma3", "idefics3", "internvl", "llava", "qwen2_vl", "qwen2_5_vl", "qwen3_vl",
    "qwen3_vl_moe", "qwen3_5", "smolvlm",
)  # fmt: skip
"""Those where a frame's tokens depend on its size alone, and its features on its pixels alone."""

_GRIDS = ("image_grid_thw", "video_grid_thw", "second_per_grid_ts", "num_patches")
"""What Qwen and InternVL need to know of an image or a video to place its tokens."""
_MAX_BYTES = 4 << 30
_MAX_PLACEHOLDERS = 256
_FRAMES_PER_CPU_CALL = 1
_FRAMES_PER_GPU_CALL = 16

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Features:
    levels: torch.Tensor
    """The encoder's output, and for Qwen3-VL those of some layers inside it."""
    modality: str
    output_type: type
    is_stacked: bool
    """Whether the model takes those of several images as one tensor, and not as a list."""


def _make_store() -> LRUCache[str, _Features]:
    return LRUCache(_MAX_BYTES, lambda features: features.levels.nbytes)


_shared: list[dict[str, LRUCache[str, _Features]]] = []


@contextmanager
def share_features() -> Iterator[None]:
    """Meanwhile, models with the same encoder that run one after another share its features."""
    _shared.append(_shared[-1] if _shared else defaultdict(_make_store))
    try:
        yield
    finally:
        _shared.pop()


def _digest_encoder(model: Any, processor: Any) -> str:
    language = (model.get_decoder(), model.get_output_embeddings())
    skipped = {id(weights) for part in language for weights in part.parameters()}
    sums = [
        (str(weights.dtype), float(weights.detach().sum(dtype=torch.float32)))
        for weights in model.parameters()
        if id(weights) not in skipped
    ]
    steps = (getattr(processor, name, None) for name in ("image_processor", "video_processor"))
    return digest(sums, [step.to_json_string() for step in steps if step])


def tokenize_prompt(
    processor: Any, cache: "VisionCache | None", request: Request
) -> TokenizedPrompt:
    """Return a request's tokens, with its pixels unless a cache will encode them."""
    return cache.tokenize(request) if cache else TokenizedPrompt(model_inputs(processor, request))


def open_vision_cache(model: Any, processor: Any) -> "VisionCache | None":
    """Return a cache, or None if this model, or this version of transformers, cannot have one."""
    takes_features = "mm_encoder_outputs" in inspect.signature(model.forward).parameters
    if not (takes_features and model.config.model_type in MODEL_TYPES):
        return None
    # The cache stands in for private steps of the processor, so it is held to the public path.
    with io.BytesIO() as file:
        Pillow.new("RGB", (64, 64)).save(file, "JPEG")
        probe = Request([Image(file.getvalue()), "What is this?"])
    cache = VisionCache(model, processor)
    with suppress(AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        ours, theirs = cache.tokenize(probe).inputs, model_inputs(processor, probe)
        agree = (torch.equal(ours[name], theirs[name]) for name in theirs if "pixel" not in name)
        if all(agree) and hasattr(processor, "_process_videos"):
            return cache
    _log.warning("With this version of transformers, a frame is encoded each time it is shown.")
    return None


class VisionCache:
    """Features are kept in main memory, and the least recently used go first."""

    def __init__(self, model: Any, processor: Any) -> None:
        self._model, self._processor = model, processor
        self._settings: dict[type, dict[str, Any]] = {}
        self._placeholders: LRUCache[Hashable, tuple[Inputs, str]] = LRUCache(_MAX_PLACEHOLDERS)
        self._features = (
            _shared[-1][_digest_encoder(model, processor)] if _shared else _make_store()
        )
        self._media_tokens = list_media_tokens(model)

    def tokenize(self, request: Request) -> TokenizedPrompt:
        """Return `model_inputs` without the pixels, and where each image or video stands."""
        processor = copy.copy(self._processor)
        processor._process_images = partial(self._stand_in, request.images)
        processor._process_videos = partial(self._stand_in, request.videos)
        inputs = {k: v for k, v in model_inputs(processor, request).items() if "pixel" not in k}

        media = list_media(request)
        tokens = self._processor.tokenizer.convert_ids_to_tokens(self._media_tokens)
        counts = [sum(map(self._find_placeholder(item)[1].count, tokens)) for item in media]
        is_media = torch.isin(inputs["input_ids"][0], torch.tensor(self._media_tokens))
        places = is_media.nonzero().flatten()
        spans = (
            MediaSpan(item, int(own[0]), int(own[-1]) + 1)
            for item, own in zip(media, places.split(counts) if media else (), strict=True)
        )
        return TokenizedPrompt(inputs, tuple(spans))

    def encode(self, spans: Sequence[MediaSpan]) -> dict[str, Any]:
        """Return what the model takes as `mm_encoder_outputs`."""
        media = {name_media(span.media): span.media for span in spans}
        found = {name: self._features[name] for name in media if name in self._features}
        for name, features in self._encode({k: v for k, v in media.items() if k not in found}):
            found[name] = features
            with suppress(ValueError):  # it is larger than the whole cache
                self._features[name] = features
        by_modality = defaultdict(list)
        for features in (found[name_media(span.media)] for span in spans):
            by_modality[features.modality].append(features)
        return {modality: self._join(features) for modality, features in by_modality.items()}

    def _join(self, features: Sequence[_Features]) -> Any:
        final, *deep = map(
            list, zip(*(f.levels.to(self._model.device) for f in features), strict=True)
        )
        pooled = torch.cat(final) if features[0].is_stacked else final
        more = {"deepstack_features": deep} if deep else {}
        return features[0].output_type(pooler_output=pooled, **more)

    def _stand_in(
        self, media: Sequence[Media], _: Any, **settings: Any
    ) -> tuple[Inputs, list[str]]:
        """Do the processor's step for images or for videos, but for the pixels."""
        self._settings[type(media[0])] = settings
        grids, texts = zip(*map(self._find_placeholder, media), strict=True)
        pixels = (
            {"pixel_values": torch.empty(0)}
            if isinstance(media[0], Image)
            else {"pixel_values_videos": torch.empty(len(media), 1, 0)}
        )
        return join_inputs(grids) | pixels, list(texts)

    def _find_placeholder(self, media: Media) -> tuple[Inputs, str]:
        """Return the grid and the text that stand for it. Images of one size have the same."""
        key = media.open().size if isinstance(media, Image) else name_media(media)
        if key not in self._placeholders:
            inputs, text = self._process(media)
            grid = {name: torch.as_tensor(inputs[name]) for name in _GRIDS if name in inputs}
            self._placeholders[key] = grid, text
        return self._placeholders[key]

    def _process(self, media: Media) -> tuple[Inputs, str]:
        """Process it alone. Some processors cannot take videos that differ in length together."""
        processor, settings = self._processor, self._settings[type(media)]
        match media:
            case Image():
                inputs, (text,) = processor._process_images(
                    [[load_image(media.open())]], **settings
                )
            case VideoContent():
                own = settings | {"video_metadata": [describe_video(processor, media)]}
                inputs, (text,) = processor._process_videos([decode_video(processor, media)], **own)
        return inputs, text

    def _encode(self, media: dict[str, Media]) -> Iterator[tuple[str, _Features]]:
        at_once = _FRAMES_PER_CPU_CALL if self._model.device.type == "cpu" else _FRAMES_PER_GPU_CALL
        images = [name for name in media if isinstance(media[name], Image)]
        for start in range(0, len(images), at_once):
            groups: dict[Hashable, dict[str, Inputs]] = defaultdict(dict)
            for name in images[start : start + at_once]:
                pixels = self._select_taken(self._process(media[name])[0], "image")
                groups[find_layout(pixels)][name] = pixels
            for group in groups.values():
                yield from zip(group, self._run_encoder(list(group.values()), "image"), strict=True)
        for name, video in media.items():
            if isinstance(video, VideoContent):
                inputs = self._process(video)[0]
                modality = "video" if "video_grid_thw" in inputs else "image"
                if modality == "image" and "pixel_values_videos" in inputs:
                    inputs = {"pixel_values": inputs["pixel_values_videos"][0]}  # InternVL
                yield name, self._run_encoder([self._select_taken(inputs, modality)], modality)[0]

    def _select_taken(self, inputs: Inputs, modality: str) -> Inputs:
        taken = inspect.signature(self._find_encoder(modality)).parameters
        return {name: value for name, value in inputs.items() if name in taken}

    def _find_encoder(self, modality: str) -> Any:
        return getattr(self._model.base_model, f"get_{modality}_features")

    def _run_encoder(self, rows: Sequence[Inputs], modality: str) -> list[_Features]:
        batch = place_inputs(join_inputs(rows), self._model)
        if was_training := self._model.training:
            self._model.eval()  # features are kept, so no dropout may touch them
        with torch.no_grad():
            output = self._find_encoder(modality)(**batch, return_dict=True)
        if was_training:
            self._model.train()
        pooled = output.pooler_output
        is_stacked = isinstance(pooled, torch.Tensor)
        inner = getattr(output, "deepstack_features", None) or ()
        return [
            _Features(
                torch.stack([level.cpu() for level in own]), modality, type(output), is_stacked
            )
            for own in zip(pooled.chunk(len(rows)) if is_stacked else pooled, *inner, strict=True)
        ]

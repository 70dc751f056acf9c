"""Each frame goes through the image processor and the vision encoder once, however often it is
shown. A prompt is tokenized without its pixels, and its frames' features are added afterwards."""

import copy
import hashlib
import inspect
import io
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from PIL import Image as Pillow
from transformers.image_utils import load_image, make_flat_list_of_images

from crosslens.core import Image, Request, digest
from crosslens.models.local.batches import Inputs, join_inputs, layout, place_inputs
from crosslens.models.local.chat import model_inputs

MODEL_TYPES = (
    "gemma3", "idefics3", "internvl", "llava", "qwen2_vl", "qwen2_5_vl", "qwen3_vl",
    "qwen3_vl_moe", "qwen3_5", "smolvlm",
)  # fmt: skip
"""Those where a frame's tokens depend on its size alone, and its features on its pixels alone."""

_GRIDS = ("image_grid_thw", "num_patches")
"""What Qwen and InternVL need to know of a frame to place its tokens."""
_MAX_BYTES = 4 << 30
_FRAMES_PER_CPU_CALL = 1
_FRAMES_PER_GPU_CALL = 16


@dataclass
class _Kept:
    features: OrderedDict[bytes, torch.Tensor] = field(default_factory=OrderedDict)
    size: int = 0
    output_type: Any = None


_shared: list[dict[str, _Kept]] = []


@contextmanager
def sharing_features() -> Iterator[None]:
    """Meanwhile, models with the same encoder that run one after another share its features."""
    _shared.append(_shared[-1] if _shared else defaultdict(_Kept))
    try:
        yield
    finally:
        _shared.pop()


def _encoder_digest(model: Any, processor: Any) -> str:
    language = (model.get_decoder(), model.get_output_embeddings())
    skipped = {id(weights) for part in language for weights in part.parameters()}
    sums = [
        (str(weights.dtype), float(weights.detach().sum(dtype=torch.float32)))
        for weights in model.parameters()
        if id(weights) not in skipped
    ]
    return digest(sums, processor.image_processor.to_json_string())


class VisionCache:
    """Features are kept in main memory, and the least recently used go first."""

    def __init__(self, model: Any, processor: Any) -> None:
        self._model, self._processor = model, processor
        self._without_pixels = copy.copy(processor)
        self._without_pixels._process_images = self._placeholders
        self._settings: dict[str, Any] = {}
        self._by_size: dict[tuple[int, int], tuple[Inputs, str]] = {}
        self._kept = _shared[-1][_encoder_digest(model, processor)] if _shared else _Kept()
        self._features = self._kept.features

    @staticmethod
    def suits(model: Any) -> bool:
        takes_features = "mm_encoder_outputs" in inspect.signature(model.forward).parameters
        return takes_features and model.config.model_type in MODEL_TYPES

    def token_inputs(self, request: Request) -> dict[str, Any]:
        """`model_inputs` without the pixels."""
        inputs = model_inputs(self._without_pixels, request)
        inputs.pop("pixel_values", None)
        return inputs

    def encoder_outputs(self, images: Sequence[Image]) -> dict[str, Any]:
        """What `generate` takes as `mm_encoder_outputs`."""
        keys = [hashlib.sha256(image.data).digest() for image in images]
        self._encode({k: i for k, i in zip(keys, images, strict=True) if k not in self._features})
        features = []
        for key in keys:
            self._features.move_to_end(key)
            features.append(self._features[key].to(self._model.device))
        while self._kept.size > _MAX_BYTES:
            self._kept.size -= self._features.popitem(last=False)[1].nbytes

        final, *deep = ([f[level] for f in features] for level in range(len(features[0])))
        output_type, stacked = self._kept.output_type
        fields = {"deepstack_features": deep} if deep else {}
        return {
            "image": output_type(pooler_output=torch.stack(final) if stacked else final, **fields)
        }

    def _placeholders(self, images: Any, **settings: Any) -> tuple[Inputs, list[str]]:
        """Stands in for the processor's image step, and runs it once for each size of frame."""
        self._settings = settings
        frames = make_flat_list_of_images(images)
        for frame in frames:
            if frame.size not in self._by_size:
                inputs, (tokens,) = self._processor._process_images([[frame]], **settings)
                grid = {name: torch.as_tensor(inputs[name]) for name in _GRIDS if name in inputs}
                self._by_size[frame.size] = grid, tokens
        grids, texts = zip(*(self._by_size[frame.size] for frame in frames), strict=True)
        return {**join_inputs(grids), "pixel_values": torch.empty(0)}, list(texts)

    def _encode(self, images: dict[bytes, Image]) -> None:
        encode = self._model.base_model.get_image_features
        taken = inspect.signature(encode).parameters
        at_once = _FRAMES_PER_CPU_CALL if self._model.device.type == "cpu" else _FRAMES_PER_GPU_CALL
        waiting = list(images)
        for start in range(0, len(waiting), at_once):
            groups: dict[Hashable, dict[bytes, Inputs]] = defaultdict(dict)
            for key in waiting[start : start + at_once]:
                frame = load_image(Pillow.open(io.BytesIO(images[key].data)))
                processed, _ = self._processor._process_images([[frame]], **self._settings)
                pixels = {name: value for name, value in processed.items() if name in taken}
                groups[layout(pixels)][key] = pixels
            for group in groups.values():
                batch = place_inputs(join_inputs(list(group.values())), self._model)
                self._store(list(group), encode(**batch, return_dict=True))

    def _store(self, keys: list[bytes], output: Any) -> None:
        self._kept.output_type = type(output), isinstance(output.pooler_output, torch.Tensor)
        # Qwen3-VL also feeds the language model from layers inside the encoder.
        levels = [output.pooler_output, *(getattr(output, "deepstack_features", None) or ())]
        for key, *features in zip(keys, *levels, strict=True):
            self._features[key] = torch.stack([level.cpu() for level in features])
            self._kept.size += self._features[key].nbytes

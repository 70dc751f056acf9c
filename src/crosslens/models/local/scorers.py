"""CLIP and SigLIP-style models, which put frames and text in one space."""

import io
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image

from crosslens.core import InputError
from crosslens.models.local.weights import describe_error, hide_progress_bars


class Scorer:
    """Rows are of unit length, so the product of a frame's and a text's is their cosine."""

    def __init__(self, name: str) -> None:
        hide_progress_bars()
        try:
            folder = os.path.expanduser(name)
            self._processor = transformers.AutoProcessor.from_pretrained(
                folder, trust_remote_code=False
            )
            model = transformers.AutoModel.from_pretrained(
                folder, dtype="float32", trust_remote_code=False
            )
        except Exception as error:
            raise InputError(
                f"--scorer {name} cannot be loaded. Check that it is a Hub id or a model's folder. "
                + describe_error(error)
            ) from error
        if not (hasattr(model, "get_image_features") and hasattr(model, "get_text_features")):
            raise InputError(f"--scorer {name} is not a CLIP or SigLIP-style image-text model.")
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self._model = model.to(device).eval()

    def embed_images(self, images: Sequence[bytes]) -> NDArray[np.float32]:
        opened = [Image.open(io.BytesIO(data)).convert("RGB") for data in images]
        inputs = self._processor(images=opened, return_tensors="pt")
        return self._embed(self._model.get_image_features, inputs)

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # SigLIP reads its last position, and was trained with every text padded to full length.
        inputs = self._processor(
            text=list(texts),
            padding="max_length",
            truncation=True,
            max_length=self._model.config.text_config.max_position_embeddings,
            return_tensors="pt",
        )
        return self._embed(self._model.get_text_features, inputs)

    def _embed(self, encode: Any, inputs: Any) -> NDArray[np.float32]:
        with torch.inference_mode():
            rows = encode(**inputs.to(self._model.device)).pooler_output
        return np.asarray(torch.nn.functional.normalize(rows, dim=-1).cpu(), np.float32)

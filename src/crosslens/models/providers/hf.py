"""`hf/`: a transformers checkpoint, or a PEFT adapter on one, that runs in this process."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from crosslens.core import Connection, Generation, Model, digest
from crosslens.core.errors import require, require_version
from crosslens.core.identity import Weights, digest_file
from crosslens.models.local.weights import read_training_step
from crosslens.models.provider import Provider

_DEFAULT_MAX_TOKENS = 4096
_DECIDING_FILES = ("*.safetensors", "*model*.bin", "*config.json", "*.jinja", "chat_template.json")
_BOOKKEEPING = re.compile(r"^_|_token_id$|^transformers_version$")


class LocalProvider(Provider):
    in_process = True
    is_identifiable = True
    is_trainable = True
    field_names: ClassVar = {"max_tokens": "max_new_tokens"}

    @cached_property
    def takes_video(self) -> bool:  # type: ignore[override]
        """Whether the checkpoint's own processor and chat template do."""
        self.check()
        from crosslens.models.local.chat import takes_video
        from crosslens.models.local.checkpoint import load_processor

        return takes_video(load_processor(self.name))

    def check(self) -> None:
        require("local", "torch", "torchvision", "transformers")
        require_version("transformers", "5.27", "An hf/ model")

    def connect(self, connection: Connection) -> Model:
        from crosslens.models.local.model import LocalModel

        return LocalModel(self.name)

    def identify(self, url: str | None) -> Weights:
        """Tell the commit or the files' digest, the precision and the generation config."""
        self.check()
        from crosslens.models.local.checkpoint import find_checkpoint

        checkpoint = find_checkpoint(self.name)
        config = {k: v for k, v in checkpoint.generation.items() if not _BOOKKEEPING.search(k)}
        found = _identify_folder(checkpoint.folder, checkpoint.commit)
        if checkpoint.adapter_folder:
            adapter = _identify_folder(checkpoint.adapter_folder, checkpoint.adapter_commit)
            found |= {f"adapter {name}": value for name, value in adapter.items()}
        if (step := read_training_step(checkpoint.adapter_folder or checkpoint.folder)) is not None:
            found["step"] = step
        return found | {"precision": checkpoint.precision, "generation config": config}

    def adjust(self, generation: Generation) -> Generation:
        """Decoding is greedy unless a temperature is set, whatever the checkpoint's defaults."""
        sent = super().adjust(generation)
        return replace(
            sent,
            max_tokens=sent.max_tokens or _DEFAULT_MAX_TOKENS,
            temperature=sent.temperature or 0.0,
            top_p=sent.top_p if sent.temperature else None,
            image_detail=None,
        )


def _identify_folder(folder: Path, commit: str | None) -> dict[str, Any]:
    if commit:
        return {"commit": commit}
    files = sorted({path for pattern in _DECIDING_FILES for path in folder.glob(pattern)})
    return {"files": digest([(path.name, digest_file(path)) for path in files])}

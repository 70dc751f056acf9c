"""Loading a transformers checkpoint, or a PEFT adapter on its base, from the Hub or a folder."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
import torch
import transformers
from transformers.utils import cached_file, find_adapter_config_file

from crosslens.core import InputError
from crosslens.core.errors import require
from crosslens.models.local.weights import (
    describe_error,
    hide_progress_bars,
    is_trusted,
    refuse_untrusted,
)

_TILING_SWITCHES = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Where a model's files are and how it would be loaded. A local folder has no commit."""

    folder: Path
    commit: str | None
    precision: str
    generation: Mapping[str, Any]
    adapter_folder: Path | None = None
    adapter_commit: str | None = None


def find_checkpoint(name: str) -> Checkpoint:
    """Read a model's configuration, without loading or downloading its weights."""
    with _explain_failure(name):
        base, adapter = _base_and_adapter(name)
        config = transformers.AutoConfig.from_pretrained(base, trust_remote_code=is_trusted())
        if (precision := _choose_precision()) == "auto":
            precision = str(config.dtype or precision).removeprefix("torch.")
        try:
            generation = transformers.GenerationConfig.from_pretrained(base).to_diff_dict()
        except OSError:  # it has none
            generation = {}
        adapted = _locate(adapter, "adapter_config.json") if adapter else (None, None)
        return Checkpoint(*_locate(base, "config.json"), precision, generation, *adapted)


def load_processor(name: str) -> Any:
    """Load the processor, or for a text-only model the tokenizer. It tiles no frame."""
    with _explain_failure(name):
        base, adapter = _base_and_adapter(name)
        sees = _sees_images(base)
        files = (
            ("processor_config.json", "preprocessor_config.json") if sees else ("tokenizer.json",)
        )
        source = adapter if adapter and any(Path(adapter, f).is_file() for f in files) else base
        loader = transformers.AutoProcessor if sees else transformers.AutoTokenizer
        processor = loader.from_pretrained(source, trust_remote_code=is_trusted())
    if not processor.chat_template:
        raise InputError(f"hf/{name} has no chat template. Use the model's instruct version.")
    tokenizer = tokenizer_of(processor)
    tokenizer.padding_side = "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    for switch, off in tiling_switches(processor).items():
        setattr(processor.image_processor, switch, off)
    if type(processor).__name__ == "InternVLProcessor":
        # Its video processor's default size does not give the tokens that the encoder makes.
        processor.video_processor.size = processor.image_processor.size
    return processor


def load_weights(name: str, to_train: bool = False) -> Any:
    """Load the model, ready to generate: in its stored precision on GPUs, else in float32.

    One `to_train` is left for the trainer to place, and an adapter keeps its PEFT wrapper.
    """
    accelerated = torch.accelerator.is_available()
    hide_progress_bars()
    with _explain_failure(name):
        base, adapter = _base_and_adapter(name)
        sees = _sees_images(base)
        loader = (
            transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
        )
        model = loader.from_pretrained(
            base,
            dtype=_choose_precision(),
            device_map="auto" if accelerated and not to_train else None,
            trust_remote_code=is_trusted(),
        )
        if adapter:
            require("train", "peft")
            from peft import PeftModel

            # Left unmerged, since bfloat16 would round a small update away.
            wrapped = PeftModel.from_pretrained(model, adapter, is_trainable=to_train)
            model = wrapped if to_train else wrapped.get_base_model()
    return model.eval()


def end_tokens(model: Any, processor: Any) -> list[int]:
    """Return the tokens that end a reply."""
    ends = model.generation_config.eos_token_id
    ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer_of(processor).eos_token_id}
    return sorted(ends - {None})


def list_media_tokens(model: Any) -> list[int]:
    """Return the tokens that stand for an image's or a video's features."""
    ids = (getattr(model.config, f"{kind}_token_id", None) for kind in ("image", "video"))
    return [token for token in ids if token is not None]


def tokenizer_of(processor: Any) -> Any:
    return getattr(processor, "tokenizer", processor)


def tiling_switches(processor: Any) -> dict[str, bool]:
    """Return the settings that stop this processor from cutting a frame into tiles."""
    images = getattr(processor, "image_processor", None)
    return {switch: False for switch in _TILING_SWITCHES if hasattr(images, switch)}


def _choose_precision() -> str:
    usual = "auto" if torch.accelerator.is_available() else "float32"
    return os.environ.get("CROSSLENS_DTYPE") or usual


def _locate(name: str, file: str) -> tuple[Path, str | None]:
    """The Hub's cache keeps each commit's files in a folder that is named after it."""
    folder = Path(cached_file(name, file)).parent
    return folder, None if os.path.isdir(name) else folder.name


def _base_and_adapter(name: str) -> tuple[str, str | None]:
    name = os.path.expanduser(name)
    if name.startswith(("/", ".")) and not Path(name).is_dir():
        raise InputError(f"The model folder {name} does not exist.")
    config = find_adapter_config_file(name)
    if config is None:
        return name, None
    return orjson.loads(Path(config).read_bytes())["base_model_name_or_path"], name


def _sees_images(name: str) -> bool:
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=is_trusted())
    known = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    return known or "AutoModelForImageTextToText" in getattr(config, "auto_map", {})


@contextmanager
def _explain_failure(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        refuse_untrusted(f"hf/{name}", error)
        raise InputError(
            f"hf/{name} cannot be loaded. Check that it is a Hub id or a folder with config.json. "
            + describe_error(error)
        ) from error

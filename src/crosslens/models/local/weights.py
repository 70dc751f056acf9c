"""What loading any weights from the Hub or a folder has in common."""

import os
from contextlib import suppress
from pathlib import Path

import orjson

from crosslens.core import InputError

STEP_FILE = ".steps"
"""In a folder that `adapt` wrote, it holds the step at which the weights were saved."""


def read_training_step(folder: Path) -> int | None:
    """Return the step of a result of `adapt`, or of any checkpoint of a transformers Trainer."""
    with suppress(OSError, ValueError):
        return int((folder / STEP_FILE).read_text())
    with suppress(OSError, ValueError, KeyError, TypeError):
        return int(orjson.loads((folder / "trainer_state.json").read_bytes())["global_step"])
    return None


def is_trusted() -> bool:
    """Tell whether a checkpoint may run code of its own."""
    return os.environ.get("CROSSLENS_TRUST_REMOTE_CODE") == "1"


def refuse_untrusted(name: str, error: Exception) -> None:
    if "trust_remote_code" in str(error) and not is_trusted():
        raise InputError(
            f"{name} needs to run code of its own. If you trust it, set "
            "CROSSLENS_TRUST_REMOTE_CODE=1."
        ) from error


def describe_error(error: BaseException) -> str:
    """The Hub, safetensors and each model have error classes of their own."""
    return f"{type(error).__name__}: {str(error)[:500]}"


def hide_progress_bars() -> None:
    """Hide those of transformers. The Hub's, which show a download, stay."""
    from huggingface_hub.utils.tqdm import are_progress_bars_disabled, enable_progress_bars
    from transformers.utils.logging import disable_progress_bar

    shows_downloads = not are_progress_bars_disabled()
    disable_progress_bar()
    if shows_downloads:
        enable_progress_bars()

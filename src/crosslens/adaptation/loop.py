"""Train to a number of steps, from the last whole checkpoint, and leave a model in the folder."""

import gc
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from crosslens.adaptation.curve import write_curve
from crosslens.adaptation.lessons import Lessons
from crosslens.adaptation.recipe import TrainingRecipe
from crosslens.adaptation.trainable import LESS_MEMORY, load_trainable
from crosslens.adaptation.trainers import build_trainer, refuse_unknown_trl
from crosslens.adaptation.workspace import Workspace
from crosslens.core import InputError, StopError
from crosslens.core.disk import write_whole
from crosslens.core.progress import notify, progress
from crosslens.models.local.checkpoint import load_processor, tokenizer_of
from crosslens.runs import RECORD_FILE, Marks, record_text

_COLUMNS = {
    "step": "step",
    "loss": "loss",
    "reward": "reward",
    "rewards/credit/mean": "credit",
    "rewards/format/mean": "format",
    "mean_token_accuracy": "token_accuracy",
    "completions/mean_length": "reply_tokens",
    "learning_rate": "learning_rate",
}


def train(
    name: str,
    lessons: Lessons,
    recipe: TrainingRecipe,
    steps: int,
    marks: Marks,
    workspace: Workspace,
    processes: int,
) -> None:
    """Every process calls this, and the first one writes."""
    refuse_unknown_trl()
    processor = load_processor(name)
    if tokenizer_of(processor) is processor and not lessons.job.protocol.blind:
        raise InputError(f"hf/{name} reads only text, so it cannot learn from frames.")
    if processes == 1 and torch.accelerator.device_count() > 1:
        raise InputError(
            "Several GPUs are visible. To use them all, put `accelerate launch -m` before "
            "`crosslens`. To use one, set CUDA_VISIBLE_DEVICES=0."
        )
    if len(lessons.ids) < processes:
        raise InputError("There are more processes than questions to train on. Start fewer.")
    done, checkpoint = _find_last_checkpoint(workspace.checkpoints)
    if done > steps:
        raise InputError(f"{workspace.path} is already at step {done:,}, which is past --steps.")
    if checkpoint:
        notify(f"Going on from step {done:,}.")
    try:
        model = load_trainable(name, recipe)
        precision = model.config.dtype  # saving a checkpoint overwrites it
        trainer = build_trainer(
            lessons, model, processor, recipe, steps, workspace.checkpoints, processes
        )
        is_first = trainer.is_world_process_zero()
        with progress("Training", (steps - done) * is_first) as advance:
            if is_first:
                trainer.add_callback(_Watcher(workspace.path, recipe, marks, advance))
            if done < steps:
                trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
            else:  # it was stopped between the last checkpoint and saving the result
                trainer._load_from_checkpoint(str(checkpoint))
    except (MemoryError, RuntimeError) as error:
        full = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not (full or "can't allocate memory" in str(error)):
            raise
        raise InputError(f"Training ran out of memory. {LESS_MEMORY}.") from None
    if is_first:
        with workspace.replace_model(steps):
            write_whole(workspace.path / RECORD_FILE, record_text(marks))
            (model.to(precision) if recipe.full else model).save_pretrained(workspace.path)
            processor.save_pretrained(workspace.path)
    trainer.accelerator.wait_for_everyone()
    trainer.accelerator.end_training()
    trainer.accelerator.free_memory()
    del trainer, model
    gc.collect()
    torch.cuda.empty_cache()


class _Watcher(TrainerCallback):  # type: ignore[misc]
    def __init__(
        self, folder: Path, recipe: TrainingRecipe, marks: Marks, advance: Callable[[], None]
    ) -> None:
        self._folder, self._marks, self._advance = folder, marks, advance
        self._plotted = "loss" if recipe.method == "sft" else "reward"

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
        if "loss" in logs:
            self._advance()
            if not math.isfinite(logs["loss"]):
                raise StopError("The loss is no longer a number. Lower --learning-rate.")

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        rows = [
            {ours: entry[theirs] for theirs, ours in _COLUMNS.items() if theirs in entry}
            for entry in state.log_history
            if self._plotted in entry
        ]
        write_curve(self._folder, rows, "step", self._plotted)
        # A checkpoint is a model too. Written last, its record also says that it is whole.
        checkpoint = Path(args.output_dir, f"checkpoint-{state.global_step}")
        write_whole(checkpoint / RECORD_FILE, record_text(self._marks))


def _find_last_checkpoint(folder: Path) -> tuple[int, Path | None]:
    whole = (record.parent for record in folder.glob(f"checkpoint-*/{RECORD_FILE}"))
    return max(((int(path.name.partition("-")[2]), path) for path in whole), default=(0, None))

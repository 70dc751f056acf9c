"""A model made ready to learn: the language model does, and the vision encoder stays as it is."""

import re
from typing import Any

import psutil
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import set_seed

from crosslens.adaptation.recipe import TrainingRecipe
from crosslens.adaptation.tensors import IGNORED
from crosslens.core import InputError
from crosslens.models.local.checkpoint import load_weights

LESS_MEMORY = (
    "Lower --micro-batch, --frames or --max-side, use LoRA rather than --full, or take a smaller "
    "model"
)
_BYTES_PER_TRAINED_WEIGHT = 16
"""The weight, its gradient and Adam's two moments, all in float32."""


def load_trainable(name: str, recipe: TrainingRecipe) -> Any:
    """An adapter goes on learning as it is, or with `full` is merged into its base."""
    model = load_weights(name, to_train=True)
    if recipe.full:
        model = model.merge_and_unload() if isinstance(model, PeftModel) else model
        model.requires_grad_(False)
        for part in (model.get_decoder(), model.get_output_embeddings()):
            part.requires_grad_(True)
        _refuse_too_large(model)
        # bfloat16 would round a small update away. The config keeps the precision to compute in.
        return model.float()
    if not isinstance(model, PeftModel):
        set_seed(recipe.seed)
        lora = LoraConfig(
            r=recipe.rank,
            lora_alpha=2 * recipe.rank,
            target_modules=_match_decoder_layers(model),
            task_type="CAUSAL_LM",
        )
        model = get_peft_model(model, lora)
    _refuse_too_large(model)
    return model


def unwrap(model: Any) -> Any:
    return model.get_base_model() if isinstance(model, PeftModel) else model


def score_only_replies(model: Any) -> None:
    """Cut the prompt's positions away before the vocabulary is projected.

    TRL does so on a GPU, but on a CPU it scores every position and then masks the result.
    """
    kept: int | None = None

    def cut_labels(_: Any, args: Any, inputs: dict[str, Any]) -> None:
        nonlocal kept
        labelled = (inputs["labels"] != IGNORED).any(0).nonzero()
        kept = inputs["labels"].shape[1] - int(labelled[0]) + 1
        inputs["labels"] = inputs["labels"][:, -kept:]

    def cut_states(_: Any, args: Any, output: Any) -> None:
        nonlocal kept
        if kept is not None:  # generating has no labels
            output.last_hidden_state, kept = output.last_hidden_state[:, -kept:], None

    model.register_forward_pre_hook(
        lambda *call: cut_labels(*call) if "labels" in call[2] else None, with_kwargs=True
    )
    unwrap(model).base_model.register_forward_hook(cut_states)


def _match_decoder_layers(model: Any) -> str:
    """Return a pattern for the language model's linear layers. vLLM serves LoRA on those."""
    decoder = model.get_decoder()
    prefix = next(name for name, module in model.named_modules() if module is decoder)
    linear = (name for name, part in decoder.named_modules() if isinstance(part, torch.nn.Linear))
    kinds = sorted({name.rpartition(".")[2] for name in linear})
    return rf"{re.escape(prefix)}\..*\.({'|'.join(kinds)})"


def _refuse_too_large(model: Any) -> None:
    """Main memory gives no error when it runs out: the process is killed."""
    needed = sum(
        weights.numel() * _BYTES_PER_TRAINED_WEIGHT if weights.requires_grad else weights.nbytes
        for weights in model.parameters()
    )
    if not torch.accelerator.is_available() and needed > (total := psutil.virtual_memory().total):
        raise InputError(
            f"The weights and the optimiser need {needed / 1e9:.1f} GB, and this machine has "
            f"{total / 1e9:.1f} GB. {LESS_MEMORY}."
        )

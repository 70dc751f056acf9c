"""Training on rows that begin alike, with one pass forward and one back over their beginning.

The gradients are those of the plain computation. Each row's backward pass ends at the prefix's
keys and values, where its gradient is summed. That of the last row carries the sum on.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import torch
from transformers.modeling_layers import GradientCheckpointingLayer

from crosslens.models.local.batches import TokenizedPrompt
from crosslens.models.local.states import PrefixReader, PrefixState


def open_shared_prefixes(model: Any, reader: PrefixReader | None) -> "OpenPrefixes | None":
    """Return None where every row has to be read in full."""
    # Linear attention overwrites its state, and experts are balanced over all of a row's tokens.
    balances = getattr(model.config.get_text_config(), "router_aux_loss_coef", 0)
    if not reader or reader.is_recurrent or balances:
        return None
    # Only this private switch keeps activation checkpointing from dropping the cache.
    if not hasattr(GradientCheckpointingLayer, "_can_checkpoint_with_cache"):
        return None
    for layer in model.get_decoder().modules():
        if isinstance(layer, GradientCheckpointingLayer):
            layer._can_checkpoint_with_cache = True
    return OpenPrefixes(reader)


def name_prefix(prompt: TokenizedPrompt, length: int) -> bytes:
    return prompt.marks[:length].tobytes()


class OpenPrefixes:
    """A prefix is open from its first row to its last, which are in the same optimiser step."""

    def __init__(self, reader: PrefixReader) -> None:
        self._reader = reader
        self._open: dict[bytes, tuple[PrefixState, PrefixState]] = {}

    def open(self, prompt: TokenizedPrompt, length: int) -> PrefixState:
        """Return its state after that many tokens, at which a backward pass would end."""
        name = name_prefix(prompt, length)
        if name not in self._open:
            state = self._reader.read(prompt, length)
            self._open[name] = state, PrefixState(length, [_detach(*kv) for kv in state.layers])
        return self._open[name][1]

    def drop(self) -> None:
        """Forget those that are still open. No gradient may have reached them."""
        self._open.clear()

    def shorten(
        self,
        inputs: dict[str, Any],
        prompts: Sequence[TokenizedPrompt],
        lengths: Sequence[int],
        awaited: Collection[bytes],
    ) -> dict[str, Any]:
        """Return a batch with a cache in the place of its prefixes, which end in the same column.

        Those that are not `awaited` by the next batch are closed by this one's backward pass.
        """
        rows = list(zip(prompts, lengths, strict=True))
        states = {name_prefix(*row): self.open(*row) for row in rows}
        states |= {name: self._close(name) for name in states if name not in awaited}
        column, width = max(lengths), inputs["input_ids"].shape[1] - max(lengths)
        positions = torch.cat(
            [self._reader.find_positions(p, width)[..., n : n + width] for p, n in rows], -2
        )
        return inputs | {
            "input_ids": inputs["input_ids"][:, column:],
            "labels": inputs["labels"][:, column:],
            "position_ids": positions.to(inputs["input_ids"].device),
            "cache": self._reader.make_cache(
                [states[name_prefix(*r)] for r in rows], is_fixed=True
            ),
        }

    def _close(self, name: bytes) -> PrefixState:
        state, detached = self._open.pop(name)
        for layer, ends in zip(state.layers, detached.layers, strict=True):
            for tensor, end in zip(layer, ends, strict=True):
                if end.grad is not None:
                    tensor.register_hook(partial(torch.add, end.grad))
        return state


def _detach(*tensors: torch.Tensor) -> Any:
    return tuple(tensor.detach().requires_grad_(tensor.requires_grad) for tensor in tensors)

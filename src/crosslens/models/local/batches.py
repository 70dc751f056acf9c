"""Joining the inputs of single requests into one batch."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch

Inputs = Mapping[str, Any]


def layout(inputs: Inputs) -> Hashable:
    """Inputs with equal layouts can be joined."""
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
    """On the model's device, with pixels in its precision."""
    return {
        name: value.to(model.device, model.dtype if value.is_floating_point() else None)
        if isinstance(value, torch.Tensor)
        else value
        for name, value in inputs.items()
    }


def _is_per_token(name: str) -> bool:
    return name in ("input_ids", "attention_mask") or name.endswith("token_type_ids")

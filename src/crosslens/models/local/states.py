"""The language model's state after part of a prompt, and going on from such states."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer, LinearAttentionLayer

from crosslens.models.local.batches import TokenizedPrompt, join_inputs, place_inputs
from crosslens.models.local.vision_cache import VisionCache


@dataclass(frozen=True, slots=True)
class PrefixState:
    """What the language model holds after the first `length` tokens of one prompt."""

    length: int
    layers: Sequence[tuple[torch.Tensor, torch.Tensor]]
    """Each layer's keys and values, or for linear attention its convolution's and its own state."""

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for layer in self.layers for tensor in layer)

    def shorten(self, length: int) -> "PrefixState":
        """Return the state after fewer tokens. Linear attention cannot go back in this way."""
        if length == self.length:
            return self
        cut = [(keys[..., :length, :], values[..., :length, :]) for keys, values in self.layers]
        return PrefixState(length, cut)


class _FixedLayer(DynamicLayer):  # type: ignore[misc]
    """A layer's cache that a pass does not change, so activation checkpointing can repeat one.

    It also keeps what a sliding window would drop, so that a state can be shortened.
    """

    def __init__(self, held: tuple[torch.Tensor, torch.Tensor] | None = None) -> None:
        super().__init__()
        self.results: list[tuple[torch.Tensor, torch.Tensor]] | None = None
        if held:
            self.lazy_initialization(*held)
            self.keys, self.values = held

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if self.is_initialized:
            keys, values = torch.cat([self.keys, keys], -2), torch.cat([self.values, values], -2)
        if self.results is not None:
            self.results.append((keys, values))
        return keys, values


def open_prefix_reader(model: Any, vision: VisionCache | None) -> "PrefixReader | None":
    """Return a reader, or None for a model whose state is of a kind that is not known here."""
    if not (vision and "cache" in inspect.signature(model.forward).parameters):
        return None
    known = (DynamicLayer, DynamicSlidingWindowLayer, LinearAttentionLayer)
    if any(type(layer) not in known for layer in DynamicCache(config=model.config).layers):
        return None
    # LongRoPE turns a prefix's keys by an angle that depends on the whole prompt's length.
    if "longrope" in str(getattr(model.config.get_text_config(), "rope_parameters", "")):
        return None
    return PrefixReader(model, vision)


class PrefixReader:
    """Runs the language model over parts of prompts, with the positions that they have in full."""

    def __init__(self, model: Any, vision: VisionCache) -> None:
        self._model, self._vision = model, vision
        self._is_linear = DynamicCache(config=model.config).is_linear
        self.is_recurrent = any(self._is_linear)

    def read(
        self, prompt: TokenizedPrompt, stop: int, state: PrefixState | None = None
    ) -> PrefixState:
        """Return the state after `stop` tokens. Neither end may be inside an image or a video."""
        start = state.length if state else 0
        if state and start == stop:
            return state
        cache = self.make_cache([state] if state else [], is_fixed=True)
        attending = [layer for layer in cache.layers if isinstance(layer, _FixedLayer)]
        for layer in attending:
            layer.results = []
        inputs = {
            "input_ids": prompt.inputs["input_ids"][:, start:stop],
            "attention_mask": prompt.inputs["attention_mask"][:, :stop],
            "position_ids": self.find_positions(prompt)[..., start:stop],
        }
        if (
            "token_type_ids" in prompt.inputs
        ):  # by which Gemma lets an image's tokens see each other
            inputs["token_type_ids"] = prompt.inputs["token_type_ids"][:, :stop]
        self._model.base_model(
            **place_inputs(inputs, self._model),
            mm_encoder_outputs=self._vision.encode(
                [s for s in prompt.spans if start <= s.start < stop]
            ),
            cache=cache,
            use_cache=False,
        )
        layers = [
            (cache.get_conv_state(index), cache.get_recurrent_state(index))
            if is_linear
            else cache.layers[index].results[0]
            for index, is_linear in enumerate(self._is_linear)
        ]
        for layer in attending:
            layer.results = None  # a graph that holds the cache must not hold itself
        return PrefixState(stop, layers)

    def find_positions(self, prompt: TokenizedPrompt, more: int = 0) -> torch.Tensor:
        """Return the positions of its tokens, and of `more` tokens of text after them."""
        positions = torch.arange(prompt.length)[None]
        if hasattr(self._model.base_model, "get_rope_index"):  # Qwen's have three dimensions
            positions, _ = self._model.base_model.get_rope_index(**prompt.inputs)
        return torch.cat([positions, positions[..., -1:] + torch.arange(1, more + 1)], -1)

    def make_cache(self, states: Sequence[PrefixState], is_fixed: bool = False) -> Any:
        """Return a cache with a row for each state, padded on the left."""
        cache = DynamicCache(config=self._model.config)
        length = max((state.length for state in states), default=0)
        for index, is_linear in enumerate(self._is_linear):
            columns = list(zip(*(state.layers[index] for state in states), strict=True))
            if is_linear and states:
                cache.update_conv_state(torch.cat(columns[0]), index)
                cache.update_recurrent_state(torch.cat(columns[1]), index)
                cache.layers[index].cumulative_length_linear.fill_(length)
            elif not is_linear:
                held: Any = tuple(_stack(column, length, -2) for column in columns)
                if is_fixed:
                    cache.layers[index] = _FixedLayer(held)
                else:
                    cache.update(*held, index)
        return cache

    def prepare_generation(
        self, prompts: Sequence[TokenizedPrompt], states: Sequence[PrefixState], pad: int = 0
    ) -> dict[str, Any]:
        """Return the inputs of `generate`, given each prompt's state before its last token."""
        tokens = [{k: p.inputs[k] for k in ("input_ids", "attention_mask")} for p in prompts]
        inputs = join_inputs(tokens, pad)
        positions = [self.find_positions(prompt) for prompt in prompts]
        length = inputs["input_ids"].shape[1]
        inputs["position_ids"] = _stack(positions, length, -1, along=-2)
        cached = {"cache": self.make_cache(states), "cache_implementation": None}
        return place_inputs(inputs, self._model) | cached


def _stack(rows: Sequence[torch.Tensor], length: int, axis: int, along: int = 0) -> torch.Tensor:
    """Join tensors, each padded at the start of an axis that is counted from the end."""
    if all(
        row is rows[0] for row in rows
    ):  # as for a prompt's sampled replies, so nothing is copied
        shape = list(rows[0].shape)
        shape[along] = len(rows)
        return rows[0].expand(shape)
    later = (0, 0) * (-axis - 1)
    pad = torch.nn.functional.pad
    return torch.cat([pad(row, (*later, length - row.shape[axis], 0)) for row in rows], along)

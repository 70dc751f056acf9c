"""From requests to a training batch, through the code that `hf/` models are evaluated with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from crosslens.adaptation.lessons import Lessons
from crosslens.core import Image, InputError
from crosslens.models.failures import SHRINK
from crosslens.models.local.batches import join_inputs, place_inputs
from crosslens.models.local.chat import model_inputs, reply_tokens
from crosslens.models.local.checkpoint import end_tokens, tokenizer_of
from crosslens.models.local.vision_cache import VisionCache

IGNORED = -100


@dataclass(frozen=True, slots=True)
class Example:
    """One prompt as a batch of one. With a vision cache, its pixels are still in `images`."""

    inputs: dict[str, Any]
    images: Sequence[Image]


class Tensors:
    """The vision encoder is frozen, so a frame that comes again need not go through it again."""

    def __init__(self, lessons: Lessons, model: Any, processor: Any) -> None:
        self._lessons, self._model, self._processor = lessons, model, processor
        self._vision = VisionCache(model, processor) if VisionCache.suits(model) else None
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self.ends = end_tokens(model, processor)

    @property
    def can_mix_questions(self) -> bool:
        """Raw pixels of different questions need not have shapes that can be joined."""
        return self._vision is not None

    def prompt(self, id: str) -> Example:
        request, vision = self._lessons.request(id), self._vision
        inputs = vision.token_inputs(request) if vision else model_inputs(self._processor, request)
        if self._context and (tokens := inputs["input_ids"].shape[1]) >= self._context:
            raise InputError(
                f"The prompt of {id} is {tokens:,} tokens, and the model's context is "
                f"{self._context:,}. {SHRINK}."
            )
        return Example(inputs, request.images)

    def answered(self, rows: Sequence[dict[str, str]]) -> dict[str, Any]:
        """Prompts followed by their ideal replies. Only the replies' tokens have labels."""
        examples, replies = [], []
        for id in (row["prompt"] for row in rows):
            example, settings = self.prompt(id), self._lessons.job.protocol.generation
            text = self._lessons.ideal_reply(id)
            reply = torch.tensor([reply_tokens(self._processor, text, settings, self.ends)])
            tails = {"input_ids": reply, "attention_mask": torch.ones_like(reply)}
            tails |= {name: torch.zeros_like(reply) for name in _token_types(example)}
            longer = {name: torch.cat([example.inputs[name], tails[name]], 1) for name in tails}
            examples.append(Example(example.inputs | longer, example.images))
            replies.append(reply[0])
        batch = self._joined(examples)
        batch["labels"] = torch.full_like(batch["input_ids"], IGNORED)
        for labels, reply in zip(batch["labels"], replies, strict=True):
            labels[-len(reply) :] = reply
        return batch

    def beside(self, examples: Sequence[Example], input_ids: Any) -> dict[str, Any]:
        """All else that the model needs with these prompts, however `input_ids` pads them."""
        batch = self._joined(examples)
        for name in {name for example in examples for name in _token_types(example)}:
            image_tokens = batch["input_ids"][batch[name] == 1]
            batch[name] = torch.isin(input_ids, image_tokens).long()
        del batch["input_ids"], batch["attention_mask"]
        return batch

    def _joined(self, examples: Sequence[Example]) -> dict[str, Any]:
        pad = tokenizer_of(self._processor).pad_token_id
        batch: dict[str, Any] = {}
        for name in {name for example in examples for name in example.inputs}:
            having = [{name: e.inputs[name]} for e in examples if name in e.inputs]
            batch |= place_inputs(join_inputs(having, pad), self._model)
        if self._vision and (images := [image for e in examples for image in e.images]):
            was_training = self._model.training
            self._model.eval()  # features are kept, so no dropout may touch them
            with torch.no_grad():
                batch["mm_encoder_outputs"] = self._vision.encoder_outputs(images)
            self._model.train(was_training)
        return batch


def _token_types(example: Example) -> list[str]:
    return [name for name in example.inputs if name.endswith("token_type_ids")]

"""From requests to a training batch, through the code that `hf/` models are evaluated with."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from crosslens.adaptation.lessons import Lessons
from crosslens.core import InputError
from crosslens.models.failures import SHRINK
from crosslens.models.local.batches import TokenizedPrompt, join_inputs, place_inputs
from crosslens.models.local.chat import reply_tokens
from crosslens.models.local.checkpoint import end_tokens, tokenizer_of
from crosslens.models.local.states import open_prefix_reader
from crosslens.models.local.vision_cache import open_vision_cache, tokenize_prompt

IGNORED = -100


class Tensors:
    """The vision encoder is frozen, so a frame that comes again need not go through it again."""

    def __init__(self, lessons: Lessons, model: Any, processor: Any) -> None:
        self._lessons, self._model, self._processor = lessons, model, processor
        self._vision = open_vision_cache(model, processor)
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self.reader = open_prefix_reader(model, self._vision)
        self.tokenizer = tokenizer_of(processor)
        self.ends = end_tokens(model, processor)

    @property
    def can_mix_questions(self) -> bool:
        """Raw pixels of different questions need not have shapes that can be joined."""
        return self._vision is not None

    def tokenize(self, id: str) -> TokenizedPrompt:
        prompt = tokenize_prompt(self._processor, self._vision, self._lessons.request(id))
        if self._context and prompt.length >= self._context:
            raise InputError(
                f"The prompt of {id} is {prompt.length:,} tokens, and the model's context is "
                f"{self._context:,}. {SHRINK}."
            )
        return prompt

    def collate(self, rows: Sequence[dict[str, str]]) -> dict[str, Any]:
        """Follow each prompt with its ideal reply. Only the replies' tokens have labels.

        Rows are padded on both sides, so that their frames end in the same column.
        """
        prompts = [self.tokenize(row["prompt"]) for row in rows]
        settings = self._lessons.job.protocol.generation
        columns: dict[str, list[torch.Tensor]] = {}
        fillers = {"input_ids": self.tokenizer.pad_token_id, "attention_mask": 0, "labels": IGNORED}
        for row, prompt in zip(rows, prompts, strict=True):
            text = self._lessons.ideal_reply(row["prompt"])
            reply = reply_tokens(self._processor, text, settings, self.ends)
            tokens = prompt.inputs["input_ids"][0].tolist() + reply
            own = tokens, [1] * len(tokens), [IGNORED] * prompt.length + reply
            margin = max(other.frames_end for other in prompts) - prompt.frames_end
            for (name, filler), values in zip(fillers.items(), own, strict=True):
                columns.setdefault(name, []).append(torch.tensor([filler] * margin + values))
        batch = {name: pad_sequence(columns[name], True, fillers[name]) for name in fillers}
        return batch | {"prompts": prompts}

    def add_frames(
        self, prompts: Sequence[TokenizedPrompt], tokens: dict[str, Any]
    ) -> dict[str, Any]:
        """Return all that the model needs for padded rows that begin with these prompts."""
        mask, batch = tokens["attention_mask"], {}
        for name in {name for prompt in prompts for name in prompt.inputs} - tokens.keys():
            if name.endswith("token_type_ids"):
                batch[name] = torch.zeros_like(mask)
                for row, start, prompt in zip(batch[name], mask.argmax(1), prompts, strict=True):
                    row[start : start + prompt.length] = prompt.inputs.get(name, 0)
            else:
                batch |= join_inputs([{name: p.inputs[name]} for p in prompts if name in p.inputs])
        if self._vision and (spans := [span for prompt in prompts for span in prompt.spans]):
            batch["mm_encoder_outputs"] = self._vision.encode(spans)
        return tokens | place_inputs(batch, self._model)

"""From a local model's tokens to its reply, with its thinking kept apart."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from crosslens.core import Reply, Usage

_MARKERS = {
    "<think>": "</think>",
    "<|channel>thought": "<channel|>",  # Gemma 4
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",  # gpt-oss
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_PROMPT_END_TOKENS = 32
_NEXT_MESSAGE = "<|end|><|start|>assistant"
"""What gpt-oss puts between its channels."""


def decode_reply(
    tokenizer: Any, prompt: Sequence[int], generated: Sequence[int], ends: Collection[int]
) -> Reply:
    """Return the reply that these tokens make, up to the first that ends one."""
    end = next((n for n, token in enumerate(generated) if token in ends), None)
    text, reasoning = _split_reasoning(tokenizer, prompt, generated[:end])
    usage = Usage(len(prompt), len(generated) if end is None else end + 1)
    return Reply(text, "length" if end is None else "stop", reasoning, usage)


def close_thinking(tokenizer: Any, prompt: str) -> str:
    """Return the marker that ends a block of thinking which the prompt has just opened, if any."""
    markers = _find_markers(tokenizer)
    return next((markers[opener] for opener in markers if prompt.rstrip().endswith(opener)), "")


def _split_reasoning(
    tokenizer: Any, prompt: Sequence[int], reply: Sequence[int]
) -> tuple[str, str]:
    """Return a reply's text and its thinking. Thinking that is never closed leaves no text.

    They are parted where the text alone would not show the border: a marker is a special token,
    or the chat template opened the block. Tags that the model spelt out stay in its text.
    """
    special = [added.content for added in tokenizer.added_tokens_decoder.values() if added.special]
    said = tokenizer.decode(reply)
    prompt_end = tokenizer.decode(prompt[-_PROMPT_END_TOKENS:]).rstrip()
    for opener, closer in _find_markers(tokenizer).items():
        is_opened = prompt_end.endswith(opener)
        is_marked = opener in said or closer in said
        if is_opened or (is_marked and any(token in opener + closer for token in special)):
            text, thinking = _split(said.replace(_NEXT_MESSAGE, ""), opener, closer, is_opened)
            hidden = re.compile("|".join(map(re.escape, special)))
            return hidden.sub("", text).strip(), hidden.sub("", thinking).strip()
    return tokenizer.decode(reply, skip_special_tokens=True).strip(), ""


def _split(said: str, opener: str, closer: str, is_opened: bool) -> tuple[str, str]:
    is_closed_first = closer in said.partition(opener)[0]
    first, *blocks = ((opener if is_opened or is_closed_first else "") + said).split(opener)
    parts = [block.partition(closer) for block in blocks]
    return (
        first + "".join(text for _, _, text in parts),
        "\n".join(thinking.strip() for thinking, _, _ in parts),
    )


def _find_markers(tokenizer: Any) -> dict[str, str]:
    """Return the known markers, and those that the checkpoint's response template names."""
    fields = (getattr(tokenizer, "response_template", None) or {}).get("fields", {})
    return _MARKERS | {
        field["open"].strip(): field["close"].strip()
        for name, field in fields.items()
        if re.search("think|reason", name)
        and all(isinstance(field.get(edge), str) for edge in ("open", "close"))
    }

"""How a local embedder is loaded, and the five that CLIP-CC-Bench's table was made with."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class EmbedderConfig:
    source: str
    """A Hub id or a folder."""
    precision: str = "float32"
    remote_code: bool = False
    max_tokens: int | None = None
    """None keeps the model's own limit."""
    call: Literal["encode", "encode_document", "own"] = "encode"
    """A method of sentence-transformers, or the `encode` of the model's own code."""
    eager_attention: bool = False
    pad_left: bool = False


PRESETS = {
    "gte-qwen2-7b": EmbedderConfig(
        "Alibaba-NLP/gte-Qwen2-7B-instruct", remote_code=True, max_tokens=32_768
    ),
    "kalm": EmbedderConfig(
        "tencent/KaLM-Embedding-Gemma3-12B-2511",
        "bfloat16",
        remote_code=True,
        max_tokens=32_768,
        call="encode_document",
        eager_attention=True,
    ),
    # The authors pin it to a sentence-transformers that has no `encode_document`.
    "nemo": EmbedderConfig(
        "nvidia/llama-embed-nemotron-8b", remote_code=True, eager_attention=True, pad_left=True
    ),
    "nv-embed": EmbedderConfig(
        "nvidia/NV-Embed-v2", "float16", remote_code=True, max_tokens=32_768, call="own"
    ),
    "qwen3-8b": EmbedderConfig("Qwen/Qwen3-Embedding-8B", eager_attention=True, pad_left=True),
}
ALL_PRESETS = "paper"

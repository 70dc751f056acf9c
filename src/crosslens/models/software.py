"""The programs that serve open models: how each is known, and the flags that mend its faults."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True, slots=True)
class Software:
    """What runs at one address, as far as its list of models tells."""

    name: str = ""
    context_tokens: int | None = None
    slots: int | None = None
    """How many requests it works on at once, where each slot has a cache of its own."""
    takes_video: bool = True
    longer_context: str = "a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH)"
    whole_videos: str = "its sampling of videos turned off (for vLLM, --trust-request-mm-kwargs)"
    parts_in_order: str = "a chat template that takes a list of parts"


VLLM = Software(
    "vLLM",
    longer_context="a larger --max-model-len",
    whole_videos="--trust-request-mm-kwargs",
    parts_in_order="--interleave-mm-strings",
)
SGLANG = Software(
    "SGLang",
    longer_context="a larger --context-length, and without --allow-auto-truncate",
    whole_videos="""--mm-process-config '{"video": {"fps": 1000, "max_frames": 20000}}'""",
)
LMDEPLOY = Software("LMDeploy", longer_context="a larger --session-len")
LLAMA_CPP = Software(
    "llama.cpp", takes_video=False, longer_context="a larger -c, which its -np slots share"
)
OLLAMA = Software(
    "Ollama",
    slots=1,
    takes_video=False,
    longer_context="a larger OLLAMA_CONTEXT_LENGTH (it may set 768 tokens aside for each image)",
)

_BY_OWNER = {
    "vllm": VLLM, "sglang": SGLANG, "lmdeploy": LMDEPLOY, "llamacpp": LLAMA_CPP, "library": OLLAMA,
}  # fmt: skip


def recognise_software(model: Mapping[str, Any]) -> Software:
    """Tell the software from one entry of `GET /models`."""
    context = model.get("max_model_len") or (model.get("meta") or {}).get("n_ctx")
    software = _BY_OWNER.get(str(model.get("owned_by")), Software())
    return replace(software, context_tokens=context if isinstance(context, int) else None)

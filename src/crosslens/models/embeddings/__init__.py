"""Embedding models, which judge descriptions."""

from crosslens.models.embeddings.pins import refuse_wrong_libraries
from crosslens.models.embeddings.presets import ALL_PRESETS, PRESETS
from crosslens.models.embeddings.texts import (
    Access,
    embed_once,
    expand_judges,
    is_embedder,
    open_embedder,
)

__all__ = [
    "ALL_PRESETS", "PRESETS", "Access", "embed_once", "expand_judges", "is_embedder",
    "open_embedder", "refuse_wrong_libraries",
]  # fmt: skip

"""Every kind of model, and the one gateway through which they are called."""

from crosslens.models._transport.client import open_model
from crosslens.models.budget import Budget
from crosslens.models.keys import redact, secrets_in
from crosslens.models.limits import Limits, limits_of, wire_bytes
from crosslens.models.prices import price_of
from crosslens.models.spec import plain_spec, split_spec, urls_of
from crosslens.models.tokens import Size, estimate_input_tokens

__all__ = [
    "Budget", "Limits", "Size", "estimate_input_tokens", "limits_of", "open_model", "plain_spec",
    "price_of", "redact", "secrets_in", "split_spec", "urls_of", "wire_bytes",
]  # fmt: skip

"""Every kind of model, and the one gateway through which they are called."""

from crosslens.models.calls import (
    Call,
    Charge,
    digest_request,
    merge_calls,
    open_calls,
    read_format_1,
)
from crosslens.models.failures import GaveUp
from crosslens.models.gateway import Channel, Gateway
from crosslens.models.keys import redact, secrets_in
from crosslens.models.limits import Limits, wire_bytes
from crosslens.models.prices import Price
from crosslens.models.probes.inspector import Findings
from crosslens.models.provider import CacheRule, Provider
from crosslens.models.registry import ModelLike, find_model, find_provider, locate_helper
from crosslens.models.spec import split_spec
from crosslens.models.tokens import Size

__all__ = [
    "CacheRule", "Call", "Channel", "Charge", "Findings", "Gateway", "GaveUp", "Limits",
    "ModelLike", "Price", "Provider", "Size", "digest_request", "find_model", "find_provider",
    "locate_helper", "merge_calls", "open_calls", "read_format_1", "redact", "secrets_in",
    "split_spec", "wire_bytes",
]  # fmt: skip

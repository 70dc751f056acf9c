"""A generated question as `run custom` would put it to a model."""

from collections.abc import Mapping

from crosslens.core.options import ProtocolOptions
from crosslens.engine import Planner, make_job
from crosslens.media.store import FrameStore


def custom_planner(
    store: FrameStore, options: ProtocolOptions, templates: Mapping[str, str] | None = None
) -> Planner:
    """It needs no question file, so it serves drafts and rejected questions too."""
    return Planner(make_job("custom", options, templates or {}), store)

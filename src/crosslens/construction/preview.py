"""A generated question as `run custom` would put it to a model."""

from collections.abc import Mapping
from pathlib import Path

from crosslens.benchmarks import find_benchmark
from crosslens.core.options import ProtocolOptions, given
from crosslens.engine import Planner, protocol_for
from crosslens.media.store import FrameStore
from crosslens.runs import Job


def custom_planner(
    store: FrameStore, options: ProtocolOptions, templates: Mapping[str, str] | None = None
) -> Planner:
    """It needs no question file, so it serves drafts and rejected questions too."""
    custom = find_benchmark("custom")
    protocol = protocol_for(custom, given(options, ProtocolOptions))
    wording = custom.wording(Path()).replaced(templates or {}, "crosslens")
    return Planner(Job("custom", custom, Path(), protocol, wording, ()), store)

"""A generated question as `run custom` would put it to a model."""

from collections.abc import Mapping
from pathlib import Path

from crosslens.benchmarks.custom import Custom
from crosslens.core.options import ProtocolOptions
from crosslens.engine import Planner, make_job
from crosslens.media.store import FrameStore


def custom_planner(
    store: FrameStore,
    options: ProtocolOptions,
    templates: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> Planner:
    """Return a planner, under the protocol that `folder` stores if one is given.

    It needs no question file, so it serves drafts and rejected questions too.
    """
    custom = Custom().for_data(folder) if folder else Custom()
    return Planner(make_job(custom, options, templates or {}), store)

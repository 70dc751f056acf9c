"""Plan, run, store, resume and score."""

from crosslens.engine.estimate import Forecast, Outline, forecast
from crosslens.engine.import_export import IMPORTED, export, import_replies
from crosslens.engine.jobs import DEFAULT_SCORER, load_job, protocol_for, user_templates
from crosslens.engine.judges import ModelJudge, prepare_judges, select_judges
from crosslens.engine.planner import Planner
from crosslens.engine.preflight import (
    frames_advice,
    missing_media,
    refuse_changed_media,
    refuse_missing_media,
)
from crosslens.engine.remembering import RememberingModel, spent_in
from crosslens.engine.runner import RunStopped, run, run_job, score
from crosslens.engine.serving import (
    budget_of,
    concurrency_of,
    connect,
    connect_model,
    judge_urls,
    limits_for,
)
from crosslens.engine.shards import parse_shard, split_evenly

__all__ = [
    "DEFAULT_SCORER", "IMPORTED", "Forecast", "ModelJudge", "Outline", "Planner",
    "RememberingModel", "RunStopped", "budget_of", "concurrency_of", "connect", "connect_model",
    "export", "forecast", "frames_advice", "import_replies", "judge_urls", "limits_for", "load_job",
    "missing_media", "parse_shard", "prepare_judges", "protocol_for", "refuse_changed_media",
    "refuse_missing_media", "run", "run_job", "score", "select_judges", "spent_in", "split_evenly",
    "user_templates",
]  # fmt: skip

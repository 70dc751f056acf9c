"""Plan, run, store, resume and score."""

from crosslens.engine.asker import Asker
from crosslens.engine.context import Context
from crosslens.engine.estimate import Forecast, Outline, forecast
from crosslens.engine.import_export import export, import_replies
from crosslens.engine.jobs import DEFAULT_SCORER, load_job, make_job, make_protocol, user_templates
from crosslens.engine.judges import ModelJudge, name_judge, prepare_judges, select_judges
from crosslens.engine.moments import describe_lost_evidence, describe_unplanned, find_lost_moments
from crosslens.engine.own_files import refuse_changed_files
from crosslens.engine.planner import Planner
from crosslens.engine.preflight import (
    frames_advice,
    missing_media,
    refuse_changed_media,
    refuse_missing_media,
    refuse_unsuited,
)
from crosslens.engine.reuse import find_changed_reply, recall_replies
from crosslens.engine.runner import (
    RunStopped,
    continue_job,
    identify_weights,
    run,
    run_job,
    score,
    score_folder,
)
from crosslens.engine.schedule import SharedPrefixes
from crosslens.engine.shards import parse_shard, split_evenly

__all__ = [
    "DEFAULT_SCORER", "Asker", "Context", "Forecast", "ModelJudge", "Outline", "Planner",
    "RunStopped", "SharedPrefixes", "continue_job", "describe_lost_evidence", "describe_unplanned",
    "export", "find_changed_reply", "find_lost_moments", "forecast", "frames_advice",
    "identify_weights", "import_replies", "load_job", "make_job", "make_protocol", "missing_media",
    "name_judge", "parse_shard", "prepare_judges", "recall_replies", "refuse_changed_files",
    "refuse_changed_media", "refuse_missing_media", "refuse_unsuited", "run", "run_job", "score",
    "score_folder", "select_judges", "split_evenly", "user_templates",
]  # fmt: skip

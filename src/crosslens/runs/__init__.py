"""A run on disk: what it asks, what it stores, and how it scores."""

from crosslens.runs.cases import DueCase, find_case, select_current
from crosslens.runs.differences import (
    Difference,
    correct_together,
    is_same_question,
    paired_differences,
    unpaired_differences,
)
from crosslens.runs.exposure import (
    RECORD_FILE,
    TABLE,
    Marker,
    Marks,
    model_record,
    read_record,
    record_text,
    weights_digest,
)
from crosslens.runs.folder import RunFolder, runs_in
from crosslens.runs.identity import describe_key
from crosslens.runs.job import Job
from crosslens.runs.published import (
    Comparability,
    apply_row,
    compare_run_with_row,
    compare_with_row,
    describe_frames,
    find_row,
    holds_for,
    is_same_model,
    name_row,
)
from crosslens.runs.records import FORMAT, Attempt, EarlyStop, Labels, Ruling, Shown, Stopped
from crosslens.runs.results import Run, read_run, score_attempt
from crosslens.runs.summary import (
    Estimate,
    Summary,
    circular,
    estimate,
    is_right,
    metrics_of,
    summarise,
    write_summary,
)
from crosslens.runs.table import dataframe, read_runs, tabulate
from crosslens.runs.words import describe_setting, name_setting

__all__ = [
    "FORMAT", "RECORD_FILE", "TABLE", "Attempt", "Comparability", "Difference", "DueCase",
    "EarlyStop", "Estimate", "Job", "Labels", "Marker", "Marks", "Ruling", "Run", "RunFolder",
    "Shown", "Stopped", "Summary", "apply_row", "circular", "compare_run_with_row",
    "compare_with_row", "correct_together", "dataframe", "describe_frames", "describe_key",
    "describe_setting", "estimate", "find_case", "find_row", "holds_for", "is_right",
    "is_same_model", "is_same_question", "metrics_of", "model_record", "name_row", "name_setting",
    "paired_differences", "read_record", "read_run", "read_runs", "record_text", "runs_in",
    "score_attempt", "select_current", "summarise", "tabulate", "unpaired_differences",
    "weights_digest", "write_summary",
]  # fmt: skip

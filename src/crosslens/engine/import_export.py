"""`import` and `export`: replies made elsewhere come in, and results go out."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from crosslens.benchmarks import AuthorsFormat, Benchmark
from crosslens.core import InputError
from crosslens.core.disk import guard_writes, refuse_overwrite
from crosslens.core.errors import join_names, unknown
from crosslens.core.files import read_rows, write_csv
from crosslens.core.options import ImportOptions, PathLike
from crosslens.core.protocol import IMPORTED
from crosslens.engine import lmms_logs
from crosslens.engine.jobs import load_job, load_under
from crosslens.engine.runner import score_folder
from crosslens.runs import (
    Attempt,
    RunFolder,
    Summary,
    compare_run_with_row,
    find_row,
    read_run,
    read_runs,
    tabulate,
)

_CSV_MARK = b"id,task,question,key,reply,answer,status,value,authors_rule"


def import_replies(
    benchmark: str,
    *,
    data: PathLike,
    replies: PathLike,
    out: PathLike,
    model: str | None = None,
    **options: Any,
) -> Summary:
    """Make a run from replies that were made elsewhere, and score it. No media is needed.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The benchmark's folder, or a file of your own questions.
        replies: The authors' result files, lmms-eval's sample logs (a file or a folder), or a
            table with the columns `id` and `reply`.
        out: The run's folder.
        model: A name for the model that replied. By default, the logs' or the file's.
        **options: Any field of `ImportOptions`. How the model was asked is not known, so the
            protocol holds only the frame settings that are given here.
    """
    chosen = ImportOptions.parse(options)
    source = Path(replies).expanduser()
    if not source.exists():
        raise InputError(f"--replies {replies} does not exist.")
    folder = RunFolder(out)
    # A row named by `like` is only set beside the replies, which were asked for in their own way.
    job = folder.continue_sample(load_job(benchmark, data, replace(chosen, like=None)))
    row = None if chosen.like is None else find_row(job.benchmark, chosen)
    protocol = replace(
        job.protocol,
        prompts=IMPORTED,
        frames=chosen.frames,
        max_side=chosen.max_side,
        max_pixels=chosen.max_pixels,
    )
    logs = lmms_logs.find_logs(source)
    is_table = not logs and _is_reply_table(source)
    job = replace(job, protocol=protocol)
    if isinstance(job.benchmark, AuthorsFormat) and not (logs or is_table):
        job = replace(job, protocol=job.benchmark.imported(source, protocol))
    # A reply that --limit leaves out is not one to an unknown question.
    limited = protocol.limit is not None
    whole = load_under(job.benchmark, data, replace(protocol, limit=None)) if limited else job
    if logs:
        found = lmms_logs.read_logs(logs, whole.questions)
        model = model or lmms_logs.read_model_name(logs)
    elif is_table:
        found = Benchmark.read_replies(job.benchmark, source, whole.questions)
    else:
        found = job.benchmark.read_replies(source, whole.questions)
    if not any(question.id in found for question in job.questions):
        raise InputError(f"{replies} holds no reply to any of the questions in {data}.")
    with folder.writing(job, model or source.absolute().stem):
        stored = folder.replies()
        if changed := [id for id, reply in stored.items() if found.get(id, reply) != reply]:
            raise InputError(
                f"{out} holds other replies to {join_names(changed, 3)}. Choose another --out."
            )
        for question in job.questions:
            if question.id not in stored:
                reply = found.get(question.id)
                error = "" if reply else f"{source.name} has no reply to it."
                folder.attempts.append(Attempt(question.id, reply, error))
    summary = score_folder(folder, chosen)
    return replace(summary, like=compare_run_with_row(row, read_run(out))) if row else summary


def _is_reply_table(path: Path) -> bool:
    """Tell whether a file has rows of `id` and `reply`, which every benchmark takes."""
    with suppress(InputError):
        return any({"id", "reply"} <= row.keys() for row in read_rows(path, (), ("id", "reply")))
    return False


def export(run: PathLike | Sequence[PathLike], *, format: str, to: PathLike) -> list[Path]:
    """Write runs' results in another form, and return the files.

    Args:
        run: A run's folder. For "csv", also several, or a folder of runs such as a suite's.
        format: "authors" for the benchmark authors' result files, or "csv" for a row per question.
        to: The file or folder to write. Nothing but an earlier export is replaced.
    """
    if format not in ("authors", "csv"):
        raise unknown("format", format, ["authors", "csv"])
    runs, path = read_runs(run), Path(to).expanduser()
    if format == "csv":
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
            raise InputError(
                f"A spreadsheet would not open CSV under the name {path.name}. Name it "
                f"{path.with_suffix('.csv').name}, which Excel opens."
            )
        refuse_overwrite(path, "--to", _CSV_MARK)
        write_csv(path, *tabulate(runs))
        return [path]
    if len(runs) > 1:
        raise InputError("The authors' files hold one run. Export each, or use --format csv.")
    scored, job = runs[0], runs[0].job
    published = [result for result in scored.results if not result.question.copy_of]
    with guard_writes("--to"):
        return job.benchmark.write_results(path, published, scored.model, scored.protocol, job.data)

"""`import` and `export`: replies made elsewhere come in, and results go out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from crosslens.core import MAIN, InputError
from crosslens.core.disk import guard_writes, refuse_overwrite
from crosslens.core.errors import join_names, unknown
from crosslens.core.files import write_csv
from crosslens.core.options import ImportOptions, PathLike
from crosslens.engine.jobs import load_job, load_under
from crosslens.engine.runner import score_folder
from crosslens.runs import Attempt, RunFolder, Summary, read_run

IMPORTED = "imported"
"""`Protocol.prompts` of a run whose requests were made by another program."""


def import_replies(
    benchmark: str,
    *,
    data: PathLike,
    replies: PathLike,
    out: PathLike,
    model: str | None = None,
    **options: Any,
) -> Summary:
    """Make a run from the authors' result files and score it. No media is needed.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The benchmark's folder, or a file of your own questions.
        replies: The authors' result files, or a table with the columns `id` and `reply`.
        out: The run's folder.
        model: A name for the model that replied. By default, that of the file.
        **options: Any field of `ImportOptions`. How the model was asked is not known, so the
            protocol holds only the frame settings that are given here.
    """
    chosen = ImportOptions.parse(options)
    source = Path(replies).expanduser()
    if not source.exists():
        raise InputError(f"--replies {replies} does not exist.")
    folder = RunFolder(out)
    job = folder.continue_sample(load_job(benchmark, data, chosen))
    protocol = replace(
        job.protocol,
        prompts=IMPORTED,
        frames=chosen.frames,
        max_side=chosen.max_side,
        max_pixels=chosen.max_pixels,
    )
    job = replace(job, protocol=job.benchmark.imported(source, protocol))
    # A reply that --limit leaves out is not one to an unknown question.
    limited = protocol.limit is not None
    whole = load_under(benchmark, data, replace(protocol, limit=None)) if limited else job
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
    return score_folder(folder, chosen)


def export(run: PathLike, *, format: str, to: PathLike) -> list[Path]:
    """Write a run's results in another form, and return the files.

    Args:
        run: The run's folder.
        format: "authors" for the benchmark authors' result files, or "csv" for a row per question.
        to: The file or folder to write. Nothing but an earlier export is replaced.
    """
    if format not in ("authors", "csv"):
        raise unknown("format", format, ["authors", "csv"])
    scored, path = read_run(run), Path(to).expanduser()
    job = scored.job
    if format == "authors":
        published = [result for result in scored.results if not result.question.copy_of]
        with guard_writes("--to"):
            return job.benchmark.write_results(
                path, published, scored.model, scored.protocol, job.data
            )
    refuse_overwrite(path, "--to", b"id,task,question,key,reply,answer,status,value,authors_rule")
    measures = list(dict.fromkeys(m for result in scored.results for m in result.score.credits))
    tags = list(dict.fromkeys(tag for question in job.questions for tag in question.tags))
    rows = [
        {
            "id": result.question.id,
            "task": result.question.task,
            "question": result.question.text,
            "key": result.question.answer,
            "reply": result.reply and result.reply.text,
            "answer": result.score.answer,
            "status": result.score.status,
            "value": result.score.credit().value,
            "authors_rule": result.score.credit().authors_rule,
            **{name: result.score.credit(name).value for name in measures if name != MAIN},
            "reason": result.score.reason,
            **{f"tag:{tag}": result.question.tags.get(tag) for tag in tags},
        }
        for result in scored.results
    ]
    write_csv(path, list(rows[0]), [list(row.values()) for row in rows])
    return [path]

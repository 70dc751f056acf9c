"""The challenge's submission and the authors' result file, read and written."""

import json
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from crosslens.benchmarks.base import Result
from crosslens.benchmarks.egocross.marks import prediction_in
from crosslens.benchmarks.egocross.questions import TEMPLATE, id_of, template_rows
from crosslens.core import InputError, Question, Reply
from crosslens.core.disk import write_atomically, write_whole
from crosslens.core.errors import join_names
from crosslens.core.files import Row, parse_json, read_rows, read_text
from crosslens.core.progress import notify
from crosslens.scoring.readers import json_in

PREDICTIONS = "predictions.json"
MAX_ZIPPED_BYTES = 64 * 1024**2

_RAW = ("raw_response", "reply", "raw_output")
_READ = ("prediction", "answer")
_COLUMNS = ("id", "question_id", "reason", *_RAW, *_READ)
_CRASHES = ("[ERROR]", "[FATAL_ERROR]")
_NO_IDS = f"Put the challenge's {TEMPLATE} or the answers file in the data folder."


def read_replies(path: Path, questions: Sequence[Question]) -> dict[str, Reply]:
    if path.is_dir():
        written = (path / name for name in ("results.json", PREDICTIONS))
        path = next((file for file in written if file.is_file()), path / PREDICTIONS)
    by_id = {question.id: question for question in questions}
    ids = {q.rubric["question_id"]: q.id for q in questions if "question_id" in q.rubric}
    replies: dict[str, Reply | None] = {}
    for row in _zipped_rows(path) if path.suffix.lower() == ".zip" else _rows(path):
        name = str(row.get("question_id") or "").strip()
        if row.get("id") is not None:
            id = id_of(row)
            if name and id in by_id and by_id[id].rubric.get("question_id", name) != name:
                raise row.error("question_id", f"The data has another for id {id}.")
        elif not name:
            raise row.error("id", "It is missing or empty.")
        elif not ids and questions[0].tags["split"] == "test" and not name.isdigit():
            raise InputError(
                f"{path} names questions by question_id, which the data lacks. {_NO_IDS}"
            )
        else:
            id = ids.get(name, name)
        if id in replies:
            raise row.error("id", f"{id!r} has a reply already. Keep one.")
        if id in by_id:
            _refuse_other_form(row, by_id[id])
        replies[id] = _reply(row)
    return {id: reply for id, reply in replies.items() if reply is not None}


def _refuse_other_form(row: Row, question: Question) -> None:
    """Read as the other form, a file would get a plausible score that means nothing."""
    if "correct_option_letter" in row or "options" in row:
        form = "closed"
    elif "detailed_answer" in row:
        form = "open"
    else:
        return
    if (form == "open") != (question.kind == "open"):
        raise InputError(f"{row.where} is from a run of the {form} form. Pass --set form={form}.")


def _rows(path: Path) -> list[Row]:
    text = read_text(path).strip()
    if path.suffix.lower() == ".json" and text.startswith("{"):
        document = parse_json(text, str(path))
        if not {"id", "question_id"} & document.keys() and not any(
            isinstance(value, list) for value in document.values()
        ):
            return [
                Row({"question_id": name, "answer": letter}, f"{path}, key {name!r}")
                for name, letter in document.items()
            ]
    return read_rows(path, _COLUMNS)


def _zipped_rows(path: Path) -> list[Row]:
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            names = [name for name in archive.namelist() if Path(name).name == PREDICTIONS]
            if len(names) != 1:
                raise InputError(f"{path} must hold one {PREDICTIONS}, but it holds {len(names)}.")
            if archive.getinfo(names[0]).file_size > MAX_ZIPPED_BYTES:
                raise InputError(f"{path} unpacks to over {MAX_ZIPPED_BYTES >> 20} MiB.")
            unpacked = Path(folder, PREDICTIONS)
            unpacked.write_bytes(archive.read(names[0]))
            try:
                rows = _rows(unpacked)
            except InputError as error:
                raise InputError(str(error).replace(folder, str(path))) from error
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{path} cannot be unzipped: {error}.") from error
    return [Row(row, row.where.replace(folder, str(path))) for row in rows]


def _reply(row: Row) -> Reply | None:
    """The raw reply where the file kept it, or else the JSON that its prediction was read from."""
    prediction = next((row[name] for name in _READ if name in row), None)
    raw = next((str(row[name]) for name in _RAW if row.get(name) is not None), None)
    if str(prediction).startswith(_CRASHES):
        return None
    # Runs in the challenge's format are asked for a letter alone, which is their prediction.
    if raw is not None and raw == row.get("raw_output") and len(raw.strip()) == 1:
        prediction, raw = raw.strip(), None
    if raw is not None:
        return Reply(raw)
    if prediction is None or (prediction == "" and "prediction" not in row):
        return None
    # In an open run's file, `reason` is the judge's.
    reason = {"reason": row["reason"]} if "reason" in row and "options" in row else {}
    return Reply(json.dumps({"prediction": prediction, **reason}, ensure_ascii=False))


def write_results(path: Path, results: Sequence[Result], model: str, data: Path) -> list[Path]:
    """A `.json` or `.zip` is the submission where the run can be one. A folder gets all it can."""
    first, suffix = results[0].question, path.suffix.lower()
    submittable = first.kind == "choice" and first.tags["split"] == "test"
    if suffix == ".zip" and not submittable:
        raise InputError("Only a closed run on the testbed is a submission. Give --to a .json.")
    if suffix in (".json", ".zip"):
        files = {path: _submission(results, data) if submittable else _report(results, model)}
    else:
        files = {}
        if submittable:
            names = (path / PREDICTIONS, path / "predictions.zip")
            files |= dict.fromkeys(names, _submission(results, data))
        if not submittable or first.answer is not None:
            files[path / "results.json"] = _report(results, model)
    for file, text in files.items():
        if file.suffix.lower() == ".zip":
            with (
                write_atomically(file) as raw,
                zipfile.ZipFile(raw, "w", zipfile.ZIP_DEFLATED) as archive,
            ):
                archive.writestr(PREDICTIONS, text)
        else:
            write_whole(file, text)
    return list(files)


def _submission(results: Sequence[Result], data: Path) -> str:
    """All of the template's rows. A question with no answer is left empty, never guessed."""
    rows: dict[str, dict[str, Any]] = {
        id: {**row, "answer": ""} for id, row in template_rows(data).items()
    }
    for result in results:
        question = result.question
        name = question.rubric.get("question_id") or rows.get(question.id, {}).get("question_id")
        if name is None:
            raise InputError(f"A submission needs each question's question_id. {_NO_IDS}")
        rows[question.id] = {
            "id": int(question.id),
            "question_id": name,
            "dataset": question.tags["dataset"],
            "answer": result.score.answer or "",
        }
    if empty := [id for id, row in rows.items() if not row["answer"]]:
        notify(f"{len(empty):,} of {len(rows):,} answers are empty: ids {join_names(empty, 5)}.")
    return json.dumps(list(rows.values()), indent=2)


def _report(results: Sequence[Result], model: str) -> str:
    rows = [_reported(result) for result in results]
    correct = sum(row["success"] is True for row in rows)
    settled = all(row["success"] is not None for row in rows)
    summary = {
        "total": len(rows),
        "correct": correct,
        "accuracy": correct / len(rows) if settled else None,
        "model": model,
        "timestamp": datetime.now().strftime("%Y%m%d_%H%M%S"),
    }
    return json.dumps({"summary": summary, "results": rows}, indent=4)


def _reported(result: Result) -> dict[str, Any]:
    question, reply, score = result.question, result.reply, result.score
    row: dict[str, Any] = {
        "id": int(question.id) if question.id.isdigit() else question.id,
        "dataset": question.tags["dataset"],
        "primary_category": question.tags.get("capability", "").capitalize(),
        "question_type": question.tags.get("subtask", ""),
        "question": question.text,
        **question.rubric,
    }
    if question.kind == "choice":
        row["options"] = [f"{a}: {text}" for a, text in zip("ABCD", question.options, strict=True)]
        row["correct_option_letter"] = question.answer
    if reply is None:
        return row | {"prediction": _CRASHES[0], "reason": score.reason, "success": False}
    verdicts = [verdict.details for verdict in result.verdicts.values()]
    said = verdicts[0] if verdicts else json_in(reply.text) or {}
    return row | {
        "prediction": prediction_in(reply.text) if question.kind == "open" else score.answer or "",
        "reason": said.get("reason", ""),
        **({"marks": [verdict["mark"] for verdict in verdicts]} if verdicts else {}),
        "success": None if score.is_pending() else score.credit().value > 0.5,
        "raw_response": reply.text,
    }

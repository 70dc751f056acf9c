"""The authors' scoring rule, and their result files: one JSON array for each task."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from crosslens.benchmarks.base import Result
from crosslens.benchmarks.crossvid.layout import task_named_in, task_of
from crosslens.benchmarks.crossvid.rows import row_id
from crosslens.core import InputError, Question, Reply
from crosslens.core.disk import write_whole
from crosslens.core.errors import join_names
from crosslens.core.files import Row, read_rows
from crosslens.core.score import PENDING
from crosslens.core.values import quote_value
from crosslens.scoring.credit import iou


def strict_credit(question: Question, reply: str) -> float:
    """The raw reply has to equal the stored key, or be two numbers and one comma."""
    key = question.answer
    if question.kind == "interval":
        interval = _strict_interval(reply)
        return iou(interval, cast("list[float]", key)) if interval else 0.0
    written = "->".join(map(str, key)) if isinstance(key, list) else key
    # Rotating the options gives a new key, to which the stored spelling does not apply.
    stored = question.rubric["stored"] if question.rubric.get("for") == written else written
    return float(reply == stored)


def read_replies(path: Path, questions: Sequence[Question]) -> dict[str, Reply]:
    known, tasks = {q.id for q in questions}, {q.task for q in questions}
    if path.is_dir():
        named = {file: task_named_in(file) for file in sorted(path.glob("[!.]*.[jJ][sS][oO][nN]"))}
        files = {file: task for file, task in named.items() if task in tasks}
    else:
        files = {path: task_of(path, tasks)}
    if not tasks.intersection(files.values()):
        raise InputError(
            f"{path} holds no results for {join_names(sorted(tasks))}. A result file has its task "
            "in its name, as CC_result.json does."
        )
    replies: dict[str, Reply] = {}
    places: dict[str, str] = {}
    for file, task in files.items():
        for row in read_rows(file, ("id", "answer")):
            id, reply = f"{task}/{row_id(row)}", Reply(_reply_in(row, task))
            if id not in known:
                raise row.error("id", f"The data has no question {id}. Is it the same data?")
            if replies.setdefault(id, reply) != reply:
                raise row.error("answer", f"{places[id]} has another reply to {id}. Keep one.")
            places[id] = row.where
    return replies


def write_results(path: Path, results: Sequence[Result]) -> list[Path]:
    """`path` is a folder or, for one task, a `.json` file. Failed questions have no row."""
    tasks = list(dict.fromkeys(result.question.task for result in results))
    named_as_file = path.suffix == ".json" or (len(tasks) == 1 and path.suffix[1:].isalpha())
    one_file = named_as_file and not path.is_dir()
    if one_file and len(tasks) > 1:
        raise InputError(f"{join_names(tasks)} each get a file of their own, so give a folder.")
    answered = sorted((result for result in results if result.reply is not None), key=_number)
    tables: dict[Path, list[dict[str, Any]]] = {}
    for task in tasks:
        own = [result for result in answered if result.question.task == task]
        plain = path if one_file else path / f"{task}_result.json"
        tables[plain] = [_row(result) for result in own]
        judges = sorted({judge for result in own for judge in result.verdicts})
        judged = path if one_file else path / f"{task}_score.json"
        for judge in judges:
            suffix = "." + re.sub(r"[^\w.-]+", "_", judge) if len(judges) > 1 else ""
            rows = [_row(result) | _marks(result, judge) for result in own]
            tables[judged.with_stem(judged.stem + suffix)] = rows
    for file, rows in tables.items():
        write_whole(file, json.dumps(rows, indent=4, ensure_ascii=False))
    return list(tables)


def _strict_interval(reply: str) -> list[float] | None:
    try:
        start, stop = map(float, reply.split(","))
    except ValueError:
        return None
    return [start, stop] if math.isfinite(start) and math.isfinite(stop) else None


def _reply_in(row: Row, task: str) -> str:
    if "question" in row or "video" in row or "video A" in row:
        raise InputError(f"{row.where} is a question, whose answer is the key. Give result files.")
    if "answer" not in row:
        raise row.error("answer", "It is missing.")
    answer = row["answer"]
    if task == "FSA" and isinstance(answer, list):
        return ",".join(map(str, answer))
    if answer is not None and not isinstance(answer, str):
        raise row.error("answer", f"{quote_value(answer)} is not a reply's text.")
    return answer or ""


def _number(result: Result) -> int:
    return int(result.question.id.partition("/")[2])


def _row(result: Result) -> dict[str, Any]:
    text = result.reply.text if result.reply else ""
    row, credit = {"id": _number(result), "answer": text}, result.score.credit().authors_rule
    if result.question.kind == "interval":
        return row | {"answer": _strict_interval(text) or text, "iou": credit}
    return row if result.question.kind == "open" else row | {"correct": bool(credit)}


def _marks(result: Result, judge: str) -> dict[str, Any]:
    if judge in result.verdicts:
        marks = dict(result.verdicts[judge].details)
    elif result.score.status in PENDING:
        return {}
    else:  # an empty or refused reply, which no judge is asked about
        marks = dict.fromkeys(("coverage", "correctness"), [False] * int(result.question.weight))
    return marks | {"score": sum(marks["coverage"] + marks["correctness"])}

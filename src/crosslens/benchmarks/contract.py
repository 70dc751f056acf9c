"""Holding a benchmark's code to the core types, where a slip would skew a score."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from string import ascii_uppercase as LETTERS
from typing import SupportsFloat, SupportsIndex

import orjson

from crosslens.benchmarks.base import Benchmark, Published, Result
from crosslens.core import Grade, InputError, Metric, Protocol, Question, Render, Wording
from crosslens.core.errors import BadRows, join_names, unknown
from crosslens.core.files import parse_as
from crosslens.core.hooks import expect, expect_list, guard_hooks
from crosslens.core.values import quote_value
from crosslens.scoring.judges import Case

_SELF_CHECKING = (
    "builtin", "clip_cc", "crossvid", "crossview", "custom", "egocross", "mmsi_video", "table",
)  # fmt: skip
"""These check their rows as they read them, and can name the file and the field. They are listed
so that a benchmark which is new to this package is checked like any other."""

_KEYS = {
    "choice": 'an option\'s capital letter, such as "B"',
    "multi": 'options\' capital letters in order, such as "BD"',
    "order": "a list of the numbers from 1 to n",
    "interval": "a list of a start and a later end",
    "moment": "a number of seconds",
    "count": "a whole number",
    "number": "a number",
    "yes_no": '"yes" or "no"',
}

_HOOKS = {
    "__init__": None,
    "load": expect_list(Question, "a list of Questions"),
    "for_data": expect(Benchmark, "a Benchmark"),
    "settled": expect(Protocol, "a Protocol"),
    "wording": expect(Wording, "a Wording"),
    "side_files": expect_list(PathLike | str, "a list of paths"),
    "render": expect(Render, "a Render"),
    "sample": expect_list(SupportsIndex, "a list of frames' numbers"),
    "prompt": None,  # the planner checks what it returns
    "ideal_reply": expect(str, "text"),
    "case": expect(Case | None, "an Inquiry, a Pair or None"),
    "authors_rule": expect(SupportsFloat | None, "a number or None"),
    "grade": expect(Grade, "a Grade"),
    "metrics": expect_list(Metric, "a list of Metrics"),
    "main_score": expect(str, "a score's name"),
    "published": expect_list(Published, "a list of Published rows"),
    "read_replies": expect(Mapping, "a dict of Replies by id"),
    "write_results": expect_list(PathLike | str, "a list of paths"),
}


def guard_benchmark(kind: type[Benchmark]) -> type[Benchmark]:
    """Have a plug-in's exception, or a value of the wrong type, raise an error that names it."""
    guard_hooks(kind, _HOOKS)
    return kind


def check_questions(benchmark: Benchmark, questions: Sequence[Question]) -> None:
    if _checks_itself(benchmark):
        return
    problems, good = [], []
    for question in questions:
        try:
            _check(
                question, benchmark, f"{benchmark.card.title}'s question {quote_value(question.id)}"
            )
            good.append(question)
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise BadRows(problems, good)


def check_main_score(
    benchmark: Benchmark, protocol: Protocol, questions: Sequence[Question]
) -> None:
    """Refuse a card that names no score, since another would rank the models in its place."""
    if _checks_itself(benchmark):
        return
    card, names = benchmark.card, _name_metrics(benchmark, benchmark.metrics(questions))
    is_whole = not protocol.tasks and set(card.tasks) <= {question.task for question in questions}
    is_usual = is_whole and protocol.settings == benchmark.defaults.settings
    if is_usual and card.main_score not in (*names, "overall"):
        raise InputError(
            f"{card.title}'s `card.main_score`: {unknown('score', card.main_score, names)}"
        )


def check_metrics(
    benchmark: Benchmark, metrics: Sequence[Metric], results: Mapping[str, Result]
) -> None:
    if _checks_itself(benchmark):
        return
    title = benchmark.card.title
    _name_metrics(benchmark, metrics)
    for metric in metrics:
        for id in (id for part in metric.parts for id in part):
            score = results[id].score
            if score.status == "answered" and metric.measure not in score.credits:
                raise InputError(
                    f"{title}'s metric {metric.name!r} needs the measure {metric.measure!r}, but "
                    f"question {id} has credit only in: {join_names(score.credits) or 'none'}. "
                    "Check its `case`, its verdicts and `grade`. The replies are stored."
                )


def _name_metrics(benchmark: Benchmark, metrics: Sequence[Metric]) -> list[str]:
    counts = Counter(metric.name for metric in metrics)
    if repeated := [name for name, n in counts.items() if n > 1]:
        raise InputError(
            f"{benchmark.card.title} has several metrics named {join_names(repeated)}. Rename one."
        )
    return list(counts)


def _checks_itself(benchmark: Benchmark) -> bool:
    module = f"{type(benchmark).__module__}."
    return any(module.startswith(f"crosslens.benchmarks.{name}.") for name in _SELF_CHECKING)


def _check(question: Question, benchmark: Benchmark, where: str) -> None:
    try:
        stored = orjson.loads(orjson.dumps(question))
    except TypeError as error:
        raise InputError(
            f"{where} cannot be stored ({error}). Use only JSON's types, with paths as str."
        ) from error
    # The key has a plainer message below.
    parse_as(Question, stored if question.fault else stored | {"answer": None}, where)
    tasks = benchmark.card.tasks
    if tasks and question.task not in tasks:
        raise InputError(f"{where} has the task {question.task!r}, not one of {join_names(tasks)}.")
    if not 0 < question.weight < math.inf or len(question.options) > len(LETTERS):
        raise InputError(f"{where} needs a weight above 0, and at most {len(LETTERS)} options.")
    if not (question.answer is None or question.fault or _key_fits(question)):
        due = _KEYS.get(question.kind, "text")
        raise InputError(
            f"{where} has the answer {quote_value(question.answer)}. It must be {due}."
        )


def _key_fits(question: Question) -> bool:
    letters = set(LETTERS[: len(question.options) or None])
    match question.kind, question.answer:
        case "choice", str(key):
            return key in letters
        case "multi", str(key):
            return bool(key) and list(key) == sorted(letters.intersection(key))
        case "order", list(key):
            due = range(1, (len(question.options) or len(key)) + 1)
            return len(key) == len(due) and all(number in key for number in due)
        case "interval", [int() | float() as start, int() | float() as end]:
            return start < end
        case ("moment" | "number", int() | float()) | ("yes_no", "yes" | "no"):
            return True
        case ("count", int()) | ("open" | "description", str()):
            return True
    return False

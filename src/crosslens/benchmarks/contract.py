"""Holding a benchmark's code to the core types, where a slip would skew a score."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from string import ascii_uppercase as LETTERS

import orjson

from crosslens.benchmarks import Benchmark, Result
from crosslens.core import InputError, Metric, Protocol, Question
from crosslens.core.errors import BadRows, join_names, unknown
from crosslens.core.files import parse_as
from crosslens.core.values import quote_value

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
    card = benchmark.card
    is_whole = not protocol.tasks and set(card.tasks) <= {question.task for question in questions}
    is_usual = is_whole and protocol.settings == benchmark.defaults.settings
    if _checks_itself(benchmark) or card.main_score == "overall" or not is_usual:
        return
    names = [metric.name for metric in benchmark.metrics(questions)]
    if card.main_score not in names:
        raise InputError(
            f"{card.title}'s `card.main_score`: {unknown('score', card.main_score, names)}"
        )


def check_metrics(
    benchmark: Benchmark, metrics: Sequence[Metric], results: Mapping[str, Result]
) -> None:
    if _checks_itself(benchmark):
        return
    title = benchmark.card.title
    if repeated := [name for name, n in Counter(m.name for m in metrics).items() if n > 1]:
        raise InputError(f"{title} has several metrics named {join_names(repeated)}.")
    for metric in metrics:
        for id in (id for part in metric.parts for id in part):
            score = results[id].score
            if score.status == "answered" and metric.measure not in score.credits:
                raise InputError(
                    f"{title}'s metric {metric.name!r} needs the measure {metric.measure!r}, but "
                    f"question {id} has credit only in: {join_names(score.credits) or 'none'}. "
                    "Check its `case`, its verdicts and `grade`. The replies are stored."
                )


def _checks_itself(benchmark: Benchmark) -> bool:
    module = f"{type(benchmark).__module__}."
    return any(module.startswith(f"crosslens.benchmarks.{name}.") for name in _SELF_CHECKING)


def _check(question: Question, benchmark: Benchmark, where: str) -> None:
    try:
        parse_as(Question, orjson.loads(orjson.dumps(question)), where)
    except TypeError as error:
        raise InputError(f"{where} cannot be stored ({error}). Give paths as str.") from error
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
            return sorted(key) == list(range(1, (len(question.options) or len(key)) + 1))
        case "interval", [start, end]:
            return bool(start < end)
        case ("moment" | "number", int() | float()) | ("yes_no", "yes" | "no"):
            return True
        case ("count", int()) | ("open" | "description", str()):
            return True
    return False

"""`audit`: how far a benchmark can be answered without looking, and which questions are flawed."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from statistics import fmean
from string import ascii_uppercase as LETTERS
from typing import Any

from crosslens.analysis.chance import chance
from crosslens.analysis.learner import Guess, guess_from_text, split_words
from crosslens.core import Footage, Question, QuestionError
from crosslens.core.options import PathLike, ProtocolOptions, Selection
from crosslens.core.values import plain_words
from crosslens.engine import load_job
from crosslens.runs import Job
from crosslens.scoring.statistics import SIGNIFICANCE, Observation, compare_paired

_NUMBER = re.compile(r"(-?\d{1,12}(?:\.\d+)?)\s*[^\d\s]{0,10}")


@dataclass(frozen=True, slots=True)
class Shortcut:
    """What a rule that never sees the video scores, on the `n` questions that it applies to."""

    value: float
    n: int
    beats_chance: bool
    """By more than luck would, allowing for clusters and for all the rules that were tried."""
    answer: str | None = None
    """For the best fixed answer, which one it is."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskAudit:
    n: int
    chance: float | None
    best_fixed: Shortcut | None
    longest: Shortcut | None
    most_alike: Shortcut | None
    learner: Shortcut | None
    """A guesser that is trained on all the text of the other groups' questions."""
    twin_options: int
    duplicates: int
    """Questions that repeat an earlier one."""


@dataclass(frozen=True, slots=True)
class Twins:
    id: str
    letters: str
    """The options that have a twin."""


@dataclass(frozen=True, slots=True)
class Duplicates:
    """One question about the same footage, asked several times in any order of its options."""

    ids: Sequence[str]
    keys_disagree: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Audit:
    benchmark: str
    tasks: Mapping[str, TaskAudit]
    overall: TaskAudit
    twin_options: Sequence[Twins]
    duplicates: Sequence[Duplicates]
    withheld: int
    """Questions with no key, which the shortcuts leave out."""


def audit(benchmark: str, *, data: PathLike, **options: Any) -> Audit:
    """Find the shortcuts and flaws in a benchmark's questions. No model or video is needed.

    Args:
        benchmark: A name that `list_benchmarks` gives, or the path of a benchmark.toml.
        data: The benchmark's folder, or a file of your own questions.
        **options: Any field of `Selection`, such as `tasks` or `limit`.
    """
    job = load_job(benchmark, data, ProtocolOptions(**vars(Selection.parse(options))))
    questions = [question for question in job.questions if not question.fault]
    twins = [Twins(q.id, _twin_letters(q)) for q in questions if q.has_twin_options]
    duplicates = _duplicates(job, questions)
    twinned = {found.id for found in twins}
    repeats = {id for found in duplicates for id in found.ids[1:]}
    longest, most_alike = _credits(questions, _lengths), _credits(questions, _likeness)
    by_task: dict[str, list[Question]] = defaultdict(list)
    for question in questions:
        by_task[question.task].append(question)
    guesses = guess_from_text(questions)
    tests = 4 * (len(by_task) + 1)

    def audited(members: Sequence[Question]) -> TaskAudit:
        levels = [level for question in members if (level := chance(question)) is not None]
        return TaskAudit(
            n=len(members),
            chance=fmean(levels) if levels else None,
            best_fixed=_best_fixed(members, tests),
            longest=_shortcut(members, longest, tests),
            most_alike=_shortcut(members, most_alike, tests),
            learner=_learner(members, guesses, tests),
            twin_options=sum(question.id in twinned for question in members),
            duplicates=sum(question.id in repeats for question in members),
        )

    return Audit(
        benchmark=job.name,
        tasks={task: audited(members) for task, members in by_task.items()},
        overall=audited(questions),
        twin_options=twins,
        duplicates=duplicates,
        withheld=sum(question.answer is None for question in questions),
    )


def _twin_letters(question: Question) -> str:
    texts = [plain_words(option) for option in question.options]
    return "".join(at for at, text in zip(LETTERS, texts, strict=False) if texts.count(text) > 1)


def _best_fixed(questions: Sequence[Question], tests: int) -> Shortcut | None:
    keyed = [q for q in questions if q.answer is not None and chance(q) is not None]
    keyed = keyed or [q for q in questions if q.answer is not None and q.kind == "count"]
    if not keyed:
        return None
    keys = {question.id: _spelt_key(question) for question in keyed}
    counts = Counter(keys.values())
    best = min(counts, key=lambda key: (-counts[key], key))
    credits = {id: float(key == best) for id, key in keys.items()}
    # It was picked after looking, so it is as many tests as there were answers to pick from.
    found = _shortcut(keyed, credits, tests * len(counts))
    return found and replace(found, answer=best)


def _learner(
    questions: Sequence[Question], guesses: Mapping[str, Guess], tests: int
) -> Shortcut | None:
    """Counts have no chance level, so they stay out of a total that has choices in it."""
    guessed = [question for question in questions if question.id in guesses]
    guessed = [question for question in guessed if question.kind == "choice"] or guessed
    credits = {id: guess.credit for id, guess in guesses.items()}
    return _shortcut(guessed, credits, tests, lambda question: guesses[question.id].baseline)


def _spelt_key(question: Question) -> str:
    key = question.answer
    return "->".join(map(str, key)) if isinstance(key, list) else str(key)


def _shortcut(
    questions: Sequence[Question],
    credits: Mapping[str, float],
    tests: int,
    baseline: Callable[[Question], float | None] = chance,
) -> Shortcut | None:
    if not (covered := [question for question in questions if question.id in credits]):
        return None
    earned = [Observation(credits[q.id], 1, q.cluster) for q in covered]
    levels = (credits[q.id] if (level := baseline(q)) is None else level for q in covered)
    guessed = [Observation(level, 1, q.cluster) for level, q in zip(levels, covered, strict=True)]
    gain = compare_paired([guessed], [earned])
    beats_chance = gain.value > 0 and gain.p / 2 * tests < SIGNIFICANCE
    return Shortcut(fmean(seen.value for seen in earned), len(covered), beats_chance)


def _credits(
    questions: Sequence[Question], rate: Callable[[Sequence[str]], Sequence[float]]
) -> dict[str, float]:
    """The credit for choosing the option rated highest, shared evenly in a tie."""
    credits = {}
    for question in questions:
        if question.kind == "choice" and question.options and question.answer is not None:
            ratings = rate(question.options)
            highest = max(ratings) - 1e-9
            tied = [at for at, rating in zip(LETTERS, ratings, strict=False) if rating >= highest]
            credits[question.id] = (question.answer in tied) / len(tied)
    return credits


def _lengths(options: Sequence[str]) -> list[float]:
    return [len(option.strip()) for option in options]


def _likeness(options: Sequence[str]) -> list[float]:
    """Distractors made by changing the right answer a little leave it in their midst.

    Numbers are alike by distance, and texts by their share of common words and word pairs.
    """
    matches = [_NUMBER.fullmatch(option.strip()) for option in options]
    if all(matches):
        numbers = [float(match[1]) for match in matches if match]
        return [-sum(abs(number - other) for other in numbers) for number in numbers]
    worded = [split_words(option) for option in options]
    terms = [{*words, *pairwise(["", *words, ""])} for words in worded]
    likeness = [0.0] * len(options)
    for one, other in combinations(range(len(options)), 2):
        common = len(terms[one] & terms[other])
        share = common / (len(terms[one]) + len(terms[other]) - common)
        likeness[one] += share
        likeness[other] += share
    return likeness


def _duplicates(job: Job, questions: Sequence[Question]) -> list[Duplicates]:
    def surface(question: Question) -> object:
        footage = tuple((view.video, view.spans) for view in question.views), question.references
        return plain_words(question.text), frozenset(map(plain_words, question.options)), footage

    def in_full(question: Question) -> object:
        # Some benchmarks keep part of a question in its details, such as the objects that it marks.
        ordered = replace(question, options=tuple(sorted(question.options, key=plain_words)))
        try:
            parts = job.benchmark.prompt(ordered, Footage(), job.wording).parts
        except QuestionError:  # too little of it is known to call it a duplicate
            return question.id
        return tuple(plain_words(part) for part in parts if isinstance(part, str))

    sets = [same for alike in _repeated(questions, surface) for same in _repeated(alike, in_full)]
    return [
        Duplicates([q.id for q in same], len({_key_text(q) for q in same} - {None}) > 1)
        for same in sets
    ]


def _repeated(
    questions: Sequence[Question], identity: Callable[[Question], object]
) -> list[list[Question]]:
    sets: dict[object, list[Question]] = defaultdict(list)
    for question in questions:
        sets[identity(question)].append(question)
    return [same for same in sets.values() if len(same) > 1]


def _key_text(question: Question) -> object:
    """The key in a form that does not depend on the order of the options."""
    key, options = question.answer, [plain_words(option) for option in question.options]
    if key is None:
        return None
    if question.kind in ("choice", "multi") and options:
        return frozenset(text for at, text in zip(LETTERS, options, strict=False) if at in str(key))
    if question.kind == "order" and options and isinstance(key, list):
        return tuple(options[int(at) - 1] for at in key)
    return plain_words(str(key))

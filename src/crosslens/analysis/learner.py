"""A guesser that learns from all the text that a model gets, and never sees a frame.

It is a softmax over a question's answers. An answer's score adds up weights for its own words and
letter, and for each pairing of those with a word of the question, a camera's name or the excerpt's
length. Each question is answered by a guesser that was trained on other groups of questions.
"""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crosslens.core import Question

_WORD = re.compile(r"[\u3040-\u9fff]|\w+")
_ITEM = re.compile(r"\((\d)\)([^(]*)")
_FOLDS = 8
_LEAST_QUESTIONS = 20
_MOST_TRAINED = 1000
_MOST_CONTEXT, _MOST_TERMS, _MOST_COUNTS = 48, 16, 12
_STEPS = 40

Ids = NDArray[np.int64]


class Guess(NamedTuple):
    credit: float
    baseline: float
    """What guessing earns without the text: a uniform guess, or the commonest count elsewhere."""


class _Example(NamedTuple):
    id: str
    fold: int
    features: list[Ids]
    """There is one array for each answer."""
    key: int | None
    """A rare count is not among the answers."""


def guess_from_text(questions: Sequence[Question]) -> dict[str, Guess]:
    """Return, by id, how it does on choices and counts. Each task is learnt apart, and one with
    too few questions, or with a single group of them, is left out."""
    tasks = defaultdict(list)
    for question in questions:
        is_choice = question.kind == "choice" and question.options
        if question.answer is not None and (is_choice or question.kind == "count"):
            tasks[question.task, question.kind].append(question)
    guesses: dict[str, Guess] = {}
    for (_, kind), members in tasks.items():
        if len(members) >= _LEAST_QUESTIONS and len({q.cluster for q in members}) > 1:
            guesses |= _cross_validate(_make_examples(members), is_count=kind == "count")
    return guesses


def _make_examples(questions: Sequence[Question]) -> list[_Example]:
    clusters = Counter(question.cluster for question in questions).most_common()
    folds = {cluster: place % _FOLDS for place, (cluster, _) in enumerate(clusters)}
    counts = [key for key, _ in Counter(str(q.answer) for q in questions).most_common(_MOST_COUNTS)]
    contexts = [_context(question) for question in questions]
    spread = Counter(term for context in contexts for term in context)
    examples = []
    for question, context in zip(questions, contexts, strict=True):
        # What one question has teaches nothing about another, and what all have is the constant.
        telling = [term for term in context if 1 < spread[term] < len(questions)]
        known = _hash(["", *sorted(telling, key=lambda term: -spread[term])[:_MOST_CONTEXT]])
        is_count = question.kind == "count"
        keys = counts if is_count else list(LETTERS[: len(question.options)])
        terms = [[count] for count in counts] if is_count else _option_terms(question)
        features = [np.add.outer(known << 31, _hash(own)).ravel() for own in terms]
        key = keys.index(str(question.answer)) if str(question.answer) in keys else None
        examples.append(_Example(question.id, folds[question.cluster], features, key))
    return examples


def _context(question: Question) -> list[str]:
    """Return what a prompt says besides the options: words, cameras' names and frames' times."""
    terms = split_words(question.text) + [f"view {view.name}" for view in question.views]
    terms.append(f"{len(question.views)} views")
    for span in (span for view in question.views[:1] for span in view.spans[:1]):
        terms.append(f"from {round(math.log2(1 + span.start_seconds))}")
        if span.stop_seconds:
            terms.append(f"for {round(2 * math.log2(span.stop_seconds - span.start_seconds))}")
    return list(dict.fromkeys(terms))


def _option_terms(question: Question) -> list[list[str]]:
    asked = set(split_words(question.text))
    worded = [split_words(option) for option in question.options]
    items = {number: split_words(text) for number, text in _ITEM.findall(question.text)}
    pairs = [{*words, *pairwise(words)} for words in worded]
    measures = {
        "length": [len(option) for option in question.options],
        "echo": [len(asked.intersection(words)) for words in worded],
        "likeness": [sum(len(own & other) for other in pairs) - len(own) for own in pairs],
    }
    found = []
    for at, (option, words) in enumerate(zip(question.options, worded, strict=True)):
        terms = [f"letter {at}", f"whole {option}", *list(dict.fromkeys(words))[-_MOST_TERMS:]]
        terms += (f"{name} {sum(v < own[at] for v in own)}" for name, own in measures.items())
        # An order such as "(2), then (1)" says which of the question's items comes before which.
        named = [items[number] for number, _ in _ITEM.findall(option) if number in items]
        for earlier, later in combinations(named, 2):
            terms += (f"{word} earlier" for word in earlier if word not in later)
            terms += (f"{word} later" for word in later if word not in earlier)
        found.append(terms)
    return found


def _cross_validate(examples: Sequence[_Example], is_count: bool) -> dict[str, Guess]:
    from scipy.sparse import csr_array

    rows = [features for example in examples for features in example.features]
    ids, columns = np.unique(np.concatenate(rows), return_inverse=True)
    starts = np.cumsum([0, *map(len, rows)])
    matrix = csr_array((np.ones(len(columns)), columns, starts), (len(rows), len(ids)))
    matrix = matrix[:, np.bincount(columns) > 1]
    sizes = np.array([len(example.features) for example in examples])
    firsts, guesses = np.cumsum(sizes) - sizes, {}
    for fold in sorted({example.fold for example in examples}):
        keyed = [(n, e.key) for n, e in enumerate(examples) if e.fold != fold and e.key is not None]
        if not keyed:
            continue
        trained, keys = np.array(keyed[:: math.ceil(len(keyed) / _MOST_TRAINED)]).T
        own = np.concatenate([np.arange(firsts[n], firsts[n] + sizes[n]) for n in trained])
        scores = matrix @ _fit(matrix[own], sizes[trained], keys)
        commonest = np.bincount(keys).argmax()
        for example, first, size in zip(examples, firsts, sizes, strict=True):
            if example.fold == fold:
                best = scores[first : first + size] >= scores[first : first + size].max() - 1e-9
                credit = 0.0 if example.key is None else float(best[example.key] / best.sum())
                baseline = float(example.key == commonest) if is_count else 1 / int(size)
                guesses[example.id] = Guess(credit, baseline)
    return guesses


def _fit(matrix: Any, sizes: Ids, keys: Ids) -> NDArray[np.float64]:
    """Return the weights under which the keys are likeliest, held small by a ridge penalty."""
    from scipy.optimize import minimize

    firsts = np.cumsum(sizes) - sizes
    weights, used = np.zeros(matrix.shape[1]), np.unique(matrix.indices)
    matrix, penalty = matrix[:, used], max(matrix.nnz / matrix.shape[0] / 20, 1)

    def loss(trial: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores = matrix @ trial
        scores -= np.repeat(np.maximum.reduceat(scores, firsts), sizes)
        totals = np.add.reduceat(np.exp(scores), firsts)
        errors = np.exp(scores) / np.repeat(totals, sizes)
        errors[firsts + keys] -= 1
        value = np.log(totals).sum() - scores[firsts + keys].sum() + penalty * trial @ trial / 2
        return value, matrix.T @ errors + penalty * trial

    if len(used):
        options = {"maxiter": _STEPS, "ftol": 1e-5}
        weights[used] = minimize(
            loss, weights[used], jac=True, method="L-BFGS-B", options=options
        ).x
    return weights


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _hash(terms: Iterable[str]) -> Ids:
    return np.array([zlib.crc32(term.encode(errors="replace")) >> 1 for term in terms], np.int64)

"""Candidates' scores on the validation questions. It is never given a held-out one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TypeVar

from crosslens.adaptation.candidates import Candidate
from crosslens.benchmarks import Result
from crosslens.core import Question, StopError
from crosslens.core.progress import notify
from crosslens.core.wording import escape_braces
from crosslens.runs import Job

Item = TypeVar("Item")


class Search:
    """A scope's context reaches only its own questions, so one run tries a text for every scope."""

    def __init__(
        self,
        job: Job,
        scope_of: Callable[[Question], str | None],
        ask: Callable[[str, Job], Sequence[Result]],
    ) -> None:
        self._job, self._scope_of, self._ask = job, scope_of, ask
        self.scopes = [scope for scope in dict.fromkeys(map(scope_of, job.questions)) if scope]
        self._tried: list[tuple[Candidate, dict[str, Result]]] = []

    def begin(self) -> None:
        """Score the prompt as it is, which a candidate has to beat."""
        self._score(Candidate("none", dict.fromkeys(self.scopes, "")))

    def attempt(self, candidate: Candidate) -> None:
        texts = {
            scope: text
            for scope, text in candidate.texts.items()
            if text and all(text != earlier.texts.get(scope) for earlier, _ in self._tried)
        }
        if texts:
            self._score(replace(candidate, texts=texts))

    def by_scope(
        self, items: Iterable[Item], question: Callable[[Item], Question]
    ) -> dict[str, list[Item]]:
        found: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            if (scope := self._scope_of(question(item))) and scope in self.scopes:
                found[scope].append(item)
        return found

    def best(self, scope: str) -> Candidate:
        """A tie goes to the earlier one."""
        return max(self._scores(scope), key=lambda scored: scored[1])[0]

    def scores_of_notes(self, scope: str) -> dict[str, float]:
        return {c.texts[scope]: score for c, score in self._scores(scope) if c.is_proposed}

    def rows(self) -> Iterator[dict[str, object]]:
        """Each try's score, with the plain prompt's results in the scopes that it left alone."""
        for number, (candidate, results) in enumerate(self._tried):
            whole = _mean((self._tried[0][1] | results).values())
            row = {"try": number, "candidate": candidate.name, "validation": whole}
            for scope in candidate.texts:
                row[f"in {scope}"] = next(s for c, s in self._scores(scope) if c is candidate)
            yield row

    def _score(self, candidate: Candidate) -> None:
        questions = [q for q in self._job.questions if self._scope_of(q) in candidate.texts]
        job = with_templates(self._job, context_templates(self._job, candidate.texts))
        job = job.with_questions(questions)
        name = f"tries/{job.protocol.prompts[-8:]}-{job.protocol.data[:8]}"
        results = self._ask(name, job)
        pending = [result for result in results if result.score.is_pending()]
        if len(pending) == len(results):
            raise StopError(f"No validation question could be scored. {pending[0].score.reason}")
        self._tried.append((candidate, {result.question.id: result for result in results}))
        unscored = f", {len(pending):,} not scored" if pending else ""
        notify(f"Validation with {candidate.name}: {_mean(results):.1%}{unscored}.")

    def _scores(self, scope: str) -> list[tuple[Candidate, float]]:
        """Over the questions that every try could score, so that an outage picks no winner."""
        tried = [(c, results) for c, results in self._tried if scope in c.texts]
        ids = [
            question.id
            for question in self._job.questions
            if self._scope_of(question) == scope
            and not any(results[question.id].score.is_pending() for _, results in tried)
        ]
        return [(c, _mean(results[id] for id in ids)) for c, results in tried]


def context_templates(job: Job, texts: Mapping[str, str]) -> dict[str, str]:
    """Each text as a template, after whatever context the job already has for its scope."""
    templates = {}
    for scope, text in texts.items():
        if text:
            earlier = job.wording.templates.get(name := f"context.{scope}", "")
            templates[name] = f"{earlier}\n\n{escape_braces(text)}".strip()
    return templates


def with_templates(job: Job, templates: Mapping[str, str]) -> Job:
    return job.with_wording(job.wording.replaced(templates, "user")) if templates else job


def _mean(results: Iterable[Result]) -> float:
    scored = [result for result in results if not result.score.is_pending()]
    credits = [result.score.credit().value for result in scored]
    weights = [result.question.weight * result.question.stands_for for result in scored]
    return fmean(credits, weights) if scored else 0.0

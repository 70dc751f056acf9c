"""Questions to learn from and questions to be measured on, with no footage on both sides."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from crosslens.benchmarks import BenchmarkLike
from crosslens.core import InputError, Question, digest
from crosslens.core.errors import join_names, unknown
from crosslens.core.links import link_questions
from crosslens.core.options import PathLike, ProtocolOptions
from crosslens.core.progress import notify
from crosslens.engine import load_job
from crosslens.runs import Job, Marker

TEST_SHARE = 0.3

_SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "held-out", "holdout"), "test"),
}
_AFTER_SPLITTING = ("limit", "blind", "view", "drop_view", "rotate")

Linked = list[Question]
"""Questions that are connected by shared footage or a shared group, and so stay together."""


@dataclass(frozen=True, slots=True)
class Part:
    """Some of a job's questions, before any ablation."""

    whole: Job
    questions: Sequence[Question]

    def job(self, **changes: Any) -> Job:
        """As they are to be asked. Less than all of the data makes a run a subset."""
        protocol = replace(self.whole.protocol, **changes)
        if len(self.questions) < len(self.whole.questions):
            protocol = replace(protocol, limit=protocol.limit or len(self.questions))
        return self.whole.select(protocol, self.questions)


@dataclass(frozen=True, slots=True)
class Split:
    train: Part
    held_out: Part
    validation: Sequence[Question]
    """Those that the data names so. They are in neither part."""
    marker: Marker
    seed: int

    def for_choosing(self) -> tuple[Part, Part]:
        """The training questions, and validation questions to choose among candidates with."""
        train, validation = self.train.questions, self.validation
        if not validation:
            sets = linked_sets(train, self.marker)
            if len(sets) < 2:
                raise InputError(_too_connected("training questions", "validation"))
            train, validation = _without(train, drawn := _draw(sets, TEST_SHARE, self.seed)), drawn
        return Part(self.train.whole, train), Part(self.train.whole, validation)


def load_split(
    benchmark: str, data: PathLike, options: ProtocolOptions, test_share: float | None
) -> Split:
    """The split that the data names, or with `test_share` or no names one drawn by footage."""
    if test_share is not None and not 0 < test_share < 1:
        raise InputError(f"--test-share must be between 0 and 1, not {test_share:g}.")
    job = _plain_job(benchmark, data, options)
    marker, card, seed = Marker(job.published_as), job.benchmark.card, options.seed
    names_its_set = card.training.keys() & map(str.lower, options.settings)
    asks_for_tests = test_share is not None and names_its_set
    if not asks_for_tests and (training := _training_job(job, options)):
        if test_share is None and (tests := _usable(job.questions)):
            return Split(Part(training, training.questions), Part(job, tests), (), marker, seed)
        notify("Holding out part of the training set. The test questions are not used.")
        job = training
    questions = _usable(job.questions)
    if not questions:
        raise InputError(f"No question in {data} has its answer, so there is nothing to learn.")
    if left_out := len(job.questions) - len(questions):
        notify(f"{left_out:,} questions are left out, since they have no answer or are faulty.")

    sets = linked_sets(questions, marker)
    if not card.is_own and not any(_side(question) == "train" for question in questions):
        if test_share is None:
            raise InputError(
                f"These are {card.title}'s test questions, and a model that is fitted to them can "
                "no longer be compared on it. To use some of them anyway and be measured on the "
                "rest, pass --test-share 0.3."
            )
        notify(f"Learning from {card.title}'s test questions. Its licence: {card.licence}")
    validation, held_out = ([], []) if test_share else _named(sets)
    if not held_out:
        unnamed = [linked for linked in sets if test_share or not any(map(_side, linked))]
        if len(sets) < 2:
            raise InputError(_too_connected("questions", "testing"))
        held_out = _draw(unnamed if len(unnamed) > 1 else sets, test_share or TEST_SHARE, seed)
    train = _without(questions, [*validation, *held_out])
    if not train:
        raise InputError(
            'No question is in the split "train". Name some so, or pass --test-share 0.3 to '
            "ignore the names and split by footage."
        )
    held_out = _without(questions, [*validation, *train])  # in the order of the file
    return Split(Part(job, train), Part(job, held_out), validation, marker, seed)


def linked_sets(questions: Sequence[Question], marker: Marker) -> list[Linked]:
    """A copy of a video is the same footage, and so are two frame lists that share a frame."""

    def ties(question: Question) -> set[str]:
        paths = (path for view in question.views for path in view.video.images or [view.video.path])
        return {f"group {question.cluster}", *paths, *marker.footage(question)}

    return [sorted(found, key=lambda q: q.id) for found in link_questions(questions, ties)]


def _plain_job(benchmark: BenchmarkLike, data: PathLike, options: ProtocolOptions) -> Job:
    """With every question as it was loaded, so that no limit or ablation changes the split."""
    plain = {name: getattr(ProtocolOptions(), name) for name in _AFTER_SPLITTING}
    job = load_job(benchmark, data, replace(options, **plain))
    later = {name: getattr(options, name) for name in _AFTER_SPLITTING}
    later["seed"] = options.seed if options.limit else None
    return replace(job, protocol=replace(job.protocol, **later))


def _training_job(job: Job, options: ProtocolOptions) -> Job | None:
    """The benchmark's own training set, if the data has one besides the job's questions."""
    settings = job.benchmark.card.training
    if settings.items() <= job.protocol.settings.items():
        return None
    wanted = {**job.protocol.settings, **settings}
    try:
        job.benchmark.settled(job.data, replace(job.protocol, settings=wanted))
    except InputError:  # the data does not hold it
        return None
    return _plain_job(job.benchmark, job.data, replace(options, settings=wanted))


def _usable(questions: Sequence[Question]) -> list[Question]:
    return [q for q in questions if q.answer is not None and not q.fault]


def _side(question: Question) -> str | None:
    name = question.tags.get("split", "").strip().casefold().replace("_", "-").replace(" ", "-")
    if name and name not in _SIDES:
        raise unknown(f"split of question {question.id}:", name, ("train", "validation", "test"))
    return _SIDES.get(name)


def _named(sets: Sequence[Linked]) -> tuple[list[Question], list[Question]]:
    """The validation and the test questions. One with no name goes where its footage goes."""
    sides: dict[str | None, list[Question]] = defaultdict(list)
    leaks = []
    for linked in sets:
        named = {side: question.id for question in linked if (side := _side(question))}
        if len(named) > 1:
            leaks.append(" and ".join(f"{id} ({side})" for side, id in sorted(named.items())))
        sides[next(iter(named), None)] += linked
    if leaks:
        raise InputError(
            f"The named splits share videos or groups, directly or through other questions: "
            f"{join_names(leaks, 3)}. A gain could then be memory of the footage. Give such "
            "questions one split, or pass --test-share 0.3 to ignore the names and split by "
            "footage."
        )
    return (sides["validation"], sides["test"]) if sides["test"] else ([], sides["validation"])


def _draw(sets: Sequence[Linked], share: float, seed: int) -> list[Question]:
    """About `share` of each domain's questions, in whole sets, and never all of them."""
    domains: dict[str, list[Linked]] = defaultdict(list)
    for linked in sets:
        ((domain, _),) = Counter(q.tags.get("domain", "") for q in linked).most_common(1)
        domains[domain].append(linked)
    strata = [members for members in domains.values() if len(members) > 1]
    lone = [members[0] for members in domains.values() if len(members) == 1]
    drawn: list[Question] = []
    for stratum in strata + ([lone] if len(lone) > 1 else []):
        wanted = share * sum(map(len, stratum))
        taken: list[Linked] = []
        size = 0
        for linked in sorted(stratum, key=lambda linked: digest(seed, linked[0].id)):
            if size + len(linked) / 2 <= wanted and len(taken) < len(stratum) - 1:
                taken.append(linked)
                size += len(linked)
        drawn += [question for linked in taken or [min(stratum, key=len)] for question in linked]
    return drawn


def _without(questions: Sequence[Question], others: Sequence[Question]) -> list[Question]:
    ids = {question.id for question in others}
    return [question for question in questions if question.id not in ids]


def _too_connected(what: str, purpose: str) -> str:
    return (
        f"All of the {what} are connected by shared videos or groups, so none can be held out "
        f"for {purpose}. Add questions on other footage."
    )

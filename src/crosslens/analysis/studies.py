"""The questions that `diagnose` asks of a model, each answered by ablated runs."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from string import ascii_uppercase as LETTERS
from typing import Any

from crosslens.analysis.chance import chance
from crosslens.benchmarks import Result
from crosslens.core import MAIN, Credit, Question, Score
from crosslens.core.ablations import can_rotate, position_of
from crosslens.engine import DEFAULT_SCORER
from crosslens.runs import Job, circular
from crosslens.scoring.statistics import SIGNIFICANCE, Observation, compare_paired


@dataclass(frozen=True, slots=True)
class Trial:
    """The same questions without something and with it."""

    name: str
    without: Sequence[Result]
    with_it: Sequence[Result]
    helps: str
    hurts: str
    """The verdicts for a clear gain and a clear loss."""
    remark: str = ""
    is_detail: bool = False
    """One of a series, such as a row for each view."""
    matters: bool = False
    """Other evidence than the scores has shown an effect."""
    best_of: int = 1
    """`without` is the best of so many, which makes a loss that much likelier by luck."""


@dataclass(frozen=True, slots=True)
class Lab:
    """What a study works with."""

    job: Job
    """The sample, asked plainly."""
    plain: Sequence[Result]
    ask: Callable[[str, Job], Sequence[Result]]
    """Runs a job in the folder of that name."""
    scorer: str | None
    with_cues: Job

    def varied(self, folder: str, **changes: Any) -> Sequence[Result]:
        protocol = replace(self.job.protocol, **changes)
        job = replace(self.job, sampler=None) if "sampler" in changes else self.job
        return self.ask(folder, job.select(protocol, job.questions))


class NotApplicable(Exception):
    """The sample has nothing for a study to vary. The message says why."""


def skill(lab: Lab) -> Iterator[Trial]:
    guesses = [
        replace(result, score=Score("answered", credits={MAIN: Credit(level, level)}))
        for result in lab.plain
        if (level := chance(result.question)) is not None
    ]
    if guesses:
        yield Trial("the model", guesses, lab.plain, "beats chance", "below chance")


def video(lab: Lab) -> Iterator[Trial]:
    blind = lab.varied("blind", blind=True)
    yield Trial("the video", blind, lab.plain, "uses the video", "better blind")


def cameras(lab: Lab) -> Iterator[Trial]:
    """All views against the best single one, so a model that watches one camera gains nothing."""
    views, ids = _views(lab.job.questions)
    alone = {
        view: {r.question.id: r for r in lab.varied(f"view-{number}", view=view)}
        for number, view in enumerate(views, 1)
    }
    anyone = {id: r for results in reversed(alone.values()) for id, r in results.items()}
    # A question that lacks a view stands in with its first, so that all are rated on the same set.
    whole = {view: [results.get(id) or anyone[id] for id in ids] for view, results in alone.items()}
    best = max(whole, key=lambda view: sum(result.score.credit().value for result in whole[view]))
    yield Trial(
        "the extra cameras",
        whole[best],
        lab.plain,
        "uses several cameras",
        "better with one camera",
        f"The best one alone is {_called(best)}.",
        best_of=len(views),
    )
    for view, results in alone.items():
        yield Trial(
            f"all but {_called(view)}",
            [results[id] for id in ids if id in results],
            lab.plain,
            "needs the others",
            "better without the others",
            is_detail=True,
        )


def drop(lab: Lab) -> Iterator[Trial]:
    views, ids = _views(lab.job.questions)
    several = set(ids)
    for number, view in enumerate(views, 1):
        results = lab.varied(f"drop-view-{number}", drop_view=view)
        yield Trial(
            _called(view),
            [result for result in results if result.question.id in several],
            lab.plain,
            "needs it",
            "better without it",
            is_detail=True,
        )


def order(lab: Lab) -> Iterator[Trial]:
    """The plain score against circular accuracy: what having to be right in one order only adds."""
    if not (ids := {question.id for question in lab.job.questions if can_rotate(question)}):
        raise NotApplicable("no sampled question has options that can be rotated")
    turns = lab.varied("rotate", rotate=True)
    turns = [turn for turn in turns if (turn.question.copy_of or turn.question.id) in ids]
    verdict, favourite = "depends on the order", _favourite(turns)
    trial = Trial("the option order", circular(turns), lab.plain, verdict, verdict, favourite)
    yield replace(trial, matters=bool(favourite))


def think(lab: Lab) -> Iterator[Trial]:
    if lab.job.protocol.think:
        raise NotApplicable("--think already applies to every run")
    yield _addition("chain of thought", lab.plain, lab.varied("think", think=True))


def frames(lab: Lab) -> Iterator[Trial]:
    if (budget := lab.job.protocol.frames) is None:
        raise NotApplicable("every frame is shown, so name a budget with --frames")
    # Some benchmarks share the budget between views, and each view needs a frame.
    if budget // 2 >= max(len(question.views) for question in lab.job.questions):
        half = lab.varied(f"frames-{budget // 2}", frames=budget // 2)
        yield _addition(f"{budget} frames over {budget // 2}", half, lab.plain)
    double = lab.varied(f"frames-{2 * budget}", frames=2 * budget)
    yield _addition(f"{2 * budget} frames over {budget}", lab.plain, double)


def sampling(name: str) -> Callable[[Lab], Iterator[Trial]]:
    def study(lab: Lab) -> Iterator[Trial]:
        if (usual := lab.job.protocol.sampler) == name:
            raise NotApplicable(f"--sampler {name} already applies to every run")
        scorer = (lab.scorer or DEFAULT_SCORER) if name == "aks" else None
        results = lab.varied(name, sampler=name, scorer=scorer)
        yield _addition(f"{name} over {usual}", lab.plain, results)

    return study


def cues(lab: Lab) -> Iterator[Trial]:
    yield _addition("3D cues", lab.plain, lab.ask("cues", lab.with_cues))


STUDIES: Mapping[str, Callable[[Lab], Iterator[Trial]]] = {
    "video": video,
    "cameras": cameras,
    "order": order,
    "drop": drop,
    "think": think,
    "frames": frames,
    **{name: sampling(name) for name in ("consecutive", "stitched", "aks")},
    "cues": cues,
}


def _addition(name: str, without: Sequence[Result], with_it: Sequence[Result]) -> Trial:
    return Trial(name, without, with_it, "helps", "hurts")


def _called(view: str) -> str:
    return f"view {view}" if view.isdecimal() else view


def _views(questions: Sequence[Question]) -> tuple[list[str], list[str]]:
    """How to name the views, and the ids of the questions that have several.

    The cameras of one rig go by name, wherever a question lists them. Others go by number.
    """
    if not (several := [question for question in questions if len(question.views) > 1]):
        raise NotApplicable("no sampled question has more than one view")
    most = max(len(question.views) for question in several)
    names = Counter(view.name for question in several for view in question.views)
    by_number = [str(number) for number in range(1, most + 1)]
    numbers_work = all(position_of("1", question) == 0 for question in several)
    is_rig = len(names) == most or not numbers_work
    return list(names) if is_rig else by_number, [question.id for question in several]


def _favourite(turns: Sequence[Result]) -> str:
    """Over all rotations, a model that goes by what the options say picks each letter alike."""
    answered = [t for t in turns if t.question.kind == "choice" and t.score.status == "answered"]
    letters = Counter(str(turn.score.answer) for turn in answered)
    if not letters:
        return ""

    def evidence(letter: str) -> tuple[list[Observation], list[Observation]]:
        offering = [t for t in answered if LETTERS.index(letter) < len(t.question.options)]
        even = [Observation(1 / len(t.question.options), 1, t.question.cluster) for t in offering]
        picked = [Observation(t.score.answer == letter, 1, t.question.cluster) for t in offering]
        return even, picked

    even, picked = evidence(letter := letters.most_common(1)[0][0])
    excess = compare_paired([even], [picked])
    if excess.value <= 0 or excess.p * max(len(t.question.options) for t in turns) >= SIGNIFICANCE:
        return ""
    share, fair = (fmean(seen.value for seen in side) for side in (picked, even))
    return f"It picks {letter} {share:.0%} of the time, where {fair:.0%} would be even."

"""Have judges decide a run's free-text replies. No verdict is paid for twice."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from crosslens.core import (
    Embedding,
    InputError,
    Question,
    QuestionError,
    Reply,
    Usage,
)
from crosslens.core.errors import join_names
from crosslens.core.options import JudgeOptions, PathLike, ServerOptions
from crosslens.core.progress import notify, progress
from crosslens.core.threads import concurrently
from crosslens.models import Call, Gateway, Provider, find_provider, locate_helper
from crosslens.models.embeddings import (
    ALL_PRESETS,
    PRESETS,
    Access,
    embed_once,
    expand_judges,
    is_embedder,
    open_embedder,
    refuse_wrong_libraries,
)
from crosslens.runs import DueCase, Job, Ruling, RunFolder, find_case, select_current
from crosslens.scoring.credit import FREE_TEXT
from crosslens.scoring.judges import Case, Inquiry, Pair, decide

if TYPE_CHECKING:
    from crosslens.scoring.similarity import TextPair


Item = TypeVar("Item")


class Judge(Protocol):
    """Making one checks its name, key and packages, so that a run fails before it is paid for."""

    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str | None:
        """What stands behind the name, where that can be told: weights, or a server."""

    def takes(self, case: Case) -> bool: ...

    def rule(self, cases: Sequence[DueCase], keep: Callable[[Ruling], None]) -> None:
        """Hand `keep` a ruling on each due, as it is made."""


class ModelJudge:
    """A language model, which decides inquiries. It is in memory only while it does."""

    def __init__(self, name: str, server: ServerOptions, gateway: Gateway) -> None:
        self.name = name_judge(name)
        self._gateway, self._provider = gateway, find_provider(name, server)
        gateway.check(self._provider)
        self.identity = self._provider.describe_code()

    def takes(self, case: Case) -> bool:
        return isinstance(case, Inquiry)

    def rule(self, cases: Sequence[DueCase], keep: Callable[[Ruling], None]) -> None:
        self.rule_on_each(cases, lambda due: due, keep)

    def rule_on_each(
        self,
        items: Sequence[Item],
        state: Callable[[Item], DueCase],
        keep: Callable[[Ruling], None],
    ) -> None:
        """Each case is stated only when its turn comes, since it may hold many frames."""

        def rule_on(item: Item) -> Ruling:
            due = state(item)
            assert isinstance(due.case, Inquiry)
            try:
                verdict, problem = decide(due.case, judge.about(due.id).reply), ""
            except QuestionError as error:
                verdict, problem = None, str(error)
            about = {"identity": self.identity} if self.identity else {}
            keep(ruling := Ruling(due.id, self.name, due.digest, verdict, problem, about=about))
            return ruling

        with (
            self._gateway.open(self._provider, "judge") as judge,
            progress(f"Judging with {self.name}", len(items)) as advance,
        ):
            for ruling in concurrently(rule_on, items, min(judge.concurrency, len(items))):
                advance(failed=ruling.verdict is None)


class EmbeddingJudge:
    """An embedder, which decides pairs. It is in memory only while it does."""

    def __init__(self, name: str, access: Access) -> None:
        self.name, self._gateway = name, access.gateway
        self._embedder = open_embedder(name, access)
        self.identity = self._embedder.identity

    def takes(self, case: Case) -> bool:
        return isinstance(case, Pair)

    def rule(self, cases: Sequence[DueCase], keep: Callable[[Ruling], None]) -> None:
        from crosslens.scoring.sentences import SPLITTER

        def ruling(due: DueCase, **outcome: Any) -> Ruling:
            return Ruling(due.id, self.name, due.digest, **outcome)

        comparisons = _comparisons(cases)
        try:
            embeddings, about = self.embed(comparisons)
        except QuestionError as error:  # it cannot be loaded here, but the other judges may be
            notify(str(error))
            for due in cases:
                keep(ruling(due, error=str(error), about={"identity": self.identity}))
            return
        about = {"identity": self.identity, **about, "splitter": SPLITTER}
        for due, comparison in zip(cases, comparisons, strict=True):
            problem = max(embeddings[text].error for text in comparison.texts)
            verdict = None if problem else comparison.verdict(embeddings)
            keep(ruling(due, verdict=verdict, error=problem, about=about))

    def embed(
        self, comparisons: Sequence["TextPair"]
    ) -> tuple[Mapping[str, Embedding], Mapping[str, Any]]:
        def paid(usage: Usage, seconds: float) -> None:
            call = Call(
                model=self.name, role="judge", started_at=time.time() - seconds, usage=usage
            )
            self._gateway.report(replace(call, id=secrets.token_hex(8), seconds=round(seconds, 4)))

        texts = (text for comparison in comparisons for text in comparison.texts)
        with closing(self._embedder):
            return embed_once(self._embedder, texts, f"Embedding with {self.name}", paid)


def _comparisons(cases: Sequence[DueCase]) -> list["TextPair"]:
    from crosslens.scoring.similarity import TextPair

    return [TextPair.of(due.case) for due in cases if isinstance(due.case, Pair)]


def name_judge(spec: str) -> str:
    """Return what a run calls a judge. A file's folder is left out, since paths to it vary."""
    return f"py/{PurePath(spec).name}" if spec.startswith("py/") else spec


def prepare_judges(
    job: Job,
    options: JudgeOptions,
    gateway: Gateway,
    model: Provider | None = None,
    folder: RunFolder | None = None,
) -> list[Judge]:
    """Return the judges that `options` names and that have something to decide."""
    names, fitting = expand_judges(options.judge), select_judges(job, options)
    if idle := [name for name in names if name not in fitting]:
        notify(f"This run has nothing for {join_names(idle)} to judge.")
    if len({*map(name_judge, fitting)}) < len(fitting):
        raise InputError("Two py/ judges have the same file name and function. Rename one.")
    revisions = _find_revisions(folder) if folder and {*fitting} & {*PRESETS} else {}
    new = [name for name in fitting if name not in revisions]
    refuse_wrong_libraries(new, str(folder.path) if folder else "RUN")
    judges: list[Judge] = []
    for name in fitting:
        server = locate_helper(name, options.judge_server, model)
        if is_embedder(name):
            judges.append(EmbeddingJudge(name, Access(server, gateway, revisions.get(name))))
        else:
            judges.append(ModelJudge(name, server, gateway))
    return judges


def _find_revisions(folder: RunFolder) -> dict[str, str | None]:
    """A preset goes on at the commit of its stored verdicts, so that they still count."""
    rulings = select_current(folder.rulings)
    return {r.judge: r.about.get("revision") for r in rulings if r.verdict is not None}


def select_judges(job: Job, options: JudgeOptions) -> list[str]:
    """One list may serve many jobs, so it is refused only if none suits the job's free text."""
    names = expand_judges(options.judge)
    fitting = [name for name in names if judge_fits(name, job)]
    if names and not fitting and any(question.kind in FREE_TEXT for question in job.questions):
        raise InputError(_misfit(names[0]))
    return fitting


def judge_fits(name: str, job: Job) -> bool:
    """Whether some reply to one of the job's questions would go to this kind of judge."""
    kind, case = ("description", Pair) if is_embedder(name) else ("open", Inquiry)

    def fits(question: Question) -> bool:
        if question.answer is None:
            return question.kind == kind
        due = find_case(job, question, Reply("Any reply that is not the key."))
        return due is not None and isinstance(due.case, case)

    return any(map(fits, job.questions))


def _misfit(name: str) -> str:
    if is_embedder(name):
        return f"--judge {name} is an embedder. Open questions need a language model: openai/NAME."
    return (
        f"--judge {name} is taken for a language model, and no question has a case for one. "
        "Descriptions need an embedder: "
        f"st/ID_OR_FOLDER, openai-embed/NAME, {ALL_PRESETS} or {join_names(PRESETS)}."
    )


def find_due_cases(
    folder: RunFolder, job: Job, replies: Mapping[str, Reply], judge: Judge
) -> list[DueCase]:
    """The cases of this judge's kind that it has not decided yet."""
    decided = {
        (ruling.id, ruling.case)
        for ruling in select_current(folder.rulings)
        if ruling.verdict is not None
        and (ruling.judge, ruling.about.get("identity")) == (judge.name, judge.identity)
    }
    cases = (find_case(job, q, replies[q.id]) for q in job.questions if q.id in replies)
    return [d for d in cases if d and judge.takes(d.case) and (d.id, d.digest) not in decided]


def judge_replies(
    folder: RunFolder, job: Job, replies: Mapping[str, Reply], judges: Sequence[Judge]
) -> None:
    """One judge after another, so that only one is in memory."""
    folder.restore_judges([judge.name for judge in judges])
    for judge in judges:
        if due := find_due_cases(folder, job, replies, judge):
            judge.rule(due, folder.rulings.append)


def embed_ahead(runs: Sequence[PathLike], options: JudgeOptions) -> None:
    """Fill the cache for several runs, so that each local embedder is loaded once for them all."""
    names, folders = expand_judges(options.judge), list(map(RunFolder, runs))
    revisions = [_find_revisions(folder) for folder in folders]
    refuse_wrong_libraries(name for name in names if any(name not in own for own in revisions))
    for name in (name for name in names if name in PRESETS or name.startswith("st/")):
        # A run that has a preset's verdicts goes on by itself, at their commit.
        new = [
            f for f, own in zip(folders, revisions, strict=True) if name not in {*own} & {*PRESETS}
        ]
        if not new:
            continue
        judge = EmbeddingJudge(name, Access())
        if due := [d for f in new for d in find_due_cases(f, f.job(), f.replies(), judge)]:
            with suppress(QuestionError):  # it is raised again for each run, and recorded there
                judge.embed(_comparisons(due))

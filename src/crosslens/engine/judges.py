"""Have judges decide a run's free-text replies. No verdict is paid for twice."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, Protocol

from crosslens.core import (
    Embedding,
    InputError,
    Model,
    Question,
    QuestionError,
    Reply,
    Usage,
)
from crosslens.core.errors import join_names
from crosslens.core.options import JudgeOptions, PathLike, as_names
from crosslens.core.progress import notify, progress
from crosslens.core.threads import concurrently
from crosslens.engine.serving import concurrency_of, connect, connection_of, judge_urls
from crosslens.models import Budget
from crosslens.models.embeddings import (
    ALL_PRESETS,
    PRESETS,
    Access,
    embed_once,
    expand_judges,
    is_embedder,
    open_embedder,
)
from crosslens.runs import Docket, Job, Ruling, RunFolder, docket_for, select_current
from crosslens.scoring.credit import FREE_TEXT
from crosslens.scoring.judges import Case, Inquiry, Pair, decide

if TYPE_CHECKING:
    from crosslens.scoring.similarity import TextPair


class Judge(Protocol):
    """Making one checks its name, key and packages, so that a run fails before it is paid for."""

    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str | None:
        """What stands behind the name, where that can be told: weights, or a server."""

    def takes(self, case: Case) -> bool: ...

    def rule(self, dockets: Sequence[Docket], keep: Callable[[Ruling], None]) -> None:
        """Hand `keep` a ruling on each docket, as it is made."""


class ModelJudge:
    """A language model, which decides inquiries."""

    identity = None

    def __init__(
        self, name: str, options: JudgeOptions, budget: Budget, base_urls: Sequence[str]
    ) -> None:
        self.name = name
        self._concurrency = concurrency_of(options)
        self._open: Callable[[], Model] = lambda: connect(name, base_urls, options, budget)
        if not name.startswith("hf/"):  # its weights would sit in memory beside the model's
            self._open().close()

    def takes(self, case: Case) -> bool:
        return isinstance(case, Inquiry)

    def rule(self, dockets: Sequence[Docket], keep: Callable[[Ruling], None]) -> None:
        def rule_on(docket: Docket) -> Ruling:
            assert isinstance(docket.case, Inquiry)
            paid: list[Reply] = []
            verdict, problem = None, "The judge was stopped."
            try:
                verdict, problem = decide(docket.case, model, paid.append), ""
            except QuestionError as error:
                problem = str(error)
            finally:  # tries that were paid for count towards --max-cost even after a stop
                usage = Usage.total(reply.usage for reply in paid)
                ruling = Ruling(docket.id, self.name, docket.digest, verdict, problem, usage)
                keep(ruling)
            return ruling

        with (
            closing(self._open()) as model,
            progress(f"Judging with {self.name}", len(dockets)) as advance,
        ):
            for ruling in concurrently(rule_on, dockets, min(self._concurrency, len(dockets))):
                advance(failed=ruling.verdict is None)


class EmbeddingJudge:
    """An embedder, which decides pairs. It is in memory only while it does."""

    def __init__(
        self, name: str, options: JudgeOptions, budget: Budget, base_urls: Sequence[str]
    ) -> None:
        self.name = name
        self._embedder = open_embedder(name, Access(base_urls, connection_of(options), budget))
        self.identity = self._embedder.identity

    def takes(self, case: Case) -> bool:
        return isinstance(case, Pair)

    def rule(self, dockets: Sequence[Docket], keep: Callable[[Ruling], None]) -> None:
        from crosslens.scoring.sentences import SPLITTER

        def ruling(docket: Docket, **outcome: Any) -> Ruling:
            return Ruling(docket.id, self.name, docket.digest, **outcome)

        comparisons = _comparisons(dockets)
        paid: list[Usage] = []
        try:
            embeddings, about = self.embed(comparisons, paid.append)
        except QuestionError as error:  # it cannot be loaded here, but the other judges may be
            notify(str(error))
            for docket in dockets:
                keep(ruling(docket, error=str(error), about={"identity": self.identity}))
            return
        finally:  # batches serve many dockets at once, so their cost is a record of its own
            if (usage := Usage.total(paid)) != Usage():
                keep(Ruling("", self.name, "", usage=usage))
        about = {"identity": self.identity, **about, "splitter": SPLITTER}
        for docket, comparison in zip(dockets, comparisons, strict=True):
            problem = max(embeddings[text].error for text in comparison.texts)
            verdict = None if problem else comparison.verdict(embeddings)
            keep(ruling(docket, verdict=verdict, error=problem, about=about))

    def embed(
        self, comparisons: Sequence["TextPair"], paid: Callable[[Usage], None]
    ) -> tuple[Mapping[str, Embedding], Mapping[str, Any]]:
        texts = (text for comparison in comparisons for text in comparison.texts)
        with closing(self._embedder):
            return embed_once(self._embedder, texts, f"Embedding with {self.name}", paid)


def _comparisons(dockets: Sequence[Docket]) -> list["TextPair"]:
    from crosslens.scoring.similarity import TextPair

    return [TextPair.of(docket.case) for docket in dockets if isinstance(docket.case, Pair)]


def prepare_judges(
    job: Job, options: JudgeOptions, budget: Budget, model: str = "", model_urls: Sequence[str] = ()
) -> list[Judge]:
    """The judges that `options` names and that have something to decide."""
    names, fitting = expand_judges(as_names(options.get("judge"))), select_judges(job, options)
    if idle := [name for name in names if name not in fitting]:
        notify(f"This run has nothing for {join_names(idle)} to judge.")
    judges: list[Judge] = []
    for name in fitting:
        build = EmbeddingJudge if is_embedder(name) else ModelJudge
        judges.append(build(name, options, budget, judge_urls(name, options, model, model_urls)))
    return judges


def select_judges(job: Job, options: JudgeOptions) -> list[str]:
    """One list may serve many jobs, so it is refused only if none suits the job's free text."""
    names = expand_judges(as_names(options.get("judge")))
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
        docket = docket_for(job, question, Reply("Any reply that is not the key."))
        return docket is not None and isinstance(docket.case, case)

    return any(map(fits, job.questions))


def _misfit(name: str) -> str:
    if is_embedder(name):
        return f"--judge {name} is an embedder. Open questions need a language model: openai/NAME."
    return (
        f"--judge {name} is taken for a language model, and no question has a case for one. "
        "Descriptions need an embedder: "
        f"st/ID_OR_FOLDER, openai-embed/NAME, {ALL_PRESETS} or {join_names(PRESETS)}."
    )


def due_dockets(
    folder: RunFolder, job: Job, replies: Mapping[str, Reply], judge: Judge
) -> list[Docket]:
    """The cases of this judge's kind that it has not decided yet."""
    decided = {
        (ruling.id, ruling.case)
        for ruling in select_current(folder.rulings)
        if ruling.verdict is not None
        and (ruling.judge, ruling.about.get("identity")) == (judge.name, judge.identity)
    }
    dockets = (docket_for(job, q, replies[q.id]) for q in job.questions if q.id in replies)
    return [d for d in dockets if d and judge.takes(d.case) and (d.id, d.digest) not in decided]


def judge_replies(
    folder: RunFolder, job: Job, replies: Mapping[str, Reply], judges: Sequence[Judge]
) -> None:
    """One judge after another, so that only one is in memory."""
    folder.restore_judges([judge.name for judge in judges])
    for judge in judges:
        if due := due_dockets(folder, job, replies, judge):
            judge.rule(due, folder.rulings.append)


def embed_ahead(runs: Sequence[PathLike], options: JudgeOptions) -> None:
    """Fill the cache for several runs, so that each local embedder is loaded once for them all."""
    names = expand_judges(as_names(options.get("judge")))
    for name in (name for name in names if name in PRESETS or name.startswith("st/")):
        judge = EmbeddingJudge(name, options, Budget(), ())
        folders = map(RunFolder, runs)
        due = [d for f in folders for d in due_dockets(f, f.job(), f.replies(), judge)]
        if due:
            with suppress(QuestionError):  # it is raised again for each run, and recorded there
                judge.embed(_comparisons(due), lambda usage: None)

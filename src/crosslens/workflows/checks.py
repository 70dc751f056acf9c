"""`check`: whether a run will work and what it will cost. No question is sent to any model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from crosslens.benchmarks import Overview, survey_questions
from crosslens.core import InputError, MediaError, Question, QuestionError, Usage
from crosslens.core.errors import join_names, unknown
from crosslens.core.identity import Weights
from crosslens.core.options import PathLike, RunOptions, user_path
from crosslens.core.plugins import plugin_names
from crosslens.engine import (
    Forecast,
    Outline,
    Planner,
    describe_lost_evidence,
    forecast,
    frames_advice,
    load_job,
    missing_media,
    parse_shard,
    refuse_unsuited,
    split_evenly,
)
from crosslens.media.cache import cache_limit_bytes
from crosslens.media.store import FrameStore
from crosslens.models import (
    Findings,
    Limits,
    ModelLike,
    Provider,
    find_model,
    find_provider,
    locate_helper,
)
from crosslens.models.embeddings import expand_judges, refuse_wrong_libraries
from crosslens.reporting.prompt_page import write_prompt_page
from crosslens.runs import Comparability, Job
from crosslens.scoring.credit import FREE_TEXT
from crosslens.scoring.judges import Inquiry
from crosslens.workflows.comparability import foresee_comparability
from crosslens.workflows.savings import Saving, estimate_savings
from crosslens.workflows.server_check import probe_servers

_SIZE_MARGIN = 0.9  # sizes are estimated from a sample of the frames

# A direct answer and a paragraph. A reasoning model's thinking comes on top.
_CLOSED_REPLY_TOKENS, _FREE_REPLY_TOKENS = 16, 300


@dataclass(frozen=True, slots=True)
class Spread:
    median: int
    most: int
    total: int
    limit: int | None = None
    """What the provider allows in one request."""

    @classmethod
    def of(cls, values: Sequence[int], limit: int | None = None) -> "Spread":
        return cls(round(median(values or [0])), max(values, default=0), sum(values), limit)


@dataclass(frozen=True, slots=True)
class Expense:
    """What one model would be sent and paid. Dollars are None where no price is known."""

    requests: int
    input_tokens: int
    dollars: float | None
    """With short replies."""
    most_dollars: float | None
    """If every reply used its whole output budget."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    ok: bool
    """Nothing was found that would fail a question. Warnings do not count."""
    questions: int
    understood: Overview
    missing: Sequence[str]
    unreadable: Sequence[str]
    faulty: Sequence[str]
    over_limit: Sequence[str]
    warnings: Sequence[str]
    images: Spread
    request_bytes: Spread
    expenses: Mapping[str, Expense]
    """For the model and each judge that is a language model."""
    cache_bytes: int
    savings: Sequence[Saving] = ()
    servers: Mapping[str, Findings] | None = None
    """What `probe` found at each address."""
    page: Path | None = None
    like: Comparability | None = None
    """How the run would differ from the row that `like` names, or else from its model's own."""
    comparable: Sequence[str] = ()
    """The published rows whose frames, size, input and sampling it would have."""


def check(
    benchmark: str,
    *,
    data: PathLike,
    model: ModelLike = None,
    shard: str | None = None,
    decode: bool = False,
    probe: bool = False,
    page: PathLike | None = None,
    question: str | None = None,
    **options: Any,
) -> Check:
    """Find what would go wrong in a run, and estimate its size and cost.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The benchmark's folder, or a file of your own questions.
        model: The model whose limits and prices apply.
        shard: "I/N" checks one part of the questions.
        decode: Decode every wanted frame into the cache, which finds damage inside a video.
        probe: Send the model's server a few requests of blank frames, which find what a frame
            costs there, how many fit, and whether it loses or moves any.
        page: An HTML file to write with one exact prompt.
        question: The id of that prompt's question. By default, the first.
        **options: Any field of `RunOptions`.
    """
    chosen = RunOptions.parse(options)
    if probe and not model:
        raise InputError("--probe needs a --model, and its --base-url.")
    bad_rows: list[str] = []
    job = load_job(benchmark, data, chosen, bad_rows)
    number, shards = parse_shard(shard)
    questions = split_evenly(job.questions, shards)[number]
    videos = dict.fromkeys(video for question in questions for video in question.videos)
    missing = missing_media(job, questions)
    gone = set(missing)
    absent = {v for v in videos if not gone.isdisjoint(v.paths)}
    # With no model named, what holds for any server of one's own applies.
    provider = find_model(
        model or "openai/any", chosen if model else replace(chosen, base_url=("localhost",))
    )
    refuse_unsuited(job, provider)
    if any(question.kind == "description" for question in questions):
        refuse_wrong_libraries(expand_judges(chosen.judge))
    limits = provider.limits
    with FrameStore() as store:
        present = [q for q in questions if absent.isdisjoint(q.videos)]
        outlook = forecast(job, present, store, decode)
        over_limit = list(_over_limit(job, outlook, limits, store))
        lost = describe_lost_evidence(job, present, store)
        servers = probe_servers(job, outlook.outlines, store, provider, chosen) if probe else None
        over_limit += [f"{at}: {f.problem}" for at, f in (servers or {}).items() if f.problem]
        requests = _estimate_usages(job, provider, _with_votes(job, outlook.outlines))
        savings = list(estimate_savings(requests, Planner(job, store).plan, provider, chosen.price))
        if page is not None:
            _write_page(job, question, outlook, store, provider, user_path(page))
    unreadable = _by_reason(outlook.errors, media=True)
    faulty = bad_rows + _by_reason(outlook.errors, media=False)
    expenses = _expenses(job, outlook, provider, provider.spec if model else "model", chosen)
    like, comparable = foresee_comparability(job, chosen, provider.spec)
    return Check(
        like=like,
        comparable=comparable,
        ok=not (missing or unreadable or faulty or over_limit),
        questions=len(questions),
        understood=survey_questions(questions),
        missing=missing,
        unreadable=unreadable,
        faulty=faulty,
        over_limit=over_limit,
        warnings=[*filter(None, [lost]), *_warnings(questions, outlook, expenses, chosen)],
        images=Spread.of([outline.images for outline in outlook.outlines], limits.max_images),
        request_bytes=Spread.of(list(map(outlook.sent_bytes, outlook.outlines)), limits.max_bytes),
        expenses=expenses,
        savings=savings if model else (),
        servers=servers,
        cache_bytes=outlook.cache_bytes,
        page=None if page is None else Path(page),
    )


def _by_reason(errors: Mapping[str, QuestionError], media: bool) -> list[str]:
    ids = defaultdict(list)
    for id, error in errors.items():
        if isinstance(error, MediaError) == media:
            ids[str(error)].append(id)
    return sorted(f"{reason} (questions: {join_names(sorted(ids[reason]), 5)})" for reason in ids)


def _over_limit(job: Job, outlook: Forecast, limits: Limits, store: FrameStore) -> Iterator[str]:
    def advice(outlines: Iterable[Outline], images: int) -> str:
        return frames_advice(
            job, [outline.question for outline in outlines], store.timeline, images
        )

    if (most := limits.max_images) and (over := [o for o in outlook.outlines if o.images > most]):
        yield f"{len(over):,} requests have more than {most:,} images. {advice(over, most)}"
    room = limits.max_bytes
    if room and (over := [o for o in outlook.outlines if outlook.sent_bytes(o) > room]):
        fitting = min(int(o.images * _SIZE_MARGIN * room / outlook.sent_bytes(o)) for o in over)
        yield (
            f"About {len(over):,} requests are over {room / 1e6:g} MB. {advice(over, fitting)} "
            "So may a lower --max-side."
        )
    sides = [
        side
        for outline in outlook.outlines
        if (side := limits.max_side(outline.images)) and max(map(max, outline.sizes)) > side
    ]
    if sides:
        yield f"{len(sides):,} requests have too large an image. Set --max-side {min(sides)}."


def _warnings(
    questions: Sequence[Question],
    outlook: Forecast,
    expenses: Mapping[str, Expense],
    options: RunOptions,
) -> Iterator[str]:
    if twins := [question.id for question in questions if question.has_twin_options]:
        yield f"{len(twins):,} questions have twin options: {join_names(twins, 30)}."
    if outlook.overlong:
        yield (
            f"{len(outlook.overlong):,} questions ask for footage past a video's end, and get what "
            f"there is: {join_names(outlook.overlong)}. Has a spreadsheet turned 0:30 into 0:30:00?"
        )
    if keyless := sum(question.answer is None and not question.fault for question in questions):
        yield f"{keyless:,} questions have no answer, so their replies will be stored unscored."
    if not options.judge and (free := sum(q.kind in FREE_TEXT for q in questions)):
        yield f"{free:,} questions need a --judge. One can be added later with `crosslens score`."
    if options.method:
        yield "The sizes and costs are of the benchmark's own prompt. The method may send more."
    dollars = sum(expense.dollars or 0 for expense in expenses.values())
    if options.max_cost is not None and dollars > options.max_cost:
        yield f"At about ${dollars:,.2f}, the run would stop early at --max-cost."
    if outlook.cache_bytes > (room := cache_limit_bytes()):
        yield (
            f"The cache holds {room / 1e9:.1f} GB, so some frames would be decoded again. Raise "
            "CROSSLENS_CACHE_GB, or point CROSSLENS_CACHE at a larger disk."
        )


def _expenses(
    job: Job, outlook: Forecast, model: Provider, name: str, options: RunOptions
) -> dict[str, Expense]:
    def expense(provider: Provider, outlines: Sequence[Outline]) -> Expense:
        price = provider.choose_price(options.price)
        requests = _estimate_usages(job, provider, outlines)
        tokens = sum(usage.input_tokens for _, usage in requests)
        if price is None:
            return Expense(len(outlines), tokens, None, None)
        longest = (replace(u, output_tokens=o.max_tokens or u.output_tokens) for o, u in requests)
        usual = sum(price(usage) for _, usage in requests)
        return Expense(len(outlines), tokens, usual, sum(map(price, longest)))

    expenses = {name: expense(model, _with_votes(job, outlook.outlines))}
    if inquiries := list(_inquiries(job, outlook.outlines)):
        for judge in filter(_is_language_model, options.judge):
            server = locate_helper(judge, options.judge_server, None if name == "model" else model)
            expenses[f"judge {judge}"] = expense(find_provider(judge, server), inquiries)
    return expenses


def _with_votes(job: Job, outlines: Sequence[Outline]) -> list[Outline]:
    votes = {False: job.protocol.samples, True: 1}
    return [o for o in outlines for _ in range(votes[o.question.kind in FREE_TEXT])]


def _estimate_usages(
    job: Job, provider: Provider, outlines: Sequence[Outline]
) -> list[tuple[Outline, Usage]]:
    """Return each request with its tokens, if its reply is short."""

    def estimate(o: Outline) -> Usage:
        sizes, as_video = Counter(o.sizes).elements(), job.protocol.input == "video"
        sent = provider.estimate_tokens(o.text_bytes, sizes, o.image_detail, as_video)
        short = _FREE_REPLY_TOKENS if o.question.kind in FREE_TEXT else _CLOSED_REPLY_TOKENS
        return Usage(sent, min(short, o.max_tokens or short))

    return [(outline, estimate(outline)) for outline in outlines]


def _is_language_model(spec: str) -> bool:
    return spec.partition("/")[0].lower() in plugin_names("provider")


def _inquiries(job: Job, outlines: Sequence[Outline]) -> Iterator[Outline]:
    """What a judge would be sent if every free-text reply were a paragraph."""
    paragraph = "word " * _FREE_REPLY_TOKENS
    for outline in outlines:
        question = outline.question
        if question.kind in FREE_TEXT and question.answer is not None:
            case = job.benchmark.case(question, paragraph, job.wording)
            if isinstance(case, Inquiry):
                text = sum(len(part) for part in case.request.parts if isinstance(part, str))
                tokens = case.request.generation.max_tokens
                yield replace(outline, text_bytes=text, sizes={}, max_tokens=tokens)


def _write_page(
    job: Job, id: str | None, outlook: Forecast, store: FrameStore, model: Provider, path: Path
) -> None:
    questions = {question.id: question for question in job.questions}
    if id is None and not outlook.outlines:
        raise InputError("No question's media can be read, so there is no prompt to show.")
    if id is not None and id not in questions:
        raise unknown("question", id, questions)
    question = outlook.outlines[0].question if id is None else questions[id]
    planner = Planner(job, store)
    prompt = planner.plan(question)
    request = replace(planner.request(question, prompt), generation=model.adjust(prompt.generation))
    weights: Weights = {}
    if model.in_process and model.is_identifiable:
        with suppress(InputError):  # the page is wanted even where the model is not at hand
            weights = model.confirm_all()
    write_prompt_page(path, question, prompt, request, weights)

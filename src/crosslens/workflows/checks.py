"""`check`: whether a run will work and what it will cost. Nothing is sent to any model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Unpack

from crosslens.core import InputError, MediaError, Question, QuestionError, Usage
from crosslens.core.errors import join_names, unknown
from crosslens.core.options import PathLike, RunOptions, as_names, given, user_path
from crosslens.core.plugins import plugin_names
from crosslens.engine import (
    Forecast,
    Outline,
    Planner,
    forecast,
    frames_advice,
    judge_urls,
    limits_for,
    load_job,
    missing_media,
    parse_shard,
    split_evenly,
)
from crosslens.media.cache import cache_limit_bytes
from crosslens.media.store import FrameStore
from crosslens.models import Limits, estimate_input_tokens, price_of
from crosslens.reporting.prompt_page import write_prompt_page
from crosslens.runs import Job
from crosslens.scoring.credit import FREE_TEXT
from crosslens.scoring.judges import Inquiry

_SIZE_MARGIN = 0.9  # sizes are estimated from a sample of the frames
_ANY_SERVER = "openai/any"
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
    page: Path | None = None


def check(
    benchmark: str,
    *,
    data: PathLike,
    model: str | None = None,
    shard: str | None = None,
    decode: bool = False,
    page: PathLike | None = None,
    question: str | None = None,
    **options: Unpack[RunOptions],
) -> Check:
    """Find what would go wrong in a run, and estimate its size and cost.

    Every video is opened. With `decode`, every wanted frame is decoded into the cache too.
    `page` is an HTML file to write with the exact prompt of `question`, or of the first one.
    """
    options = given(options, RunOptions)
    bad_rows: list[str] = []
    job = load_job(benchmark, data, options, bad_rows)
    number, shards = parse_shard(shard)
    questions = split_evenly(job.questions, shards)[number]
    videos = dict.fromkeys(video for question in questions for video in question.videos)
    missing = missing_media(job, questions)
    gone = set(missing)
    absent = {v for v in videos if v.path in gone or not gone.isdisjoint(v.images)}
    limits = limits_for(model, options) if model else _own_limits(options)
    with FrameStore(thorough=decode) as store:
        present = [q for q in questions if absent.isdisjoint(q.videos)]
        outlook = forecast(job, present, store, decode)
        over_limit = list(_over_limit(job, outlook, limits, store))
        if page is not None:
            _write_page(job, question, outlook, store, user_path(page))
    unreadable = _by_reason(outlook.errors, media=True)
    faulty = bad_rows + _by_reason(outlook.errors, media=False)
    expenses = _expenses(job, outlook, model, options)
    return Check(
        ok=not (missing or unreadable or faulty or over_limit),
        questions=len(questions),
        missing=missing,
        unreadable=unreadable,
        faulty=faulty,
        over_limit=over_limit,
        warnings=list(_warnings(questions, outlook, expenses, options)),
        images=Spread.of([outline.images for outline in outlook.outlines], limits.max_images),
        request_bytes=Spread.of(list(map(outlook.sent_bytes, outlook.outlines)), limits.max_bytes),
        expenses=expenses,
        cache_bytes=outlook.cache_bytes,
        page=None if page is None else Path(page),
    )


def _own_limits(options: RunOptions) -> Limits:
    megabytes = options.get("max_request_mb")
    return Limits(options.get("max_images") or None, round(megabytes * 1e6) if megabytes else None)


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
    if not options.get("judge") and (free := sum(q.kind in FREE_TEXT for q in questions)):
        yield f"{free:,} questions need a --judge. One can be added later with `crosslens score`."
    dollars = sum(expense.dollars or 0 for expense in expenses.values())
    if dollars > options.get("max_cost", float("inf")):
        yield f"At about ${dollars:,.2f}, the run would stop early at --max-cost."
    if outlook.cache_bytes > (room := cache_limit_bytes()):
        yield (
            f"The cache holds {room / 1e9:.1f} GB, so some frames would be decoded again. Raise "
            "CROSSLENS_CACHE_GB, or point CROSSLENS_CACHE at a larger disk."
        )


def _expenses(
    job: Job, outlook: Forecast, model: str | None, options: RunOptions
) -> dict[str, Expense]:
    urls = as_names(options.get("base_url"))

    def expense(spec: str, at: Sequence[str], outlines: Sequence[Outline]) -> Expense:
        price = price_of(spec, at, options.get("price")) if spec != _ANY_SERVER else None
        tokens = [_input_tokens(spec, outline) for outline in outlines]
        if price is None:
            return Expense(len(outlines), sum(tokens), None, None)
        usual, most = 0.0, 0.0
        for outline, sent in zip(outlines, tokens, strict=True):
            short = (
                _FREE_REPLY_TOKENS if outline.question.kind in FREE_TEXT else _CLOSED_REPLY_TOKENS
            )
            usual += price(Usage(sent, min(short, outline.max_tokens or short)))
            most += price(Usage(sent, outline.max_tokens or short))
        return Expense(len(outlines), sum(tokens), usual, most)

    expenses = {model or "model": expense(model or _ANY_SERVER, urls, outlook.outlines)}
    if inquiries := list(_inquiries(job, outlook.outlines)):
        for judge in filter(_is_language_model, as_names(options.get("judge"))):
            at = judge_urls(judge, options, model or "", urls)
            expenses[f"judge {judge}"] = expense(judge, at, inquiries)
    return expenses


def _is_language_model(spec: str) -> bool:
    return spec.partition("/")[0].lower() in plugin_names("provider")


def _input_tokens(spec: str, outline: Outline) -> int:
    sizes = [size for size, count in outline.sizes.items() for _ in range(count)]
    return estimate_input_tokens(spec, outline.text_bytes, sizes, outline.image_detail)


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


def _write_page(job: Job, id: str | None, outlook: Forecast, store: FrameStore, path: Path) -> None:
    questions = {question.id: question for question in job.questions}
    if id is None and not outlook.outlines:
        raise InputError("No question's media can be read, so there is no prompt to show.")
    if id is not None and id not in questions:
        raise unknown("question", id, questions)
    question = outlook.outlines[0].question if id is None else questions[id]
    planner = Planner(job, store)
    prompt = planner.plan(question)
    write_prompt_page(path, question, prompt, planner.request(question, prompt))

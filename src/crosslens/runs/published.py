"""A published row's protocol: applying it with `--like`, and how a run departs from it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

from crosslens.benchmarks import Benchmark, Published
from crosslens.core import InputError, Protocol
from crosslens.core.errors import join_names, unknown
from crosslens.core.options import ProtocolOptions
from crosslens.core.protocol import IMPORTED
from crosslens.runs.results import Run
from crosslens.runs.words import describe_setting, name_setting

_SHOWING = ("frames", "fps", "max_side", "max_pixels", "input", "sampler")
_GENERATING = ("max_tokens", "temperature", "top_p", "reasoning_effort", "image_detail")


@dataclass(frozen=True, slots=True)
class Comparability:
    """How a run was measured otherwise than one published row."""

    row: str
    """The row's name, as `--like` takes it."""
    asked: Sequence[str]
    """Differences in frames, size, input, sampling and method."""
    rest: Sequence[str]
    """Differences in questions, wording and judge, and what no option repeats."""
    is_known: bool
    """Whether it is known how both the run and the row were asked."""
    published: Mapping[str, float]
    """The row's scores, from 0 to 1. They are by the authors' rule."""

    @property
    def verdict(self) -> str:
        if self.asked:
            return f"asked differently ({'; '.join(self.asked)})"
        return "comparable" if self.is_known else "not known to be comparable"

    def describe(self) -> str:
        """Return the verdict with all that differs, as sentences."""
        if not self.rest:
            return f"{self.verdict}."
        alike = " in frames, size, input and sampling" * (self.verdict == "comparable")
        return f"{self.verdict}{alike}. What still differs: {'; '.join(self.rest)}."

    def count_differences(self) -> tuple[int, int]:
        return len(self.asked), len(self.rest)


def name_row(row: Published, rows: Iterable[Published]) -> str:
    """Return the row's model, with its note if that model has several rows."""
    has_twin = sum(other.model == row.model for other in rows) > 1
    return f"{row.model} ({row.note})" if has_twin and row.note else row.model


def is_same_model(one: str, other: str) -> bool:
    """Papers and servers spell one model as QwenVL2.5-7B and Qwen/Qwen2.5-VL-7B-Instruct."""

    def spell(name: str) -> tuple[str, list[str]]:
        short = re.sub(r"-(instruct|it|hf)\b|-\d{4}-\d\d-\d\d$", "", name.casefold())
        short = short.rstrip("/").rpartition("/")[2]
        return re.sub(r"[\W\d_]|vl", "", short), re.findall(r"\d+", short)

    return spell(one) == spell(other)


def holds_for(row: Published, benchmark: Benchmark, protocol: Protocol) -> bool:
    """Whether the row is of the run's form, split or setting of the benchmark."""
    ours = {
        **{name: values[0] for name, values in benchmark.card.settings.items() if values},
        **protocol.settings,
        "frames": str(protocol.frames),
        "sampler": protocol.sampler,
    }
    return all(ours.get(name, value) == value for name, value in row.settings.items())


def find_row(benchmark: Benchmark, options: ProtocolOptions) -> Published:
    """Return the row that `options.like` names. Other options choose among a model's rows."""
    rows, wanted = [row for row in benchmark.published() if row.kind != "human"], str(options.like)
    if not rows:
        raise InputError(f"{benchmark.card.title} has no published rows. Leave out --like.")
    typed = _squeeze(wanted)
    named = [row for row in rows if typed in map(_squeeze, (row.model, row.model + row.note))]
    named = named or [row for row in rows if is_same_model(row.model, wanted)]
    if not named:
        raise unknown("published row", wanted, dict.fromkeys(row.model for row in rows))
    usual = benchmark.defaults
    asked = replace(
        usual,
        settings={**usual.settings, **options.settings},
        frames=options.frames or usual.frames,
        sampler=str(options.sampler or usual.sampler),
    )
    # A row that pins fewer settings, such as the better of two runs, is the less likely meant.
    fitting = [row for row in named if holds_for(row, benchmark, asked)] or named
    most = max(len(row.settings) for row in fitting)
    first, *others = (row for row in fitting if len(row.settings) == most)
    if others:
        names = join_names(f'"{name_row(row, rows)}"' for row in (first, *others))
        raise InputError(f"--like {wanted!r} fits several published rows. Name one of {names}.")
    return first


def apply_row(benchmark: Benchmark, options: ProtocolOptions) -> ProtocolOptions:
    """Return the options with those of the row that `like` names. Any that were given stay."""
    if options.like is None:
        return options
    row, unset = find_row(benchmark, options), ProtocolOptions()
    taken = {
        name: max(value) if name == "frames" and isinstance(value, list) else value
        for name, value in row.protocol.items()
        if getattr(options, name) == getattr(unset, name)
    }
    if options.samples > 1:  # greedy replies would all cast the same vote
        taken.pop("temperature", None)
    own = {name: value for name, value in row.settings.items() if name in benchmark.card.settings}
    return replace(options, **taken, settings={**own, **options.settings})


def compare_with_row(
    row: Published,
    benchmark: Benchmark,
    protocol: Protocol,
    questions: int,
    sent: Protocol | None = None,
) -> Comparability:
    """Tell each known way in which a run is not measured as a published row was.

    Args:
        row: The published row.
        benchmark: The benchmark, whose defaults hold where the row's protocol is silent.
        protocol: The run's protocol as it was asked for, with its judges.
        questions: How many questions the run has, without rotated copies.
        sent: Its protocol with the settings that were really sent, where those are known.
    """
    is_imported = protocol.prompts == IMPORTED
    known = _compare_settings(row, benchmark.defaults, protocol, sent, is_imported)
    asked = [*known, *(text for text in protocol.ablations if text != "options rotated")]
    rest = []
    if row.questions and row.questions != questions:
        rest.append(f"{questions:,} questions, not {row.questions:,}")
    elif protocol.is_subset and not row.questions:
        rest.append("a subset of the questions")
    if is_imported:
        rest.append("imported replies, asked in an unknown way")
    elif not protocol.prompts.startswith("authors"):
        rest.append("prompts not in the authors' wording")
    rest += _compare_judges(row, list(protocol.judges))
    if is_vague := isinstance(row.protocol.get("frames"), list):
        rest.append(f"the row's frames are published only as {describe_frames(row)}")
    if not row.protocol:
        rest.append("how the row's model was asked is not published with it")
    return Comparability(
        name_row(row, _list_rows(benchmark)),
        asked,
        [*rest, *row.caveats],
        bool(row.protocol) and not (is_imported or is_vague),
        {name: round(score / 100, 10) for name, score in row.scores.items()},
    )


def compare_run_with_row(row: Published, run: Run) -> Comparability:
    """Do `compare_with_row` for a stored run."""
    questions = sum(not question.copy_of for question in run.job.questions)
    asked = replace(run.job.protocol, judges=run.protocol.judges)
    return compare_with_row(row, run.job.benchmark, asked, questions, run.protocol)


def describe_frames(row: Published) -> str:
    """Return the row's frame budget in words, or nothing if it is not known."""
    frames = row.protocol.get("frames")
    if isinstance(frames, list):
        return f"under {frames[1] + 1}" if frames[0] == 1 else f"{frames[0]} to {frames[1]}"
    return "" if frames is None else str(frames)


@lru_cache(maxsize=16)
def _list_rows(benchmark: Benchmark) -> Sequence[Published]:
    return benchmark.published()


def _compare_settings(
    row: Published, usual: Protocol, protocol: Protocol, sent: Protocol | None, is_imported: bool
) -> Iterator[str]:
    for name in _SHOWING if row.protocol else ():
        ours, theirs = getattr(protocol, name), row.protocol.get(name, getattr(usual, name))
        if is_imported and ours == getattr(Protocol(), name):
            continue  # the import was not told
        if isinstance(theirs, list):
            if not (ours and theirs[0] <= ours <= theirs[1]):
                yield f"frames {describe_setting(name, ours)}, not {describe_frames(row)}"
        elif ours != (theirs or None):
            yield _contrast(name, ours, theirs or None)
    if row.protocol and (shown := bool(protocol.subtitles)) != row.protocol.get("subtitles", False):
        yield "with subtitles" if shown else "without subtitles"
    chosen = asdict(protocol.generation)
    really = None if sent is None or is_imported else asdict(sent.generation) | dict(sent.varied)
    for name in _GENERATING:
        ours = (really or chosen)[name]
        if name not in row.protocol:
            if chosen[name] is not None and row.protocol:
                yield f"{name_setting(name)} set to {describe_setting(name, chosen[name])}"
        elif ours != row.protocol[name] and (really or ours is not None):
            yield _contrast(name, ours, row.protocol[name])
    if chosen["extra"]:
        yield f"further request fields ({join_names(chosen['extra'])})"


def _contrast(name: str, ours: Any, theirs: Any) -> str:
    ours, theirs = describe_setting(name, ours), describe_setting(name, theirs)
    return f"{name_setting(name)} {ours}, not {theirs}"


def _compare_judges(row: Published, judges: Sequence[str]) -> list[str]:
    if not judges:
        return []
    ours = f"judged by {join_names(judge.rstrip('/').rpartition('/')[2] for judge in judges)}"
    if not row.judges:
        return [f"{ours}, which may not be the authors' judge"]
    same = all(any(is_same_model(judge, theirs) for judge in judges) for theirs in row.judges)
    is_alike = same and len(judges) == len(row.judges)
    return [] if is_alike else [f"{ours}, not {join_names(row.judges)}"]


def _squeeze(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())

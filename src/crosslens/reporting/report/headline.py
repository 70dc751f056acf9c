"""The first screen: which run is better, by how much, whether that is clear, and on which tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from crosslens.core.errors import join_names
from crosslens.core.values import percent
from crosslens.reporting.private import label
from crosslens.reporting.report.charts import DifferenceChart, Gap
from crosslens.reporting.report.columns import split_section
from crosslens.reporting.report.entries import RunEntry, is_rankable
from crosslens.reporting.report.paper import list_averages
from crosslens.reporting.report.rankings import Ranking, list_standings, rank, rank_score, reverse
from crosslens.reporting.report.repeats import measure_spread
from crosslens.reporting.report.scores import Levels
from crosslens.reporting.report.sections import TASK, Section
from crosslens.reporting.report.sweeps import compare_at_equal_settings
from crosslens.reporting.report.tables import format_points, score_cell
from crosslens.reporting.report.topics import Exhibit, link
from crosslens.runs import Difference, correct_together
from crosslens.scoring.statistics import SIGNIFICANCE

_FILLED = "Lines are 95% intervals. A filled dot is a clear difference"
_CORRECTED = f"{_FILLED}: p is under 0.05 after Holm's correction."
_MOST_NAMED = 3


@dataclass(frozen=True, slots=True)
class Headline:
    sentence: str
    details: Sequence[str] = ()
    figure: Exhibit | None = None
    asides: Sequence[str] = ()
    """What follows the chart, such as how a run stands to its model's published row."""


def write_headline(section: Section, levels: Levels) -> Headline:
    if len(section.means) == 1:
        return _describe_one(section, section.means[0], levels)
    if len(section.means) == 2:
        return _describe_two(section)
    ranking = rank_score(section, section.main_score)
    headline = _describe_many(ranking, _say_score(section.main_score), len(section.means))
    matched = compare_at_equal_settings(list_standings(section, section.main_score), ranking)
    details = [*headline.details, *_find_task_leaders(section, ranking), *matched]
    return replace(headline, details=details)


def write_overall_headline(sections: Sequence[Section]) -> Headline:
    """Judge the models by their plain mean over the benchmarks."""
    standings, what = list_averages(sections), f"on the average of {len(sections)} benchmarks"
    models = {entry.name for section in sections for entry in section.means}
    ranking = rank(standings)
    if len(models) == 1 and ranking.scores:
        ((name, score),) = ranking.scores.items()
        if is_rankable(score):
            return Headline(f"{name} scores {score_cell(score).text} {what}.")
    if not ranking.gaps and any(split_section(each, sections)[1:] for each in sections):
        return Headline("Not every benchmark has the same sweep, so each benchmark stands alone.")
    if not ranking.gaps:
        return Headline(
            "No two models are complete on every benchmark, so each benchmark stands alone."
        )
    if len(models) > 2:
        headline = _describe_many(ranking, what, len(models))
        matched = compare_at_equal_settings(standings, ranking)
        return replace(headline, details=[*headline.details, *matched])
    best, ((other, gap),) = ranking.best[0], ranking.gaps.items()
    found = []
    for section in sections:
        own = rank_score(section, section.main_score)
        for name, each in own.gaps.items():
            found.append(replace(each if name == best else reverse(each), name=section.title))
    lead, parts = replace(reverse(gap), name="average"), correct_together(found)
    if lead.value < 0:  # the other is ahead, but on fewer questions or trained on them
        best, other, lead, parts = other, best, reverse(lead), list(map(reverse, parts))
    links = {section.title: section.page for section in sections}
    return _describe_lead(best, other, what, lead, parts, links, "benchmark")


def format_p(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    # Rounding must not carry a value across the level that decides.
    digits = next((n for n in (2, 3) if round(p, n) not in (0, SIGNIFICANCE)), 4)
    return f"p = {p:.{digits}f}"


def _describe_one(section: Section, entry: RunEntry, levels: Levels) -> Headline:
    main, scores = section.main_score, entry.summary.scores
    what = _say_score(main)
    if (score := scores.get(main)) is None:
        return Headline(f"{entry.name} has no score yet.")
    if score.unasked:
        if score.so_far is None:
            return Headline(f"{entry.name} has no score yet.")
        asked = f"{score.n - score.unasked:,} of {score.n:,} questions"
        return Headline(
            f"{entry.name} scores {percent(score.so_far)} {what} so far, after {asked}."
        )
    if not is_rankable(score):
        span = f"from {percent(score.value)} to {percent(score.ceiling)}"
        return Headline(f"{entry.name} scores {span} {what}: some questions have no score.")
    sentence = f"{entry.name} scores {score_cell(score).text} {what}"
    score = replace(score, high=min(1.0, score.high + score.ceiling - score.value))
    if (chance := levels.chance.get(main)) is not None:
        side = "clearly above" if score.low > chance else "clearly below"
        side = "which cannot be told from" if score.low <= chance <= score.high else side
        sentence += f", {side} chance ({percent(chance)})"
    details = [f"The 95% interval runs from {percent(score.low)} to {percent(score.high)}."]
    if (spread := measure_spread(entry, main)) is not None:
        details.append(
            f"It is the mean of {len(entry.repeats)} seeds, whose standard deviation is "
            f"{percent(spread)}."
        )
    if (human := levels.human.get(main)) is not None:
        details.append(f"The published human score is {percent(human)}.")
    whole = [n for n in section.parts if n in scores and is_rankable(scores[n])]
    if len({scores[name].value for name in whole}) > 1:
        low, *_, high = sorted(whole, key=lambda name: scores[name].value)
        details.append(
            f"It is highest on {label(high)} ({percent(scores[high].value)}) and lowest on "
            f"{label(low)} ({percent(scores[low].value)})."
        )
    gaps, links = [], _link_tasks(section)
    for name in dict.fromkeys([main, *whole]):
        if (level := levels.chance.get(name)) is not None:
            own = scores[name]
            ends = own.low - level, own.high + own.ceiling - own.value - level
            is_clear = not ends[0] <= 0 <= ends[1]
            gaps.append(
                Gap(
                    label(name),
                    own.value - level,
                    *ends,
                    is_clear,
                    links.get(name, ""),
                    name == main,
                )
            )
    note = f"{_FILLED}: its interval leaves out chance."
    chart = DifferenceChart(f"{entry.name} minus chance, in points", gaps, "below", "above", note)
    return Headline(f"{sentence}.", details, Exhibit("headline", chart=chart) if gaps else None)


def _describe_two(section: Section) -> Headline:
    (comparison,), (other, best) = section.comparisons, section.means
    found = {each.name: each for each in comparison.differences}
    if not found:
        return Headline(f"{other.name} and {best.name} have no score in common yet.")
    lead = found.get(section.main_score) or max(found.values(), key=lambda each: each.n)
    parts = [found[name] for name in section.parts if name in found and name != lead.name]
    if lead.value < 0:
        best, other, lead, parts = other, best, reverse(lead), list(map(reverse, parts))
    links = _link_tasks(section)
    headline = _describe_lead(
        best.name, other.name, _say_score(lead.name), lead, parts, links, "task"
    )
    basis = f"on the same {lead.n:,} questions" if comparison.paired else "on different questions"
    first = f"They score {percent(lead.after)} and {percent(lead.before)} {basis}."
    if lead.pending:
        first += f" That leaves out {lead.pending:,} that one of them has no score for."
    is_early = any(entry.summary.counts.get("unasked") for entry in section.means)
    sentence = headline.sentence
    if not comparison.paired:  # the questions may be what differs
        by = f"{percent(lead.value)} points higher than {other.name} {_say_score(lead.name)}"
        sentence = f"{best.name} scores {by}, but on different questions."
    sentence = f"So far: {sentence}" if is_early else sentence
    return replace(headline, sentence=sentence, details=[first, *headline.details])


def _describe_lead(
    best: str,
    other: str,
    what: str,
    lead: Difference,
    parts: Sequence[Difference],
    links: Mapping[str, str],
    kind: str,
) -> Headline:
    by = f"by {percent(lead.value)} points {what}"
    span = f"95% interval {format_points(lead.low)} to {format_points(lead.high)}"
    test = f"({span}, {format_p(lead.p)})"
    if lead.is_significant:
        sentence, details = (
            f"{best} is better than {other} {by}.",
            [f"The difference is clear {test}."],
        )
    elif lead.p < SIGNIFICANCE:
        sentence = f"{best} is probably better than {other}, {by}."
        corrected = f"corrected for all the scores compared, {format_p(lead.p_holm)}"
        details = [f"The difference is borderline {test}: {corrected}."]
    else:
        sentence = f"There is no clear difference between {best} and {other} {what}."
        ahead = f"{best} is ahead by {percent(lead.value)} points, which may be chance"
        details = [f"{ahead if round(lead.value, 3) else 'They are level'} {test}."]
    clear = sorted((each for each in parts if each.is_significant), key=lambda d: -abs(d.value))
    for name, sign in ((best, 1), (other, -1)):
        won = [
            f"{label(d.name)} ({format_points(sign * d.value)})"
            for d in clear
            if sign * d.value > 0
        ]
        details += [f"{name} is clearly ahead on {join_names(won, 5)}."] * bool(won)
    details += [f"No single {kind} shows a clear difference."] * bool(parts and not clear)
    ordered = [lead, *sorted(parts, key=lambda each: -each.value)]
    gaps = [Gap.of(label(d.name), d, links.get(d.name, ""), d is lead) for d in ordered]
    title = f"{best} minus {other}, in points"
    chart = DifferenceChart(title, gaps, f"{other} is better", f"{best} is better", _CORRECTED)
    return Headline(sentence, details, Exhibit("headline", chart=chart))


def _describe_many(ranking: Ranking, what: str, count: int) -> Headline:
    if not ranking.gaps:
        return Headline(f"Fewer than two of the {count} can be ranked {what} yet.")
    best, score = ranking.best[0], score_cell(ranking.scores[ranking.best[0]]).text
    gaps = dict(sorted(ranking.gaps.items(), key=lambda item: -item[1].value))
    level = [name for name, gap in gaps.items() if not gap.is_significant]
    behind = [name for name, gap in gaps.items() if gap.is_significant and gap.value < 0]
    if ranking.best[1:]:
        tied = f"{len(ranking.best) - 1} others" if ranking.best[2:] else ranking.best[1]
        sentence = f"{best} and {tied} share the lead {what}, with {score}."
    elif len(behind) == len(gaps):
        sentence = f"{best} is clearly the best {what}, with {score}."
    elif behind:
        beaten = f"{len(behind)} of the other {len(gaps)}" if behind[1:] else behind[0]
        sentence = f"{best} leads {what} with {score}, clearly ahead of {beaten}."
    else:
        sentence = f"{best} leads {what} with {score}, but is clearly ahead of no other."
    who = best if ranking.best[1:] else "It"
    details = [f"{who} cannot be told from {join_names(level, _MOST_NAMED)}."] * bool(level)
    if behind:
        gap = reverse(gaps[behind[0]])
        details.append(
            f"The nearest that it clearly beats is {behind[0]}, by {percent(gap.value)} points "
            f"(95% interval {format_points(gap.low)} to {format_points(gap.high)}, "
            f"{format_p(gap.p_holm)} after Holm's correction)."
        )
    if ahead := [name for name in gaps if name not in (*level, *behind)]:
        details.append(
            "Ahead of it, but on fewer questions or trained on them: "
            f"{join_names(ahead, _MOST_NAMED)}."
        )
    if unranked := count - 1 - len(gaps):
        details.append(
            f"{unranked} with no complete score {'are' if unranked > 1 else 'is'} not ranked."
        )
    rows = [Gap.of(name, gap) for name, gap in gaps.items()]
    chart = DifferenceChart(f"Each minus {best}, in points", rows, "worse", "better", _CORRECTED)
    return Headline(sentence, details, Exhibit("headline", chart=chart))


def _find_task_leaders(section: Section, overall: Ranking) -> list[str]:
    if not (overall.gaps and section.parts):
        return []
    best, lost = overall.best[0], []
    for name in section.parts:
        ranking = rank_score(section, name)
        if best in ranking.gaps and (gap := ranking.gaps[best]).is_significant and gap.value < 0:
            lost.append(f"{label(name)} (to {ranking.best[0]}, by {percent(-gap.value)})")
    return [
        f"It clearly loses on {join_names(lost, _MOST_NAMED)}."
        if lost
        else "On no task is it clearly behind."
    ]


def _say_score(name: str) -> str:
    return name if name == "overall" else f"on {label(name)}"


def _link_tasks(section: Section) -> dict[str, str]:
    tasks = set(section.facets[TASK].values())
    return {task: link(section, {f"by.{TASK}": label(task)}) for task in tasks}

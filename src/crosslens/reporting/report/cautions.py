"""What stands beside the headline: all that makes the runs incomplete or unlike, and why."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from crosslens.core.errors import join_names
from crosslens.engine import describe_unplanned
from crosslens.reporting.private import label
from crosslens.reporting.protocols import summarise_protocol
from crosslens.reporting.report.entries import RunEntry
from crosslens.reporting.report.protocol import name_sections, warn_of_differences
from crosslens.reporting.report.reasons import Reason
from crosslens.reporting.report.sections import Section

_NOTABLE_SHARE = 0.05
"""Of replies that earn nothing for their form, and so hide what the model knows."""
_LOSSES = {
    "unreadable": "hold no answer that can be read",
    "truncated": "were cut off at the output limit",
    "refused": "were refused",
}
_FINDINGS = {
    "better": "its {score} was clearly better than that of {baseline}",
    "worse": "its {score} was clearly worse than that of {baseline}",
    "same": "its {score} was within a point of that of {baseline}",
    "precise": "its {score} was known as closely as was asked",
    "undecided": "its {score} was still undecided",
}


@dataclass(frozen=True, slots=True)
class Caution:
    text: str
    anchor: str
    """The part of the scores page that says more."""
    page: str = ""
    """That page, if it is another."""
    is_about_form: bool = False
    """It tells of replies that earned nothing for their form, in a run that is whole."""


def list_cautions(section: Section, reasons: Sequence[Reason]) -> list[Caution]:
    runs: dict[Caution, list[str]] = defaultdict(list)
    for entry in section.entries:
        for caution in _find_cautions(section, entry, reasons):
            runs[caution].append(entry.name)
    cautions = [Caution(text, "protocol") for text in warn_of_differences(section)]
    if section.apart:
        apart = f"{section.title} stands apart from runs with the same ids. {section.apart}"
        cautions.append(Caution(apart, "protocol"))
    if unplanned := describe_unplanned(list(section.questions.values())):
        cautions.append(Caution(unplanned, "protocol"))
    for caution, names in runs.items():
        who = "Every run" if len(names) == len(section.entries) > 1 else join_names(names, 2)
        cautions.append(Caution(f"{who}: {caution.text}", caution.anchor))
    cautions += _find_losses(section.entries)
    if section.main_score != (usual := section.benchmark.card.main_score):
        lacking = f"These runs give no {usual}, which needs every task asked and judged."
        cautions.append(Caution(lacking, "scores"))
    return cautions


def merge_cautions(cautions: Mapping[Section, Sequence[Caution]]) -> list[Caution]:
    """Return all benchmarks' cautions for their common page. What several share is said once."""
    unlike = [section for section in cautions if warn_of_differences(section)]
    merged = [Caution(text, "protocol", unlike[0].page) for text in warn_of_differences(*cautions)]
    places = defaultdict(list)
    for section, own in cautions.items():
        for caution in own[len(warn_of_differences(section)) :]:
            places[caution].append(section)
    for caution, sections in sorted(places.items(), key=lambda pair: pair[0].is_about_form):
        where = name_sections([section.title for section in sections], len(cautions))
        merged.append(replace(caution, text=f"On {where}. {caution.text}", page=sections[0].page))
    return merged


def describe_shared_settings(section: Section) -> str:
    frames_per = section.benchmark.card.frames_per
    first, *rest = (summarise_protocol(e.run.protocol, frames_per) for e in section.entries)
    return ", ".join(phrase for phrase in first if all(phrase in other for other in rest))


def _find_losses(entries: Sequence[RunEntry]) -> Iterator[Caution]:
    for status, what in _LOSSES.items():
        shares = {e: e.summary.counts[status] / e.summary.counts["total"] for e in entries}
        notable = [entry for entry in entries if shares[entry] >= _NOTABLE_SHARE]
        if worst := max(notable, key=shares.__getitem__, default=None):
            counts = worst.summary.counts
            text = f"{worst.name}: {counts[status]:,} of {counts['total']:,} replies {what}."
            if others := [entry.name for entry in notable if entry is not worst]:
                text += f" It is {_NOTABLE_SHARE:.0%} or more for {join_names(others, 1)} too."
            yield Caution(text, "outcomes", is_about_form=True)


def _find_cautions(
    section: Section, entry: RunEntry, reasons: Sequence[Reason]
) -> Iterator[Caution]:
    summary = entry.summary
    counts, total = summary.counts, summary.counts["total"]
    if unasked := counts.get("unasked"):
        yield Caution(f"{unasked:,} of {total:,} questions are not yet asked.", "outcomes")
    if own := sorted((r for r in reasons if entry in r.counts), key=lambda r: -r.counts[entry]):
        states = {"failed": counts["failed"], "are unjudged": counts["unjudged"]}
        told = " and ".join(f"{count:,} {state}" for state, count in states.items() if count)
        why = f"The commonest of {len(own):,} reasons" if own[1:] else "The reason"
        yield Caution(f"of {total:,} questions, {told}. {why}: {own[0].text}", "outcomes")
    if summary.trained_on:
        seen = f"it was trained on {summary.trained_on:,} of the questions, or on their footage."
        yield Caution(seen, "protocol")
    if (stop := summary.early_stop) and entry.is_cut_short:
        folder = Path(stop.against or "").name
        named = [each.name for each in section.entries if each.run.folder.path.name == folder]
        baseline = named[0] if len(named) == 1 else label(folder)
        finding = _FINDINGS[stop.finding].format(score=label(stop.score), baseline=baseline)
        yield Caution(
            f"it was stopped early, after {stop.questions:,} of {stop.of:,} questions, when "
            f"{finding}. Its intervals and p-values allow for that.",
            "protocol",
        )
    elif summary.protocol.is_subset:
        protocol = summary.protocol
        parts = {
            f"only {join_names(map(label, protocol.tasks), 5)}": protocol.tasks,
            f"a sample of {len(entry.originals):,} questions": protocol.limit,
            f"{protocol.left_out:,} questions lack the view": protocol.left_out,
        }
        subset = "; ".join(text for text, applies in parts.items() if applies)
        yield Caution(f"a subset ({subset}).", "protocol")

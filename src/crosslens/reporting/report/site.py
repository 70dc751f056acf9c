"""From run folders to the files of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from crosslens.core import InputError
from crosslens.core.options import PathLike
from crosslens.reporting.pages import render
from crosslens.reporting.private import write_public
from crosslens.reporting.report import accounts, published, scores
from crosslens.reporting.report.cautions import (
    Caution,
    describe_shared_settings,
    list_cautions,
    merge_cautions,
)
from crosslens.reporting.report.charts import draw_chart
from crosslens.reporting.report.curves import curves_topic
from crosslens.reporting.report.frames import write_thumbnails
from crosslens.reporting.report.headline import Headline, write_headline, write_overall_headline
from crosslens.reporting.report.names import make_slugger
from crosslens.reporting.report.output import INDEX, open_draft
from crosslens.reporting.report.paper import paper_topic
from crosslens.reporting.report.prompts import Prompts
from crosslens.reporting.report.protocol import protocol_topic, warn_of_differences
from crosslens.reporting.report.questions import write_questions
from crosslens.reporting.report.reasons import Reason, group_reasons
from crosslens.reporting.report.sections import Section, sort_runs
from crosslens.reporting.report.tables import write_table
from crosslens.reporting.report.topics import Topic
from crosslens.runs import read_runs

_MOST_OWN_ROWS = 2


@dataclass(frozen=True, slots=True)
class Report:
    index: Path
    """The page to open."""
    complete: bool
    """Every question of every run was scored."""
    questions: int
    with_frames: int
    """How many of the questions have thumbnails."""
    frames_bytes: int
    without_frames: tuple[str, ...]
    """Why others that were shown frames have none."""
    headline: str = ""
    """The sentence that the first page opens with."""


@dataclass(frozen=True, slots=True)
class _Opening:
    """What a section's first screen says, which the page of all benchmarks repeats."""

    headline: Headline
    cautions: Sequence[Caution]
    levels: scores.Levels


def report(
    runs: PathLike | Sequence[PathLike],
    *,
    out: PathLike,
    frames_mb: float = 100,
    frames_seconds: float = 60,
) -> Report:
    """Write a site about these runs that opens from disk. No model is asked.

    Args:
        runs: Runs' folders, or folders of runs. The first of each benchmark is its baseline.
        out: The site's folder.
        frames_mb: The most megabytes that frames may take in it.
        frames_seconds: The most time to spend on them.
    """
    for flag, value in (("--frames-mb", frames_mb), ("--frames-seconds", frames_seconds)):
        if not value >= 0:
            raise InputError(f"{flag} must be 0 or more, not {value:g}.")
    sections = sort_runs(read_runs(runs))
    folder = Path(out).expanduser().absolute()
    with open_draft(folder) as draft:
        prompts = {entry: Prompts(entry) for section in sections for entry in section.entries}
        album = write_thumbnails(draft, sections, prompts, frames_mb * 1e6, frames_seconds)
        openings = {}
        for section in sections:
            reasons = group_reasons(section.entries)
            openings[section] = _write_scores(draft, section, sections, reasons)
            write_questions(draft, section, prompts, album, reasons)
            page = render("report/questions.html", section=section, sections=sections)
            write_public(draft / section.browser, page)
        headline = _write_front(draft, openings) if sections[1:] else openings[sections[0]].headline
    lacking = [each.reason for each in album.found.values()]
    if len(album.found) < sum(map(len, prompts.values())):
        lacking.append(album.rest.reason)
    return Report(
        index=folder / INDEX,
        complete=all(entry.summary.complete for entry in prompts),
        questions=sum(len(section.questions) for section in sections),
        with_frames=album.questions,
        frames_bytes=album.size_bytes,
        without_frames=tuple(dict.fromkeys(filter(None, lacking))),
        headline=headline.sentence,
    )


def _write_scores(
    draft: Path, section: Section, sections: Sequence[Section], reasons: Sequence[Reason]
) -> _Opening:
    rows = published.match_rows(section)
    levels = scores.find_levels(section, published.find_human_scores(rows))
    headline = write_headline(section, levels)
    beside = published.describe_own_rows(section, rows)[:_MOST_OWN_ROWS]
    headline = replace(headline, asides=beside)
    cautions = list_cautions(section, reasons)
    curves = curves_topic(section)
    is_sweep = curves is not None and curves.title == "Curves"
    topics = [
        curves if is_sweep else None,
        scores.scores_topic(section, levels),
        scores.breakdown_topic(section, levels),
        accounts.differences_topic(section),
        None if is_sweep else curves,
        published.published_topic(section, rows),
        paper_topic({section: levels}),
        accounts.outcomes_topic(section, reasons),
        accounts.readings_topic(section),
        accounts.errors_topic(section),
        protocol_topic(section),
    ]
    _write_page(
        draft / section.page,
        "scores.html",
        headline,
        [topic for topic in topics if topic],
        warn_of_differences(section),
        prefix=f"{section.slug}_" if sections[1:] else "",
        section=section,
        sections=sections,
        cautions=cautions,
        shared=describe_shared_settings(section),
    )
    return _Opening(headline, cautions, levels)


def _write_front(draft: Path, openings: Mapping[Section, _Opening]) -> Headline:
    sections = list(openings)
    headline = write_overall_headline(sections)
    _write_page(
        draft / INDEX,
        "benchmarks.html",
        headline,
        [paper_topic({section: opening.levels for section, opening in openings.items()})],
        warn_of_differences(*sections),
        section=None,
        sections=sections,
        openings=openings,
        cautions=merge_cautions({section: each.cautions for section, each in openings.items()}),
    )
    return headline


def _write_page(
    path: Path,
    template: str,
    headline: Headline,
    topics: Sequence[Topic],
    warnings: Sequence[str],
    prefix: str = "",
    **values: object,
) -> None:
    """Write a page, and each of its tables and charts as files that can stand alone."""
    slug = make_slugger()
    figures = [*filter(None, [headline.figure]), *(f for topic in topics for f in topic.figures)]
    stems = {name: prefix + slug(name) for name in dict.fromkeys(f.name for f in figures)}
    for figure in figures:
        if figure.table:
            write_table(path.parent / "tables" / stems[figure.name], figure.table)
        if figure.chart:
            svg = draw_chart(figure.chart, warnings)
            write_public(path.parent / "charts" / f"{stems[figure.name]}.svg", svg)
    values |= {"headline": headline, "topics": topics, "stems": stems, "warnings": warnings}
    write_public(path, render(f"report/{template}", **values))

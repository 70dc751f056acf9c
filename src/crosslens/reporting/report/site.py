"""From run folders to the files of a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crosslens.core import InputError
from crosslens.core.options import PathLike
from crosslens.reporting.pages import render
from crosslens.reporting.report import accounts, scores
from crosslens.reporting.report.frames import write_thumbnails
from crosslens.reporting.report.output import INDEX, drafting
from crosslens.reporting.report.private import label, write_public
from crosslens.reporting.report.prompts import Prompts
from crosslens.reporting.report.published import human_scores, matching_rows, published_topic
from crosslens.reporting.report.questions import write_questions
from crosslens.reporting.report.sections import Section, sections_of, slugs
from crosslens.reporting.report.tables import write_table
from crosslens.reporting.report.topics import Topic
from crosslens.runs import read_run, runs_in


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


def report(
    runs: PathLike | Sequence[PathLike],
    *,
    out: PathLike,
    frames_mb: float = 100,
    frames_seconds: float = 60,
) -> Report:
    """Write a site about these runs that opens from disk. No model is asked.

    Thumbnails take at most `frames_mb` on disk and `frames_seconds` to make. The first run of
    each benchmark is the baseline for the others.
    """
    paths = {path.expanduser().resolve(): path for path in runs_in(runs)}.values()
    if not paths:
        raise InputError("Give at least one run.")
    for flag, value in (("--frames-mb", frames_mb), ("--frames-seconds", frames_seconds)):
        if not value >= 0:
            raise InputError(f"{flag} must be 0 or more, not {value:g}.")
    sections = sections_of([read_run(path) for path in paths])
    folder = Path(out).expanduser().absolute()
    with drafting(folder) as draft:
        prompts = {entry: Prompts(entry) for section in sections for entry in section.entries}
        album = write_thumbnails(draft, sections, prompts, frames_mb * 1e6, frames_seconds)
        levels = [_write_scores(draft, section, sections) for section in sections]
        for section in sections:
            write_questions(draft, section, prompts, album)
            page = render("report/questions.html", section=section, sections=sections)
            write_public(draft / section.browser, page)
        if len(sections) > 1:
            topics = [scores.across_topic(sections, levels)]
            _write_page(draft, INDEX, "benchmarks.html", topics, section=None, sections=sections)
    reasons = [each.reason for each in album.found.values()]
    if len(album.found) < sum(map(len, prompts.values())):
        reasons.append(album.rest.reason)
    return Report(
        index=folder / INDEX,
        complete=all(entry.summary.complete for entry in prompts),
        questions=sum(len(section.questions) for section in sections),
        with_frames=album.questions,
        frames_bytes=album.size_bytes,
        without_frames=tuple(dict.fromkeys(filter(None, reasons))),
    )


def _write_scores(draft: Path, section: Section, sections: Sequence[Section]) -> scores.Levels:
    published = matching_rows(section)
    levels = scores.levels_of(section, human_scores(published))
    topics = [
        scores.scores_topic(section, levels),
        scores.breakdown_topic(section, levels),
        accounts.differences_topic(section),
        published_topic(section, published, scores.score_names(section)),
        accounts.outcomes_topic(section),
        accounts.readings_topic(section),
        accounts.errors_topic(section),
        accounts.protocol_topic(section),
    ]
    main = section.main_score
    _write_page(
        draft,
        section.page,
        "scores.html",
        [topic for topic in topics if topic],
        prefix=f"{section.slug}_" if len(sections) > 1 else "",
        section=section,
        sections=sections,
        main=label(main),
        headlines=[(entry, scores.entry_cell(entry, main)) for entry in section.entries],
        chance=levels.chance.get(main),
        human=levels.human.get(main),
        warnings=scores.unlike(section),
    )
    return levels


def _write_page(
    draft: Path,
    name: str,
    template: str,
    topics: Sequence[Topic],
    prefix: str = "",
    **values: object,
) -> None:
    """Write a page, and each of its tables and charts as files."""
    slug = slugs()
    figures = [figure for topic in topics for figure in topic.figures]
    stems = {name: prefix + slug(name) for name in dict.fromkeys(f.name for f in figures)}
    for figure in figures:
        if figure.table:
            write_table(draft / "tables" / stems[figure.name], figure.table)
        if figure.chart:
            svg = render("report/chart.svg", chart=figure.chart)
            write_public(draft / "charts" / f"{stems[figure.name]}.svg", svg)
    write_public(draft / name, render(f"report/{template}", topics=topics, stems=stems, **values))

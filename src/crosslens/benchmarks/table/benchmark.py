"""The benchmark that a declaration describes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any, ClassVar

from crosslens.benchmarks.base import Benchmark, Card, Download, Published, parse_published
from crosslens.benchmarks.lettered import option_lines
from crosslens.benchmarks.table.declaration import Declaration
from crosslens.benchmarks.table.judging import is_exact, make_case
from crosslens.benchmarks.table.prompts import LATER, PromptWriter
from crosslens.benchmarks.table.questions import build_questions
from crosslens.benchmarks.table.records import find_files, read_records
from crosslens.benchmarks.table.rules import RULES
from crosslens.benchmarks.table.scores import check_names, credit_recalls, list_metrics
from crosslens.benchmarks.table.times import refuse_key_out_of_sight, refuse_span_in_hours
from crosslens.core import (
    MAIN,
    Credit,
    Footage,
    Generation,
    Grade,
    InputError,
    Metric,
    Prompt,
    Protocol,
    Question,
    Verdict,
    Wording,
)
from crosslens.core.errors import unknown
from crosslens.core.files import flatten_templates, parse_as, read_templates
from crosslens.core.progress import notify
from crosslens.media.samplers import Timelines
from crosslens.scoring.judges import Case


class TableBenchmark(Benchmark):
    """A benchmark made from the content of a `benchmark.toml`. `where` names that in errors."""

    templates: ClassVar[Path] = Path(__file__).with_name("prompts.toml")

    def __init__(self, content: Mapping[str, Any], where: object) -> None:
        self.declared = declared = parse_as(Declaration, content, where)
        self._where = where
        asking, splits = declared.protocol, declared.splits
        self.card = Card(
            title=declared.title,
            about=declared.about,
            tasks=tuple(declared.tasks),
            main_score=declared.scores.main,
            licence=declared.licence,
            citation=declared.citation,
            settings={"split": splits} if splits[1:] else {},
            frames_per=asking.frames_per,
            judge_hint="--judge openai/NAME (open questions) or --judge st/NAME (descriptions)",
            training={"split": "train"} if "train" in splits[1:] else {},
        )
        self.defaults = Protocol(
            settings={"split": splits[0]} if splits[1:] else {},
            frames=None if asking.frames == "all" else asking.frames,
            fps=asking.fps,
            input=asking.input,
            max_side=asking.max_side or None,
            max_pixels=asking.max_pixels,
            sampler=asking.sampler,
        )
        self.cuts_clips = asking.spans == "cut"
        if hub := declared.hub:
            self.download = Download(
                repository=hub.repository,
                revision=hub.revision,
                question_files=tuple(dict.fromkeys(self._list_question_files())),
                media_files=lambda data, questions: hub.archives or _list_media(data, questions),
                by_hand=hub.by_hand,
            )
        self.published()  # a slip in these shows now, and not once a run is reported

    def load(self, data: Path, protocol: Protocol) -> list[Question]:
        layouts = self.declared.find_layouts(protocol.settings.get("split"))
        layout, folder, files = find_files(data, layouts)
        if not (rows := read_records(layout, folder, files)):
            raise InputError(f"{files[0]} holds no questions.")
        questions = build_questions(rows, folder, layout, is_published=not self.card.is_own)
        is_partial = layout.count not in (None, len(questions))
        try:
            check_names(self.declared, questions, is_partial)
        except InputError as error:
            raise InputError(f"{self._where}: {error}") from error
        if is_partial and {question.task for question in questions} >= set(self.card.tasks):
            notify(
                f"{self.card.title} has {layout.count:,} questions, and {data} holds "
                f"{len(questions):,}. Its scores cannot be held against published ones."
            )
        return questions

    def wording(self, data: Path) -> Wording:
        templates = read_templates(self.templates)
        if not self.card.is_own:
            templates = {name.removeprefix(LATER): text for name, text in templates.items()}
        known = {name.removeprefix(LATER) for name in templates}
        for name, text in flatten_templates(self.declared.prompt, self._where).items():
            if name not in known and not name.startswith("context."):
                raise InputError(f"{self._where}: {unknown('template', name, known)}")
            templates.pop(LATER + name, None)
            templates[name] = text
        # These change the requests as a template does, so they count in the wording's digest.
        fixed = {"frames_per", "spans", "subtitles", "max_tokens", "temperature"}
        if chosen := self.declared.protocol.model_dump(include=fixed, exclude_defaults=True):
            templates["protocol"] = ", ".join(f"{key} = {value}" for key, value in chosen.items())
        return Wording(templates)

    def sample(
        self, question: Question, view: int, timelines: Timelines, budget: int | None
    ) -> Sequence[int]:
        shown = question.views[view]
        refuse_span_in_hours(question, shown, timelines(shown.video))
        if budget and self.declared.protocol.frames_per == "video":
            budget *= len(question.views)
        return super().sample(question, view, timelines, budget)

    def prompt(self, question: Question, footage: Footage, wording: Wording) -> Prompt:
        refuse_key_out_of_sight(question, footage)
        asking = self.declared.protocol
        parts = PromptWriter(question, wording, asking).write(footage, option_lines(question))
        return Prompt(parts, generation=Generation(asking.max_tokens, asking.temperature))

    def case(self, question: Question, reply: str, wording: Wording) -> Case | None:
        return make_case(question, reply, wording)

    def authors_rule(self, question: Question, reply: str) -> float | None:
        rule = self.declared.scores.rule
        return RULES[rule](question, reply) if rule and question.answer is not None else None

    def grade(self, question: Question, reply: str, verdicts: Sequence[Verdict]) -> Grade:
        grade = super().grade(question, reply, verdicts)
        credits = dict(grade.credits)
        if is_exact(question, str(grade.answer or "")):
            credits = {MAIN: Credit(1.0, 1.0)}
        elif question.kind == "interval":
            credits |= credit_recalls(self.declared.scores, credits[MAIN])
        elif not self.card.is_own and _is_twin_of_key(question, grade):
            credits[MAIN] = Credit(1.0, 1.0)
        # A judge's verdict, or a match that we allow, says nothing of the authors' own rule.
        if MAIN in credits and (question.kind == "open" or credits[MAIN] != grade.credits[MAIN]):
            strict = self.authors_rule(question, reply)
            credits[MAIN] = credits[MAIN] if strict is None else Credit(credits[MAIN].value, strict)
        return replace(grade, credits=credits)

    def metrics(self, questions: Sequence[Question]) -> list[Metric]:
        metrics = list_metrics(self.declared.scores, self.card.tasks, questions)
        tasks = {question.task for question in questions}
        is_untasked = not self.card.is_own and tasks == {q.kind for q in questions[:1]}
        return metrics[1:] if is_untasked and tasks else metrics  # that score repeats the total

    def published(self) -> list[Published]:
        table = self.declared.published
        return parse_published(table, f"{self._where}, [published]") if table else []

    def _list_question_files(self) -> Iterator[str]:
        """Yield each split's first layout, which is the Hub's."""
        for split in self.declared.splits or [None]:
            layout = self.declared.find_layouts(split)[0]
            yield from layout.files or ["questions.*"]
            yield from (lookup.file for lookup in layout.lookups.values() if lookup.file)


def _list_media(data: Path, questions: Sequence[Question]) -> Iterator[str]:
    for question in questions:
        paths = [path for video in question.videos for path in video.paths]
        for path in paths + [view.subtitles for view in question.views if view.subtitles]:
            yield Path(os.path.relpath(path, data)).as_posix() + "/" * (not Path(path).suffix)


def _is_twin_of_key(question: Question, grade: Grade) -> bool:
    """Tell whether the reply chose another option with the very text of the right one."""
    if question.kind != "choice" or grade.answer == question.answer:
        return False
    texts = dict(zip(LETTERS, question.options, strict=False))
    return texts.get(str(grade.answer)) == texts.get(str(question.answer), "") != ""

"""A user's own questions about their own footage."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crosslens.benchmarks.base import Benchmark, Card, pooled, pooled_by
from crosslens.benchmarks.custom.questions import question_file, read_questions
from crosslens.core import (
    MAIN,
    Credit,
    Footage,
    Generation,
    Grade,
    Metric,
    Part,
    Picture,
    Prompt,
    Protocol,
    Question,
    QuestionError,
    Request,
    Verdict,
    Wording,
)
from crosslens.core.errors import join_names
from crosslens.media.samplers import pieces
from crosslens.scoring.judges import JUDGE_TOKENS, Case, Inquiry, Pair, fenced
from crosslens.scoring.readers import json_in, visible_text

# Room for a model that reasons before it answers.
_GENERATION = Generation(max_tokens=4096, temperature=0.0)
_JUDGING = Generation(max_tokens=JUDGE_TOKENS, temperature=0.0)


class Custom(Benchmark):
    card = Card(
        title="Your own questions",
        about="Questions about your own footage, in a JSON Lines, JSON or CSV file.",
        judge_hint="--judge openai/NAME (open questions) or --judge st/NAME (descriptions)",
    )
    templates = Path(__file__).with_name("prompts.toml")

    def load(self, data: Path, protocol: Protocol) -> list[Question]:
        return read_questions(question_file(data))

    def prompt(self, question: Question, footage: Footage, wording: Wording) -> Prompt:
        _refuse_key_out_of_sight(question, footage)
        references = [
            part
            for number, image in enumerate(footage.references, 1)
            for part in wording.fill("reference", number=str(number), image=[image])
        ]
        options = question.option_lines()
        parts = wording.fill(
            "request",
            footage=_shown(question, footage, wording),
            references=references,
            question=question.text,
            options=options and f"{options}\n",
            instruction=wording.text(f"instruction.{question.kind}"),
        )
        return Prompt(parts, generation=_GENERATION)

    def case(self, question: Question, reply: str, wording: Wording) -> Case | None:
        answer = visible_text(reply)
        if not answer or question.answer is None or _is_exact(question, answer):
            return None
        if question.kind == "description":
            return Pair(str(question.answer), answer)
        if question.kind != "open":
            return None
        text = wording.text(
            "judge",
            question=question.text,
            reference=str(question.answer),
            candidate=fenced(answer),
        )
        return Inquiry(Request((text,), generation=_JUDGING), _read_verdict)

    def grade(self, question: Question, reply: str, verdicts: Sequence[Verdict]) -> Grade:
        grade = super().grade(question, reply, verdicts)
        if _is_exact(question, str(grade.answer or "")):
            return replace(grade, credits={MAIN: Credit(1.0, 1.0)})
        return grade

    def metrics(self, questions: Sequence[Question]) -> list[Metric]:
        totals = [pooled("overall", questions)]
        if described := [question for question in questions if question.kind == "description"]:
            from crosslens.scoring.similarity import MEASURES

            totals[:0] = [pooled(name, described, name) for name in MEASURES]
        taken = {metric.name for metric in totals}
        tasks = pooled_by(lambda q: f"{q.task} (task)" if q.task in taken else q.task, questions)
        return tasks + totals


def _refuse_key_out_of_sight(question: Question, footage: Footage) -> None:
    """No reply could earn anything, so the key's clock or its unit has to be wrong."""
    if question.kind != "interval" or not isinstance(key := question.answer, list):
        return
    if not footage.clips or len(footage.clips) < len(question.views):
        return
    shown = [
        (start + offset, min(stop, clip.timeline.duration_seconds) + offset)
        for clip in footage.clips
        for offset in [clip.view.offset_seconds]
        for start, stop in pieces(clip.view, clip.timeline)
    ]
    if not any(start < key[1] and key[0] < stop for start, stop in shown):
        spans = join_names(dict.fromkeys(f"{start:g} to {stop:g} s" for start, stop in shown), 4)
        raise QuestionError(
            f"Its answer, {key[0]:g} to {key[1]:g} s, is outside what it shows ({spans}). Times "
            "count from the video's start, and a spreadsheet may have turned 0:05 into 0:05:00."
        )


def _shown(question: Question, footage: Footage, wording: Wording) -> Sequence[Part]:
    """The frames, with their times on the shared clock wherever times can matter."""
    is_timed = question.kind == "interval" or any(
        view.spans or view.offset_seconds for view in question.views
    )

    def stamped(picture: Picture, seconds: float) -> Sequence[Part]:
        if not is_timed:
            return [picture]
        return wording.fill("timed_frame", seconds=str(round(seconds, 2)), frame=[picture])

    parts: list[Part] = []
    if footage.grids:
        offsets = {clip.view.video: clip.view.offset_seconds for clip in reversed(footage.clips)}
        for grid in footage.grids:
            parts += stamped(grid, grid.cells[0].seconds + offsets.get(grid.cells[0].video, 0.0))
        return wording.fill("grids", frames=parts)
    for clip in footage.clips:
        offset = clip.view.offset_seconds
        frames = [part for frame in clip.frames for part in stamped(frame, frame.seconds + offset)]
        parts += wording.fill("view", name=clip.view.name, frames=frames)
    return wording.fill("views", frames=parts) if parts else ()


def _is_exact(question: Question, answer: str) -> bool:
    """Whether an open question's reply is its key, but for case, emphasis and a full stop."""

    def spelling(text: str) -> list[str]:
        return re.sub(r"[*\"]", "", text).casefold().strip().rstrip(".!。").split()

    is_keyed = question.kind == "open" and isinstance(question.answer, str)
    return is_keyed and bool(answer) and spelling(answer) == spelling(str(question.answer))


def _read_verdict(reply: str) -> Verdict:
    verdict = json_in(reply) or {}
    if not isinstance(correct := verdict.get("correct"), bool):
        raise ValueError('it holds no JSON object whose "correct" is true or false')
    credit = Credit(float(correct), float(correct))
    return Verdict({MAIN: credit}, {"correct": correct, "reason": str(verdict.get("reason", ""))})

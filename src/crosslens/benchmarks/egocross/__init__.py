"""EgoCross: first-person video from surgery, industry, extreme sports and animals."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from crosslens.benchmarks.base import Benchmark, Card, Download, Result, pooled, pooled_by
from crosslens.benchmarks.egocross.marks import authors_prediction, grade_open, inquiry
from crosslens.benchmarks.egocross.questions import (
    DOMAINS,
    SUPPORT,
    TESTBED,
    load_questions,
    split_of,
)
from crosslens.benchmarks.egocross.results import read_replies, write_results
from crosslens.core import (
    Footage,
    Generation,
    Grade,
    Metric,
    Prompt,
    Protocol,
    Question,
    Render,
    Reply,
    Verdict,
    Wording,
)
from crosslens.scoring.judges import Case

_GENERATION = Generation(max_tokens=2048, temperature=0)


def _frame_files(data: Path, chosen: Sequence[Question]) -> Iterable[str]:
    images = (image for q in chosen for video in q.videos for image in video.images)
    return (os.path.relpath(image, data).replace(os.sep, "/") for image in images)


class EgoCross(Benchmark):
    card = Card(
        title="EgoCross",
        about="957 questions on first-person video from four domains outside daily life, asked "
        "with or without options, and 80 more to train on.",
        tasks=tuple(dict.fromkeys(DOMAINS.values())),
        licence="CC BY-SA 4.0 and CC BY-NC 4.0 (its card lists both). Do not train on the testbed.",
        citation="Yanjun Li et al., EgoCross, AAAI 2026, arXiv:2508.10729",
        settings={"form": ("closed", "open"), "split": ("testbed", "support")},
        training={"split": "support"},
    )
    defaults = Protocol(settings={"form": "closed"})
    templates = Path(__file__).with_name("prompts.toml")
    download = Download(
        repository="myuniverse/EgoCross",
        question_files=(
            f"{TESTBED}/egocross_testbed_*.json",
            f"{SUPPORT}/train*.json",
            "submission_template.json",
        ),
        media_files=_frame_files,
        by_hand="The data set is gated. Without its answers file, a challenge submission needs "
        "the organisers' submission_template.json in the data folder.",
    )

    def settled(self, data: Path, protocol: Protocol) -> Protocol:
        return replace(protocol, settings={**protocol.settings, "split": split_of(data, protocol)})

    def load(self, data: Path, protocol: Protocol) -> list[Question]:
        return load_questions(data, protocol)

    def render(self, protocol: Protocol) -> Render:
        return Render(protocol.max_side, protocol.max_pixels, keep_stored=True)

    def prompt(self, question: Question, footage: Footage, wording: Wording) -> Prompt:
        parts = wording.fill(
            "closed" if question.kind == "choice" else "open",
            frames=footage.grids or [frame for clip in footage.clips for frame in clip.frames],
            timing=_timing(question, footage, wording),
            question=question.text,
            options=question.option_lines(": "),
        )
        return Prompt(parts, generation=_GENERATION)

    def ideal_reply(self, question: Question) -> str:
        # The support set gives no reasons, so the key in words stands in for one.
        key = str(question.answer)
        words = question.options[ord(key) - ord("A")] if question.options else key
        reason = str(question.rubric.get("detailed_answer", words))
        return json.dumps({"prediction": key, "reason": reason}, ensure_ascii=False)

    def authors_rule(self, question: Question, reply: str) -> float:
        letter = authors_prediction(reply)
        return float(isinstance(letter, str) and letter.upper() == question.answer)

    def case(self, question: Question, reply: str, wording: Wording) -> Case | None:
        return inquiry(question, reply, wording)

    def grade(self, question: Question, reply: str, verdicts: Sequence[Verdict]) -> Grade:
        if question.kind == "open":
            return grade_open(question, reply, verdicts)
        return super().grade(question, reply, verdicts)

    def metrics(self, questions: Sequence[Question]) -> list[Metric]:
        by_domain = sorted(questions, key=lambda q: self.card.tasks.index(q.task))
        by_kind = sorted(
            questions, key=lambda q: (q.tags.get("capability", ""), q.tags.get("subtask", ""))
        )
        return [
            *pooled_by(lambda question: question.task, by_domain),
            *pooled_by(lambda question: question.tags.get("capability"), by_kind),
            *pooled_by(lambda question: question.tags.get("subtask"), by_kind),
            pooled("overall", questions),
        ]

    def read_replies(self, path: Path, questions: Sequence[Question]) -> dict[str, Reply]:
        return read_replies(path, questions)

    def write_results(
        self, path: Path, results: Sequence[Result], model: str, protocol: Protocol, data: Path
    ) -> list[Path]:
        return write_results(path, results, model, data)


def _timing(question: Question, footage: Footage, wording: Wording) -> str:
    """The rate that is stated is that of the frames shown, so it follows `--frames`."""
    source_fps = question.details.get("source_fps")
    if source_fps is None or not footage.clips:
        return ""
    clip = footage.clips[0]
    rate = clip.view.video.fps
    if lasting := clip.frames[-1].seconds - clip.frames[0].seconds:
        rate = (len(clip.frames) - 1) / lasting
    return wording.text("timing", source_fps=str(source_fps), sampling_fps=str(round(rate, 3)))

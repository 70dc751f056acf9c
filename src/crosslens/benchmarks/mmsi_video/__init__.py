"""MMSI-Video-Bench: spatial reasoning over one or two clips that are published as frames."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from crosslens.benchmarks.authors_format import AuthorsFormat
from crosslens.benchmarks.base import Benchmark, Card, Download, Result, pooled, pooled_by
from crosslens.benchmarks.mmsi_video import markers
from crosslens.benchmarks.mmsi_video.questions import (
    COVERAGE_FRAMES,
    QUESTION_FILE,
    SUB_BENCHMARKS,
    TYPES,
    load_questions,
)
from crosslens.benchmarks.mmsi_video.results import (
    authors_letter,
    read_replies,
    recorded_budget,
    write_results,
)
from crosslens.core import (
    Footage,
    Generation,
    InputError,
    Metric,
    Prompt,
    Protocol,
    Question,
    Render,
    Reply,
    Wording,
)
from crosslens.media.samplers import Timelines

_GENERATION = Generation(max_tokens=10_000, image_detail="low")
_COVERAGE = "Sufficient-Coverage"
_MODELS = {
    "GPT-4o": "openai/gpt-4o",
    "GPT-5": "openai/gpt-5",
    "O3": "openai/o3",
    "O4": "openai/o4-mini",
    "gemini-2.5": "google/gemini-2.5-flash",
    "gemini-3": "google/gemini-3-pro-preview",
    "claude-4-5": "anthropic/claude-haiku-4-5-20251001",
}


def _setting(name: str) -> Mapping[str, Any]:
    if name.casefold() == _COVERAGE.casefold():
        return {"frames": COVERAGE_FRAMES}
    if uniform := re.fullmatch(r"uniform-(\d{1,6})", name, re.IGNORECASE):
        return {"frames": int(uniform[1])}
    raise InputError(f"--setting is Uniform-50 (or any number) or Sufficient-Coverage, not {name}.")


def _archives(data: Path, chosen: Sequence[Question]) -> Iterable[str]:
    return ["frames.zip", *(["ref_images.zip"] if any(q.references for q in chosen) else [])]


class MMSIVideo(AuthorsFormat, Benchmark):
    card = Card(
        title="MMSI-Video-Bench",
        about="1,106 choice questions on spatial layout, motion, planning and prediction, within "
        "and across clips.",
        tasks=tuple(TYPES),
        licence="CC BY-NC 4.0",
        citation="Jingli Lin et al., MMSI-Video-Bench: A Holistic Benchmark for Video-Based "
        "Spatial Intelligence, arXiv:2512.10863",
        settings={"bench": ("main", *SUB_BENCHMARKS)},
    )
    defaults = Protocol(frames=50, settings={"bench": "main"})
    templates = Path(__file__).with_name("prompts.toml")
    download = Download(
        repository="rbler/MMSI-Video-Bench",
        question_files=(QUESTION_FILE, "meta_data/*.json"),
        media_files=_archives,
        by_hand="For sub-benchmark scores, copy the folder meta_data from "
        "https://github.com/InternRobotics/MMSI-Video-Bench beside mmsivideo.json.",
    )
    flags: ClassVar = {
        "--model_name": lambda name: {"model": _MODELS.get(name, name)},
        "--setting": _setting,
        "--data_root": lambda path: {"data": path},
        "--save_dir": lambda path: {"export": path},
        "--eval_dir": lambda path: {"replies": path},
        "--bench": lambda name: {"settings": {"bench": name}},
    }

    def with_flag_defaults(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        meant = {"data": "data", **arguments}
        if "export" in meant:  # they file results by setting and model
            frames = str(meant.get("frames", self.defaults.frames))
            setting = _COVERAGE if frames == str(COVERAGE_FRAMES) else f"Uniform-{frames}"
            model = Path(meant.get("model", "imported")).name
            meant["export"] = str(Path(meant["export"], setting, model))
        return meant

    def load(self, data: Path, protocol: Protocol) -> list[Question]:
        return load_questions(data, protocol)

    def wording(self, data: Path) -> Wording:
        return Wording(super().wording(data).templates, "authors")

    def render(self, protocol: Protocol) -> Render:
        return Render(
            protocol.max_side, protocol.max_pixels, quality=85, keep_stored=True, lanczos=True
        )

    def sample(
        self, question: Question, view: int, timelines: Timelines, budget: int | None
    ) -> Sequence[int]:
        """The budget is spread over the clips joined end to end, and each shows a frame."""
        lengths = [len(clip.video.images) for clip in question.views]
        total, start = sum(lengths), sum(lengths[:view])
        if budget is None or total <= budget:
            return range(lengths[view])
        # The rounded step can stop one short of the last frame. Published scores had it so.
        step = (total - 1) / (budget - 1) if budget > 1 else 0
        picks = (int(i * step) - start for i in range(budget))
        return [pick for pick in picks if 0 <= pick < lengths[view]] or [0]

    def prompt(self, question: Question, footage: Footage, wording: Wording) -> Prompt:
        texts = markers.texts_of(question)
        bind = markers.binder(footage, wording)
        parts = wording.fill(
            "question",
            **{name: bind(text) for name, text in texts.items()},
            frames=footage.labelled(),
            question=bind(markers.numbered([question.text])[0]),
            options=bind(question.option_lines()),
        )
        system = wording.text("system", system_prompt=question.details["system_prompt"])
        return Prompt(parts, system or None, _GENERATION)

    def authors_rule(self, question: Question, reply: str) -> float:
        return float(authors_letter(reply) == question.answer)

    def metrics(self, questions: Sequence[Question]) -> list[Metric]:
        place = {task: position for position, task in enumerate(TYPES)}
        ordered = sorted(questions, key=lambda question: place[question.task])
        # Planning and prediction are each both a category and a type.
        found = pooled_by(lambda q: q.tags["category"], ordered)
        found += pooled_by(lambda q: None if q.task == q.tags["category"] else q.task, ordered)
        for bench in SUB_BENCHMARKS:
            members = [question for question in questions if bench in question.tags]
            if members and bench != "easy2hard_bench":  # which holds every question
                found.append(pooled(bench, members))
            for group in sorted({question.tags[bench] for question in members}):
                chosen = (question for question in members if question.tags[bench] == group)
                found.append(pooled(f"{bench}/{group}", chosen))
        return [*found, pooled("overall", questions)]

    def imported(self, path: Path, protocol: Protocol) -> Protocol:
        return replace(protocol, frames=recorded_budget(path) or protocol.frames)

    def read_replies(self, path: Path, questions: Sequence[Question]) -> dict[str, Reply]:
        return read_replies(path)

    def write_results(
        self, path: Path, results: Sequence[Result], model: str, protocol: Protocol, data: Path
    ) -> list[Path]:
        return write_results(path, results, protocol)

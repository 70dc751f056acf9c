"""CrossView's protocol, prompts and scores."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from crosslens.benchmarks.authors_format import AuthorsFormat, local_server
from crosslens.benchmarks.base import Benchmark, Card, Download, Result, pooled
from crosslens.benchmarks.crossview import cameras, measures, result_files
from crosslens.benchmarks.crossview.layout import CATEGORIES, DATASETS, dataset_of
from crosslens.benchmarks.crossview.rows import load_questions
from crosslens.benchmarks.lettered import option_lines
from crosslens.core import (
    Footage,
    Generation,
    Grade,
    Grid,
    InputError,
    Metric,
    Part,
    Prompt,
    Protocol,
    Question,
    QuestionError,
    Reply,
    Request,
    Verdict,
    Wording,
)
from crosslens.media.samplers import Timelines, share_budget
from crosslens.scoring.credit import answer_in
from crosslens.scoring.judges import JUDGE_TOKENS, Case, Inquiry, fenced
from crosslens.scoring.readers import visible_text

# The authors allow 1 token for a choice and 10 for a count, so a model that reasons scores 0.
_ANSWER = Generation(max_tokens=4096, temperature=0.0)
_JUDGING = Generation(max_tokens=JUDGE_TOKENS, temperature=0.0)
_SUMMARY = Generation(max_tokens=1024, temperature=0.7)
_ON_OPENAI = ("gpt-5.2", "gpt-5", "gpt-4o", "o3")
_STRATEGIES = ("uniform", "stitched")


class CrossView(AuthorsFormat, Benchmark):
    card = Card(
        title="CrossView",
        about="One scene from up to 16 cameras: driving, surveillance, skilled work and robots.",
        tasks=CATEGORIES,
        licence="The authors state none. Each video keeps the terms of its dataset.",
        citation="Shah, Sharan, Goel, Pasula, Hebbalae, Choi and Chinchali, CrossView: A "
        "Multi-Camera Video Question-Answering Benchmark, ECCV 2026",
        settings={"dataset": (), "video_root": ()},
        frames_per="video",
    )
    defaults = Protocol(frames=8)
    templates = Path(__file__).with_name("prompts.toml")
    download = Download(
        repository="SWARM-Lab/CrossView",
        question_files=("*qa_*.json", "*video_manifest.csv"),
        by_hand="The release holds no video. Get nuScenes, MEVA, Ego-Exo4D and AgiBot World from "
        "their own sites, and put the files at the paths in video_manifest.csv.",
    )
    flags: ClassVar = {
        "--dataset": lambda name: {"settings": {"dataset": name}},
        "--data_dir": lambda path: {"data": path},
        "--strategy": lambda name: {"sampler": name},
        "--num_frames": lambda count: {"frames": count},
        "--gpu": lambda number: {"base_url": local_server(8000 + int(number))},
    }

    def with_flag_defaults(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        if "replies" in arguments:
            return dict(arguments)
        meant = {"model": "Qwen/Qwen3-VL-8B-Instruct", "server": local_server(8000), **arguments}
        if meant["model"] in _ON_OPENAI:
            meant["model"] = f"openai/{meant['model']}"
            # For these, their evaluator ignores --gpu.
            ports = {local_server(8000 + number) for number in range(16)}
            meant["base_url"] = [url for url in meant.get("base_url", []) if url not in ports]
        if "out" not in meant:
            dataset = meant.get("settings", {}).get("dataset", Path(meant.get("data", "")).name)
            words = meant["model"], dataset, meant.get("sampler", "uniform"), meant.get("frames", 8)
            meant["out"] = "runs/" + re.sub(r"[^\w.-]", "_", "_".join(map(str, words)))
            meant["export"] = f"{meant['out']}/results"
        return meant

    def settled(self, data: Path, protocol: Protocol) -> Protocol:
        named = protocol.settings.get("dataset")
        if (folder := dataset_of(data.name if data.is_dir() else data.parent.name)) in DATASETS:
            named = named or folder
        if named is None:
            return protocol
        return replace(protocol, settings={**protocol.settings, "dataset": dataset_of(named)})

    def load(self, data: Path, protocol: Protocol) -> list[Question]:
        return load_questions(data, protocol)

    def sample(
        self, question: Question, view: int, timelines: Timelines, budget: int | None
    ) -> Sequence[int]:
        return share_budget(question, view, timelines, budget and budget * len(question.views))

    def prompt(self, question: Question, footage: Footage, wording: Wording) -> Prompt:
        lacks_options = question.kind == "choice" and not question.options
        if lacks_options or not (question.views or footage.is_blind):
            lacking = "options" if question.views or footage.is_blind else "video_paths"
            raise QuestionError(f"Its row has no {lacking}, so it can be scored but not asked.")
        parts = wording.fill(
            f"ask.{question.kind}",
            frames=_shown(question, footage, wording),
            question=question.text,
            options=option_lines(question),
        )
        return Prompt(parts, generation=_SUMMARY if question.kind == "open" else _ANSWER)

    def case(self, question: Question, reply: str, wording: Wording) -> Case:
        reference, candidate = str(question.answer).strip(), fenced(visible_text(reply))
        text = wording.text("judge", reference=reference, candidate=candidate)
        return Inquiry(Request((text,), generation=_JUDGING), measures.read_verdict)

    def ideal_reply(self, question: Question) -> str:
        reply = super().ideal_reply(question)
        return reply.lower() if question.kind == "choice" else reply

    def authors_rule(self, question: Question, reply: str) -> float:
        return float(measures.first_token(reply) == str(question.answer).lower())

    def grade(self, question: Question, reply: str, verdicts: Sequence[Verdict]) -> Grade:
        if isinstance(question.answer, int):
            count = answer_in(question, reply)
            return Grade(count, measures.count_credits(question.answer, count, reply))
        grade = super().grade(question, reply, verdicts)
        if question.kind != "open":
            return grade
        rouge = measures.rouge_credits(str(question.answer), str(grade.answer or ""), reply)
        return Grade(grade.answer, {**grade.credits, **rouge})

    def metrics(self, questions: Sequence[Question]) -> list[Metric]:
        cells: dict[str, dict[str, list[Question]]] = {}
        for question in questions:
            by_category = cells.setdefault(question.tags["dataset"], {})
            by_category.setdefault(question.task, []).append(question)
        metrics = []
        for dataset, by_category in cells.items():
            for category, members in by_category.items():
                metrics.append(pooled(name := f"{dataset}/{category}", members))
                for kind, names in (("count", [measures.EXACT]), ("open", measures.ROUGE)):
                    alike = [question for question in members if question.kind == kind]
                    metrics += [pooled(f"{name}_{each}", alike, each) for each in names if alike]
            if len(cells) > 1:
                own = [question for members in by_category.values() for question in members]
                metrics.append(pooled(f"{dataset}/overall", _choices(own)))
        return [*metrics, pooled("overall", _choices(questions))]

    def imported(self, path: Path, protocol: Protocol) -> Protocol:
        found = result_files.strategies_in(path)
        if len(found) > 1:
            raise InputError(f"{path} mixes {' and '.join(sorted(found))} results. Give one's.")
        return replace(protocol, sampler=found.pop()) if found & {*_STRATEGIES} else protocol

    def read_replies(self, path: Path, questions: Sequence[Question]) -> dict[str, Reply]:
        return result_files.read_replies(path, questions)

    def write_results(
        self, path: Path, results: Sequence[Result], model: str, protocol: Protocol, data: Path
    ) -> list[Path]:
        return result_files.write_results(path, results, model, protocol.sampler)


def _choices(questions: Sequence[Question]) -> list[Question]:
    return [question for question in questions if question.kind == "choice"]


def _shown(question: Question, footage: Footage, wording: Wording) -> Sequence[Part]:
    if footage.grids:
        return wording.fill("show.grids", frames=[_by_file_stem(grid) for grid in footage.grids])
    if not footage.clips:
        return ()
    # A camera that is left after others were hidden keeps the label that options refer to.
    if len(question.views) == 1:
        return wording.fill("show.one", frames=footage.clips[0].frames)
    labelled = [
        part
        for clip in footage.clips
        for part in wording.fill("show.camera", name=clip.view.name, frames=clip.frames)
    ]
    return wording.fill("show.several", frames=labelled)


def _by_file_stem(grid: Grid) -> Grid:
    order = sorted(range(len(grid.cells)), key=lambda at: cameras.stem(grid.cells[at].video.path))
    return Grid(tuple(grid.cells[at] for at in order), tuple(grid.labels[at] for at in order))

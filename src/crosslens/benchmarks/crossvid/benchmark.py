"""CrossVid's protocol, prompts and averages."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from crosslens.benchmarks.authors_format import AuthorsFormat, local_server
from crosslens.benchmarks.base import (
    Benchmark,
    Card,
    Download,
    Result,
    mean_of,
    pooled,
)
from crosslens.benchmarks.crossvid import drones, frames, judge, result_files, scripts
from crosslens.benchmarks.crossvid.layout import (
    DIMENSIONS,
    DRONE_TASKS,
    TASKS,
    DataFolders,
    question_files,
    task_of,
)
from crosslens.benchmarks.crossvid.rows import RowReader
from crosslens.benchmarks.lettered import option_lines
from crosslens.core import (
    Footage,
    Generation,
    InputError,
    Metric,
    Part,
    Prompt,
    Protocol,
    Question,
    Reply,
    Wording,
)
from crosslens.media.samplers import Timelines
from crosslens.scoring.judges import Case

_GENERATION = Generation(max_tokens=8192, temperature=0.0, top_p=0.95)
_AVERAGES = {
    "C.Avg": DIMENSIONS["comparative"],
    "T.Avg": DIMENSIONS["temporal"],
    "M.Avg": DIMENSIONS["multi-view"],
    "O.Avg": TASKS,
}
_COMMON = ("question", "options", "frames")
_PLACEHOLDERS = {
    **dict.fromkeys(TASKS, _COMMON),
    **dict.fromkeys(DRONE_TASKS, (*_COMMON, "bbox")),
    "FSA": (*_COMMON, "begin", "end", "time1", "time2"),
    "PSS": (*_COMMON, "n"),
    scripts.JUDGE: judge.PLACEHOLDERS,
}


def _media_files(data: Path, questions: Sequence[Question]) -> Iterator[str]:
    root = DataFolders.of(data).root
    views = {view.video.path: (view, q.task) for q in questions for view in q.views}
    for path, (view, task) in views.items():
        name = Path(os.path.relpath(path, root)).as_posix()
        if task in DRONE_TASKS:
            yield f"{name}/"
            yield Path(os.path.relpath(drones.box_file(view), root)).as_posix()
        elif not name.startswith("videos/behavior/"):
            yield name


class CrossVid(AuthorsFormat, Benchmark):
    card = Card(
        title="CrossVid",
        about="Comparing, aligning and ordering across 2 to 6 videos, segments or drone views.",
        tasks=TASKS,
        error_kinds="crossvid",
        main_score="O.Avg",
        licence="Annotations: CC BY 4.0. Each video keeps the terms of its source.",
        citation="Jingyao Li et al., CrossVid, AAAI 2026, arXiv:2511.12263",
        settings={"video_root": ()},
    )
    defaults = Protocol(frames=128, max_side=360)
    templates = Path(__file__).with_name("prompts.toml")
    cuts_clips = True  # the true times of PSS's segments would give their order away
    download = Download(
        repository="Chuntianli/CrossVid",
        revision="4cc98eee034e6f3950c19803485402661f54c1f8",
        question_files=("QA/*.json",),
        media_files=_media_files,
        by_hand="BU's videos are withheld for copyright. Get Charades and Animal Kingdom from "
        "their own sites, and put all of their videos in videos/behavior/.",
    )
    flags: ClassVar = {
        "--QA_path": lambda path: {"data": path},
        "--video_root": lambda path: {"settings": {"video_root": os.path.abspath(path)}},
        "--answer_path": lambda path: {"replies": path},
        "--save_path": lambda path: {"export": path},
        "--port": lambda port: {"base_url": local_server(int(port))},
        "--threads": lambda count: {"concurrency": count},
        "--length": lambda pixels: {"max_side": pixels},
    }

    def with_flag_defaults(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        meant = {"data": ".", "server": local_server(8000), **arguments}
        export = Path(meant.get("export", ""))
        if export.suffix == ".json" and "tasks" not in meant and Path(meant["data"]).is_dir():
            # Their scripts are named after a task, which here only the result file can tell.
            meant["tasks"] = task_of(export, ())
        return meant

    def settled(self, data: Path, protocol: Protocol) -> Protocol:
        # Naming the usual folder must not make a run differ from one that does not.
        if DataFolders.of(data, protocol.settings.get("video_root")) == DataFolders.of(data):
            return replace(protocol, settings={})
        return protocol

    def load(self, data: Path, protocol: Protocol) -> list[Question]:
        layout = DataFolders.of(data, protocol.settings.get("video_root"))
        files = question_files(data, protocol)
        if scripts.has_scripts(folder := layout.root / "eval"):
            for table in [*files, *[scripts.JUDGE] * ("CCQA" in files)]:
                scripts.read_script(folder, table, _PLACEHOLDERS[table])
        reader = RowReader(layout)
        return [
            question for task, path in files.items() for question in reader.questions(task, path)
        ]

    def wording(self, data: Path) -> Wording:
        own, folder = super().wording(data), DataFolders.of(data).root / "eval"
        if not scripts.has_scripts(folder):
            return own
        theirs: dict[str, str] = {}
        for table, placeholders in _PLACEHOLDERS.items():
            with suppress(InputError):  # `load` has refused it if the run needs this script
                theirs |= scripts.read_script(folder, table, placeholders)
        return own.replaced(theirs, "authors")

    def side_files(self, question: Question) -> list[Path]:
        marked = {f"View {item['view']}" for item in question.details.get("objects", ())}
        return [drones.box_file(v) for v in question.views if v.name in marked and not v.hidden]

    def sample(
        self, question: Question, view: int, timelines: Timelines, budget: int | None
    ) -> Sequence[int]:
        return frames.sample(question, view, timelines, budget)

    def prompt(self, question: Question, footage: Footage, wording: Wording) -> Prompt:
        task, values = question.task, {"question": question.text}
        if task == "FSA":
            values["begin"], values["end"] = map(str, question.details["step"])
            shown = {clip.view.name: clip.frames for clip in footage.clips}
            for number, view in enumerate(question.views, 1):
                # Rounding first keeps a frame at 3 s from reading 2 through a division's error.
                times = [int(round(frame.seconds, 6)) for frame in shown.get(view.name, ())]
                values[f"time{number}"] = str(times)
        elif task == "PSS":
            values["n"] = str(len(question.views))
        elif task in DRONE_TASKS:
            values["bbox"] = "\n".join(drones.object_lines(question, footage, wording))
        parts = wording.fill(
            f"{task}.prompt",
            options=option_lines(question),
            frames=footage.grids or _labelled(question, footage, wording),
            **values,
        )
        return Prompt(parts, wording.text(f"{task}.system") or None, _GENERATION)

    def case(self, question: Question, reply: str, wording: Wording) -> Case:
        return judge.inquiry(question, reply, wording, _GENERATION)

    def ideal_reply(self, question: Question) -> str:
        reply = super().ideal_reply(question)
        separator = {"multi": "", "interval": ","}.get(question.kind)
        return reply if separator is None else reply.replace(", ", separator)

    def authors_rule(self, question: Question, reply: str) -> float:
        return result_files.strict_credit(question, reply)

    def metrics(self, questions: Sequence[Question]) -> list[Metric]:
        by_task = {task: pooled(task, (q for q in questions if q.task == task)) for task in TASKS}
        averages = [mean_of(name, map(by_task.__getitem__, of)) for name, of in _AVERAGES.items()]
        return [*by_task.values(), *averages]

    def read_replies(self, path: Path, questions: Sequence[Question]) -> dict[str, Reply]:
        return result_files.read_replies(path, questions)

    def write_results(
        self, path: Path, results: Sequence[Result], model: str, protocol: Protocol, data: Path
    ) -> list[Path]:
        return result_files.write_results(path, results)


def _labelled(question: Question, footage: Footage, wording: Wording) -> list[Part]:
    """Each view keeps its own label when another is hidden."""
    numbers = {view.name: number for number, view in enumerate(question.views, 1)}
    parts: list[Part] = []
    for clip in footage.clips:
        number, template = numbers[clip.view.name], f"{question.task}.label"
        if template not in wording.templates:
            template = f"{question.task}.{'first' if number == 1 else 'second'}"
        parts += [wording.text(template, number=str(number)), *clip.frames]
    return parts

"""CrossVid's tasks, and where its files lie."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from crosslens.core import InputError, Protocol
from crosslens.core.errors import join_names
from crosslens.core.options import user_path

DIMENSIONS = {
    "comparative": ("BU", "NC", "CC", "PEA"),
    "temporal": ("PI", "FSA", "PSS"),
    "multi-view": ("MSR", "MOC"),
    "free-form": ("CCQA",),
}
TASKS = tuple(task for tasks in DIMENSIONS.values() for task in tasks)
DRONE_TASKS = DIMENSIONS["multi-view"]


@dataclass(frozen=True, slots=True)
class DataFolders:
    root: Path
    videos: Path
    drones: Path

    @classmethod
    def of(cls, data: Path, video_root: str | None = None) -> "DataFolders":
        """`data` is the data set's folder, its `QA` folder or one question file."""
        folder = data if data.is_dir() else data.parent
        is_qa = folder.name.upper() == "QA" and not (folder / "QA").is_dir()
        root = folder.parent if is_qa else folder
        if video_root is None:
            return cls(root, root / "videos", root / "uav")
        media = user_path(video_root)
        # The authors' one flag means either folder, so the other is looked for beside it.
        if (media / "bbox").is_dir():
            return cls(root, media.with_name("videos"), media)
        return cls(root, media, media.parent / "uav")


def question_files(data: Path, protocol: Protocol) -> dict[str, Path]:
    """The file of each chosen task. With none chosen, those that are there."""
    if not data.is_dir():
        return {task_of(data, protocol.tasks): data}
    folder = next((path for path in (data / "QA", data / "qa") if path.is_dir()), data)
    present = {path.name.upper(): path for path in folder.iterdir()}
    wanted = protocol.tasks or TASKS
    found = {task: present[name] for task in wanted if (name := f"{task}.JSON") in present}
    if not found or (protocol.tasks and len(found) < len(wanted)):
        absent = join_names((f"{task}.json" for task in wanted if task not in found), 3)
        raise InputError(
            f"{folder} lacks {absent}. Give the folder that holds QA/, or get the files with: "
            f"crosslens fetch crossvid --data {data}"
        )
    return found


def task_named_in(path: Path) -> str | None:
    """The task in a file name such as `CC.json` or `qwen_cc_result.json`."""
    named = set(re.split(r"[^A-Z]+", path.stem.upper())).intersection(TASKS)
    return named.pop() if len(named) == 1 else None


def task_of(path: Path, chosen: Iterable[str]) -> str:
    """The task that a file is about: its rows do not say, and several tasks' rows look alike."""
    candidates = {named} if (named := task_named_in(path)) else set(chosen)
    if len(candidates) != 1:
        raise InputError(
            f"The name of {path} does not say which task it holds. Pass --tasks with one of: "
            f"{join_names(TASKS)}."
        )
    return candidates.pop()

"""The authors' result folder, one JSON file for each question, and their way of reading it."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from crosslens.benchmarks.base import Result
from crosslens.benchmarks.mmsi_video.markers import BODY, unnumbered
from crosslens.benchmarks.mmsi_video.questions import TYPES
from crosslens.core import InputError, Protocol, Reply
from crosslens.core.disk import write_whole
from crosslens.core.errors import join_names
from crosslens.core.files import Row, read_rows

_CUES = ('"answer":', "answer is", "answer:", '"Answer":', "Answer is", "Answer:")
_DROPPED = str.maketrans("", "", " \n:'\"")
# What their wrappers for local models store as the reply when generation raises.
_CRASH = re.compile(r"error\Z|CUDA (?:out of memory|error)")


def authors_letter(reply: str) -> str:
    """What the authors' scorer compares with the key. It need not be a letter."""
    text = reply.replace("<answer>", "").replace("</answer>", "")
    if "no answer" in text:
        return ""
    if "boxed{" in text:
        found = text.split("boxed{")[1].partition("}")[0]
    elif cue := next((cue for cue in _CUES if cue in text), None):
        found = re.split("[,.]", text.rpartition(cue)[2], maxsplit=1)[0]
    else:
        found = text.partition(".")[0]
    return found.translate(_DROPPED)


def read_replies(path: Path) -> dict[str, Reply]:
    replies: dict[str, Reply | None] = {}
    for row in _rows(path):
        if (id := row.read("id", str).strip()) in replies:
            raise row.error("id", f"{id!r} has a reply already. Keep one.")
        text = row.get("response", row.get("reply"))
        failed = text is None or row.get("error") or _CRASH.match(str(text))
        replies[id] = None if failed else Reply(str(text))
    return {id: reply for id, reply in replies.items() if reply is not None}


def recorded_budget(path: Path) -> int | None:
    """The frame budget that the result files were made with, if they say."""
    budgets = {int(row.number("max_frame")) for row in _rows(path) if row.get("max_frame")}
    if len(budgets) > 1:
        found = join_names(map(str, sorted(budgets)))
        raise InputError(f"{path} mixes runs with {found} frames. Import each on its own.")
    return budgets.pop() if budgets else None


def _rows(path: Path) -> Iterator[Row]:
    """From a model's folder, a folder above just one such, or a file of the same rows."""
    files = [path]
    if path.is_dir():
        found = (file.relative_to(path) for file in path.rglob("*.json"))
        files = sorted(path / file for file in found if "/." not in f"/{file.as_posix()}")
    if len(folders := dict.fromkeys(str(file.parent) for file in files)) > 1:
        raise InputError(f"{path} holds several runs: {join_names(folders, 5)}. Give one of them.")
    for file in files:
        for row in read_rows(file, ("response", "reply", "error", "max_frame"), ("id",)):
            if file.suffix.startswith(".json") and not row.keys() & {"response", "reply"}:
                raise row.error("response", "It is missing.")
            yield row


def write_results(folder: Path, results: Sequence[Result], protocol: Protocol) -> list[Path]:
    """A failed question gets a file too, because their scorer divides by the files it finds."""
    paths = [folder / f"{result.question.id}.json" for result in results]
    if folder.exists() and (others := set(folder.iterdir()) - set(paths)):
        raise InputError(
            f"{folder} holds other files ({join_names(sorted(p.name for p in others), 3)}), which "
            "the authors' scorer would count too. Choose an empty folder."
        )
    for path, result in zip(paths, results, strict=True):
        question = result.question
        row = {
            "id": question.id,
            "type": TYPES[question.task],
            "ori_question": question.text,
            "options": [unnumbered(option) for option in question.options],
            "system_prompt": question.details["system_prompt"],
            **{name: unnumbered(question.details[name]) for name in BODY},
            "ground_truth": question.answer,
            "max_frame": protocol.frames,
            "response": result.reply.text if result.reply else "",
            **({} if result.reply else {"error": result.score.reason}),
        }
        write_whole(path, json.dumps(row, indent=4))
    return paths

"""Label Studio's JSON and JSON-MIN exports of video rectangles and timeline labels."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from crosslens.construction.sources.manifest import CameraEntry
from crosslens.construction.sources.marks import (
    Mark,
    Stretch,
    Tracks,
    make_box,
    make_mark,
    noun,
    parse_numbers,
)
from crosslens.core import InputError
from crosslens.core.values import id_text

_Record = Mapping[str, Any]
_VIDEO = re.compile(r".*\.(?:mp4|m4v|mov|webm|mkv|avi|og[gv])(?=$|[?&#])", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]*$)")
_TASK_FIELDS = {"data", "annotations", "predictions", "result", "annotator"}
_MOST_DEGREES = 5


def read_label_studio(document: Any, entry: CameraEntry) -> Tracks:
    """Return the regions of the one task in the file that is this camera's."""
    tasks = document if isinstance(document, list) else [document]
    if not any(_TASK_FIELDS & task.keys() or _list_videos(task)[0][0] for task in tasks):
        raise InputError(f"{entry.tracks} is neither COCO-video nor an export of Label Studio.")
    # JSON-MIN repeats a task for each of its annotations, of which the last is the newest.
    tasks = list({task.get("id", at): task for at, task in enumerate(tasks)}.values())
    offered = [(task, *video) for task in tasks for video in _list_videos(task)]
    task, field, source = offered[
        entry.choose([(task.get("id"), name) for task, _, name in offered])
    ]
    where = f"{entry.tracks}, task {task.get('id', 1)}"
    results, is_predicted = _choose_results(task, where)
    if sum(own is task for own, _, _ in offered) > 1:
        if results and field not in {result.get("to_name") for result in results}:
            raise InputError(
                f"{where} has several videos, and no region on a <Video> named {field!r}. Name "
                "each such tag after its field, or give each video a task of its own."
            )
        results = [result for result in results if result.get("to_name") == field]

    regions = {r.get("id", at): r for at, r in reversed([*enumerate(results)]) if _is_box(r)}
    values = [region["value"] for region in regions.values()]
    found = Tracks(
        frames=max((int(value.get("framesCount") or 0) for value in values), default=0),
        fps=_find_rate(values) or entry.fps,
        is_relative=True,
        interpolated=True,
        layout="sizes",
        ids_are_places=bool(regions) and not entry.id_attribute,
        is_predicted=is_predicted,
        source=source,
    )
    if results and not found.fps:
        raise InputError(
            f"{entry.where}: {entry.tracks} counts frames at the frameRate of the project's "
            "<Video> tag, and does not say what that is. Give it as fps. The default is 24."
        )
    for number, region in reversed(regions.items()):
        place = f"{where}, region {number}"
        notes = [result for result in results if result.get("id") == number] or [region]
        labels = (label for note in notes for label in note["value"].get("labels") or ())
        category = noun(next(labels, ""))
        track = _find_id(notes, entry.id_attribute, place) if entry.id_attribute else str(number)
        for mark in _make_marks(region, found.frames, place):
            found.add(track, category, mark)
    found.stretches = [
        Stretch(noun(label), max(int(span["start"]) - 1, 0), max(int(span["end"]) - 1, 0))
        for result in results
        for label in result["value"].get("timelinelabels") or ()
        for span in result["value"]["ranges"]
    ]
    found.frames = max([found.frames, *(stretch.last + 1 for stretch in found.stretches)])
    return found


def _list_videos(task: _Record) -> list[tuple[str, str]]:
    """Return the task's fields that hold videos, each with its path as it was before upload."""
    videos = [
        (name, _UPLOAD_PREFIX.sub("", path[0]).replace("?d=", ""))
        for name, text in task.get("data", task).items()
        if isinstance(text, str) and (path := _VIDEO.match(unquote(text)))
    ]
    return videos or [("", "")]


def _choose_results(task: _Record, where: str) -> tuple[list[_Record], bool]:
    """Return the results of the ground truth, else of the newest annotation, else of a model, and
    whether they are a model's."""
    if "result" in task:  # This is what a model's backend returns.
        return task["result"], "model_version" in task
    if (
        not {"data", "annotations", "predictions"} & task.keys()
    ):  # JSON-MIN has only the values, under the names of their tags.
        values = (value for own in task.values() if isinstance(own, list) for value in own)
        return [{"value": value} for value in values if isinstance(value, dict)], False
    done = [each for each in task.get("annotations") or () if not each.get("was_cancelled")]
    if done:
        best = max(done, key=lambda a: (bool(a.get("ground_truth")), a.get("updated_at") or ""))
        return [result for result in best["result"] if "value" in result], False
    if predictions := [each for each in task.get("predictions") or () if isinstance(each, dict)]:
        return predictions[-1]["result"], True
    raise InputError(f"{where} has no annotation. Submit one, and export the project again.")


def _is_box(result: _Record) -> bool:
    """A note on a region, such as a choice, repeats its sequence and comes after it."""
    return bool(result["value"].get("sequence"))


def _list_keyframes(value: _Record) -> list[_Record]:
    """An export may fill in the frames between them, with rounded times."""
    return sorted((k for k in value["sequence"] if not k.get("auto")), key=lambda k: k["frame"])


def _find_rate(values: Sequence[_Record]) -> float | None:
    """The tool counts frames at its own rate, whatever the video's is, and writes each keyframe's
    `time` as its number divided by that rate."""
    timed = [key for value in values for key in _list_keyframes(value) if key.get("time")]
    if timed and (last := max(timed, key=lambda key: key["frame"]))["frame"]:
        return float(last["frame"] / last["time"])
    rates = (v["framesCount"] / v["duration"] for v in values if v.get("duration"))
    return next(rates, None)


def _find_id(notes: Sequence[_Record], name: str, where: str) -> str:
    """Return what was typed or chosen for a region in the tag `name`, or in its `meta`."""
    is_meta = name.casefold() == "meta"
    for note in notes:
        if is_meta or str(note.get("from_name")).casefold() == name.casefold():
            fields = (note.get("meta") or {}) if is_meta else note["value"]
            for kind in ("text", "number", "choices"):
                if (value := fields.get(kind)) not in (None, [], ""):
                    return id_text(value[0] if isinstance(value, list) else value)
    if name == "id" and "id" in notes[0]:
        return str(notes[0]["id"])
    raise InputError(f"{where} has no {name!r}. Fill it in, and export as JSON, not JSON-MIN.")


def _make_marks(region: _Record, frames: int, where: str) -> Iterator[Mark]:
    """A keyframe that is not `enabled` is the last to show its object. After one that is, the box
    moves on to the next, or stays to the end of the video."""
    keys = _list_keyframes(region["value"])
    for key, following in zip(keys, [*keys[1:], None], strict=True):
        x, y, across, down = parse_numbers([key[n] for n in ("x", "y", "width", "height")], where)
        # A box that was drawn upwards or to the left has a negative size.
        box = make_box((min(x, x + across), min(y, y + down), abs(across), abs(down)))
        score = key.get("score", region.get("score"))
        # A turned box is only roughly where these numbers say.
        is_upright = abs((float(key.get("rotation") or 0) + 180) % 360 - 180) <= _MOST_DEGREES
        score = None if score in (None, 1) else float(score)
        mark = make_mark(key["frame"] - 1, box, is_upright, where, score)
        yield mark
        if not key.get("enabled", True):
            if following is None or following["frame"] > key["frame"] + 1:
                yield Mark(mark.frame, None)
        elif following is None and mark.frame < frames - 1:
            yield mark._replace(frame=frames - 1)

"""What happens in a LeRobot episode: its annotated steps, or else what its grippers do."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

from crosslens.construction.graph import Event
from crosslens.construction.sources.steps import Phrases, step

FRAME_COLUMNS = (
    *("frame_index", "task_index", "subtask_index"),
    *("language_persistent", "observation.state"),
)

_Record = Mapping[str, Any]
_Span = tuple[str, float, float]
_KNOWN_ARMS = re.compile(r"so[-_]?(?:arm[-_]?)?10[01]|so_follower|lekiwi", re.IGNORECASE)
"""Arms whose gripper reads higher the more open it is. Other makers count the other way."""
_STILL, _SLIGHT, _PLAIN = 5, 1, 10
"""In hundredths of a gripper's range: its speed per second at rest, the least movement that may be
seen, and the least that is asked about."""
_PAUSE_SECONDS = 1


def find_steps(
    episode: _Record, frames: _Record, texts: Mapping[str, Mapping[int, str]], fps: float
) -> list[Event]:
    """Return the steps of the finest annotation that has several."""
    end = episode["length"] / fps
    # LeRobot's own tools have a model write the first two.
    for spans, by_model in (
        (_read_stages(episode), True),
        (_read_language(frames, end), True),
        (_read_actions(episode, fps), False),
        (_read_indices(frames, "subtask", texts, fps), False),
        (_read_indices(frames, "task", texts, fps), False),
    ):
        phrases = Phrases()
        events = [
            Event(
                id=f"step/{number}",
                subject="the robot",
                action=step(phrases.usual(text)),
                start=round(start, 3),
                end=round(min(stop, end), 3),
                model_labelled=by_model,
            )
            for number, (text, start, stop) in enumerate(spans)
            if text.strip() and start < min(stop, end)
        ]
        if len({event.action for event in events}) > 1:
            return events
    return []


def _read_stages(episode: _Record) -> Iterator[_Span]:
    for prefix in ("dense_", "sparse_", ""):
        names, *times = (
            episode.get(f"{prefix}subtask_{part}") for part in ("names", "start_times", "end_times")
        )
        if names and len(names) > 1:
            yield from zip(names, times[0] or (), times[1] or (), strict=True)
            return


def _read_language(frames: _Record, end: float) -> Iterator[_Span]:
    """Every frame repeats all of the episode's subtasks. Each holds until the next begins."""
    rows = frames.get("language_persistent", [()])[0] or ()
    starts = sorted((r["timestamp"], r["content"] or "") for r in rows if r["style"] == "subtask")
    for (start, text), (stop, _) in pairwise([*starts, (end, "")]):
        yield text, start, stop


def _read_actions(episode: _Record, fps: float) -> Iterator[_Span]:
    """Data sets that were converted from AgiBot World keep its steps."""
    for action in episode.get("action_config") or ():
        yield action.get("action_text", ""), action["start_frame"] / fps, action["end_frame"] / fps


def _read_indices(
    frames: _Record, kind: str, texts: Mapping[str, Mapping[int, str]], fps: float
) -> Iterator[_Span]:
    column = frames.get(f"{kind}_index", ()) if texts[kind] else ()
    first = 0
    for index, run in groupby(cell[0] if isinstance(cell, list) else cell for cell in column):
        stop = first + len([*run])
        if index is not None and index >= 0:
            yield texts[kind][index], first / fps, stop / fps
        first = stop


def find_grips(info: _Record, frames: _Record) -> list[Event]:
    """Return each opening and closing of a gripper, as the arm's own sensor recorded it."""
    joints = info["features"].get("observation.state", {}).get("names")
    if not _KNOWN_ARMS.search(str(info.get("robot_type"))) or not joints:
        return []
    joints = next(iter(joints.values())) if isinstance(joints, dict) else joints
    grippers = {at: name for at, name in enumerate(joints) if "gripper" in name}
    events: list[Event] = []
    for at, name in grippers.items():
        side = "".join(
            f"{word} " for word in ("left", "right") if len(grippers) > 1 and word in name
        )
        widths = [state[at] for state in frames["observation.state"]]
        events += (
            Event(
                id=f"{name}/{first}",
                subject="the robot",
                action=f"{'opens' if widths[last] > widths[first] else 'closes'} its {side}gripper",
                start=round(first / info["fps"], 3),
                end=round(last / info["fps"], 3),
                clear=abs(widths[last] - widths[first]) >= _PLAIN and is_one,
            )
            for first, last, is_one in _find_movements(widths, info["fps"])
        )
    return events


def _find_movements(values: Sequence[float], fps: float) -> Iterator[tuple[int, int, bool]]:
    """Yield the first and last frame of each movement up to the next one back, and whether its
    pauses are so short that nobody would count it as two."""
    speeds = (fps * (after - before) for before, after in pairwise(values))
    pushes, first = [], 0
    for direction, run in groupby((speed > _STILL) - (speed < -_STILL) for speed in speeds):
        last = first + len([*run])
        if direction and abs(values[last] - values[first]) >= _SLIGHT:
            pushes.append((direction, first, last))
        first = last
    for _, group in groupby(pushes, key=lambda push: push[0]):
        own = [*group]
        is_one = all(b[1] - a[2] <= _PAUSE_SECONDS * fps for a, b in pairwise(own))
        yield own[0][1], own[-1][2], is_one

"""Which frames of a video to show. Samplers see timelines, never pixels."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from crosslens.core import Question, QuestionError, Timeline, Video, View
from crosslens.core.errors import join_names

Timelines = Callable[[Video], Timeline]

_ROUNDING_SECONDS = 0.001


@dataclass(frozen=True, slots=True)
class Sampling:
    """What a sampler has to go on."""

    question: Question
    timelines: Timelines
    uniform: Callable[[int], Sequence[int]]
    """The benchmark's own choice for a view, whose length is that view's budget."""


Sampler = Callable[[Sampling, int], Sequence[int]]
"""The frame indices for the view at a position."""


def evenly(total: int, count: int) -> list[int]:
    """`count` of `total` positions, first and last included; they repeat if `count` is larger.

    The step is rounded to a double first, as NumPy's `linspace` does it. Integer arithmetic
    would sometimes pick the neighbouring frame.
    """
    if count <= 1:
        return [0][:count]
    step = (total - 1) / (count - 1)
    return [*(int(i * step) for i in range(count - 1)), total - 1]


def _end(timeline: Timeline) -> float:
    """The average rate may put the end before the last frame."""
    if timeline.duration_seconds > timeline.seconds[-1]:
        return timeline.duration_seconds
    return timeline.seconds[-1] + 1 / timeline.fps


def pieces(view: View, timeline: Timeline) -> list[tuple[float, float]]:
    """A view's spans in seconds, with open ends closed."""
    end = _end(timeline)
    closed = [(span.start_seconds, span.stop_seconds or end) for span in view.spans]
    return closed or [(0.0, end)]


def moments(spans: Sequence[tuple[float, float]], count: int) -> list[float]:
    """`count` evenly spaced times along spans that are played one after another."""
    *starts, length = accumulate((stop - start for start, stop in spans), initial=0.0)
    along = [0.0] if count == 1 else [i * (length / (count - 1)) for i in range(count - 1)]
    if count > 1:
        along.append(length)
    positions = [(bisect_right(starts, played) - 1, played) for played in along]
    return [spans[piece][0] + (played - starts[piece]) for piece, played in positions]


def frame_at(timeline: Timeline, seconds: float) -> int:
    """The frame on screen at a time, by real timestamps, so variable rates are honoured."""
    # Containers round timestamps, most coarsely to the millisecond.
    return max(0, bisect_right(timeline.seconds, seconds + _ROUNDING_SECONDS) - 1)


def _crossvid_frame(timeline: Timeline, seconds: float) -> int:
    """CrossVid's `int(seconds * fps)` wherever the rate is steady enough for it to be right."""
    times, fps = timeline.seconds, timeline.fps
    steady = min(int(seconds * fps), len(times) - 1)
    for frame, time in enumerate(times[steady : steady + 2], steady):
        if abs(time - frame / fps) > _ROUNDING_SECONDS:
            return frame_at(timeline, seconds)
    return steady


def clip_spans(view: View, timeline: Timeline) -> list[tuple[float, float]]:
    """Return the stretches of a view's spans in which its video has frames."""
    end = _end(timeline)
    if any(span.start_seconds >= end for span in view.spans):
        raise QuestionError(
            f"{view.video.path} lasts {end:g} s, so the span that {view.name!r} asks for starts "
            "after its end."
        )
    edges = [0.0, *(edge for gap in timeline.gaps for edge in gap), end]
    recorded = list(zip(edges[::2], edges[1::2], strict=True))
    overlaps = ((max(a, c), min(b, d)) for a, b in pieces(view, timeline) for c, d in recorded)
    if not (spans := [(start, stop) for start, stop in overlaps if start < stop]):
        raise QuestionError(
            f"{view.video.path} recorded nothing in the span that {view.name!r} asks for, which "
            "falls between two of its files."
        )
    return spans


def _frames_within(view: View, timeline: Timeline) -> Sequence[int]:
    """The frames on screen during a view's spans."""
    frame = partial(_crossvid_frame, timeline)
    return _union(
        [range(frame(start), frame(stop) + 1) for start, stop in clip_spans(view, timeline)]
    )


def _union(runs: Sequence[range]) -> Sequence[int]:
    # A single run stays a range, which costs the same for an hour as for a second.
    return runs[0] if len(runs) == 1 else sorted({frame for run in runs for frame in run})


def share_budget(
    question: Question, view: int, timelines: Timelines, budget: int | None
) -> list[int]:
    """Split the budget evenly over the views, and spread each share evenly over its view.

    This is CrossVid's rule, except where that would show the wrong moment or waste the budget:
    a variable rate goes by timestamps, and a span that reaches the end ends on the last frame.
    """
    shown = question.views[view]
    timeline = timelines(shown.video)
    share = len(timeline) if budget is None else budget // len(question.views)
    if share < 1:
        raise QuestionError(
            f"{budget} frames cannot cover {len(question.views)} videos. "
            f"Use --frames {len(question.views)} or more."
        )
    if not shown.spans:
        return evenly(len(timeline), min(share, len(timeline)))
    if budget is None or share > 2 * len(timeline):
        return list(_frames_within(shown, timeline))
    times = moments(clip_spans(shown, timeline), share)
    return sorted({_crossvid_frame(timeline, moment) for moment in times})


def uniform(sampling: Sampling, view: int) -> Sequence[int]:
    return sampling.uniform(view)


def consecutive(sampling: Sampling, view: int) -> Sequence[int]:
    """As many frames as uniform sampling shows, but adjacent, from the middle of the view."""
    shown = sampling.question.views[view]
    frames = _frames_within(shown, sampling.timelines(shown.video))
    count = min(len(sampling.uniform(view)), len(frames))
    start = (len(frames) - count) // 2
    return list(frames[start : start + count])


def stitched(sampling: Sampling, view: int) -> Sequence[int]:
    """The same moments from every shown view, out of the time that all of them cover.

    The moments are frames of the shortest video. With no offsets or spans they are its uniform
    frames, and cameras of the same rate all get those very indices, as in CrossView.
    """
    views = {at: each for at, each in enumerate(sampling.question.views) if not each.hidden}
    timelines = {at: sampling.timelines(each.video) for at, each in views.items()}
    shortest = min(views, key=lambda at: _end(timelines[at]))
    clock, offset = timelines[shortest], views[shortest].offset_seconds
    if any(v.spans or v.offset_seconds != offset or timelines[at].gaps for at, v in views.items()):
        shared = _shared_time([(views[at], timelines[at]) for at in views])
        runs = [_frames_starting(clock, start - offset, stop - offset) for start, stop in shared]
        frames = _union(runs)
        count = min(len(frames), max(len(sampling.uniform(at)) for at in views))
        chosen: Sequence[int] = [frames[at] for at in evenly(len(frames), count)]
    else:
        chosen = sampling.uniform(shortest)
    own = sampling.question.views[view]
    timeline, shift = sampling.timelines(own.video), offset - own.offset_seconds
    return [_nearest(timeline, clock.seconds[frame] + shift) for frame in chosen]


def _shared_time(views: Sequence[tuple[View, Timeline]]) -> list[tuple[float, float]]:
    """The stretches of the shared clock that every view covers."""
    shared = [(-math.inf, math.inf)]
    for view, timeline in views:
        offset = view.offset_seconds
        own = [(start + offset, stop + offset) for start, stop in clip_spans(view, timeline)]
        overlaps = {(max(a, c), min(b, d)) for a, b in shared for c, d in own}
        shared = sorted((start, stop) for start, stop in overlaps if start < stop)
    if not shared:
        raise QuestionError(
            f"{join_names(repr(view.name) for view, _ in views)} have no moment in common, so they "
            "cannot be stitched. Check their offsets and spans, or use --sampler uniform."
        )
    return shared


def _frames_starting(timeline: Timeline, start: float, stop: float) -> range:
    """The frames that appear from `start` until before `stop`, or else the one on screen."""
    first, last = (bisect_left(timeline.seconds, at - _ROUNDING_SECONDS) for at in (start, stop))
    return range(first, last) or range(max(0, first - 1), max(1, first))


def _nearest(timeline: Timeline, seconds: float) -> int:
    """The frame on screen or, if it is about to appear, the next. Cameras' clocks jitter."""
    frame = frame_at(timeline, seconds)
    if frame + 1 == len(timeline):
        return frame
    since, until = seconds - timeline.seconds[frame], timeline.seconds[frame + 1] - seconds
    return frame + (until < min(since, 0.5 / timeline.fps))


SAMPLERS: dict[str, Sampler] = {
    "uniform": uniform,
    "consecutive": consecutive,
    "stitched": stitched,
}

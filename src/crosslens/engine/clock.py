"""The times that a model or a method is told for a view's frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from crosslens.core import Timeline, View
from crosslens.media.samplers import clip_spans
from crosslens.runs import Job


@dataclass(frozen=True, slots=True)
class Clock:
    """Turns a video's own seconds into those that are told, and back.

    Views usually share one clock. Where a benchmark cuts clips from a longer video, each clip's
    pieces are played end to end from 0, since their true times could give away their order.
    """

    pieces: Sequence[tuple[float, float, float]]
    """For each span its start and its end in the video, and what is added to tell its times."""
    is_own: bool

    @classmethod
    def of(cls, job: Job, view: View, timeline: Timeline) -> "Clock":
        spans = sorted(clip_spans(view, timeline))
        if not (job.benchmark.cuts_clips and view.spans):
            return cls([(start, stop, view.offset_seconds) for start, stop in spans], False)
        played = accumulate((stop - start for start, stop in spans), initial=0.0)
        return cls([(a, b, at - a) for (a, b), at in zip(spans, played, strict=False)], True)

    @property
    def spans(self) -> list[tuple[float, float]]:
        """What the view shows, in told seconds."""
        return [(start + shift, stop + shift) for start, stop, shift in self.pieces]

    def tell(self, seconds: float) -> float:
        if not self.is_own:
            return seconds + self.pieces[0][2]
        # The frame on screen as a span begins has appeared a moment before it.
        start, stop, shift = min(self.pieces, key=lambda p: max(p[0] - seconds, seconds - p[1]))
        return min(max(seconds, start), stop) + shift

    def find(self, told: float) -> float:
        """Return the video's own time for one that the view shows."""
        return told - next(
            shift for start, _, shift in self.pieces[::-1] if start + shift <= told + 1e-9
        )

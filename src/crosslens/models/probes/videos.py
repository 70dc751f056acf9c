"""Finding whether a server keeps every frame of a video, from a small one of the same shape."""

from crosslens.core import Request, VideoContent
from crosslens.models.probes.blanks import SMALL, draw_video, make_probe
from crosslens.models.probes.images import QUESTION, Count
from crosslens.models.tokens import Size
from crosslens.models.video import find_step

# Loaders keep all of so short and slow a video, and it is long enough for none to enlarge it.
_FEW_FRAMES = 8
_SLOW_SECONDS = 1.0
_TOLERANCE = 0.02


class VideoAudit:
    def __init__(self, measure: Count) -> None:
        self._measure = measure
        self._lines: dict[Size, tuple[int, float]] = {}
        self._whole: list[tuple[int, float]] = []
        """The frames and the step of each video that arrived whole."""

    def find_cost(self, like: Request, size: Size = SMALL) -> float:
        """Return the tokens of one more frame, or 0 if the server's counts leave frames out."""
        if size not in self._lines:
            few, more = (
                self._count(like, draw_video(frames, _SLOW_SECONDS, size), reuse=True)
                for frames in (_FEW_FRAMES, _FEW_FRAMES + 2)  # many models take frames in pairs
            )
            self._lines[size] = few, max(0, more - few) / 2
        return self._lines[size][1]

    def count_lost(self, like: Request, video: VideoContent) -> int:
        """Return about how many of its frames the server would leave out."""
        frames = len(video.frames)
        if frames < 2 or (cost := self.find_cost(like)) < 1:
            return 0
        step = min(find_step(video.seconds, video.seconds[0]), _SLOW_SECONDS)
        # What holds for a video holds for a shorter and slower one, but an odd frame may be lost.
        if step <= 0 or any(
            frames <= most and step >= least and most % 2 >= frames % 2
            for most, least in self._whole
        ):
            return 0
        expected = self._lines[SMALL][0] + (frames - _FEW_FRAMES) * cost
        missing = expected - self._count(like, draw_video(frames, step))
        if missing > max(cost / 2, _TOLERANCE * expected):
            return max(1, round(missing / cost))
        self._whole.append((frames, step))
        return 0

    def _count(self, like: Request, video: VideoContent, reuse: bool = False) -> int:
        return self._measure(make_probe(like, [video, QUESTION]), reuse)

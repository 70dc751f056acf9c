"""The `aks` sampler: frames that match the question, yet still cover the video.

The method is Adaptive Keyframe Sampling (Tang and others, CVPR 2025).
"""

import math
import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from crosslens.core import Frame, Render, Video
from crosslens.core.errors import require
from crosslens.media.cache import Add, Cache
from crosslens.media.files import identity, list_files
from crosslens.media.samplers import Sampling, evenly, pieces, share_budget
from crosslens.media.store import FrameStore

if TYPE_CHECKING:
    from crosslens.models.local.scorers import Scorer

_PEAK_ABOVE_MEAN = 0.8
_MOST_DEPTH = 5
_BATCH = 32
_CANDIDATE = Render(max_side=512)


def select(scores: Sequence[float], budget: int) -> list[int]:
    """The positions of exactly `budget` candidates, or of all if there are fewer.

    A stretch is halved until it has a clear peak, and then gives its best frames. The published
    code rounds each stretch's share down, which turns 50 frames into 32 and 10 into none. Here an
    odd frame goes to the half with the higher peak.
    """
    lowest, highest = min(scores), max(scores)
    if len(scores) <= budget or lowest == highest:
        return evenly(len(scores), min(budget, len(scores)))
    scaled = [(score - lowest) / (highest - lowest) for score in scores]

    def best(stretch: range, share: int, depth: int) -> list[int]:
        ranked = sorted(stretch, key=lambda at: -scaled[at])
        values = [scaled[at] for at in ranked]
        if share < 2 or depth == _MOST_DEPTH or _has_peak(values, budget):
            return ranked[:share]
        left, right = stretch[: len(stretch) // 2], stretch[len(stretch) // 2 :]
        first = min(len(left), (share + (ranked[0] in left)) // 2)
        return best(left, first, depth + 1) + best(right, share - first, depth + 1)

    return sorted(best(range(len(scores)), budget, 0))


def _has_peak(descending: Sequence[float], budget: int) -> bool:
    return fmean(descending[:budget]) - fmean(descending) > _PEAK_ABOVE_MEAN


class Keyframes:
    """A sampler. Embeddings go in the frame cache, and the scorer loads only if one is absent."""

    def __init__(self, scorer: str, store: FrameStore) -> None:
        self._name = scorer
        self._store = store
        self._cache = Cache()
        self._scoring = threading.Lock()
        files = sorted(Path(scorer).expanduser().glob("*.*"))
        self._version = [identity(os.path.abspath(path)) for path in files] or scorer

    def __call__(self, sampling: Sampling, view: int) -> Sequence[int]:
        uniform, shown = sampling.uniform(view), sampling.question.views[view]
        timeline = sampling.timelines(shown.video)
        end = timeline.duration_seconds
        seconds = sum(min(stop, end) - start for start, stop in pieces(shown, timeline))
        # One candidate a second, but a short video needs more for there to be any choice.
        count = max(math.ceil(seconds), 2 * len(uniform))
        alone = replace(sampling.question, views=(shown,))
        candidates = share_budget(alone, 0, sampling.timelines, count)
        if len(candidates) <= len(uniform):
            return uniform
        scores = self._scores(shown.video, candidates, sampling.question.text)
        return [candidates[at] for at in select(scores, len(uniform))]

    def _scores(self, video: Video, indices: Sequence[int], text: str) -> list[float]:
        def embed_text(absent: list[str], add: Add) -> None:
            with self._scoring:
                add(absent[0], self._scorer.embed_texts([text]).tobytes())

        def embed_frames(absent: list[str], add: Add) -> None:
            self._store.prepare(video, map(int, absent), _CANDIDATE)
            for start in range(0, len(absent), _BATCH):
                names = absent[start : start + _BATCH]
                images = self._store.images([Frame(video, int(n), 0, _CANDIDATE) for n in names])
                with self._scoring:
                    rows = self._scorer.embed_images([image.data for image in images])
                for name, row in zip(names, rows, strict=True):
                    add(name, row.tobytes())

        files = *map(identity, list_files(video)), video.track, video.square_pixels
        query = self._cache.shelf("query", str(self._version), text).fetch(["text"], embed_text)
        shelf = self._cache.shelf("embedded", str(self._version), files)
        frames = shelf.fetch(map(str, indices), embed_frames)
        wanted = np.frombuffer(query["text"], np.float32)
        return [float(np.frombuffer(frames[str(at)], np.float32) @ wanted) for at in indices]

    @cached_property
    def _scorer(self) -> "Scorer":
        require("local", "torch", "transformers")
        from crosslens.models.local.scorers import Scorer

        return Scorer(self._name)

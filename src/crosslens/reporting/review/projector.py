"""A question's footage: the cameras to play, and which of their frames a model is sent."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from crosslens.construction.graph import Camera, Scene
from crosslens.construction.preview import custom_planner
from crosslens.construction.rows import Record
from crosslens.core import (
    Frame,
    InputError,
    MediaError,
    Question,
    QuestionError,
    Span,
    View,
)
from crosslens.core.options import ProtocolOptions
from crosslens.media.samplers import clip_spans
from crosslens.media.store import FrameStore
from crosslens.reporting.pages import data_url
from crosslens.reporting.review.clues import find_clues, find_entities, list_boxes
from crosslens.reporting.review.player import Player

_SLACK_SECONDS = 0.05


class Projector:
    """Its methods may open videos, and are safe to call from many threads."""

    def __init__(
        self, folder: Path, store: FrameStore, player: Player, options: ProtocolOptions
    ) -> None:
        self._folder, self._store, self._player = folder, store, player
        self._planner = custom_planner(store, options, folder=folder)

    def list_views(self, row: Record, question: Question, scene: Scene | None) -> list[View]:
        """Return the question's views, then any other camera in which its evidence lies."""
        cameras = {camera.name: camera for camera in scene.cameras} if scene else {}
        # A row lists only its excerpt's images, and what decides a prediction comes after them.
        views = [
            self._view(cameras[view.name]) if view.video.images and view.name in cameras else view
            for view in question.views
        ]
        cited = {clue.camera for clue in find_clues(row, row, scene)} - {v.name for v in views}
        return views + [self._view(camera) for name, camera in cameras.items() if name in cited]

    def describe(self, row: Record, question: Question, scene: Scene | None) -> Record:
        """Return the cameras, each with the spans and frames that a model gets, and the boxes."""
        cameras = self._player.describe(self.list_views(row, question, scene))
        for camera, view in zip(cameras, question.views, strict=False):
            if "problem" not in camera:
                try:
                    frames = self._plan(question, view)
                    camera["shown"] = self._list_spans(view)
                    camera["sent"] = [frame.seconds + view.offset_seconds for frame in frames]
                except QuestionError as error:
                    camera["warning"] = str(error)
        clues = find_clues(row, row, scene)
        times = [time for camera in cameras for span in camera.get("shown", ()) for time in span]
        times += [time for clue in clues for time in (clue.start, clue.end)]
        entities = find_entities(row, scene, clues) if scene else []
        return {
            "cameras": cameras,
            "boxes": list(list_boxes(entities, min(times, default=0), max(times, default=0))),
        }

    def render_sent(self, question: Question) -> list[Record]:
        """Return each view's frames, and the reference images, as the bytes that a run sends."""
        strips = [self._render_strip(question, view) for view in question.views]
        return [*strips, self._render_strip(question, None)] if question.references else strips

    def cut_views(self, views: Sequence[View], start: float, end: float) -> list[View]:
        """Cut views to a span of the shared clock, and refuse one that shows none of it."""
        if not views:
            raise InputError("Choose at least one camera.")
        if not start < end:
            raise InputError("The footage has to end after it starts.")
        cut = []
        for view in views:
            recorded, offset = self._list_spans(replace(view, spans=())), view.offset_seconds
            if all(min(end, last) - max(start, first) < 0.002 for first, last in recorded):
                raise InputError(f"{view.name} has no footage in that span. Leave it out.")
            own = (round(t - offset, 3) for t in (max(start, offset), min(end, recorded[-1][1])))
            cut.append(replace(view, spans=(Span(*own),)))
        return cut

    def refuse_key_out_of_sight(self, question: Question) -> None:
        """Refuse a time as a key unless the question's footage covers all of it."""
        if question.kind not in ("interval", "moment") or question.answer is None:
            return
        key = question.answer
        times = cast("list[float]", key if isinstance(key, list) else [key])
        spans = [span for view in question.views for span in self._bound_view(view)]
        first, last = min((s[0] for s in spans), default=0), max((s[1] for s in spans), default=0)
        if min(times) < first - _SLACK_SECONDS or max(times) > last + _SLACK_SECONDS:
            raise InputError(
                f"The answer is outside the question's footage, which runs from {first:g} to "
                f"{last:g} s."
            )
        if not any(
            a - _SLACK_SECONDS <= max(times) and min(times) <= b + _SLACK_SECONDS for a, b in spans
        ):
            raise InputError("None of the question's cameras has footage at the answer's time.")

    def _bound_view(self, view: View) -> list[tuple[float, float]]:
        """Return a view's spans, going by its row alone where the video is not at hand."""
        try:
            return self._list_spans(view)
        except MediaError:
            offset = view.offset_seconds
            return [
                (span.start_seconds + offset, (span.stop_seconds or float("inf")) + offset)
                for span in view.spans or [Span(0)]
            ]

    def _list_spans(self, view: View) -> list[tuple[float, float]]:
        spans = clip_spans(view, self._store.timeline(view.video))
        return [(start + view.offset_seconds, end + view.offset_seconds) for start, end in spans]

    def _plan(self, question: Question, view: View | None) -> list[Frame]:
        """Plan one view, or the reference images, alone, so that a missing video hides no other."""
        views = tuple(replace(other, hidden=other is not view) for other in question.views)
        alone = replace(question, views=views, references=() if view else question.references)
        return cast("list[Frame]", self._planner.plan(alone.without_key()).pictures)

    def _render_strip(self, question: Question, view: View | None) -> Record:
        strip: Record = {"name": view.name if view else "Reference images", "frames": []}
        try:
            images = self._store.images(frames := self._plan(question, view))
        except QuestionError as error:
            return strip | {"problem": str(error)}
        strip["frames"] = [
            {"source": data_url(image), "seconds": view and frame.seconds + view.offset_seconds}
            for frame, image in zip(frames, images, strict=True)
        ]
        return strip

    def _view(self, camera: Camera) -> View:
        return View(camera.name, camera.locate(self._folder), offset_seconds=camera.start)

"""The request for a question of a table: its frames and subtitles first, and the question last."""

from collections.abc import Sequence

from crosslens.benchmarks.table.declaration import Asking
from crosslens.core import Clip, Footage, Frame, Part, Picture, Question, Subtitle, Wording
from crosslens.media.subtitles import interleave_lines, lines_at_frames

LATER = "more."
"""The prefix of the templates that `custom` gained after 0.1.0. See `Job.with_wording`."""


class PromptWriter:
    """Lays out one question."""

    def __init__(self, question: Question, wording: Wording, asking: Asking) -> None:
        self._question, self._wording, self._subtitles = question, wording, asking.subtitles
        is_about_time = question.kind in ("interval", "moment") or "is_timed" in question.details
        self._is_timed = is_about_time or any(
            (view.spans and asking.spans == "timed") or view.offset_seconds
            for view in question.views
        )

    def write(self, footage: Footage, options: str) -> tuple[Part, ...]:
        references = [
            part
            for number, image in enumerate(footage.references, 1)
            for part in self._fill("reference", number=str(number), image=[image])
        ]
        return self._fill(
            "request",
            footage=self._show(footage),
            references=references,
            question=self._question.text,
            options=options and f"{options}\n",
            instruction=self._fill(f"instruction.{self._question.kind}"),
        )

    def _fill(self, template: str, /, **values: str | Sequence[Part]) -> tuple[Part, ...]:
        is_later = template not in self._wording.templates
        return self._wording.fill(LATER * is_later + template, **values)

    def _show(self, footage: Footage) -> Sequence[Part]:
        if not footage.clips:
            names = ", ".join(view.name for view in self._question.views)
            return self._fill("blind", names=names) if names else ()
        if not footage.grids:
            views = [
                part for clip in footage.clips for part in self._show_clip(clip, footage.as_video)
            ]
            return self._fill("views", frames=views)
        offsets = {clip.view.video: clip.view.offset_seconds for clip in reversed(footage.clips)}
        moments = [
            (grid, grid.cells[0].seconds + offsets.get(grid.cells[0].video, 0.0))
            for grid in footage.grids
        ]
        parts = self._show_pictures(moments, footage.as_video)
        for clip in footage.clips:
            parts += self._list_lines(clip)
        return self._fill("grids", frames=parts)

    def _show_clip(self, clip: Clip, as_video: bool) -> Sequence[Part]:
        offset = clip.view.offset_seconds
        parts: list[Part] = []
        if as_video or self._subtitles == "at frames" or not clip.subtitles:
            parts += self._show_pictures([(f, f.seconds + offset) for f in clip.frames], as_video)
            parts += self._list_lines(clip)
        else:
            for item in self._merge_lines(clip):
                if isinstance(item, Frame):
                    parts += self._show_pictures([(item, item.seconds + offset)], as_video)
                else:
                    parts += self._fill(
                        "subtitle", text=item.text, seconds=_say(item.start + offset)
                    )
        return self._fill("view", name=clip.view.name, frames=parts)

    def _show_pictures(
        self, moments: Sequence[tuple[Picture, float]], as_video: bool
    ) -> list[Part]:
        """Return the pictures, with their times on the shared clock wherever times can matter."""
        if as_video:  # which leaves no room for text between them
            times = ", ".join(_say(seconds) for _, seconds in moments)
            said = self._fill("times", seconds=times) if self._is_timed else ()
            return [*(picture for picture, _ in moments), *said]
        template = "timed_frame" if self._is_timed else "frame"
        return [
            part
            for picture, seconds in moments
            for part in self._fill(template, seconds=_say(seconds), frame=[picture])
        ]

    def _merge_lines(self, clip: Clip) -> Sequence[Frame | Subtitle]:
        if not clip.subtitles:
            return clip.frames
        if self._subtitles == "interleaved":
            return interleave_lines(clip)
        items: list[Frame | Subtitle] = [*clip.frames, *clip.subtitles]
        return sorted(
            items, key=lambda i: i.seconds if isinstance(i, Frame) else (i.start + i.end) / 2
        )

    def _list_lines(self, clip: Clip) -> Sequence[Part]:
        if self._subtitles == "at frames":
            lines = lines_at_frames(clip)
        else:
            lines = [item for item in self._merge_lines(clip) if isinstance(item, Subtitle)]
        listed = [
            part
            for line in lines
            for part in self._fill(
                "listed_subtitle",
                text=line.text,
                seconds=_say(line.start + clip.view.offset_seconds),
            )
        ]
        return self._fill("subtitles", name=clip.view.name, lines=listed) if lines else ()


def _say(seconds: float) -> str:
    return str(round(seconds, 2))

"""Times that cannot be what was meant, which only the footage can tell."""

import re
from collections.abc import Sequence

from crosslens.core import Footage, Question, QuestionError, Timeline, View
from crosslens.core.errors import join_names
from crosslens.core.files import Row
from crosslens.core.progress import notify
from crosslens.media.samplers import pieces

_DOUBTFUL = {"times": "h:mm:00"}
_WHOLE_MINUTES = re.compile(r"(?<![\d:])(?!0+:00:00)\d+:\d\d:00(?![\d.,:])")
_CAUSE = (
    "A spreadsheet takes a typed 1:05 for hours and minutes, and saves it as 1:05:00. Type "
    "0:01:05 or 65, or format the column as text."
)
_SLACK_SECONDS = 60


def mark_doubtful_times(row: Row) -> dict[str, str]:
    """Return a tag for a row that has a time such as 1:05:00, which may have been typed as 1:05."""
    cells = (str(row.get(field)) for field in ("start", "end", "time_range", "videos", "answer"))
    return _DOUBTFUL if any(map(_WHOLE_MINUTES.search, cells)) else {}


def tell_of_doubtful_times(questions: Sequence[Question]) -> None:
    """Say how they are read, since in a long enough video either reading fits."""
    if ids := [question.id for question in questions if _is_doubtful(question)]:
        notify(f"Times are read as h:mm:ss in {join_names(ids, 3)}. {_CAUSE}")


def refuse_span_in_hours(question: Question, view: View, timeline: Timeline) -> None:
    """Refuse a doubtful span that would show the video to its end, or nothing."""
    if not _is_doubtful(question):
        return
    length = timeline.duration_seconds
    for span in view.spans:
        if span.start_seconds >= length or (span.stop_seconds or 0) > length + _SLACK_SECONDS:
            raise QuestionError(
                f"Its span runs past the end of {view.name}, at {length:g} s. {_CAUSE}"
            )


def refuse_key_out_of_sight(question: Question, footage: Footage) -> None:
    """Refuse a time that the footage does not show, since its clock or unit has to be wrong."""
    if not footage.clips or len(footage.clips) < len(question.views):
        return
    match question.kind, question.answer:
        case "interval", [first, last]:
            said = f"{first:g} to {last:g} s"
        case "moment", float(moment) | int(moment):
            slack = question.rubric.get("tolerance", 0) + 1e-6
            first, last, said = moment - slack, moment + slack, f"{moment:g} s"
        case _:
            return
    shown = [
        (start + offset, min(stop, clip.timeline.duration_seconds) + offset)
        for clip in footage.clips
        for offset in [clip.view.offset_seconds]
        for start, stop in pieces(clip.view, clip.timeline)
    ]
    is_doubtful = _is_doubtful(question)
    runs_over = is_doubtful and last > max(stop for _, stop in shown) + _SLACK_SECONDS
    if runs_over or not any(start < last and first < stop for start, stop in shown):
        spans = join_names(dict.fromkeys(f"{start:g} to {stop:g} s" for start, stop in shown), 4)
        cause = _CAUSE if is_doubtful else "Times count from the video's start."
        raise QuestionError(f"Its answer, {said}, is outside what it shows ({spans}). {cause}")


def _is_doubtful(question: Question) -> bool:
    return _DOUBTFUL.items() <= question.tags.items()

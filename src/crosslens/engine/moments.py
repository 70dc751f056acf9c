"""Whether the frames that a run sends still show what its questions' keys rest on."""

from collections.abc import Sequence
from contextlib import suppress

from crosslens.core import Frame, InputError, Prompt, Question, QuestionError, Timeline
from crosslens.core.content import frames_in
from crosslens.core.errors import join_names
from crosslens.core.files import parse_as
from crosslens.core.moments import LEGIBLE_PIXELS, Moment
from crosslens.core.threads import concurrently
from crosslens.engine.planner import Planner
from crosslens.media.samplers import Timelines
from crosslens.media.store import FrameStore
from crosslens.runs import Job

_ROUNDING_SECONDS = 0.002


def read_moments(question: Question) -> list[Moment]:
    """Return the moments that a question lists. A user's own provenance may hold anything."""
    provenance = question.rubric.get("provenance")
    if isinstance(provenance, dict) and "evidence" in provenance:
        with suppress(InputError):
            return parse_as(list[Moment], provenance["evidence"], question.id)
    return []


def find_lost_moments(
    question: Question, prompt: Prompt, timelines: Timelines
) -> list[tuple[Moment, str]]:
    """Return each of a question's moments that its prompt does not show, with the reason."""
    frames = frames_in(*prompt.pictures)
    lost = []
    for moment in read_moments(question):
        for view in question.views if moment.frames else ():
            if moment.camera in ("", view.name):
                own = [frame for frame in frames if frame.view == view.name]
                if reason := _why_lost(moment, own, view.offset_seconds, timelines(view.video)):
                    lost.append((moment, reason))
                    break
    return lost


def _why_lost(moment: Moment, frames: Sequence[Frame], offset: float, timeline: Timeline) -> str:
    # An instant is shown by the frame that is nearest to it.
    slack = _ROUNDING_SECONDS + (moment.start == moment.end) / timeline.fps
    first, last = moment.start - offset - slack, moment.end - offset + slack
    count = len({frame.index for frame in frames if first <= frame.seconds <= last})
    if count < moment.frames:
        return f"falls on {count} of the frames, and needs {moment.frames}"
    pixels = (moment.height or 1) * frames[0].render.size(timeline.width, timeline.height)[1]
    if moment.height and pixels < LEGIBLE_PIXELS - 0.5:
        return f"is {pixels:.0f} px tall, and needs {LEGIBLE_PIXELS}"
    return ""


def describe_lost_evidence(job: Job, questions: Sequence[Question], store: FrameStore) -> str:
    """Return a warning if this job's frames miss what some keys rest on, and otherwise nothing.

    An ablation hides evidence on purpose, and a method or a scorer chooses frames as it goes.
    """
    protocol = job.protocol
    is_ablated = protocol.blind or protocol.view is not None or protocol.drop_view is not None
    if is_ablated or protocol.method or protocol.scorer or job.sampler:
        return ""
    listed = [question for question in questions if read_moments(question)]
    planner = Planner(job, store)

    def lose(question: Question) -> str:
        with suppress(QuestionError):  # it fails for that reason, which is reported elsewhere
            if find_lost_moments(question, planner.plan(question), store.timeline):
                return question.id
        return ""

    if not (ids := sorted(filter(None, concurrently(lose, listed, store.workers + 1)))):
        return ""
    return (
        f"{len(ids):,} of {len(questions):,} questions lose their evidence: something that the key "
        f"rests on falls between these frames, or is too small in them ({join_names(ids, 3)}). "
        "Their scores will be noise. Use the frames and size in the benchmark's benchmark.toml, or "
        "generate it again with your --frames and --max-side."
    )

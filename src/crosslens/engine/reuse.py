"""`--reuse`: an earlier run's replies, for wherever the very same request comes up again."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from crosslens.core import InputError, Question
from crosslens.core.options import PathLike
from crosslens.core.progress import notify, progress
from crosslens.core.threads import concurrently
from crosslens.engine.asker import Asker
from crosslens.engine.planner import Planner
from crosslens.engine.preflight import refuse_changed_media, refuse_missing_media
from crosslens.media.store import FrameStore
from crosslens.models import Call, Gateway, Provider, digest_request, read_format_1
from crosslens.runs import Job, RunFolder, runs_in


def recall_replies(gateway: Gateway, earlier: PathLike, job: Job, model: Provider) -> None:
    """Give a gateway the replies of a run, or of a diagnosis, whatever their protocol was."""
    home = Path(earlier).expanduser()
    folders = [RunFolder(path) for path in runs_in(home)]
    if len(folders) > 1:  # a folder of runs may hold those of other models too
        folders = [each for each in folders if each.manifest().model == model.spec] or folders
    for folder in folders:
        if (made_by := folder.manifest().model) != model.spec:
            raise InputError(f"--reuse {earlier} is a run of {made_by}, not of {model.spec}.")
        if changes := folder.compare_weights(model.spec, model.weights):
            raise InputError(f"--reuse {earlier} cannot be used: {'; '.join(changes)}.")
        gateway.recall(folder.calls, reused=True)
    gateway.recall(read_format_1(home), reused=True)
    if RunFolder(home).exists():
        gateway.recall(_render_format_1(RunFolder(home), job, model), reused=True)


def report_reuse(
    folder: RunFolder, earlier: PathLike, questions: Sequence[Question], since: float
) -> None:
    """Say how many of the replies to these questions have been taken from the earlier run."""
    ids = {question.id for question in questions}
    taken = [
        call.reused
        for call in folder.calls
        if call.is_answered and call.role != "judge" and call.question in ids
        if call.started_at >= since
    ]
    why = "" if any(taken) else " Only the very same text, frames and settings count."
    notify(f"{sum(taken):,} of {len(taken):,} replies were reused from {earlier}.{why}")


def find_changed_reply(
    folder: RunFolder, job: Job, model: Provider, gateway: Gateway
) -> str | None:
    """Ask a run's answered questions again, and return the first that gets another reply.

    Nothing of the model's is stored. A method's second model keeps its replies, and its account.
    """
    replies = folder.replies()
    questions = [q for q in job.questions if q.id in replies and not q.copy_of]
    again = Gateway(gateway.spending)
    again.budget = gateway.budget
    again.recall(call for call in folder.calls if call.role == "helper")

    def record(call: Call) -> None:
        if call.role == "helper":
            folder.calls.append(call)

    with (
        closing(folder),
        FrameStore() as store,
        again.reporting(record),
        again.open(model) as channel,
        closing(Asker(job, store, channel)) as asker,
        closing(asker.ask(questions, lambda *kept: None)) as attempts,
        progress(f"Checking that {model.spec} is unchanged", len(questions)) as advance,
    ):
        for attempt in attempts:
            if attempt.reply is None or attempt.reply.text != replies[attempt.id].text:
                return attempt.id
            advance()
    gateway.sent += again.sent
    return None


def _render_format_1(folder: RunFolder, job: Job, model: Provider) -> list[Call]:
    """Format 1 kept no digest of a request, so each is rendered again from its stored prompt."""
    attempts = {id: a for id, a in folder.latest_attempts().items() if a.reply and not a.calls}
    if not attempts:
        return []
    ids, earlier = {question.id for question in job.questions}, folder.job()
    wanted = {q.id: q for q in earlier.questions if (q.copy_of or q.id) in ids and q.id in attempts}
    prompts = {shown.id: shown.prompt() for shown in folder.prompts if shown.id in wanted}
    questions = [wanted[id] for id in prompts]
    if not questions:
        notify(f"{folder.path} records no request for any of these questions, so it is not reused.")
    refuse_missing_media(job, questions)
    refuse_changed_media(questions, attempts)
    with FrameStore() as store:
        planner = Planner(earlier, store)

        def render(id: str) -> Call:
            request = planner.request(wanted[id], prompts[id])
            return Call(
                model=model.spec,
                role="model",
                request=digest_request(model.spec, request),
                generation=model.adjust(request.generation),
                reply=attempts[id].reply,
            )

        return list(concurrently(render, prompts, store.workers))

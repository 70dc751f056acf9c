"""`check --probe`: what the model's servers would do with a job's frames."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from crosslens.core import QuestionError
from crosslens.core.options import Spending
from crosslens.engine import Outline, Planner, frames_advice
from crosslens.media.store import FrameStore
from crosslens.models import Findings, Gateway, Provider, Size
from crosslens.runs import Job

_PRICED_SIZES = 8


def probe_servers(
    job: Job, outlines: Sequence[Outline], store: FrameStore, model: Provider, spending: Spending
) -> dict[str, Findings]:
    """Return the findings for the job's largest request, by address.

    The model's estimates then use what its commonest sizes of frames were found to cost.
    """
    planner, sizes = Planner(job, store), Counter[Size]()
    for outline in outlines:
        sizes.update(outline.sizes)
    for outline in sorted(outlines, key=lambda each: (each.images, each.pixels), reverse=True):
        try:
            request = planner.request(outline.question, planner.plan(outline.question))
        except QuestionError:  # `check` reports it as faulty
            continue
        priced = {*outline.sizes, *(size for size, _ in sizes.most_common(_PRICED_SIZES))}
        findings = Gateway(spending).survey(model, request, priced)
        for address, found in findings.items():
            if found.fitting_frames is not None and found.fitting_frames < outline.images:
                advice = frames_advice(
                    job, [outline.question], store.timeline, found.fitting_frames
                )
                findings[address] = replace(found, problem=f"{found.problem} {advice}")
        return findings
    return {}


def describe_findings(findings: Mapping[str, Findings]) -> Iterator[str]:
    """Yield a line for each server that says what was measured there."""
    if not findings:
        yield "No probe was sent: only a server of your own, or a third party's, needs one."
    for address, found in findings.items():
        costs = [f"{cost:g} tokens at {w}x{h}" for (w, h), cost in found.frame_tokens]
        facts = [f"a frame costs {', '.join(costs)}" if costs else "no frame's cost was measured"]
        if found.context_tokens:
            facts.append(f"the context holds {found.context_tokens:,} tokens")
        if found.fitting_frames is not None:
            facts.append(f"about {found.fitting_frames:,} frames fit")
        if found.keeps_order is not None:
            facts.append(
                f"text and frames {'stay in' if found.keeps_order else 'lose their'} order"
            )
        yield f"{found.software or 'The server'} at {address}: {'; '.join(facts)}."

"""Which published rows a run could be set beside, told before it is paid for."""

from dataclasses import replace

from crosslens.benchmarks import Published
from crosslens.core.options import RunOptions
from crosslens.models.embeddings import expand_judges
from crosslens.runs import Comparability, Job, compare_with_row, find_row, holds_for, is_same_model


def foresee_comparability(
    job: Job, options: RunOptions, model: str
) -> tuple[Comparability | None, list[str]]:
    """Return how the job departs from the row that matters most, and the rows asked as it is.

    That row is the one that `like` names, or else the nearest of the model's own.
    """
    protocol = replace(job.protocol, judges={name: {} for name in expand_judges(options.judge)})
    questions = sum(not question.copy_of for question in job.questions)

    def compare(row: Published) -> Comparability:
        return compare_with_row(row, job.benchmark, protocol, questions)

    rows = [row for row in job.benchmark.published() if row.kind != "human"]
    known = [compare(r) for r in rows if holds_for(r, job.benchmark, protocol)]
    alike = [each.row for each in known if each.verdict == "comparable"]
    if options.like is not None:
        return compare(find_row(job.benchmark, options)), alike
    own = [row for row in rows if is_same_model(row.model, model)]
    own = [row for row in own if row.protocol] or own
    return min(map(compare, own), key=Comparability.count_differences, default=None), alike

"""A sweep's verdict on its two leading models or methods, where both have the same budget."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from crosslens.core.errors import join_names
from crosslens.reporting.report.names import join_traits
from crosslens.reporting.report.rankings import Ranking, Standing, contrast
from crosslens.reporting.report.tables import format_points
from crosslens.runs import correct_together

_MOST_NAMED = 4


def compare_at_equal_settings(
    standings: Mapping[str, Sequence[Standing]], ranking: Ranking
) -> list[str]:
    """Say whether the leader beats the next model or method at each value that both were run at.

    The best run alone cannot tell, since the one behind it is often itself with fewer frames.
    """
    rivals: dict[str, dict[str, Sequence[Standing]]] = defaultdict(dict)
    for name in [*ranking.best[:1], *sorted(ranking.gaps, key=lambda n: -ranking.gaps[n].value)]:
        entry = standings[name][0].entry
        amounts = {trait: value for trait, value in entry.traits.items() if value[:1].isdigit()}
        kinds = {trait: value for trait, value in entry.traits.items() if trait not in amounts}
        setting = ", ".join(f"{trait} {value}" for trait, value in amounts.items())
        rivals[join_traits(entry.model, kinds)][setting] = standings[name]
    if len(rivals) < 2:
        return []
    (leader, own), (rival, other), *_ = rivals.items()
    settings = sorted(own.keys() & other.keys(), key=lambda text: (len(text), text))
    if len(settings) < 2:
        return []
    gaps = correct_together([contrast(other[setting], own[setting]) for setting in settings])
    verdicts = defaultdict(list)
    for setting, gap in zip(settings, gaps, strict=True):
        side = "clearly ahead" if gap.value > 0 else "clearly behind"
        verdict = side if gap.is_significant else "not clearly different"
        value, low, high = map(format_points, (gap.value, gap.low, gap.high))
        verdicts[verdict].append(f"{setting} ({value}, from {low} to {high})")
    said = (f"{verdict} at {join_names(at, _MOST_NAMED)}" for verdict, at in verdicts.items())
    return [f"Against {rival} at equal settings, {leader} is {'; and '.join(said)}."]

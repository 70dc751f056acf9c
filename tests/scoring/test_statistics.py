"""Intervals and p-values against simulated truth. Each rate is good to about 0.02."""

import numpy as np
import pytest
from scipy import stats

from crosslens.scoring.statistics import (
    Observation,
    clustered_mean,
    compare_paired,
    compare_unpaired,
    holm,
    score_interval,
)

TRIALS = 400


def observed(values, clusters=None):
    clusters = range(len(values)) if clusters is None else clusters.tolist()
    return [Observation(v, 1.0, c) for v, c in zip(np.float64(values).tolist(), clusters)]  # noqa: B905


def scenes(random, count):
    """Each question's scene. The largest of forty holds some thirty questions, the smallest one."""
    return np.repeat(np.arange(count), np.ceil(random.lognormal(1.2, 1, count)).astype(int))


def answers(random, clusters, accuracy):
    """Right or wrong, with a correlation of 0.25 inside a scene."""
    ease = random.beta(3 * accuracy, 3 * (1 - accuracy), clusters.max() + 1)
    return random.random(len(clusters)) < ease[clusters]


def improved(random, clusters, before):
    """A quarter of the questions, more in some scenes, are answered anew with accuracy 0.8."""
    return np.where(answers(random, clusters, 0.25), answers(random, clusters, 0.8), before)


def rate(trial):
    random = np.random.default_rng(7)
    return np.mean([trial(random) for _ in range(TRIALS)], axis=0)


@pytest.mark.parametrize("accuracy", [0.5, 0.85])
def test_a_score_is_covered_where_ignoring_scenes_is_not(accuracy):
    def trial(random):
        clusters = scenes(random, 40)
        right = answers(random, clusters, accuracy)
        means = [clustered_mean([observed(right, named)]) for named in (clusters, None)]
        return [low <= accuracy <= high for low, high in map(score_interval, means)]

    clustered, naive = rate(trial)
    assert 0.925 <= clustered <= 0.98
    assert naive < 0.85


def test_a_mean_of_tasks_that_share_scenes_and_its_difference_are_covered():
    accuracies = np.array([0.3, 0.5, 0.7])

    def trial(random):
        clusters = scenes(random, 40)
        tasks = random.choice(3, len(clusters), p=[0.6, 0.25, 0.15])
        before = random.random(len(clusters)) < (
            accuracies[tasks] + random.uniform(-0.3, 0.3, 40)[clusters]
        )
        old, new = (
            [observed(side[tasks == task], clusters[tasks == task]) for task in range(3)]
            for side in (before, improved(random, clusters, before))
        )
        low, high = score_interval(clustered_mean(old))
        gain = compare_paired(old, new)
        return low <= 0.5 <= high, gain.low <= 0.25 * (0.8 - 0.5) <= gain.high

    assert all(0.925 <= covered <= 0.985 for covered in rate(trial))


def test_paired_and_unpaired_differences_are_covered():
    def trial(random):
        clusters, others = scenes(random, 40), scenes(random, 25)
        before = answers(random, clusters, 0.4)
        old = [observed(before, clusters)]
        gain = compare_paired(old, [observed(improved(random, clusters, before), clusters)])
        shift = compare_unpaired(old, [observed(answers(random, others, 0.7), others)])
        assert all(
            (found.p < 0.05) == (not found.low <= 0 <= found.high) for found in (gain, shift)
        )
        return gain.low <= 0.1 <= gain.high, shift.low <= 0.3 <= shift.high

    assert all(0.925 <= covered <= 0.98 for covered in rate(trial))


def test_p_values_are_uniform_between_equal_models():
    def trial(random):
        clusters, others = scenes(random, 40), scenes(random, 40)
        one, two = ([observed(answers(random, clusters, 0.6), clusters)] for _ in range(2))
        elsewhere = [observed(answers(random, others, 0.6), others)]
        p_values = np.array([compare_paired(one, two).p, compare_unpaired(one, elsewhere).p])
        return [p_values < level for level in (0.05, 0.2, 0.5)]

    at_5, at_20, at_50 = rate(trial)
    assert all((at_5 >= 0.02) & (at_5 <= 0.075))
    assert at_20 == pytest.approx(0.2, abs=0.06)
    assert at_50 == pytest.approx(0.5, abs=0.07)


def flipped(gained, lost, size=1, among=100):
    """The difference when so many scenes of `size` questions change as a whole."""
    change = np.repeat([1] * gained + [-1] * lost + [0] * (among - gained - lost), size)
    clusters = np.arange(len(change)) // size
    return compare_paired([observed(change < 0, clusters)], [observed(change > 0, clusters)])


@pytest.mark.parametrize("changed", range(13))
def test_few_changes_give_the_verdict_of_the_exact_test(changed):
    for gained in range(changed + 1):
        exact = stats.binomtest(gained, changed).pvalue if changed else 1.0
        for size in (1, 3):
            p = flipped(gained, changed - gained, size).p
            assert (p < 0.05) == (exact < 0.05) or 0.035 < exact < 0.07
            assert p > exact / 2.5


def test_no_change_and_total_change_still_have_an_interval():
    same, opposite = flipped(0, 0), flipped(100, 0)
    assert (same.value, same.p) == (0, 1)
    assert same.high == -same.low == pytest.approx(3 / 100, abs=0.005)  # the rule of three
    assert 0.96 < opposite.low < opposite.high == 1


def test_graded_scores_agree_with_the_t_tests():
    random = np.random.default_rng(0)
    before = random.uniform(0.4, 0.6, 200)
    after = before + random.normal(0.004, 0.03, 200)
    sides = [observed(before)], [observed(after)]
    assert compare_paired(*sides).p == pytest.approx(
        stats.ttest_rel(before, after).pvalue, rel=0.05
    )
    welch = stats.ttest_ind(before, after, equal_var=False)
    assert compare_unpaired(*sides).p == pytest.approx(welch.pvalue, rel=0.01)


def test_holm_matches_the_worked_steps():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.9]) == [1, 1]

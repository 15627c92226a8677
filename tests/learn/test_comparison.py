"""Splits, controls and verdicts, on simulated data whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import t as student

from limen.errors import InputError
from limen.learn import draw_splits, judge_predictions, run_arms
from limen.learn._paired import PairedGain


def simulated(seed, count=400):
    """Return rows, labels, and costs that give each row's true distance from the boundary."""
    X = np.random.default_rng(seed).normal(size=(count, 20))
    return X, (X[:, 0] > 0).astype(int), np.abs(X[:, 0])


def test_groups_stay_whole_and_controls_keep_each_class_s_costs():
    rng = np.random.default_rng(0)
    groups = rng.integers(60, size=200)
    y = (groups % 3 == 0).astype(int)
    cost = np.where(rng.random(200) < 0.7, rng.random(200), np.nan)
    splits = draw_splits(y, cost, groups=groups, splits=5, train_size=120)
    assert len({tuple(split.train) for split in splits}) == 5
    for split in splits:
        assert sorted([*split.train, *split.test]) == list(range(200))
        assert 120 <= len(split.train) < 130
        assert not set(groups[split.train]) & set(groups[split.test])
        own = groups[split.train]
        assert len(set(zip(own, split.tuning_fold, strict=True))) == len(set(own))
        np.testing.assert_array_equal(split.cost, cost[split.train])
        np.testing.assert_array_equal(np.isnan(split.cost), np.isnan(split.shuffled_cost))
        assert np.mean(split.cost == split.shuffled_cost) < 0.2
        for members in (y[split.train] == 0, y[split.train] == 1):
            np.testing.assert_array_equal(
                np.sort(split.cost[members]), np.sort(split.shuffled_cost[members])
            )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"splits": 1}, "2 splits"),
        ({"train_size": 20}, "from 1 to 19"),
        ({"train_size": 2}, "Class"),
    ],
)
def test_impossible_designs_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        draw_splits(np.arange(20) % 2, np.ones(20), **settings)


@pytest.mark.parametrize(("reverse", "conclusion"), [(False, "helped"), (True, "hurt")])
def test_a_planted_effect_is_found(reverse, conclusion):
    X, y, distance = simulated(0, 1000)
    cost = 30 * np.exp(-8 * distance) if reverse else 10 * distance
    splits = draw_splits(y, cost, splits=12, train_size=60)
    predictions, fits = run_arms(X, y, splits, methods=["margin"])
    verdict = judge_predictions(y, splits, predictions)
    assert verdict.conclusion == conclusion
    assert conclusion in verdict.sentence
    assert len(fits) == 3 * 12


def test_meaningless_costs_seldom_help():
    """Weighted class means stand in for the SVMs here; benchmarks/learn_null.py runs those."""
    helped = 0
    for seed in range(200):
        X, y, _ = simulated(seed, 150)
        signed = X * (2 * y - 1)[:, None]
        splits = draw_splits(y, np.random.default_rng([1, seed]).random(150), splits=10, seed=seed)
        arms = {"mean-plain": [], "mean": [], "mean-shuffled": []}
        for split in splits:
            for arm, cost in zip(
                arms, (0 * split.cost, split.cost, split.shuffled_cost), strict=True
            ):
                arms[arm].append((X[split.test] @ ((1 + cost) @ signed[split.train]) > 0) * 1)
        helped += judge_predictions(y, splits, arms).conclusion == "helped"
    assert helped <= 16


def test_the_interval_is_at_least_nadeau_and_bengio_s():
    y = np.arange(100) % 2
    splits = draw_splits(y, np.ones(100), splits=15)
    gains = list(np.random.default_rng(0).choice([-1.0, 0, 1], (15, 20)))
    means = np.mean(gains, axis=1)
    theirs = student.ppf(0.975, 14) * np.sqrt((1 / 15 + 20 / 80) * means.var(ddof=1))
    ours = PairedGain.of(gains, [s.test for s in splits], splits, [np.arange(100)], 0.95)
    assert ours.mean == pytest.approx(means.mean())
    assert theirs < ours.interval[1] - ours.mean < 1.1 * theirs


def arms_with_errors(**errors):
    """Return labels, splits, and arms that are wrong on the first so many of 500 test rows."""
    y, drawn = np.zeros(600, int), draw_splits(np.arange(10) % 2, np.ones(10))[0]
    splits = [replace(drawn, train=np.arange(500, 600), test=np.arange(500))] * 10
    wrong = {arm.replace("_", "-"): [1 * (np.arange(500) < n)] * 10 for arm, n in errors.items()}
    return y, splits, wrong


@pytest.mark.parametrize(
    ("errors", "conclusion"),
    [
        ({"hinge": 100, "a": 50, "a_shuffled": 100}, "helped"),
        ({"hinge": 100, "a": 50, "a_shuffled": 50}, "cannot tell"),
        ({"hinge": 100, "a": 50, "a_shuffled": 100, "a_plain": 50}, "cannot tell"),
        ({"hinge": 100, "a": 99, "a_shuffled": 100}, "cannot tell"),
        ({"hinge": 100, "a": 100, "a_shuffled": 100}, "cannot tell"),
        ({"hinge": 50, "a": 100, "a_shuffled": 200}, "hurt"),
    ],
)
def test_a_gain_counts_only_over_both_controls(errors, conclusion):
    assert judge_predictions(*arms_with_errors(**errors)).conclusion == conclusion


def test_more_arms_widen_each_interval():
    errors = {"hinge": 100, "a": 90, "a_shuffled": 100}
    alone = judge_predictions(*arms_with_errors(**errors)).arms["a"].over_baseline
    among = judge_predictions(*arms_with_errors(**errors, b=9, b_shuffled=9)).arms["a"]
    assert among.over_baseline.interval[0] < alone.interval[0] < alone.mean == pytest.approx(0.02)


def test_an_arm_needs_its_control():
    with pytest.raises(InputError, match="NAME-shuffled"):
        judge_predictions(*arms_with_errors(hinge=1, a=1))

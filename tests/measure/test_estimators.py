import os
import subprocess
import sys

import numpy as np
import pandas as pd
import psignifit
import pytest
from scipy.special import expit, ndtr, ndtri

from limen.errors import InputError
from limen.measure import (
    aggregate_labels,
    bradley_terry,
    cost_from_counts,
    fit_curve,
    fit_item_response,
    shrink_counts,
)
from limen.measure._reliability import split_half

METHODS = ["majority", "dawid-skene", "glad"]


def votes(rows):
    return pd.DataFrame(rows, columns=["observer", "image", "response"])


@pytest.mark.parametrize("method", METHODS)
def test_a_tie_is_marked_in_either_row_order(method):
    rows = [(o, "x", "ab"[o % 2]) for o in range(4)] + [(o, "y", "b") for o in range(4)]
    labels = aggregate_labels(votes(rows), method=method)
    pd.testing.assert_frame_equal(labels, aggregate_labels(votes(rows[::-1]), method=method))
    assert list(labels["tied"]) == [True, False]
    assert list(labels["share_a"]) == [0.5, 0.0]


@pytest.mark.parametrize("method", METHODS)
def test_numbers_and_their_text_give_the_same_labels(method):
    rows = votes([(o, i, int(o + i > 2)) for o in range(3) for i in range(4)])
    labels = aggregate_labels(rows, method=method)
    pd.testing.assert_frame_equal(labels, aggregate_labels(rows.astype(str), method=method))
    assert list(labels["label"].iloc[[0, 3]]) == ["0", "1"]


@pytest.mark.parametrize("method", METHODS[1:])
def test_weighing_observers_nears_the_oracle_that_knows_their_skill(method):
    rng, skill = np.random.default_rng(0), np.array([0.95, 0.9, 0.6, 0.55, 0.55, 0.5, 0.5])
    truth = rng.random(500) < 0.5
    said = truth[:, None] ^ (rng.random((500, 7)) > skill)
    table = votes([(o, f"{i:03d}", said[i, o]) for i in range(500) for o in range(7)])
    ours = (aggregate_labels(table, method=method)["label"] == truth.astype(str)).mean()
    oracle = (((2 * said - 1) @ np.log(skill / (1 - skill)) > 0) == truth).mean()
    assert ours > oracle - 0.04 > ((said.mean(axis=1) > 0.5) == truth).mean()


def test_three_wins_in_four():
    scale = bradley_terry(list("AAAB"), list("BBBA"), ridge=0)
    assert list(scale["strength"]) == pytest.approx([0.75, 0.25], abs=1e-6)
    # The gap's variance is 1 / (n p q), and each score is half of the gap.
    assert scale["score_se"][0] == pytest.approx(np.sqrt(1 / 0.75) / 2, rel=1e-3)


def test_an_unbeaten_image_has_a_finite_score():
    scale = bradley_terry(list("AAABCC"), list("BBBAAB")).set_index("image")
    assert np.isfinite(scale[["score", "score_se"]]).all(axis=None)
    assert scale["score"].idxmax() == "C"
    with pytest.raises(InputError, match="never lose"):
        bradley_terry(list("AAABCC"), list("BBBAAB"), ridge=0)


@pytest.mark.parametrize("seed", range(4))
def test_more_right_answers_mean_more_ability(seed):
    rng = np.random.default_rng(seed)
    right = rng.random((25, 8)) < expit(rng.normal(1, 1, (25, 1)) + rng.normal(0, 1, 8))
    image, observer = np.indices(right.shape).reshape(2, -1)
    ability = fit_item_response(image, observer, right.ravel(), np.full(200, 0.5)).ability
    more = right.sum(axis=0)[:, None] > right.sum(axis=0)
    assert more.any()
    assert (ability[:, None] > ability)[more].all()


def test_results_do_not_depend_on_the_hash_seed(tmp_path):
    rows = [
        (f"o{o}", f"i{i}", "xy"[(i + (i < 2 * o)) % 2], "xy"[i % 2])
        for o in range(3)
        for i in range(12)
    ]
    pd.DataFrame(rows, columns=["observer", "image", "response", "truth"]).to_csv(
        tmp_path / "trials.csv", index=False
    )
    for seed in "12":
        command = [sys.executable, "-m", "limen", "annotate", "trials.csv", "--out", seed]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    for file in (tmp_path / "1").rglob("*.*"):
        assert file.read_bytes() == (tmp_path / "2" / file.relative_to(tmp_path / "1")).read_bytes()
    assert (np.diff(pd.read_csv(tmp_path / "1" / "observers.csv")["ability"]) < 0).all()


def test_intervals_cover_the_truth_and_shrinking_helps():
    rng = np.random.default_rng(0)
    p = 0.5 + 0.5 * expit(rng.normal(0.8, 1.2, (1500, 1)) + rng.normal(0, 0.6, 40))
    image = np.repeat(np.arange(1500), 12)
    observer = rng.random(p.shape).argsort(axis=1)[:, :12].ravel()
    right = rng.random(len(image)) < p[image, observer]
    fit, truth = fit_item_response(image, observer, right, np.full(len(image), 0.5)), p.mean(axis=1)
    assert 0.92 <= np.mean((fit.low <= truth) & (truth <= fit.high)) <= 0.98
    assert np.std(fit.accuracy - truth) < 0.8 * np.std(right.reshape(-1, 12).mean(axis=1) - truth)


def test_shrunk_counts_near_the_true_posterior_mean():
    rng = np.random.default_rng(0)
    right, total = rng.binomial(10, rng.beta(8, 2, 3000)), np.full(3000, 10)
    assert np.abs(shrink_counts(right, total) - (right + 8) / 20).mean() < 0.01
    easy, hard = (cost_from_counts(right, total, costly=side) for side in ("easy", "hard"))
    np.testing.assert_allclose(easy + hard, 1)
    with pytest.raises(InputError, match="11 correct out of 10"):
        shrink_counts([11], [10])


def test_an_estimate_lies_inside_its_interval():
    curve = fit_curve([1, 2, 3], [5, 10, 10], [10, 10, 10], guess=0.5)
    for estimate in (curve.midpoint, curve.width, curve.lapse, curve.threshold(0.8)):
        assert estimate.low < estimate.value < estimate.high


def test_two_alternatives_have_their_midpoint_at_75_percent():
    levels = np.arange(7.0)
    curve = fit_curve(levels, 500 + 500 * ndtr(levels - 3), [1000] * 7, guess=0.5, lapse=0.0)
    assert curve.midpoint.value == pytest.approx(3, abs=0.02)
    assert curve.predict([curve.midpoint.value])[0, 0] == pytest.approx(0.75, abs=0.003)
    assert curve.threshold(0.9).value == pytest.approx(3 + ndtri(0.8), abs=0.03)
    with pytest.raises(InputError, match="no 40% threshold"):
        curve.threshold(0.4)


def test_a_falling_curve_on_a_logarithmic_axis():
    levels = 2.0 ** np.arange(7)
    p = 0.25 + 0.7 * ndtr(np.log(8 / levels) / 0.6)
    curve = fit_curve(levels, 2000 * p, [2000] * 7, guess=None, log_scale=True)
    assert not curve.rising
    found = [curve.midpoint.value, curve.guess.value, curve.lapse.value]
    assert found == pytest.approx([8, 0.25, 0.05], rel=0.05)


@pytest.mark.filterwarnings("ignore")
def test_a_curve_agrees_with_psignifit():
    data = np.column_stack([np.arange(8.0), [41, 38, 47, 55, 69, 76, 79, 78], np.full(8, 80)])
    ours = fit_curve(*data.T, guess=0.5).midpoint
    peer = psignifit.psignifit(data, experiment_type="2AFC", fixed_parameters={"eta": 0.0})
    low, high = peer.confidence_intervals["threshold"]["0.95"]
    theirs = [peer.parameter_estimate["threshold"], low, high]
    assert [ours.value, ours.low, ours.high] == pytest.approx(theirs, abs=0.1 * (high - low))


def test_reliability_matches_the_variance_components():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 1, (2000, 1)) + rng.normal(0, 4, (2000, 16))
    found = split_half(*np.indices(values.shape).reshape(2, -1), values.ravel())
    assert found.full == pytest.approx(0.5, abs=0.04)
    assert found.needed == pytest.approx(64, abs=8)


def test_a_rare_class_does_not_take_over_the_ambiguous_images():
    rng, count = np.random.default_rng(0), 2000
    shares = np.full((count, 8), 0.002)
    shares[:, :3] += rng.dirichlet([0.1] * 3, count)
    image = np.concatenate([rng.permutation(count) for _ in range(5)])
    below = (shares / shares.sum(axis=1, keepdims=True)).cumsum(axis=1)
    vote = (rng.random((len(image), 1)) > below[image, :-1]).sum(axis=1)
    votes = pd.DataFrame(
        {"image": image, "observer": np.arange(len(image)) // 100, "response": vote}
    )
    assert (aggregate_labels(votes)["label"].astype(int) > 2).mean() < 0.01

"""κ, d′ and reliability as public functions, against independent answers."""

import numpy as np
import pytest
from consistency import DESIGNS, coverage, true_kappa
from scipy.special import ndtri
from sklearn.metrics import cohen_kappa_score

from limen.errors import InputError
from limen.measure import d_prime, error_consistency, reliability


@pytest.mark.parametrize("accuracy", [0.6, 0.97])
def test_kappa_is_cohens_and_recovers_a_known_overlap(accuracy):
    rng = np.random.default_rng(0)
    latent = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 40_000)
    first, second = (latent < ndtri(accuracy)).T
    found = error_consistency(first, second)
    assert found.kappa == pytest.approx(cohen_kappa_score(first, second))
    assert found.low < true_kappa(accuracy, 0.6) < found.high < found.low + 0.06


def test_a_pair_is_compared_on_the_trials_that_both_took():
    rng = np.random.default_rng(0)
    right = 1.0 * (rng.random((300, 2)) < rng.random((300, 1)))
    right[:50, 0] = right[250:, 1] = np.nan
    assert error_consistency(right).kappa == pytest.approx(cohen_kappa_score(*right[50:250].T))


@pytest.mark.slow
@pytest.mark.parametrize(("design", "accuracy"), list(zip(DESIGNS, (0.97, 0.8, 0.6), strict=True)))
def test_intervals_hold_the_truth(design, accuracy):
    assert 0.9 <= coverage(DESIGNS[design], accuracy, 0.5, runs=150) <= 0.99


def test_d_prime_recovers_a_simulated_observer():
    rng, present = np.random.default_rng(0), np.arange(40_000) % 2 == 0
    said = rng.normal(1.5 * present) > 0.75 + 0.4
    assert d_prime(said, present) == pytest.approx((1.5, 0.4), abs=0.03)


def test_reliability_is_the_share_of_variance_that_is_the_images():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 1, (2000, 1)) + rng.normal(0, 2, (2000, 12))
    images, observers = np.indices(values.shape).reshape(2, -1).astype(str)
    assert reliability(values.ravel(), images, observers).full == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (error_consistency, ([1, 0], [1, 0, 1]), "same trials"),
        (error_consistency, ([1, 2], [1, 0]), "not the responses"),
        (error_consistency, ([1, 0],), "two observers"),
        (d_prime, (["face", "no"], [1, 0]), "True or False"),
        (d_prime, ([1, 0], [1, 1]), "without it"),
        (reliability, ([1, 0], ["a"], ["p", "q"]), "each trial"),
    ],
)
def test_bad_input_is_refused(function, arguments, cause):
    with pytest.raises(InputError, match=cause):
        function(*arguments)

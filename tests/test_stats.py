import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from limen.stats import assign_folds, bootstrap_interval, pair_counts, wilson_interval


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(1, 3)), max_size=20))
def test_weighted_auc_with_ties_equals_scikit_learns(rows):
    truth, scores, weights = np.array([(True, 2, 1), (False, 1, 1), *rows]).T
    right, pairs = pair_counts(truth == 1, scores, weights[None])[:, 0]
    assert right / pairs == pytest.approx(roc_auc_score(truth, scores, sample_weight=weights))


@pytest.mark.parametrize(("hits", "count"), [(0, 5), (3, 20), (10, 10)])
def test_wilson_equals_scipys(hits, count):
    expected = binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson_interval(hits, count) == pytest.approx(tuple(expected))


def test_the_bootstrap_resamples_whole_groups():
    values = np.repeat(np.random.default_rng(0).normal(size=200), 10)
    low, high = bootstrap_interval(lambda w: np.average(values, weights=w), np.arange(2000) // 10)
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 200**0.5, rel=0.1)


def test_folds_keep_groups_whole_and_spread_strata():
    groups = np.arange(120) // 2
    folds = assign_folds(groups, 3, strata=groups < 12)
    assert (folds[::2] == folds[1::2]).all()
    assert np.bincount(folds[groups < 12]).tolist() == [8, 8, 8]

"""Equation 3 against a brute-force optimum. `pytest -s` prints how many problems were solved."""

from itertools import combinations, product

import numpy as np
import pytest
from sklearn.svm import SVC

from limen.learn import HumanWeightedSVC, _search

ROWS = 10
SUBSETS = np.array(list(product([0.0, 1.0], repeat=ROWS)))


def equation3(weights, bias, X, signs, cost, C):
    """The objective of each model: a row of `weights`, with its `bias`."""
    z = (weights @ X.T + bias[:, None]) * signs
    return (weights**2).sum(axis=1) / 2 + C * np.where(z < 1 - 1e-10, 1 - z + cost, 0).sum(axis=1)


def brute_force(X, signs, cost, C):
    """Try every set of violators with every set of one to three rows that lie on the margin.

    In two dimensions the optimum is one of these, and each is a linear system.
    """
    rows = np.c_[X, np.ones(ROWS)] * signs[:, None]
    best = np.inf
    for size in (1, 2, 3):
        for on_margin in map(list, combinations(range(ROWS), size)):
            system = np.block(
                [
                    [np.diag([1.0, 1, 0]), rows[on_margin].T],
                    [rows[on_margin], np.zeros((size, size))],
                ]
            )
            pulls = C * SUBSETS[~SUBSETS[:, on_margin].any(axis=1)] @ rows
            models = np.linalg.solve(system, np.c_[pulls, np.ones((len(pulls), size))].T).T
            best = min(best, equation3(models[:, :2], models[:, 2], X, signs, cost, C).min())
    return best


def tiny_problem(seed):
    rng = np.random.default_rng(seed)
    signs = np.resize([1.0, -1.0], ROWS)
    X = rng.normal(size=(ROWS, 2)) + rng.uniform(0.2, 1) * signs[:, None]
    cost = rng.uniform(0, rng.choice([1, 3]), ROWS) * (rng.random(ROWS) < 0.8)
    return X, signs, cost, rng.choice([0.1, 1, 10])


@pytest.fixture(scope="module")
def solved():
    return [(problem, brute_force(*problem)) for problem in map(tiny_problem, range(150))]


def reached(model, X, signs, cost, C):
    return equation3(model.coef_, model.intercept_, X, signs, cost, C)[0]


@pytest.mark.parametrize(("branching", "needed"), [(True, 143), (False, 128)])
def test_the_search_reaches_the_optimum(solved, monkeypatch, branching, needed):
    """Without branch and bound, the search is the one that large problems get."""
    if not branching:
        monkeypatch.setattr(_search, "MAX_EXACT", 0)
    exact = hinge_exact = 0
    for (X, signs, cost, C), best in solved:
        ours = reached(HumanWeightedSVC(C=C).fit(X, signs, cost=cost), X, signs, cost, C)
        hinge = reached(HumanWeightedSVC(loss="hinge", C=C).fit(X, signs), X, signs, cost, C)
        assert best * (1 - 1e-6) <= ours <= hinge * (1 + 1e-6)
        exact += ours <= best * (1 + 1e-4)
        hinge_exact += hinge <= best * (1 + 1e-4)
    print(f"branch and bound {branching}: {exact} of 150; the hinge solution: {hinge_exact}")
    assert exact >= needed > hinge_exact


@pytest.mark.parametrize("count", [300, 3_200])
def test_large_problems_end_below_the_hinge_solution(count):
    rng = np.random.default_rng(count)
    signs = np.resize([1.0, -1.0], count)
    X, cost = rng.normal(size=(count, 20)) / 4 + 0.08 * signs[:, None], rng.random(count)
    model = HumanWeightedSVC().fit(X, signs, cost=cost)
    hinge = reached(SVC(kernel="linear").fit(X, signs), X, signs, cost, 1)
    assert model.objective_ == pytest.approx(reached(model, X, signs, cost, 1))
    assert model.objective_ < 0.99 * hinge
    assert (np.diff(model.objective_history_[0]) < 0).all()

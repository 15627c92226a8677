"""The SVM against scikit-learn's solvers, and against its own formulas."""

import numpy as np
import pytest
import scipy.sparse
import sklearn
from scipy.optimize import minimize
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from limen.errors import InputError
from limen.learn import HumanWeightedSVC

LOSSES = ["human", "squared", "margin", "hinge"]


def problem(count=80, seed=0):
    X, y = make_classification(count, 6, n_informative=4, flip_y=0.1, random_state=seed)
    return X, y, np.random.default_rng(seed).random(count)


def objective(model, X, y, cost):
    z = (2 * y - 1) * model.decision_function(X)
    losses = {
        "human": np.where(z < 1, 1 - z + cost, 0),
        "squared": (1 + cost) * np.maximum(1 - z, 0) ** 2 / 2,
        "margin": np.maximum(1 + cost - z, 0),
        "hinge": np.maximum(1 - z, 0),
    }
    return np.sum(model.coef_**2) / 2 + model.C * losses[model.loss].sum()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "settings", [{}, {"loss": "squared"}, {"kernel": "rbf"}, {"kernel": "precomputed"}], ids=str
)
def test_check_estimator(settings):
    results = check_estimator(HumanWeightedSVC(**settings))
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("loss", ["human", "margin", "hinge"])
@pytest.mark.parametrize(
    ("kernel", "count"), [("linear", 80), ("linear", 500), ("rbf", 80), ("poly", 80)]
)
def test_zero_costs_give_scikit_learns_model(loss, kernel, count):
    X, y, _ = problem(count)
    ours = HumanWeightedSVC(loss=loss, kernel=kernel, C=2, tol=1e-6).fit(X, y, cost=np.zeros(count))
    theirs = SVC(kernel=kernel, C=2, tol=1e-7).fit(X, y)
    assert ours.converged_
    assert np.abs(theirs.decision_function(X)).max() > 1
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert set(ours.support_) == set(theirs.support_)


@pytest.mark.parametrize("count", [80, 500])
def test_squared_loss_agrees_with_a_general_optimiser(count):
    X, y, cost = problem(count)
    slack = np.linspace(0.5, 3, count)

    def primal(model):
        shortfall = np.maximum(1 - (2 * y - 1) * (X @ model[1:] + model[0]), 0)
        return (model[1:] @ model[1:] + 3 * np.sum((1 + cost) * shortfall**2 / slack)) / 2

    best = minimize(primal, np.zeros(7), tol=1e-9)
    ours = HumanWeightedSVC(loss="squared", C=3, tol=1e-6).fit(X, y, cost=cost, slack_weight=slack)
    np.testing.assert_allclose(np.r_[ours.intercept_, ours.coef_[0]], best.x, atol=1e-4)
    assert ours.objective_ == pytest.approx(best.fun)


@pytest.mark.parametrize("count", [80, 500])
def test_margin_loss_is_a_weighted_hinge_on_rescaled_rows(count):
    """max(0, m − z) = m · max(0, 1 − z/m). Mirrored rows put the best bias at 0."""
    X, y, cost = problem(count)
    X, y, margin = np.vstack([X, -X]), np.r_[y, 1 - y], 1 + np.tile(cost, 2)
    ours = HumanWeightedSVC(loss="margin", tol=1e-6).fit(X, y, cost=margin - 1)
    theirs = SVC(kernel="linear", tol=1e-7).fit(X / margin[:, None], y, sample_weight=margin)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)


def test_a_slack_weight_of_zero_is_a_hard_margin():
    X, y, _ = problem()
    z = (2 * y - 1) * HumanWeightedSVC(loss="squared").fit(X, y).decision_function(X)
    slack = np.where(z == z.min(), 0, 1)
    model = HumanWeightedSVC(loss="squared").fit(X, y, slack_weight=slack)
    assert z.min() < 0
    assert ((2 * y - 1) * model.decision_function(X))[z.argmin()] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("count", [80, 500])
def test_the_reported_objective_is_the_models_own(loss, count):
    X, y, cost = problem(count)
    model = HumanWeightedSVC(loss=loss, C=0.7).fit(X, y, cost=cost)
    assert model.objective_ == pytest.approx(objective(model, X, y, cost), rel=1e-6)
    np.testing.assert_allclose(model.dual_coef_ @ model.support_vectors_, model.coef_, atol=1e-8)


@pytest.mark.parametrize("loss", ["human", "squared", "margin"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_which_image_has_which_cost_changes_the_model(loss, kernel):
    X, y, cost = problem()
    scores = [
        HumanWeightedSVC(loss=loss, kernel=kernel).fit(X, y, cost=3 * each).decision_function(X)
        for each in (cost, cost[::-1])
    ]
    assert np.abs(scores[0] - scores[1]).max() > 0.05


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("kernel", "count"), [("linear", 80), ("linear", 500), ("rbf", 80)])
def test_sparse_rows_give_the_dense_model(loss, kernel, count):
    X, y, cost = problem(count)
    X[np.abs(X) < 0.7] = 0
    models = [
        HumanWeightedSVC(loss=loss, kernel=kernel, tol=1e-5).fit(rows, y, cost=cost)
        for rows in (X, scipy.sparse.csr_array(X))
    ]
    assert models[0].objective_ == pytest.approx(models[1].objective_, rel=1e-3)
    assert np.mean(models[0].predict(X) == models[1].predict(scipy.sparse.csr_array(X))) > 0.98


def test_more_classes_are_one_against_the_rest():
    X, codes = make_blobs(90, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
    y = np.array(["cat", "deer", "dog"])[codes]
    ours = HumanWeightedSVC().fit(X, y)
    theirs = OneVsRestClassifier(SVC(kernel="linear", tol=1e-7)).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=5e-3)
    assert list(ours.predict(X)) == list(theirs.predict(X))


@pytest.mark.parametrize("routing", [False, True])
def test_costs_reach_each_fold_through_a_pipeline_and_a_search(routing):
    X, y, cost = problem()
    train, test = next(KFold(2).split(X))
    pipeline = make_pipeline(StandardScaler(), HumanWeightedSVC(loss="margin"))
    search = GridSearchCV(
        pipeline,
        {"humanweightedsvc__C": [0.5]},
        cv=[(train, test)],
        scoring=lambda model, *_: model[-1].objective_,
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(X, y, **{"cost" if routing else "humanweightedsvc__cost": cost})
    direct = HumanWeightedSVC(loss="margin", C=0.5)
    direct.fit(StandardScaler().fit_transform(X[train]), y[train], cost=cost[train])
    assert search.best_score_ == pytest.approx(direct.objective_)


def test_unannotated_rows_take_the_fixed_cost():
    X, y, cost = problem()
    cost = np.where(np.arange(80) % 2, 0.5 + cost, np.nan)
    mixed = HumanWeightedSVC(unannotated_cost=0.2).fit(X, y, cost=cost)
    filled = HumanWeightedSVC().fit(X, y, cost=np.nan_to_num(cost, nan=0.2))
    np.testing.assert_array_equal(mixed.coef_, filled.coef_)
    with pytest.raises(InputError, match="smallest annotated"):
        HumanWeightedSVC(unannotated_cost=0.9).fit(X, y, cost=cost)


def test_support_rows_count_the_rows_of_weight_zero():
    X = np.array([[-9.0], [-2], [-1], [1], [2]])
    model = HumanWeightedSVC(C=100).fit(X, [0, 0, 0, 1, 1], sample_weight=[0, 1, 1, 1, 1])
    assert list(model.support_) == [2, 3]
    assert model.support_vectors_.tolist() == [[-1], [1]]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_weight_zero_removes_a_row(loss, kernel):
    X, y, cost = problem()
    kept = np.arange(80) % 5 > 0
    model = HumanWeightedSVC(loss=loss, kernel=kernel)
    weighted = model.fit(X, y, 1.0 * kept, cost=cost).decision_function(X)
    removed = model.fit(X[kept], y[kept], cost=cost[kept]).decision_function(X)
    np.testing.assert_allclose(weighted, removed)


def test_a_class_of_weight_zero_is_refused_or_never_predicted():
    X, y = make_blobs(60, centers=3, random_state=0)
    assert set(HumanWeightedSVC().fit(X, y, y != 1).predict(X)) == {0, 2}
    with pytest.raises(InputError, match="only one class"):
        HumanWeightedSVC().fit(X, y, y == 1)


@pytest.mark.parametrize(
    ("cost", "message"),
    [([1, -1, 1, 1], "row 1 is -1"), ([1, 1, np.inf, 1], "row 2 is inf"), ([1, 1], "4 samples")],
)
def test_bad_costs_are_named(cost, message):
    with pytest.raises(InputError, match=message):
        HumanWeightedSVC().fit(np.eye(4), [0, 0, 1, 1], cost=cost)


def test_stopping_early_is_reported():
    X, y, _ = problem(500)
    with pytest.warns(ConvergenceWarning):
        model = HumanWeightedSVC(C=1000, max_iter=1).fit(X, y)
    assert not model.converged_


def test_a_kernel_problem_past_the_limit_is_refused():
    with pytest.raises(InputError, match="at most 20,000"):
        HumanWeightedSVC(kernel="rbf").fit(np.ones((20_002, 1)), np.arange(20_002) % 2)

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.signal import convolve2d
from sklearn.linear_model import LogisticRegression, Ridge

from limen import filters
from limen.filters._fisher import Objective, make_tasks
from limen.filters._labels import as_labels

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(90, 5, 4))
ROWS = IMAGES.reshape(90, -1)
TWO, THREE, NUMBERS = RNG.integers(2, size=90), RNG.integers(3, size=90), RNG.normal(size=90)


def by_the_book(rows, labels, ridge):
    groups = [rows[labels == value] for value in (0, 1)]
    gap = groups[1].mean(axis=0) - groups[0].mean(axis=0)
    within = sum(np.cov(group.T) * (len(group) - 1) for group in groups)
    return gap @ np.linalg.inv(within + ridge * np.eye(len(gap))) @ gap


def test_discriminability_and_objective_equal_the_papers_formulas():
    assert filters.fisher_discriminability(ROWS, TWO, ridge=2) == pytest.approx(
        by_the_book(ROWS, TWO, 2)
    )
    matrix, other = np.random.default_rng(1).normal(size=(3, 20)), THREE % 2
    value, _ = filters.discriminability_objective(matrix, ROWS, TWO, other, ridge=2, beta=0.3)
    ratio = by_the_book(ROWS @ matrix.T, TWO, 2) / by_the_book(ROWS @ matrix.T, other, 2)
    assert value == pytest.approx(-np.log(ratio) + 0.3 * np.sum(matrix**2))


@pytest.mark.parametrize(
    "unfitted",
    [filters.ConvolutionFilter(size=3), filters.MaskFilter(), filters.LinearFilter(rank=3)],
)
@pytest.mark.parametrize(
    ("keep", "hide"), [([TWO], [THREE % 2]), ([NUMBERS, TWO], [THREE, -(NUMBERS**2)])]
)
def test_gradients_agree_with_finite_differences(unfitted, keep, hide):
    fitted = unfitted.fit(IMAGES, TWO, hide=THREE)
    kept, hidden = (
        make_tasks(ROWS, [as_labels(column, 90, role="keep")[0] for column in side])
        for side in (keep, hide)
    )
    objective = Objective(kept, hidden, fitted._family(), ridge=5.0, beta=0.1, slack=1e-3)
    theta = np.random.default_rng(2).normal(size=fitted.theta_.size)
    numeric = approx_fprime(theta, lambda point: objective(point)[0], 1e-7)
    np.testing.assert_allclose(objective(theta)[1], numeric, atol=2e-5)


def test_the_convolution_is_scipys():
    fitted = filters.ConvolutionFilter(size=3).fit(IMAGES, TWO, hide=THREE)
    np.testing.assert_allclose(
        fitted.transform(IMAGES)[0], convolve2d(IMAGES[0], fitted.theta_, "valid")
    )


def test_crossing_lines_keep_one_side_and_lose_the_other():
    rng = np.random.default_rng(0)
    images, (columns, rows) = rng.uniform(0, 0.5, (1000, 16, 16)), rng.integers(16, size=(2, 1000))
    images[np.arange(1000), :, columns] += 1
    images[np.arange(1000), rows, :] += 1

    def accuracies(stack):
        flat = stack.reshape(1000, -1)
        return [
            LogisticRegression().fit(flat[:700], side[:700]).score(flat[700:], side[700:])
            for side in (columns < 8, rows < 8)
        ]

    fitted = filters.ConvolutionFilter().fit(images[:700], columns[:700] < 8, hide=rows[:700] < 8)
    kept, hidden = accuracies(fitted.transform(images))
    assert min(accuracies(images)) > 0.98
    assert kept >= 0.97
    assert hidden <= 0.62
    assert (np.diff(fitted.objective_history_) <= 0).all()


def test_reconstruction_is_a_ridge_regression_on_the_filters_output():
    fitted = filters.RidgeReconstruction(filters.LinearFilter(rank=4)).fit(IMAGES, TWO, hide=THREE)
    codes = fitted.filter_.transform(IMAGES)
    alpha = 0.01 * codes.var(axis=0).sum() * 90 / 2
    expected = Ridge(alpha).fit(codes, ROWS).predict(codes)
    np.testing.assert_allclose(fitted.transform(IMAGES).reshape(90, -1), expected, atol=1e-8)

import sys
import types

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.optimize import approx_fprime
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from limen import filters
from limen.errors import InputError
from limen.filters._subspace import _skew_gap

LEARNED = [
    filters.BottleneckFilter,
    filters.ConvolutionFilter,
    filters.Leace,
    filters.LinearFilter,
    filters.MaskFilter,
    filters.RidgeReconstruction,
]


class Hiding:
    """scikit-learn's checks pass no second label, so this makes one up."""

    def fit(self, X, y=None):
        count = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, hide=np.arange(count) // 2 % 2)


CHECKED = [type(f"Checked{kind.__name__}", (Hiding, kind), {}) for kind in LEARNED]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "kind", [*CHECKED, filters.Blur, filters.Coarsen, filters.Crop, filters.Mosaic]
)
def test_scikit_learns_checks_pass(kind, monkeypatch):
    # The checks pickle the estimator, which needs its class to be importable.
    module = types.ModuleType("checked_filters")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    if kind in CHECKED:
        kind.__module__ = module.__name__
        setattr(module, kind.__name__, kind)
    check_estimator(kind())


@pytest.mark.parametrize("kind", LEARNED)
def test_identical_images_are_refused(kind):
    with pytest.raises(InputError, match="Every training image is identical"):
        kind().fit(np.full((20, 8, 8), 7, np.uint8), np.arange(20) % 2, hide=np.arange(20) // 10)


@pytest.fixture(scope="module")
def fields():
    """Not faces: a crop's height shows in the middle, and the site in the variance of a texture."""
    rng = np.random.default_rng(0)
    height, site = rng.normal(size=3000), rng.integers(2, size=3000)
    patterns = rng.normal(size=(24, 12, 12))
    amounts = rng.normal(size=(3000, 24))
    amounts[:, 0] *= np.where(site, 4, 1)
    amounts[:, 1] += 2 * site
    images = 128 + 4 * np.tensordot(amounts, patterns, 1) + rng.normal(size=(3000, 12, 12))
    images[:, 4:8, 4:8] += 10 * height[:, None, None]
    return images, height, site


def unseen_auc(codes, truth):
    rows = codes.reshape(len(codes), -1)
    model = SVC().fit(rows[1500:2300], truth[1500:2300])
    return roc_auc_score(truth[2300:], model.decision_function(rows[2300:]))


def test_the_bottleneck_holds_against_a_kernel_where_linear_erasure_does_not(fields):
    images, height, site = fields
    train = images[:1500], height[:1500]
    codes = filters.BottleneckFilter(rank=8).fit(*train, hide=site[:1500]).transform(images)
    erased = filters.Leace().fit(*train, hide=site[:1500]).transform(images)
    assert unseen_auc(erased, site) > 0.8
    assert unseen_auc(codes, site) < 0.65
    assert abs(np.corrcoef(codes[1500:, 0], height[1500:])[0, 1]) > 0.8


def test_leace_equalises_class_means_and_is_idempotent(fields):
    images, _, site = fields
    eraser = filters.Leace().fit(images, hide=site)
    erased = eraser.transform(images)
    np.testing.assert_allclose(erased[site == 0].mean(axis=0), erased[site == 1].mean(axis=0))
    np.testing.assert_allclose(eraser.transform(erased), erased)


def test_several_labels_with_gaps_are_all_kept(fields):
    images, height, site = fields
    side = np.random.default_rng(1).integers(3, size=3000)
    images = images + 25 * np.eye(12)[side * 5][:, :, None]
    keep = pd.DataFrame(
        {"height": height, "side": np.where(np.arange(3000) % 2, side.astype(str), "")}
    )
    codes = (
        filters.BottleneckFilter(rank=3)
        .fit(images[:1500], keep[:1500], hide=site[:1500])
        .transform(images)
    )
    assert unseen_auc(codes, height > 0) > 0.85
    assert unseen_auc(codes, side == 1) > 0.85


def test_hidden_labels_are_routed_through_a_search(fields):
    images, height, site = (part[:300] for part in fields)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(filters.LinearFilter(), LogisticRegression())
        search = GridSearchCV(pipeline, {"linearfilter__rank": [1, 2]}, cv=2, error_score="raise")
        search.fit(images.reshape(300, -1), height > 0, hide=site)
    assert search.best_score_ > 0.85


def test_fixed_filters_by_hand():
    image = np.arange(16.0).reshape(1, 4, 4)
    mosaic = filters.Mosaic(blocks=2).fit_transform(image)[0]
    np.testing.assert_array_equal(mosaic, np.kron([[2.5, 4.5], [10.5, 12.5]], np.ones((2, 2))))
    cropped = filters.Crop(box=(0.25, 0.5, 0.75, 0.75), fill=0).fit_transform(image)
    assert cropped[cropped > 0].tolist() == [9, 10]
    spot = np.pad([[1.0]], 20)[None]
    assert filters.Blur(sigma=3).fit_transform(spot).max() == pytest.approx(
        1 / (18 * np.pi), rel=1e-3
    )


def test_levels_follow_an_uneven_label_and_noise_has_the_size_asked():
    rng = np.random.default_rng(0)
    codes = np.concatenate([rng.normal(0, 1, 1600), rng.normal(8, 1, 400)])[:, None]
    rounded = filters.Coarsen(levels=2).fit_transform(codes)
    centres = KMeans(2, random_state=0).fit(codes).cluster_centers_
    np.testing.assert_allclose(np.unique(rounded), np.sort(centres.ravel()), atol=0.01)
    noisy = filters.Coarsen(noise=1.0, random_state=1).fit_transform(codes)
    assert np.corrcoef(codes.T, noisy.T)[0, 1] == pytest.approx(0.5**0.5, abs=0.03)


def test_the_gap_in_third_moments_and_its_gradient():
    rng = np.random.default_rng(0)
    members = [rng.gamma(shape, size=(count, 5)) for shape, count in ((1, 30), (2, 50), (3, 20))]
    directions = rng.normal(size=(5, 3))

    def brute_force(flat):
        codes = [own @ flat.reshape(5, 3) for own in members]
        cubes = [np.einsum("ni,nj,nk->nijk", own, own, own) for own in codes]
        common = np.concatenate(cubes).mean(axis=0)
        return sum(len(own) / 100 * np.sum((own.mean(axis=0) - common) ** 2) for own in cubes)

    value, gradient = _skew_gap(members, directions)
    assert value == pytest.approx(brute_force(directions))
    expected = approx_fprime(directions.ravel(), brute_force)
    np.testing.assert_allclose(gradient.ravel(), expected, rtol=1e-4)

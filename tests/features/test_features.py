"""What every transformer promises, and each descriptor against a plain restatement of it."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import correlate, correlate1d, gaussian_filter, uniform_filter
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from limen.errors import InputError
from limen.features import (
    HOG,
    BioInspired,
    DenseSIFT,
    Pixels,
    from_config,
    make_features,
    to_config,
)
from limen.features._bio import filter_banks
from limen.features._sift import grid_layout

WIDTHS = {"sift": 10_368, "bio": 4_096, "hog": 1_764, "pixels": 1_024}


def textures(count, size=40, blur=(0, 1.5, 1.5)):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(count, size, size)), blur)
    return (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(("name", "width"), WIDTHS.items())
def test_any_images_give_rows_of_the_stated_size(name, width):
    features, grey = make_features(name), textures(1)[0]
    images = [grey, np.dstack([grey] * 3), grey[:7, :31], np.zeros((1, 1)), np.full((90, 60), 200)]
    rows = features.transform(images)
    assert (rows.shape, rows.dtype) == ((5, width), np.float32)
    assert np.isfinite(rows).all()
    assert rows[0].std() > 0
    np.testing.assert_allclose(rows[0], rows[1], atol=1e-6)
    np.testing.assert_allclose(features.transform(images[2:3])[0], rows[2], atol=1e-6)
    assert features.transform([]).shape == (0, width)
    np.testing.assert_array_equal(from_config(to_config(features)).transform(images), rows)


@pytest.mark.parametrize("size", [30, 40])
def test_dense_sift_equals_a_plain_restatement(size):
    patch = textures(1, size)[0]
    down, across = np.gradient(patch.astype(float))
    turns = np.arctan2(down, across) * 4 / np.pi
    nearness = (1 - np.abs((turns[..., None] - np.arange(8) + 4) % 8 - 4)).clip(0)
    maps = np.hypot(down, across)[..., None] * nearness
    origin, step, width = grid_layout(size)
    for axis in (0, 1):
        maps = correlate1d(
            maps, width - np.abs(np.arange(1.0 - width, width)), axis, mode="constant"
        )
    profile = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)
    expected = []
    for row, column in np.ndindex(9, 9):
        bins = maps[origin + row * step :: width, origin + column * step :: width][:4, :4]
        bins = bins * np.outer(profile, profile)[..., None]
        bins = np.minimum(bins / np.linalg.norm(bins), 0.2)
        expected.append(bins / np.linalg.norm(bins) / 9)
    ours = DenseSIFT(size=size).transform(patch[None])[0]
    np.testing.assert_allclose(ours, np.ravel(expected), atol=2e-4)


def test_dense_sift_resembles_opencv_s_descriptors():
    patch = textures(1, blur=(0, 3, 3))[0]
    origin, step, width = grid_layout(40)
    centre = origin + 1.5 * width + 4 * step
    _, theirs = cv2.SIFT_create().compute(patch, [cv2.KeyPoint(centre, centre, width / 1.5, 0)])
    theirs = theirs.reshape(16, 8)[:, -np.arange(8)]  # OpenCV's angles turn the other way.
    ours = DenseSIFT().transform(patch[None]).reshape(81, 128)
    likeness = np.corrcoef(theirs.ravel(), ours)[0, 1:]
    assert likeness[40] > 0.9 > likeness[0]


def test_bio_inspired_equals_a_plain_restatement():
    patch = textures(1, 30)[0].astype(float)
    detail = patch - uniform_filter(patch, 5, mode="mirror")
    maps = (detail / np.sqrt(uniform_filter(detail**2, 5, mode="mirror") + 64))[..., None]
    for bank in filter_banks(0):
        padded = np.pad(maps, ((1, 1), (1, 1), (0, 0)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(0, 1))
        responses = np.einsum("yxcij,ijcf->yxf", windows, bank.reshape(3, 3, -1, bank.shape[1]))
        energy = correlate(responses.clip(0) ** 2, np.ones((3, 3, 1)), mode="constant")
        maps = np.sqrt(energy[::2, ::2])
        maps -= maps.mean(axis=2, keepdims=True)
        maps /= np.sqrt(np.sum(maps**2, axis=2, keepdims=True) + 0.01)
    assert maps.shape == (4, 4, 256)
    ours = BioInspired().transform(patch[None])[0]
    np.testing.assert_allclose(ours, maps.ravel() / np.linalg.norm(maps), atol=1e-5)
    assert np.abs(BioInspired(seed=1).transform(patch[None])[0] - ours).max() > 0.01


@pytest.mark.parametrize("name", ["sift", "bio", "hog"])
def test_features_tell_orientations_apart_inside_a_grid_search(name):
    streaks = textures(40, blur=(0, 1, 4))
    images, labels = np.concatenate([streaks[:20], streaks[20:].mT]), np.arange(40) // 20
    pipeline = make_pipeline(make_features(name), LinearSVC())
    search = GridSearchCV(pipeline, {f"{pipeline.steps[0][0]}__size": [24, 32]}, cv=2)
    assert search.fit(images, labels).best_score_ > 0.95


def test_workers_do_not_change_the_result():
    images = textures(600, 16)
    np.testing.assert_array_equal(
        DenseSIFT(size=16, jobs=2).transform(images), DenseSIFT(size=16).transform(images)
    )


def test_the_cache_computes_only_what_it_lacks(tmp_path, monkeypatch):
    images, computed, describe = textures(6), [], HOG._describe
    expected = HOG().transform(images)
    monkeypatch.setattr(
        HOG, "_describe", lambda self, batch: computed.append(len(batch)) or describe(self, batch)
    )
    HOG(cache=tmp_path).transform(images[:4])
    next(tmp_path.rglob("*.npy")).write_bytes(b"damaged")
    for _ in range(2):
        np.testing.assert_array_equal(HOG(cache=tmp_path).transform(images), expected)
    HOG(size=32, cache=tmp_path).transform(images)
    assert computed == [4, 3, 6]


@pytest.mark.parametrize(
    ("features", "images", "message"),
    [
        (HOG(size=20), textures(1), "multiple of 8"),
        (DenseSIFT(size=4), textures(1), "from 16 to 1024"),
        (Pixels(size=10**6), textures(1), "from 1 to 1024"),
        (Pixels(), np.zeros((2, 8, 8, 4)), "must have shape"),
        (Pixels(), np.zeros((2, 64)), "must have shape"),
        (Pixels(), np.full((2, 8, 8), np.nan), "NaN"),
    ],
)
def test_faults_are_named(features, images, message):
    with pytest.raises(InputError, match=message):
        features.transform(images)


def test_a_saved_config_cannot_choose_where_to_write():
    assert from_config({"name": "hog", "cache": "elsewhere", "jobs": 99}).cache is None

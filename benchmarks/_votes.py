"""Real votes with DINOv2 features, cut into a half for choosing settings and one for figures."""

import numpy as np
import pandas as pd
from _common import DATA

from limen.features import PretrainedNetwork
from limen.io import read_image

NETWORK, SIZE = "facebook/dinov2-small", 112


def half_of(data, half):
    """Return the votes on one half of the images, "tuning" or "test"."""
    votes = pd.read_csv(DATA / data / "votes.csv", index_col="image")
    order = np.random.default_rng(0).permutation(len(votes))
    return votes.iloc[np.sort(order[("tuning", "test").index(half) :: 2])]


def load(folder, data, half):
    """Return the features and the votes of one half. `folder` is a cache."""
    votes = half_of(data, half)
    return features(folder / f"{data}-{half}.npz", data, votes.index), votes


def features(path, data, names):
    """Return the features of those images, which are kept at `path`."""
    if not path.exists():
        images = [read_image(DATA / data / "images" / name, mode="native") for name in names]
        rows = PretrainedNetwork(NETWORK, size=SIZE).transform(images)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, features=rows, image=names.to_numpy(str))
    return np.load(path)["features"]

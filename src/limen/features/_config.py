"""Feature transformers by name, and as plain data."""

from collections.abc import Mapping
from typing import Any

from limen.errors import InputError
from limen.features._base import ImageFeatures
from limen.features._bio import BioInspired
from limen.features._onnx import OnnxEmbedding
from limen.features._plain import HOG, Pixels
from limen.features._pretrained import PretrainedNetwork
from limen.features._sift import DenseSIFT

_KINDS: dict[str, type[ImageFeatures]] = {
    kind.name: kind
    for kind in (DenseSIFT, BioInspired, HOG, Pixels, OnnxEmbedding, PretrainedNetwork)
}
FEATURE_NAMES = tuple(_KINDS)


def make_features(name: str, **settings: Any) -> ImageFeatures:
    """Make a feature transformer by name, and check its settings."""
    if name not in FEATURE_NAMES:
        raise InputError(f"Unknown features {name!r}. Choose from: {', '.join(FEATURE_NAMES)}.")
    try:
        return _KINDS[name](**settings).fit([])
    except TypeError as error:
        raise InputError(f"These are not the settings of {name} features: {error}") from error


def to_config(features: ImageFeatures) -> dict[str, Any]:
    """Return JSON values for `from_config`. A network is pinned by its revision or SHA-256."""
    return features._settings()


def from_config(config: Mapping[str, Any]) -> ImageFeatures:
    """Rebuild a transformer from the result of `to_config`."""
    # Where to write and how many processes to start is never up to a saved file.
    settings = {key: value for key, value in config.items() if key not in ("name", "jobs", "cache")}
    if config.get("name") == PretrainedNetwork.name:
        settings.setdefault("first_token", True)
    return make_features(config.get("name", ""), **settings)

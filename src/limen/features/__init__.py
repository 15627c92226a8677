"""Images to vectors, as scikit-learn transformers.

Every transformer takes an array of shape (n, height, width) or (n, height, width, 3), or a list
of images of any sizes, on the 8-bit scale. It returns float32 rows, and needs no fitting.
"""

from limen.features._base import ImageFeatures
from limen.features._bio import BioInspired
from limen.features._config import FEATURE_NAMES, from_config, make_features, to_config
from limen.features._onnx import OnnxEmbedding
from limen.features._plain import HOG, Pixels
from limen.features._sift import DenseSIFT

__all__ = [
    "FEATURE_NAMES",
    "HOG",
    "BioInspired",
    "DenseSIFT",
    "ImageFeatures",
    "OnnxEmbedding",
    "Pixels",
    "from_config",
    "make_features",
    "to_config",
]

"""Image filters that keep one judgment and hide another, as scikit-learn transformers.

A learned filter is fitted with `fit(images, kept_labels, hide=hidden_labels)`.
"""

from limen.filters._baselines import Blur, Crop, Leace, Mosaic
from limen.filters._bottleneck import BottleneckFilter
from limen.filters._coarsen import Coarsen
from limen.filters._fisher import discriminability_objective, fisher_discriminability
from limen.filters._paper import ConvolutionFilter, LinearFilter, MaskFilter
from limen.filters._reconstruction import RidgeReconstruction

__all__ = [
    "Blur",
    "BottleneckFilter",
    "Coarsen",
    "ConvolutionFilter",
    "Crop",
    "Leace",
    "LinearFilter",
    "MaskFilter",
    "Mosaic",
    "RidgeReconstruction",
    "discriminability_objective",
    "fisher_discriminability",
]

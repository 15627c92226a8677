"""A fitted filter as JSON and arrays, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limen.filters._avatar import Avatar
from limen.filters._base import ImageTransformer
from limen.filters._baselines import Blur, Crop, Leace, Mosaic
from limen.filters._bottleneck import BottleneckFilter
from limen.filters._cartoon import Cartoon
from limen.filters._coarsen import Coarsen
from limen.filters._paper import ConvolutionFilter, LinearFilter, MaskFilter
from limen.filters._reconstruction import RidgeReconstruction

# These names, the settings and each class's `saved_attributes` are the file format.
KINDS: dict[str, type[ImageTransformer]] = {
    "avatar": Cartoon,
    "blend": Avatar,
    "blur": Blur,
    "bottleneck": BottleneckFilter,
    "coarsen": Coarsen,
    "convolution": ConvolutionFilter,
    "crop": Crop,
    "leace": Leace,
    "linear": LinearFilter,
    "mask": MaskFilter,
    "mosaic": Mosaic,
    "reconstruction": RidgeReconstruction,
}


def to_data(fitted: ImageTransformer, arrays: dict[str, NDArray[Any]]) -> dict[str, Any]:
    """Describe a fitted filter in JSON's types, adding its arrays to `arrays`."""

    def stored(value: Any) -> Any:
        if isinstance(value, ImageTransformer):
            return {"filter": to_data(value, arrays)}
        if isinstance(value, np.ndarray):
            arrays[name := f"filter-{len(arrays)}"] = value
            return {"array": name}
        return {"value": value}

    return {
        "kind": next(name for name, kind in KINDS.items() if type(fitted) is kind),
        "settings": {
            name: value
            for name, value in fitted.get_params(deep=False).items()
            if not isinstance(value, ImageTransformer | np.random.Generator)
        },
        "image_shape": list(fitted.image_shape_),
        "fitted": {name: stored(getattr(fitted, name)) for name in fitted.saved_attributes},
    }


def from_data(data: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> ImageTransformer:
    """Rebuild what `to_data` described."""
    fitted = KINDS[data["kind"]](**data["settings"])
    fitted.image_shape_ = tuple(data["image_shape"])
    fitted.n_features_in_ = int(np.prod(fitted.image_shape_))
    for name in fitted.saved_attributes:
        ((form, value),) = data["fitted"][name].items()
        if form != "value":
            value = arrays[value] if form == "array" else from_data(value, arrays)
        setattr(fitted, name, value)
    return fitted

"""A user's face-recognition model, as one more way to describe images in an audit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from limen.errors import InputError
from limen.filters._labels import Floats
from limen.io._files import PathLike, existing_file
from limen.io._images import Pixels, resize
from limen.parallel import batched, progress
from limen.workflows._user_function import named_function

SIZE = (128, 128)

Recogniser = Callable[[Pixels], Any]


def load_recogniser(source: PathLike | Recogniser) -> Recogniser:
    """Accept a function, an ONNX file, or `file.py:function`."""
    if callable(source):
        return source
    if function := named_function(str(source)):
        return function
    from limen.features import OnnxEmbedding

    return OnnxEmbedding(str(existing_file(source))).transform  # type: ignore[no-any-return]


def embed(recogniser: Recogniser, images: Pixels) -> Floats:
    """Pass images to the recogniser as (n, 128, 128, 3) uint8 RGB, and return its (n, d) rows."""
    rows = []
    for batch in progress(list(batched(images, 32)), "Running the recogniser"):
        sized = np.array([resize(image, SIZE) for image in batch])
        rgb = sized if sized.ndim == 4 else np.stack([sized] * 3, axis=-1)
        result = np.asarray(recogniser(rgb), dtype=np.float32)
        if result.ndim != 2 or len(result) != len(batch) or not np.isfinite(result).all():
            raise InputError(
                f"The recogniser must return a row of finite numbers for each image. For "
                f"{len(batch)} images it returned shape {result.shape}."
            )
        rows.append(result)
    return np.concatenate(rows)

"""A `torch.nn.Module` as an observer."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import softmax

from limen.errors import InputError
from limen.features import IMAGENET_MEAN, IMAGENET_STD, timm_classes, timm_preprocessing
from limen.io import read_image, resize
from limen.observe._model_scores import Shown
from limen.parallel import batched

_BATCH, _SIDE = 16, 224


def is_module(model: object) -> bool:
    """Say whether a model is PyTorch's. If it is, its maker has imported PyTorch already."""
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


@dataclass(frozen=True)
class TorchModule:
    """A module that takes RGB batches, shape (n, 3, size, size), and gives a row for each image.

    Pixels have ImageNet's mean and deviation, unless the module is timm's and knows its own.
    """

    module: Any
    size: int | None

    def classes(self) -> list[tuple[str, ...]]:
        """Return every spelling of each of its classes, the number first."""
        count = self._run([np.zeros((_SIDE, _SIDE, 3), np.uint8)]).shape[1]
        if self._is_timm and count == self.module.num_classes:
            return timm_classes(self.module)
        return [(str(number),) for number in range(count)]

    def scores(self, shown: Shown) -> np.ndarray:
        """Return its probability for each class, or its lone score."""
        rows = self.features(shown)
        are_shares = rows.min() >= 0 and np.allclose(rows.sum(axis=1), 1, atol=0.01)
        return rows if are_shares or rows.shape[1] == 1 else softmax(rows, axis=1)

    def features(self, shown: Shown) -> np.ndarray:
        """Return its outputs as they are."""
        return np.vstack(
            [
                self._run([read_image(shown.folder / name, mode="colour") for name in names])
                for names in batched(shown.names, _BATCH)
            ]
        )

    @property
    def _is_timm(self) -> bool:
        return hasattr(self.module, "pretrained_cfg")

    def _preprocessing(self) -> Callable[[np.ndarray], np.ndarray]:
        if self._is_timm:
            prepare = timm_preprocessing(self.module, self.size)
            return lambda image: prepare(Image.fromarray(image))
        sides = (self.size or _SIDE, self.size or _SIDE)
        return lambda image: np.moveaxis(
            (resize(image, sides) / 255 - IMAGENET_MEAN) / IMAGENET_STD, 2, 0
        )

    def _run(self, images: list[np.ndarray]) -> np.ndarray:
        """Run it in evaluation mode, and leave each of its parts in the mode that it had."""
        torch = sys.modules["torch"]
        batch = torch.from_numpy(np.stack([*map(self._preprocessing(), images)])).float()
        modes = {part: part.training for part in self.module.modules()}
        try:
            with torch.no_grad():
                output = self.module.eval()(batch.to(next(self.module.parameters(), batch)))
                rows = getattr(output, "logits", output).reshape(len(images), -1)
                rows = rows.double().cpu().numpy()
        except Exception as error:  # A user's module may raise anything.
            raise InputError(
                f"it failed on a batch of shape {tuple(batch.shape)}: {error!r}. "
                "Set the side with `size`, or give a function of one image."
            ) from error
        finally:
            for part, training in modes.items():
                part.training = training
        if not np.isfinite(rows).all():
            raise InputError("it returned NaN or infinite values.")
        return rows

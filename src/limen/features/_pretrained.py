"""Features from a pretrained network of the timm or transformers library."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.special import expit, softmax

from limen.errors import InputError
from limen.features._base import ImageFeatures, Images, checked_image
from limen.features._hub import locate_network
from limen.features._libraries import Opened, device, open_network

# Preprocessing enlarges the shorter side, so a thinner strip would fill the memory.
MAX_ASPECT = 100


class PretrainedNetwork(ImageFeatures):
    """A pretrained network's last pooled layer, after the network's own preprocessing.

    Needs the `networks` extra. It runs on a GPU if PyTorch finds one. No code from the network's
    repository is ever run.

    Parameters
    ----------
    model : str or Path
        A name on the Hugging Face hub, such as "timm/resnet18.a1_in1k" or
        "facebook/dinov2-small", perhaps with "@REVISION"; or a folder that holds such a network.
    size : int, optional
        The side of the network's input, in place of its own. Smaller is faster.
    revision : str, optional
        The hub's commit or, for a folder, the hash of its files that `to_config` gives.
    first_token : bool
        Where a transformer has neither a pooling layer nor a class token, take its first token, and
        not the mean of them all. Models that Limen 0.1 saved were trained so.
    jobs : int
        Worker processes; -1 for every core. With a GPU, there is one. Affects only speed.
    cache : str or Path, optional
        A folder in which each image's vector is kept for the next call. Affects only speed.

    Examples
    --------
    >>> from limen.features import PretrainedNetwork
    >>> network = PretrainedNetwork("facebook/dinov2-small", size=112)
    >>> network.get_params()["size"]  # Nothing is downloaded before `fit` or `transform`.
    112
    """

    name = "network"

    def __init__(
        self,
        model: str | Path,
        *,
        size: int | None = None,
        revision: str | None = None,
        first_token: bool = False,
        jobs: int = 1,
        cache: str | Path | None = None,
    ) -> None:
        self.model = model
        self.size = size  # type: ignore[assignment]
        self.revision = revision
        self.first_token = first_token
        self.jobs = jobs
        self.cache = cache

    def _opened(self) -> Opened:
        return open_network(locate_network(self.model, self.revision), self.size, self._output())

    def _output(self) -> str | tuple[str, ...]:
        return "first token" if self.first_token else "features"

    def _settings(self) -> dict[str, Any]:
        source = locate_network(self.model, self.revision)
        return super()._settings() | {"model": source.name, "revision": source.revision}

    def _check_settings(self) -> None:
        if self.size is not None:
            super()._check_settings()
        self._opened()

    def _workers(self, jobs: int | None) -> int | None:
        return jobs if device().type == "cpu" else 1

    def _prepare(self, images: Images) -> NDArray[Any]:
        prepare = self._opened().prepare
        return np.stack([prepare(_as_picture(image)) for image in images])

    def _describe(self, batch: NDArray[Any]) -> NDArray[np.float32]:
        vectors = self._opened().run(batch)
        if not np.isfinite(vectors).all():
            raise InputError(f"{self.model}: the network returned NaN or infinite values.")
        return vectors


class PretrainedClassifier(PretrainedNetwork):
    """A pretrained network's probability for each of its own classes."""

    name = "network-classes"

    @property
    def classes(self) -> list[tuple[str, ...]]:
        """Every spelling of each class, its number first. Empty if there is no classifier."""
        return self._opened().classes

    @property
    def cut(self) -> float | None:
        """Where a lone score begins to mean "present", if that is known."""
        return 0.5 if self._opened().scale == "sigmoid" else None

    def _output(self) -> str:
        return "classes"

    def _describe(self, batch: NDArray[Any]) -> NDArray[np.float32]:
        scores, scale = super()._describe(batch), self._opened().scale
        if scale == "softmax":
            return softmax(scores, axis=1)
        return expit(scores) if scale == "sigmoid" else scores


class TextMatcher(PretrainedNetwork):
    """How well each text fits an image, for a network of images and text.

    The texts' shares add up to 1. A lone text gets its logit.
    """

    name = "network-texts"

    def __init__(self, model: str | Path, texts: tuple[str, ...], *, size: int | None = None):
        super().__init__(model, size=size)
        self.texts = texts

    def _output(self) -> tuple[str, ...]:
        return self.texts

    def _describe(self, batch: NDArray[Any]) -> NDArray[np.float32]:
        logits = super()._describe(batch)
        return softmax(logits, axis=1) if len(self.texts) > 1 else logits


def _as_picture(values: NDArray[Any]) -> Image.Image:
    image = checked_image(values)
    if max(image.shape[:2]) > MAX_ASPECT * min(image.shape[:2]):
        raise InputError(
            f"An image of {image.shape[1]} × {image.shape[0]} pixels is too narrow for a network."
        )
    if image.dtype != np.uint8:
        image = np.rint(image.clip(0, 255)).astype(np.uint8)
    return Image.fromarray(image).convert("RGB")

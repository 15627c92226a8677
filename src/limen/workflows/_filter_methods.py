"""The methods that `protect` offers, by name."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from limen import filters
from limen.audit._views import Subjects
from limen.errors import InputError
from limen.filters._base import ImageTransformer, LearnedTransformer
from limen.filters._labels import Label
from limen.io._images import Pixels

RECONSTRUCTED = ("bottleneck", "linear", "mask", "convolution")
FIXED = ("blur", "mosaic", "crop")
METHODS = (*RECONSTRUCTED, "leace", *FIXED)

_APPLIES_TO = {
    "rank": ("bottleneck", "linear"),
    "noise": RECONSTRUCTED,
    "levels": RECONSTRUCTED,
    "sigma": ("blur",),
    "blocks": ("mosaic",),
    "box": ("crop",),
}


@dataclass(frozen=True)
class Method:
    """A method's name and settings. None stands for the default."""

    name: str = "bottleneck"
    rank: int | None = None
    noise: float | None = None
    levels: int | None = None
    sigma: float | None = None
    blocks: int | None = None
    box: tuple[float, float, float, float] | None = None

    def __post_init__(self) -> None:
        if self.name not in METHODS:
            raise InputError(f"No method named '{self.name}'. Choose from: {', '.join(METHODS)}.")
        for setting, names in _APPLIES_TO.items():
            if getattr(self, setting) is not None and self.name not in names:
                raise InputError(f"--{setting} is for --method {' or '.join(names)}.")
        if self.rank is not None and self.rank < 1:
            raise InputError(f"The rank must be at least 1, not {self.rank}.")

    def image_side(self, asked: int | None, *, colour: bool) -> int:
        """Return the longer side to work at. Some methods hold a matrix of pixels by pixels."""
        full_matrix = self.name not in ("bottleneck", *FIXED)
        limit = 256 if not full_matrix else 40 if colour else 64
        if asked is not None and not 8 <= asked <= limit:
            raise InputError(f"--size must be from 8 to {limit} for this method, not {asked}.")
        return asked or (32 if full_matrix else 64)

    def coarsen(self) -> filters.Coarsen | None:
        if not self.noise and self.levels is None:
            return None
        return filters.Coarsen(noise=self.noise or 0.0, levels=self.levels)

    def fit_core(self, images: Pixels, subjects: Subjects) -> ImageTransformer:
        """Fit the filter itself, without the step that draws its output as a picture."""
        core = self._unfitted(max(images.shape[1:3]), subjects.seed)
        if not isinstance(core, LearnedTransformer):
            return core.fit(images)  # type: ignore[no-any-return]
        return core.fit(images, _table(subjects.keep), hide=_table(subjects.hide))  # type: ignore[no-any-return]

    def fit(self, images: Pixels, subjects: Subjects) -> ImageTransformer:
        """Fit a transformer from images to images."""
        core = self.fit_core(images, subjects)
        if self.name not in RECONSTRUCTED:
            return core
        return filters.RidgeReconstruction(coarsen=self.coarsen()).fit_behind(core, images)

    def _unfitted(self, side: int, seed: int) -> ImageTransformer:
        match self.name:
            case "bottleneck":
                return filters.BottleneckFilter(rank=self.rank or 1, random_state=seed)
            case "linear":
                return filters.LinearFilter(rank=self.rank or 1, random_state=seed)
            case "mask":
                return filters.MaskFilter(random_state=seed)
            case "convolution":
                return filters.ConvolutionFilter(random_state=seed)
            case "leace":
                return filters.Leace()
            case "blur":
                return filters.Blur(sigma=side / 8 if self.sigma is None else self.sigma)
            case "mosaic":
                return filters.Mosaic(blocks=4 if self.blocks is None else self.blocks)
        return filters.Crop() if self.box is None else filters.Crop(box=self.box)


def _table(labels: Sequence[Label]) -> pd.DataFrame:
    return pd.DataFrame({label.name: label.column() for label in labels})

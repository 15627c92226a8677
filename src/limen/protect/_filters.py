"""The filters that `protect` offers. Each is a class whose fields are its settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import pandas as pd

from limen import filters
from limen.arrays import Floats, Mask, Pixels
from limen.audit import Subjects
from limen.errors import InputError
from limen.filters import ImageTransformer, Label, LearnedTransformer

_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
# Where even one number gives too much away, it can be rounded.
_LEVELS = (2, 4, 8)


@dataclass(frozen=True)
class Filter:
    """Reads a face into numbers, coarsens them, and draws a picture. Settings default to None."""

    name: ClassVar[str]
    # Whether it is fitted to labels, and so must be audited on other people.
    learns: ClassVar[bool] = False
    needs_keep: ClassVar[bool] = False
    # Whether it holds a matrix of pixels by pixels, which limits their number.
    full_matrix: ClassVar[bool] = False

    def reader(self, side: int, seed: int) -> ImageTransformer:
        """Return the unfitted step that reads images whose longer side is `side`."""
        raise NotImplementedError

    def with_drawing(self, reader: ImageTransformer, images: Pixels) -> ImageTransformer:
        """Add whatever turns the fitted reader's output into a picture, of any size."""
        return reader

    def candidates(self) -> dict[str, Self]:
        """Name the settings to search, from the poorest picture to the richest."""
        return {}

    def unsearched(self, subjects: Subjects) -> Self:
        """Return the settings to use when people are too few to spare any for a search."""
        return next(iter(self.candidates().values()), self)

    def only_redraws(self, subjects: Subjects) -> bool:
        """Tell whether the pictures hold nothing but the filter's guess at the kept labels."""
        return False

    def numbers(self, images: Pixels, subjects: Subjects, unseen: Mask) -> dict[str, Floats]:
        """Return what each candidate's pictures hold, (n, d), when fitted on the seen images."""
        seen = images[~unseen], subjects.subset(~unseen)
        return {
            name: candidate.fit(*seen).transform(images).reshape(len(images), -1)
            for name, candidate in self.candidates().items()
        }

    def stricter(self, *, has_keep: bool) -> list[str]:
        """Say how to hide more."""
        column = "" if has_keep else " and a --keep column"
        return [f"Try limen protect with its default method{column}."]

    def fit_reader(self, images: Pixels, subjects: Subjects) -> Any:
        reader = self.reader(max(images.shape[1:3]), subjects.seed)
        if not isinstance(reader, LearnedTransformer):
            return reader.fit(images)
        return reader.fit(images, _table(subjects.keep), hide=_table(subjects.hide))

    def fit(self, images: Pixels, subjects: Subjects) -> ImageTransformer:
        """Fit a transformer from images to pictures."""
        return self.with_drawing(self.fit_reader(images, subjects), images)

    def input_side(self, asked: int | None, *, colour: bool) -> int:
        """Return the longer side at which images are read."""
        limit = 256
        if self.full_matrix:
            limit = 40 if colour else 64
        if asked is not None and not 8 <= asked <= limit:
            raise InputError(f"--size must be from 8 to {limit} for this method, not {asked}.")
        return asked or (32 if self.full_matrix else 64)

    def __str__(self) -> str:
        settings = [f"{key} {value}" for key, value in vars(self).items() if value is not None]
        return ", ".join([self.name, *sorted(settings, key=lambda text: text[:4] != "rank")])


@dataclass(frozen=True)
class _Reconstructed(Filter):
    """A learned filter whose output is drawn by regression back to pixels."""

    learns = needs_keep = full_matrix = True
    noise: float | None = None
    levels: int | None = None

    def coarsen(self) -> filters.Coarsen | None:
        if not self.noise and self.levels is None:
            return None
        return filters.Coarsen(noise=self.noise or 0.0, levels=self.levels)

    def with_drawing(self, reader: ImageTransformer, images: Pixels) -> ImageTransformer:
        return filters.RidgeReconstruction(coarsen=self.coarsen()).fit_behind(reader, images)

    def stricter(self, *, has_keep: bool) -> list[str]:
        return super().stricter(has_keep=has_keep) + self._coarser()

    def _coarser(self) -> list[str]:
        more = f"--noise {2 * self.noise if self.noise else 0.5:g}"
        if self.levels is None:
            return [f"Coarsen the output: try --levels 3 or {more}."]
        fewer = f"--levels {max(2, self.levels // 2)} or " if self.levels > 2 else ""
        return [f"Coarsen the output further: try {fewer}{more}."]


@dataclass(frozen=True)
class Linear(_Reconstructed):
    name = "linear"
    rank: int | None = None

    def __post_init__(self) -> None:
        if self.rank is not None and self.rank < 1:
            raise InputError(f"The rank must be at least 1, not {self.rank}.")

    def reader(self, side: int, seed: int) -> ImageTransformer:
        return filters.LinearFilter(rank=self.rank or 1, random_state=seed)

    def only_redraws(self, subjects: Subjects) -> bool:
        return (self.rank or 1) <= _guesses(subjects)


@dataclass(frozen=True)
class Bottleneck(Linear):
    name, full_matrix = "bottleneck", False

    def reader(self, side: int, seed: int) -> ImageTransformer:
        return filters.BottleneckFilter(rank=self.rank or 1, random_state=seed)

    def candidates(self) -> dict[str, Self]:
        rounded = {f"1, in {n} levels": replace(self, rank=1, levels=n) for n in _LEVELS}
        ranks = {str(rank): replace(self, rank=rank) for rank in _RANKS}
        return {} if self.rank else rounded | ranks if self.levels is None else ranks

    def unsearched(self, subjects: Subjects) -> Self:
        if self.rank:
            return self
        if not subjects.identity:  # One number more than the guesses, for labellers to add to.
            return replace(self, rank=min(_guesses(subjects) + 1, _RANKS[-1]))
        # One number for each guess. Eight levels cost a guess little, and blur who it came from.
        return replace(self, rank=min(_guesses(subjects), _RANKS[-1]), levels=self.levels or 8)

    def numbers(self, images: Pixels, subjects: Subjects, unseen: Mask) -> dict[str, Floats]:
        reader = self.fit_reader(images[~unseen], subjects.subset(~unseen))
        features, found = reader._features(images), {}
        for name, candidate in self.candidates().items():  # One fit serves every rank.
            codes = found[name] = features @ reader.with_rank(candidate.rank).components_.T
            if (coarsen := candidate.coarsen()) is not None:
                coarsen.set_params(random_state=subjects.seed)
                found[name] = coarsen.fit(codes[~unseen]).transform(codes).astype(float)
        return found

    def stricter(self, *, has_keep: bool) -> list[str]:
        fewer = (self.rank or 1) // 2
        less = [f"Keep less of each image: try --rank {fewer}."] if fewer else []
        return less + self._coarser()


class PixelMask(_Reconstructed):
    name = "mask"

    def reader(self, side: int, seed: int) -> ImageTransformer:
        return filters.MaskFilter(random_state=seed)


class Convolution(_Reconstructed):
    name = "convolution"

    def reader(self, side: int, seed: int) -> ImageTransformer:
        return filters.ConvolutionFilter(random_state=seed)


class Erasing(Filter):
    name, learns, full_matrix = "leace", True, True

    def reader(self, side: int, seed: int) -> ImageTransformer:
        return filters.Leace()


@dataclass(frozen=True)
class Blurring(Filter):
    name = "blur"
    sigma: float | None = None

    def reader(self, side: int, seed: int) -> ImageTransformer:
        return filters.Blur(sigma=side / 8 if self.sigma is None else self.sigma)


@dataclass(frozen=True)
class Tiling(Filter):
    name = "mosaic"
    blocks: int | None = None

    def reader(self, side: int, seed: int) -> ImageTransformer:
        return filters.Mosaic(blocks=4 if self.blocks is None else self.blocks)


@dataclass(frozen=True)
class Cropping(Filter):
    name = "crop"
    box: tuple[float, float, float, float] | None = None

    def reader(self, side: int, seed: int) -> ImageTransformer:
        return filters.Crop() if self.box is None else filters.Crop(box=self.box)


FILTERS: dict[str, type[Filter]] = {
    kind.name: kind
    for kind in (Bottleneck, Linear, PixelMask, Convolution, Erasing, Blurring, Tiling, Cropping)
}


def _guesses(subjects: Subjects) -> int:
    """Return how many numbers it takes to predict the kept labels."""
    return sum(max(1, len(label.classes) - 1) for label in subjects.keep)


def _table(labels: Sequence[Label]) -> pd.DataFrame:
    return pd.DataFrame({label.name: label.column() for label in labels})

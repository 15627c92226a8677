"""The mean gain of one model over another on overlapping splits, and how sure it is.

    variance = s² · (1/J + smaller/larger) + test share · v

s² is the variance between the J splits' means, and smaller/larger the ratio of the sizes of a
split's two sides. With the smaller side testing, the first term is that of Nadeau and Bengio
(2003). v is the variance from drawing the test images: the more of them the splits share, the less
of it s² can see.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm
from scipy.stats import t as student

from limen.arrays import Floats
from limen.learn._comparison import Split

_POWER = 0.8
_GROWTHS = np.geomspace(1.05, 1000, 120)


@dataclass(frozen=True, kw_only=True)
class PairedGain:
    """`between` is s², and `from_images` is v. `trained` and `tested` are a split's mean sizes."""

    mean: float
    between: float
    from_images: float
    splits: int
    trained: float
    tested: float
    quantile: float

    @classmethod
    def of(
        cls,
        gains: Sequence[Floats],
        rows: Sequence[NDArray[np.intp]],
        splits: Sequence[Split],
        units: Sequence[NDArray[np.intp]],
        confidence: float,
    ) -> "PairedGain":
        """Summarise the gains on each split's `rows`. Each of `units` clusters the rows."""
        means, tested = np.array([gain.mean() for gain in gains]), np.concatenate(rows)
        from_images, freedom = 0.0, len(splits) - 1
        for unit in units:
            totals = np.bincount(unit[tested], np.concatenate(gains) - means.mean())
            clusters = len(np.unique(unit[tested]))
            from_images += totals @ totals / len(tested) ** 2 * clusters / max(clusters - 1, 1)
            freedom = max(min(freedom, clusters - 1), 1)
        return cls(
            mean=float(means.mean()),
            between=float(means.var(ddof=1)),
            from_images=from_images,
            splits=len(splits),
            trained=float(np.mean([len(split.train) for split in splits])),
            tested=float(np.mean([len(split.test) for split in splits])),
            quantile=float(student.ppf((1 + confidence) / 2, freedom)),
        )

    @property
    def interval(self) -> tuple[float, float]:
        reach = self.quantile * self._error(self.tested, self.splits)
        return self.mean - reach, self.mean + reach

    def images_to_show(self, gain: float, splits: int) -> int | None:
        """Return how many more test images would show a true gain four times in five, if any."""
        for tested in self.tested * _GROWTHS:
            if (self.quantile + norm.ppf(_POWER)) * self._error(tested, splits) <= gain:
                return int(np.ceil(tested - self.tested))
        return None

    def _error(self, tested: float, splits: int) -> float:
        """Return the standard error with so many test images a split, and the same training."""
        now, then = self.trained + self.tested, self.trained + tested
        # A split's test images are a sample of the whole set, which is part of why splits differ.
        by_sample = self.from_images * self.trained / self.tested
        shrunk = self.tested * now / (tested * then)
        between = self.between - min(by_sample, self.between) * (1 - shrunk)
        ratio = min(self.trained, tested) / max(self.trained, tested)
        images = tested / then * self.from_images * now / then
        return float(np.sqrt(between * (1 / splits + ratio) + images))

"""What a model records of its training pictures, so that `predict` takes new ones alike."""

import logging
import re
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from limen.classify._places import Place
from limen.errors import InputError
from limen.io import PathLike
from limen.learn import Scaling
from limen.weights import hash_of

_log = logging.getLogger(__name__)

_RELEASED = re.compile(r"(?:.*/)?[0-9a-f]{20}\.(?:png|mp4)")
# How much farther from the training set's centre than its own rows new ones may usually lie.
_FARTHEST = 1.5


@dataclass(frozen=True)
class PictureKind:
    """`finder` found the faces, and `window_s` is the usual length of the clips, if any.

    For a model of a release's pixels, `reach` is its scaled rows' usual distance from their centre.
    """

    finder: str | None = None
    window_s: float | None = None
    reach: float | None = None

    def to_data(self) -> dict[str, Any]:
        return asdict(self) | {"finder_sha256": hash_of(self.finder)}

    @classmethod
    def from_data(cls, meta: dict[str, Any]) -> "PictureKind":
        window_s, reach = (meta.get(name) and float(meta[name]) for name in ("window_s", "reach"))
        if window_s is not None and not 0 < window_s < np.inf:
            raise ValueError("its clips have no length")
        return cls(meta.get("finder") and str(meta["finder"]), window_s, reach)

    def check_kind(self, model: PathLike, scaling: Scaling, rows: Any) -> None:
        """Refuse rows that are unlike those of a release, and doubt the rest."""
        trained = f"{model} was trained on the filtered files of a release"
        remedy = (
            "Put them through its filter with limen apply, or train on the originals with "
            "labels from limen label map. If they are filtered, add --already-filtered."
        )
        if (
            self.reach is not None
            and len(rows)
            and reach_of(scaling, rows) > _FARTHEST * self.reach
        ):
            raise InputError(f"{trained}, and these pictures are not of that kind. {remedy}")
        _log.warning("%s, and these do not have a release's names. %s", trained, remedy)


def looks_released(names: list[str]) -> bool:
    """Tell whether files bear the random names of a release."""
    return all(_RELEASED.fullmatch(Place.parse(name).file) for name in names)


def reach_of(scaling: Scaling, rows: Any) -> float:
    """Return how far from the training set's centre nine in ten of some rows lie, at most."""
    sample = rows[:: max(1, len(rows) // 1000)]
    return float(np.quantile(np.linalg.norm(scaling.apply(sample), axis=1), 0.9))

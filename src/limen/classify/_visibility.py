"""Rows with a record of how well each face was seen."""

import logging
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from limen.classify._rows import Described
from limen.faces import LEAST_SEEN

_log = logging.getLogger(__name__)

UNCUT = " If it is not cut to the face, add --find-faces."


@dataclass(frozen=True)
class Visibility:
    """How well the face was seen, in shares of its `seconds`: at all, and with no part hidden."""

    seen: float = 1.0
    readable: float = 1.0
    seconds: float = 0.0


@dataclass(frozen=True)
class Read(Described):
    """Rows, each with its visibility. Plain images have none."""

    visibility: list[Visibility] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        names: list[str],
        rows: Any,
        width: int,
        left_out: dict[str, str],
        visibility: list[Visibility],
    ) -> Self:
        return cls(names, np.array(rows, np.float32).reshape(-1, width), left_out, visibility)


def tell_of(shares: list[Visibility]) -> None:
    """Say what was passed over or assumed in reading these rows."""
    unseen = sum(share.seen < LEAST_SEEN for share in shares)
    counts = {
        "Windows left without a label, as no face is seen for most of the time": unseen,
        "Faces judged with the eyes or the mouth hidden, which were taken to be at rest": (
            sum(share.readable < LEAST_SEEN for share in shares) - unseen
        ),
    }
    for cause, count in counts.items():
        if count:
            _log.warning("%s: %d.", cause, count)

"""The whole detector: propose, rescore, group."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field

import numpy as np
from numpy.typing import NDArray

from limen.detect._boxes import Detections, group, thin
from limen.detect._proposals import CascadeProposer, YuNetProposer
from limen.detect._second_stage import SecondStage
from limen.errors import InputError

Proposer = Callable[[NDArray[np.uint8]], Detections]

CASCADE_THRESHOLD = 3.5
YUNET_THRESHOLD = 0.7
# With a second stage: behind the cascades, which give a face many votes, and behind any other.
MODEL_THRESHOLDS = 1.0, 0.3


@dataclass(frozen=True)
class FaceDetector:
    """Finds faces. With no arguments it needs no model file and no network.

    model
        A trained `SecondStage` that rescores and refines the proposals.
    proposer
        The first stage: any function from an image to `Detections`.
    threshold
        The lowest score to report. The default suits the stages in use and aims at few false
        alarms; `-math.inf` reports everything, as a curve needs.
    grouping
        Whether the boxes of one face become one. Without it every box keeps its own score, and
        there is no default threshold.
    """

    model: SecondStage | None = None
    _: KW_ONLY
    proposer: Proposer = field(default_factory=CascadeProposer)
    threshold: float | None = None
    grouping: bool = True

    def __post_init__(self) -> None:
        if self.threshold is not None and math.isnan(self.threshold):
            raise InputError("The threshold must be a number.")

    def detect(self, image: NDArray[np.uint8], proposals: Detections | None = None) -> Detections:
        """Return the faces in a grey or RGB uint8 image, best first.

        `proposals`, if given, take the place of the first stage.
        """
        found = self.proposer(image) if proposals is None else proposals
        proposer = self.proposer if proposals is None else None
        usual = -math.inf
        if not self.grouping:
            found = found if self.model is None else self.model.rescore(image, found)
        elif self.model is not None:
            found = group(self.model.refine(image, found))
            usual = MODEL_THRESHOLDS[not isinstance(proposer, CascadeProposer)]
        elif isinstance(proposer, CascadeProposer):
            found, usual = group(found), CASCADE_THRESHOLD
        else:
            found = thin(found, 0.3)
            usual = YUNET_THRESHOLD if isinstance(proposer, YuNetProposer) else usual
        threshold = usual if self.threshold is None else self.threshold
        return found[found.scores >= threshold].best_first()

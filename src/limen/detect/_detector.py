"""The whole detector: propose, rescore, group."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from limen.detect._boxes import Detections, box_overlaps, group, thin
from limen.detect._cascade_proposer import CASCADE_THRESHOLD, CascadeProposer
from limen.detect._finders import finder_named
from limen.detect._second_stage import SecondStage
from limen.detect._yunet_proposer import YuNetProposer
from limen.errors import InputError
from limen.faces import Finder

Proposer = Callable[[NDArray[np.uint8]], Detections]

YUNET_THRESHOLD = 0.7
# With a second stage: behind the cascades, which give a face many votes, and behind any other.
_BEHIND_CASCADES, _BEHIND_OTHERS = 1.0, 0.3


@dataclass(frozen=True, init=False)
class FaceDetector:
    """Finds faces: by default with the YuNet network, which is downloaded on first use.

    Parameters
    ----------
    model : SecondStage, optional
        A trained second stage that rescores and refines the proposals.
    proposer : callable, optional
        The first stage: any function from an image to `Detections`. `CascadeProposer()` needs no
        download. The default is the one that `model` was trained behind, or else YuNet.
    threshold : float, optional
        The lowest score to report. The default suits the stages in use and aims at few false
        alarms; `-math.inf` reports everything, as a curve needs.
    grouping : bool
        Whether the boxes of one face become one. Without it every box keeps its own score, and
        there is no default threshold.

    Examples
    --------
    >>> from limen.detect import CascadeProposer
    >>> from limen.io import read_image
    >>> detector = FaceDetector(proposer=CascadeProposer())
    >>> found = detector.detect(read_image("demo/faces/images/000_smiling.png"))
    >>> found.boxes.shape
    (1, 4)
    """

    model: SecondStage | None
    proposer: Proposer
    threshold: float | None
    grouping: bool

    def __init__(
        self,
        model: SecondStage | None = None,
        *,
        proposer: Proposer | None = None,
        threshold: float | None = None,
        grouping: bool = True,
    ) -> None:
        if threshold is not None and math.isnan(threshold):
            raise InputError("The threshold must be a number.")
        if proposer is None:
            proposer = finder_named(model.usual_finder)() if model else YuNetProposer()
        if isinstance(proposer, Finder):
            proposer.ready()
        vars(self).update(model=model, proposer=proposer, threshold=threshold, grouping=grouping)

    def detect(self, image: NDArray[np.uint8], proposals: Detections | None = None) -> Detections:
        """Find the faces in one photo.

        Parameters
        ----------
        image : uint8 array of shape (height, width) or (height, width, 3)
            Grey or RGB.
        proposals : Detections, optional
            Boxes that take the place of the first stage.

        Returns
        -------
        Detections
            The faces, best first.
        """
        proposed = found = self.proposer(image) if proposals is None else proposals
        proposer = self.proposer if proposals is None else None
        usual = -math.inf
        if not self.grouping:
            found = found if self.model is None else self.model.rescore(image, found)
        elif self.model is not None:
            found = _with_landmarks(group(self.model.refine(image, found)), proposed)
            usual = _BEHIND_CASCADES if isinstance(proposer, CascadeProposer) else _BEHIND_OTHERS
        elif isinstance(proposer, CascadeProposer):
            found, usual = group(found), CASCADE_THRESHOLD
        elif isinstance(proposer, YuNetProposer):
            usual = YUNET_THRESHOLD
        else:
            found = thin(found, 0.3)
        threshold = usual if self.threshold is None else self.threshold
        return found[found.scores >= threshold].best_first()


def _with_landmarks(found: Detections, proposed: Detections) -> Detections:
    """Give each box the landmarks, if any, of the proposal that it overlaps most."""
    if proposed.landmarks is None or not len(found):
        return found
    nearest = box_overlaps(found.boxes, proposed.boxes).argmax(axis=1)
    return Detections(found.boxes, found.scores, found.angles, proposed.landmarks[nearest])

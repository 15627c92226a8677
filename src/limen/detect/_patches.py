"""Framing the faces and non-faces that people judged as the second stage frames its own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from limen.arrays import Floats
from limen.detect._boxes import Detections
from limen.detect._cascade_proposer import CascadeProposer
from limen.detect._detector import FaceDetector
from limen.detect._first_stage import FirstStage
from limen.detect._photo import Photo
from limen.detect._second_stage import CONTEXT
from limen.detect._training import Annotated
from limen.detect._yunet_proposer import YuNetProposer
from limen.errors import InputError
from limen.io import read_image, resize

_FACE_LABELS = ("face", "faces", "present", "yes", "true", "1")


def face_labels(labels: NDArray[np.str_], source: object, target: str) -> NDArray[np.bool_]:
    """Return which labels, from the column `target` of the table `source`, mean a face."""
    is_face = np.isin(np.char.lower(labels), _FACE_LABELS)
    if not is_face.any():
        raise InputError(
            f"{source}: no patch has 'face' as its '{target}'. "
            f"The values are: {', '.join(np.unique(labels))}."
        )
    return is_face


def cut_patches(
    files: Sequence[Path],
    is_face: NDArray[np.bool_],
    cost: Floats,
    size: int,
    *,
    found_by: FirstStage | None,
    context: float = CONTEXT,
) -> Annotated:
    """Return each image whole, or the likeliest face in it if a first stage is to find one."""
    finder = found_by.proposer if found_by else None
    # The cascades' options suit whole photos, and not patches.
    proposer = finder if isinstance(finder, YuNetProposer) else CascadeProposer()
    detector = FaceDetector(proposer=proposer, threshold=0.5)
    patches = []
    for file, face in zip(files, is_face, strict=True):
        image = read_image(file)
        found = detector.detect(image) if found_by and face else Detections()
        cut = Photo(image).patches(found[:1], size, context)
        patches.append(cut[0] if len(cut) else resize(image, (size, size)))
    return Annotated(np.array(patches), is_face, cost)

"""`limen train-detector`: a second stage from photos, their faces, and annotated patches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from limen.classify import CostOptions, FeatureOptions, TargetOptions, read_training_set
from limen.detect import (
    CONTEXT,
    LOSSES,
    Annotated,
    FirstStage,
    choose_first_stage,
    cut_patches,
    face_labels,
    locate_photos,
    read_truth,
    train_on_photos,
)
from limen.errors import InputError
from limen.features import make_features
from limen.io import PathLike, staged_file
from limen.options import COSTS, FIRST_STAGE, TRUE_FACES, shares
from limen.parallel import cluster

_FEATURES = ("hog", "sift", "bio", "pixels")


@dataclass(frozen=True, kw_only=True)
class DetectorTrainingResult:
    """What `train_detector` made.

    Parameters
    ----------
    out : Path
        The second stage's file.
    training : dict
        What it was trained on, as that file records it.
    left_out : dict of str to str
        The cause for each photo that could not be used, by name.
    finder : str or None
        The first stage: "yunet" or "cascade", or None if it was a file of your own.
    """

    out: Path
    training: dict[str, Any]
    left_out: dict[str, str]
    finder: str | None


@shares(TRUE_FACES, COSTS, FIRST_STAGE)
def train_detector(
    images: PathLike,
    *,
    out: PathLike,
    fddb: PathLike | None = None,
    truth: PathLike | None = None,
    fold: Sequence[int] = (),
    patches: PathLike | None = None,
    labels: PathLike | None = None,
    target: str = "label",
    annotations: PathLike | None = None,
    cost: str = "cost",
    costly: str = "easy",
    cost_scale: float | None = None,
    find_faces: bool = False,
    method: str = "human",
    features: str = "hog",
    size: int | None = None,
    c: float = 4.0,
    rounds: int = 2,
    finder: str | None = None,
    proposals: PathLike | None = None,
    min_size: float | None = None,
    step: float | None = None,
    frontal: bool = False,
    thorough: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> DetectorTrainingResult:
    """Train a second stage on the photos that the ground truth names.

    Parameters
    ----------
    images : folder
        The folder of photos.
    out : file
        The file to write, for `detect(model=...)`.
    patches : folder, optional
        A folder of further faces and non-faces that people judged.
    labels : table, optional
        A table that labels each patch as a face or not.
    target : column
        Its column of labels.
    annotations : table, optional
        A table of the patches' human costs, as `annotate` writes it.
    find_faces : bool
        Crop each face patch to the face in it.
    method : {"human", "squared", "margin", "hinge"}
        The SVM's loss.
    features : {"hog", "sift", "bio", "pixels"}
        What describes each patch.
    size : pixels, optional
        The side of a patch in pixels; by default, the features' own.
    c : float
        The SVM's C.
    rounds : int
        Rounds of mining, which add the background that fools the model.

    Returns
    -------
    DetectorTrainingResult
        The record of the training.
    """
    for option, value, choices in (("method", method, LOSSES), ("features", features, _FEATURES)):
        if value not in choices:
            raise InputError(f"--{option} must be one of {', '.join(choices)}, not '{value}'.")
    if not 0 < c < np.inf or rounds < 0:
        raise InputError("--c must be a number above 0, and --rounds 0 or more.")
    if (patches is None) != (labels is None) or (patches is None and (annotations or find_faces)):
        raise InputError("Annotated patches need both --patches DIR and --labels CSV.")
    describer = make_features(features, **({} if size is None else {"size": size}))
    faces = read_truth(truth, fddb, fold)
    photos = locate_photos(images, faces.regions)
    first = choose_first_stage(
        faces, finder, proposals, min_size=min_size, step=step, frontal=frontal, thorough=thorough
    )
    inputs = [path for path in (truth, labels, annotations, proposals, finder) if path is not None]
    left_out: dict[str, str] = {}
    with staged_file(out, force=force, inputs=inputs) as stage, cluster(scheduler):
        annotated, source = None, None
        if patches is not None and labels is not None:
            costs = CostOptions(annotations, cost, costly, cost_scale)
            found_by = first if find_faces else None
            annotated, source, left_out = read_patches(
                patches, labels, costs, describer.size, target=target, found_by=found_by
            )
        model = train_on_photos(
            photos, faces, first, describer, annotated, left_out,
            loss=method, c=c, rounds=rounds, seed=seed, jobs=jobs,
        )  # fmt: skip
        model = replace(model, training={**model.training, "cost": source})
        model.save(stage)
    return DetectorTrainingResult(
        out=Path(out), training=dict(model.training), left_out=left_out, finder=first.finder
    )


def read_patches(
    folder: PathLike,
    labels: PathLike,
    costs: CostOptions,
    size: int,
    *,
    target: str = "label",
    found_by: FirstStage | None = None,
    context: float = CONTEXT,
) -> tuple[Annotated, str | None, dict[str, str]]:
    """Return the patches, a description of their costs, and the cause for each one left out."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder.")
    targets = TargetOptions(labels=labels, costs=costs, target=target, group="image")
    table = read_training_set(folder, FeatureOptions.checking(), targets, jobs=1)
    files = [Path(folder) / name for name in table.names]
    is_face = face_labels(table.labels, labels, target)
    annotated = cut_patches(files, is_face, table.cost, size, found_by=found_by, context=context)
    return annotated, table.cost_source, table.left_out

"""What the detector's benchmarks share: FDDB's photos, the rapid-faces costs, and patches."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from _common import DATA
from sklearn.model_selection import StratifiedKFold, cross_val_score

from limen.classify import CostOptions
from limen.detect import CascadeProposer, Detections, FirstStage
from limen.detect._examples import find_background
from limen.detect._photo import Photo
from limen.io import read_image
from limen.learn import HumanWeightedSVC
from limen.workflows import annotate
from limen.workflows._detect.train_detector import read_patches

FDDB = DATA / "fddb"
RAPID = DATA / "rapid-faces"


def photo_path(name):
    return FDDB / "originalPics" / f"{name}.jpg"


def read_photo(name):
    return read_image(photo_path(name), mode="native")


def opencv_cascade(name):
    return cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_{name}.xml")


def rapid_faces(size, *, cost_from="accuracy", costly="easy", tight=False, proposer=None):
    """Return the 300 annotated patches, each face cropped from its scene.

    They are framed as the second stage frames a face, or with `tight`, to the face alone.
    """
    with tempfile.TemporaryDirectory() as folder:
        annotate(RAPID / "trials.csv", out=folder, cost_from=cost_from, costly=costly)
        costs = CostOptions(Path(folder) / "annotations.csv", "cost", "easy", None)
        first = FirstStage(proposer or CascadeProposer())
        context = {"context": 1.0} if tight else {}
        return read_patches(
            RAPID / "images", RAPID / "labels.csv", costs, size, found_by=first, **context
        )[0]


def shuffled(cost, is_face, rng):
    """Deal the costs at random among the patches of each class."""
    dealt = cost.copy()
    for members in (is_face, ~is_face):
        dealt[members] = rng.permutation(cost[members])
    return dealt


def balanced(is_face, each, rng):
    """Return the rows of so many random faces, and of as many non-faces."""
    classes = (np.flatnonzero(members) for members in (is_face, ~is_face))
    return np.concatenate([rng.choice(rows, each, replace=False) for rows in classes])


def plain_patches(truth, size, rng):
    """Return the paper's patches of these photos: faces, and random squares that touch none."""
    faces, others = [], []
    for name, regions in truth.items():
        photo = Photo(read_photo(name))
        faces.append(photo.patches(Detections(regions.boxes()), size, 1.0))
        squares = find_background(photo, regions, Detections(), 4, rng, overlap=0)
        others.append(photo.patches(squares, size, 1.0))
    patches = np.concatenate(faces + others)
    return patches, np.arange(len(patches)) < sum(map(len, faces))


def tune_c(gram, is_face):
    """Return the hinge SVM's best C, by three-fold cross-validation on the training rows."""
    folds = StratifiedKFold(3, shuffle=True, random_state=0)

    def accuracy(c):
        svm = HumanWeightedSVC(loss="hinge", kernel="precomputed", C=c)
        return cross_val_score(svm, gram, is_face, cv=folds).mean()

    return max((0.25, 1, 4, 16, 64), key=accuracy)

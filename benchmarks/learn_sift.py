"""Does dense SIFT classify as well as OpenCV's descriptors on the same grid?

python benchmarks/learn_sift.py
"""

import cv2
import numpy as np
import pandas as pd
from _common import DATA, report
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from limen.detect._boxes import box_overlaps
from limen.detect._formats import read_fddb
from limen.features import DenseSIFT
from limen.features._sift import GRID, grid_layout
from limen.io import read_image, read_images
from limen.learn import draw_splits
from limen.learn._paired import PairedGain


def fddb_patches(count, *, size):
    """Return jittered faces and background squares from FDDB, in equal numbers, and `is_face`."""
    rng, patches = np.random.default_rng(0), {True: [], False: []}
    for name, regions in read_fddb(DATA / "fddb").regions.items():
        photo = read_image(DATA / "fddb" / "originalPics" / f"{name}.jpg")
        faces = np.repeat(regions.boxes(), 1 + count // 10_000, axis=0)
        sides = rng.uniform(24, min(photo.shape), (30, 1))
        squares = np.hstack([rng.random((30, 2)) * (photo.shape[::-1] - sides), sides, sides])
        squares = squares[box_overlaps(squares, faces).max(axis=1) < 0.2]
        faces[:, :2] += rng.normal(0, 0.05, (len(faces), 2)) * faces[:, 2:]
        for is_face, boxes in ((True, faces), (False, squares[: 2 * len(faces)])):
            for x, y, width, height in boxes.clip(0).astype(int):
                crop = photo[y : y + height + 1, x : x + width + 1]
                patches[is_face].append(cv2.resize(crop, (size, size), None, 0, 0, cv2.INTER_AREA))
        if min(map(len, patches.values())) >= count // 2:
            break
    pairs = list(zip(patches[True], patches[False], strict=False))[: count // 2]
    return np.concatenate(pairs), np.arange(count) % 2 == 0


def opencv_sift(patches):
    """Return OpenCV's upright descriptors, with the centres and bin width of `DenseSIFT`."""
    origin, step, bin_width = grid_layout(patches.shape[1])
    centres = origin + 1.5 * bin_width + step * np.arange(GRID)
    # A bin of OpenCV's descriptor is 1.5 times as wide as the key point.
    points = [cv2.KeyPoint(x, y, bin_width / 1.5, 0) for y in centres for x in centres]
    sift = cv2.SIFT_create()
    return np.array([sift.compute(patch, points)[1].ravel() for patch in patches]) / (512 * GRID)


def tasks():
    yield "FDDB face or background", *fddb_patches(2_000, size=40)
    for folder, column in (("mtfl", "smile"), ("cifar10h", "label")):
        table = pd.read_csv(DATA / folder / "labels.csv").sample(2_000, random_state=0)
        images = read_images(DATA / folder / "images", list(table["image"]), size=(40, 40), jobs=1)
        yield f"{folder} {column}", images.pixels, table[column].to_numpy(str)


def hits(rows, labels, splits):
    gram = (rows @ rows.T).astype(float)
    for split in splits:
        search = GridSearchCV(SVC(kernel="precomputed"), {"C": [1, 4, 16, 64]}, cv=3)
        search.fit(gram[np.ix_(split.train, split.train)], labels[split.train])
        yield 1.0 * (search.predict(gram[np.ix_(split.test, split.train)]) == labels[split.test])


if __name__ == "__main__":
    for task, patches, labels in tasks():
        splits = draw_splits(labels, np.zeros(len(labels)), splits=10, train_size=600)
        ours = list(hits(DenseSIFT().transform(patches), labels, splits))
        theirs = list(hits(opencv_sift(patches), labels, splits))
        gains = [a - b for a, b in zip(ours, theirs, strict=True)]
        tested = [split.test for split in splits]
        gain = PairedGain.of(gains, tested, splits, [np.arange(len(labels))], 0.95)
        low, high = (100 * bound for bound in gain.interval)
        detail = f"{low:+.1f} to {high:+.1f}; {np.mean(ours):.1%} against {np.mean(theirs):.1%}"
        report(f"{task}: points over OpenCV", 100 * gain.mean, detail=detail)

"""FDDB's evaluator, step by step in plain Python: the peer for Limen's scorer.

    python benchmarks/_plain_scorer.py DETECTIONS FDDB OUT

Like the official program, it loads each photo, draws each region on a mask of the photo's size,
and matches afresh at each of the photo's scores. It shares no code with Limen.
"""

import math
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment


def read(text):
    lines, regions = iter(text.strip(" \n\x1a").splitlines()), {}
    for name in lines:
        count = int(next(lines))
        regions[name.strip()] = [list(map(float, next(lines).split())) for _ in range(count)]
    return regions


def mask(row, shape):
    pixels = np.zeros(shape, np.uint8)
    if len(row) == 5:
        x, y, width, height, _ = row
        cv2.rectangle(pixels, (round(x), round(y)), (round(x + width), round(y + height)), 1, -1)
    else:
        centre, radii = (round(row[3]), round(row[4])), (int(row[0]), int(row[1]))
        cv2.ellipse(pixels, centre, radii, math.degrees(row[2]), 0, 360, 1, -1)
    return pixels


def curves(found, truth, shape_of):
    """Return rows of discrete rate, continuous rate, false positives and threshold."""
    changes = defaultdict(lambda: np.zeros(3))
    for name, faces in truth.items():
        shape, rows = shape_of(name), found[name]
        masks = [mask(face, shape) for face in faces]
        overlaps = np.zeros((len(rows), len(faces)))
        for index, row in enumerate(rows):
            own = mask(row, shape)
            for face, other in enumerate(masks):
                union = np.count_nonzero(own | other)
                overlaps[index, face] = np.count_nonzero(own & other) / max(1, union)
        scores, before = np.array([row[-1] for row in rows]), np.zeros(3)
        for threshold in sorted(set(scores), reverse=True):
            kept = overlaps[scores >= threshold]
            matched = kept[linear_sum_assignment(kept, maximize=True)]
            true = np.count_nonzero(matched > 0.5)
            now = np.array([true, matched.sum(), len(kept) - true])
            changes[threshold] += now - before
            before = now
        if not rows:
            changes[sys.float_info.max] += 0
    thresholds = sorted(changes, reverse=True)
    totals = np.cumsum([changes[threshold] for threshold in thresholds], axis=0)
    totals[:, :2] /= sum(map(len, truth.values()))
    return np.column_stack([totals, thresholds])[::-1]


if __name__ == "__main__":
    detections, fddb, out = map(Path, sys.argv[1:])
    lists = sorted(fddb.glob("FDDB-folds/*-ellipseList.txt"))
    table = curves(
        read(detections.read_text()),
        read("".join(file.read_text() for file in lists)),
        lambda name: cv2.imread(f"{fddb}/originalPics/{name}.jpg").shape[:2],
    )
    np.savetxt(out / "DiscROC.txt", table[:, [0, 2, 3]], "%g")
    np.savetxt(out / "ContROC.txt", table[:, [1, 2]], "%g")

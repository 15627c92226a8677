"""Which faces are read: python benchmarks/avatar_reading.py

The share of fairface that is read in each group, and how small a face of london may be.
"""

import cv2
import numpy as np
import pandas as pd
from _common import DATA, report
from sklearn.metrics import roc_auc_score

from limen.detect import choose_finder
from limen.faces import STATES, FaceReader, Surveyor, _reading, survey
from limen.io import read_image


def groups():
    table = pd.read_csv(DATA / "fairface" / "labels.csv").set_index("image")
    surveyor = Surveyor(DATA / "fairface" / "images", choose_finder(), reads=True)
    for each in survey(surveyor, list(table.index)):
        faces = sorted(each.cut(2)[0], key=lambda face: -face.poses[0, 2])
        table.loc[each.image, "read"] = float(bool(faces))
        table.loc[each.image, "wholly"] = float(bool(faces) and not np.isnan(faces[0].values).any())
    for column in ("group", "gender"):
        print(table.groupby(column)[["read", "wholly"]].mean().round(2))


def sizes():
    """Compare each reading of a shrunken photo with that of the photo itself."""
    _reading.SMALLEST_SPAN = 0
    table, finder = pd.read_csv(DATA / "london" / "photos.csv")[:80], choose_finder()
    photos = [read_image(DATA / "london" / "photos" / n, mode="colour") for n in table["image"]]
    poses = [finder.find(photo)[0] for photo in photos]

    def states(span):
        for photo, pose in zip(photos, poses, strict=True):
            scale = span / (0.57 * pose[2])
            small = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            reading = FaceReader().read(small, pose * [scale, scale, scale, 1])
            yield np.nan_to_num(reading.values) if reading else np.zeros(len(STATES))

    whole = np.array(list(states(90)))
    for span in (40, 28, 24, 20, 16, 13):
        read = np.array(list(states(span)))
        auc = roc_auc_score(table["smile"] == "yes", read[:, STATES.index("smile")])
        lids = np.corrcoef(read[:, :2].mean(axis=1), whole[:, :2].mean(axis=1))[0, 1]
        report(f"{span} pixels across the eyes: smile AUC", auc, detail=f"r = {lids:.2f} for lids")


if __name__ == "__main__":
    groups()
    sizes()

"""A face's controls as features: smiles of new people, and the time that `predict` adds.

python benchmarks/learn_controls.py [smile] [speed]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from _common import DATA, best_time, report, report_ratio
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from limen import workflows
from limen.detect import choose_finder
from limen.faces import FaceReader
from limen.io import read_frames

IMAGES = DATA / "lfw" / "images"
TABLE = pd.read_csv(DATA / "lfw" / "labels.csv").dropna(subset="smile")


def trained(work, table):
    table.to_csv(work / "labels.csv", index=False)
    return workflows.train(
        IMAGES, labels=work / "labels.csv", target="smile", features="controls", finder="yunet",
        cache=work / "cache", out=work / "model.limen", force=True,
    ).model  # fmt: skip


def smile(work):
    folds, scores = GroupKFold(5, shuffle=True, random_state=0), []
    for train, test in folds.split(TABLE, groups=TABLE["person"]):
        options = {"cache": work / "cache", "out": work / "said.csv", "force": True}
        said = workflows.predict(trained(work, TABLE.iloc[train]), IMAGES, **options).table
        joined = TABLE.iloc[test].merge(pd.read_csv(said))
        scores.append((roc_auc_score(joined["smile"] == "yes", joined["score"]), len(joined)))
    auc, count = pd.DataFrame(scores).agg({0: "mean", 1: "sum"})
    report("smile AUC on new people", auc, at_least=0.94, detail=f"{count:.0f} of {len(TABLE)}")


def speed(work):
    model, video = trained(work, TABLE.head(200)), DATA / "clips" / "d13.mp4"

    def read():
        reader = FaceReader()
        for frame in read_frames(video):
            picture = frame.pixels(colour=True)
            pose = None if frame.time else choose_finder().find(picture)[0]
            reader.read(picture, pose, frame.time)

    def predict():
        workflows.predict(model, video, jobs=1, out=work / "said.csv", force=True)

    report_ratio("predict / reading the controls", best_time(predict), best_time(read), at_most=1.2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:] or ("smile", "speed"):
            {"smile": smile, "speed": speed}[part](Path(folder))

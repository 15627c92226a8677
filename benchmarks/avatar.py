"""What avatar releases show: python benchmarks/avatar.py WORK [SET ...]

Each set goes through `limen protect` into WORK, unless it is there already, with no label but the
person. The delivered files are then read, and each face is scored by its file. The sets are london,
lfw, yale, pointing, zju, zju8 and ravdess.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from _common import DATA, report
from _releases import read_file, release_of
from sklearn.metrics import roc_auc_score

from limen.faces import STATES, closures


def with_states(key):
    """Add the states that the network reads in each row's picture."""
    states = {file: read_file(file)[0] for file in key["file"].unique()}
    key = key.join(pd.DataFrame(states, STATES).T.add_prefix("shown_"), on="file")
    return key.fillna(dict.fromkeys(key.filter(like="shown_"), 0))


def smiles(name, work):
    key = with_states(release_of(name, work, "smile")).dropna(subset="smile")
    auc = roc_auc_score(key["smile"] == "yes", key["shown_smile"])
    report(f"{name}: smile AUC", auc, at_least=0.93)
    same = (key["smile"] == "yes") == (key["smile"] == "yes").groupby(key["file"]).transform(
        majority
    )
    report(f"{name}: the file's majority label is the face's own", same.mean())


def yale(name, work):
    key = with_states(release_of(name, work, "expression"))
    lids = key[["shown_left_lid", "shown_right_lid"]].to_numpy()
    for expression, score, target in (
        ("sleepy", lids.min(axis=1), 0.98),
        ("wink", np.ptp(lids, axis=1), 0.9),
        ("surprised", key["shown_mouth_open"] + key["shown_brow_raise"], 0.95),
    ):
        auc = roc_auc_score(key["expression"] == expression, score)
        report(f"yale: AUC for {expression}", auc, at_least=target)


def pointing(name, work):
    key = with_states(release_of(name, work, "yaw"))
    # The set's yaw is positive to the person's right, which is the picture's left.
    report("pointing: r for yaw", -key["yaw"].corr(key["shown_yaw"]), at_least=0.93)
    report("pointing: r for pitch", key["pitch"].corr(key["shown_pitch"]), at_least=0.7)


def blinks(name, work):
    key = release_of(name, work)
    clear = {image: read_file(DATA / "zju" / "clips" / image) for image in key["image"].unique()}
    shown = {file: count_blinks(read_file(file)) for file in key["file"].unique()}
    own = [
        count_blinks(clear[row.image][round(30 * row.start_s) : round(30 * row.end_s)])
        for row in key.itertuples()
    ]
    agree = (key["file"].map(shown) == own).mean()
    report(f"{name}: windows that show as many blinks as in the clear", agree, at_least=0.85)
    marks = key.drop_duplicates("image").set_index("image")
    right = marks["blinks"] == [count_blinks(clear[image]) for image in marks.index]
    report(f"{name}: clear clips counted as people did", right.mean(), at_least=0.85)
    held_out = right[marks["person"] > "p10"]
    if len(held_out):
        report(f"{name}: the same, for people on whom the counter was not set", held_out.mean())


def count_blinks(states):
    return len(closures(np.nan_to_num(states[:, :2])))


def majority(labels):
    return labels.value_counts().sort_index().idxmax()


def emotions(name, work):
    key = release_of(name, work, "emotion")
    same = key["emotion"] == key.groupby("file")["emotion"].transform(majority)
    report("ravdess: the file's majority emotion is the clip's own", same.mean(), at_least=0.65)


SETS = {
    "london": smiles,
    "lfw": smiles,
    "yale": yale,
    "pointing": pointing,
    "zju": blinks,
    "zju8": release_of,
    "ravdess": emotions,
}

if __name__ == "__main__":
    for name in sys.argv[2:] or SETS:
        SETS[name](name, Path(sys.argv[1]))

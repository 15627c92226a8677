"""Time and memory of the batch commands at ten times their input.

    python benchmarks/scale.py [COMMAND ...]

`learn_speed.py` does the same for train, predict and compare, and `detect_speed.py` for detect.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from _common import DATA, LIMEN, report_ratio, run_measured

from limen.io import read_image, write_image

MTFL, FDDB = DATA / "mtfl", DATA / "fddb"
COMMANDS = {
    "protect": "protect {f}/images --labels {f}/labels.csv --keep smile --hide gender",
    "apply": "apply {filter} {f}/images",
    "audit": "audit {f}/images {f}/images --labels {f}/labels.csv --keep smile --hide gender",
    "stimuli": "stimuli blur {f}/images --levels 2",
    "study": "study new label {f}/images --choices yes,no",
    "annotate": "annotate {f}/trials.csv",
    "observe": "observe {f}/images --trials {f}/trials.csv --model {f}/scores.csv",
    "score": "score {f}/boxes.csv --truth {f}/boxes.csv",
    "train-detector": "train-detector {photos} --truth {f}/truth.txt",
}
STREAMING = ("apply", "stimuli")


def write_inputs(folder, count):
    """MTFL's faces, shifted where they repeat; ten simulated trials and a box each; FDDB truth."""
    rng, source = (
        np.random.default_rng(0),
        pd.read_csv(MTFL / "labels.csv").sample(frac=1, random_state=0),
    )
    table = source.iloc[np.arange(count) % len(source)]
    names = [f"{row}.png" for row in range(count)]
    for row, (name, original) in enumerate(zip(names, table["image"], strict=True)):
        pixels = np.roll(read_image(MTFL / "images" / original), row // len(source), axis=1)
        write_image(folder / "images" / name, pixels)
    table = table.assign(image=names)
    table.to_csv(folder / "labels.csv", index=False)
    trials = pd.concat([table[["image", "smile"]].rename(columns={"smile": "truth"})] * 10)
    guesses = rng.choice(["yes", "no"], len(trials))
    trials["response"] = trials["truth"].where(rng.random(len(trials)) < 0.7, guesses)
    trials["observer"] = rng.integers(count // 20, size=len(trials))
    trials.assign(observer_kind="simulated").to_csv(folder / "trials.csv", index=False)
    scores = table[["image"]].assign(score=rng.normal(size=count))
    scores.assign(label=table["smile"]).to_csv(folder / "scores.csv", index=False)
    scores.assign(x=5, y=5, width=50, height=50).to_csv(folder / "boxes.csv", index=False)
    lines, end = (FDDB / "FDDB-folds" / "FDDB-fold-01-ellipseList.txt").read_text().splitlines(), 0
    for _ in range(count // 75):
        end += 2 + int(lines[end + 1])
    (folder / "truth.txt").write_text("\n".join(lines[:end]))


def main():
    saved = Path(__file__).parents[1] / "tests" / "fixtures" / "filter-v1-bottleneck.limen"
    places = {"filter": saved, "photos": FDDB / "originalPics"}
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch) / str(count) for count in (1500, 15_000)]
        for folder in folders:
            write_inputs(folder, int(folder.name))
        for name in sys.argv[1:] or COMMANDS:
            small, large = (
                run_measured(
                    *LIMEN,
                    *(word.format(f=folder, **places) for word in COMMANDS[name].split()),
                    *("--out", folder / name),
                )
                for folder in folders
            )
            report_ratio(f"{name}: time", large[0], small[0], at_most=12)
            flat = 1.2 if name in STREAMING else None
            report_ratio(f"{name}: memory", large[1], small[1], unit="MiB", at_most=flat)


if __name__ == "__main__":
    main()

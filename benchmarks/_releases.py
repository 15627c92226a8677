"""Avatar releases of the real sets, made as a user would, and reading their files."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
from _common import DATA, LIMEN, report

from limen.detect import choose_finder
from limen.faces import STATES, FaceReader
from limen.io import is_video, read_frames, read_image

FOLDERS = {"london": "photos", "zju": "clips", "ravdess": "clips"}


def originals(name):
    """Return a set's folder and its table. `zju8` is eight of zju's people."""
    whole = name.rstrip("8")
    table = pd.read_csv(DATA / whole / ("photos.csv" if whole == "london" else "labels.csv"))
    if name != whole:
        table = table[table["person"].isin(table["person"].unique()[10:18])]
    return DATA / whole / FOLDERS.get(whole, "images"), table


def protect(folder, table, out, *options):
    """Release the files in `table`, from a subfolder a person. Return the key, with labels."""
    links = out.with_name(f"{out.name}-originals")
    table = table.assign(
        link=table["person"].astype(str) + "/" + table["image"].str.split("/").str[-1]
    )
    if not (out / "key.csv").exists():
        for row in table.itertuples():
            (links / row.link).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / row.image, links / row.link)
        done = subprocess.run(
            [*LIMEN, "protect", links, "--out", out, *options], capture_output=True
        )
        if done.returncode not in (0, 3):
            raise SystemExit(done.stderr.decode())
    key = pd.read_csv(out / "key.csv").drop(columns="person").rename(columns={"image": "link"})
    files = out / ("release" if (out / "release").is_dir() else "withheld")
    return key.merge(table, on="link").assign(file=[files / name for name in key["released"]])


def release_of(name, work, label=None):
    """Print a set's verdict and the share that is released, and return its key with labels."""
    folder, table = originals(name)
    key = protect(folder, table, work / name, *(["--window", "6"] if name == "ravdess" else []))
    verdict = json.loads((work / name / "report.json").read_text())["verdict"]
    sizes = key.groupby("released").size()
    print(f"{name}: {verdict}; {len(sizes)} files of {sizes.min()} to {sizes.max()} people")
    if name.startswith("zju"):
        left = pd.read_csv(work / name / "left_out.csv")
        share = len(key) / (len(key) + (left["face"] == 1).sum())
    else:
        share = key["image"].nunique() / len(table)
    report(f"{name}: share released", share, at_least=0.8)
    if label:
        shares = table["image"].isin(key["image"]).groupby(table[label]).mean()
        report(f"{name}: least of any {label}", shares.min(), at_least=0.6, detail=shares.idxmin())
    return key


def pictures_of(path):
    if is_video(path.name):
        return [frame.pixels(colour=True) for frame in read_frames(path)]
    return [read_image(path, mode="colour")]


def read_file(path):
    """Return the states of the largest face in each frame, which are NaN where there is none."""
    finder, reader, reading, rows = choose_finder(), FaceReader(), None, []
    for number, picture in enumerate(pictures_of(path)):
        poses = () if reading else finder.find(picture)
        reading = reader.read(picture, max(poses, key=lambda p: p[2], default=None), number / 30)
        rows.append(reading.values if reading else np.full(len(STATES), np.nan))
    return np.array(rows)

"""The verdict on avatars that several people share.

python benchmarks/shared_files.py [verdicts [SET ...] | recogniser | likeness] [--work FOLDER]

`verdicts` protects each real set with the defaults. `recogniser` attacks London's release with dlib
(see dlib_recogniser.py) and with the key, by code that shares nothing with the audit. `likeness`
audits small labs' releases as they are, and with a member's own face sent for the group.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from _common import DATA, report

from limen import workflows
from limen.detect import choose_finder
from limen.errors import InputError
from limen.faces import cut_face
from limen.io import read_image, write_image

# The originals, their table, how many of the people, and any option.
SETS = {
    "three of zju": ("zju/clips", "zju/labels.csv", 3, {}),
    "eight of zju": ("zju/clips", "zju/labels.csv", 8, {}),
    "zju": ("zju/clips", "zju/labels.csv", None, {}),
    "ravdess": ("ravdess/clips", "ravdess/labels.csv", None, {"window": 6}),
    "yale": ("yale/images", "yale/labels.csv", None, {}),
    "pointing": ("pointing/images", "pointing/labels.csv", None, {}),
    "london": ("london/photos", "london/photos.csv", None, {}),
    "lfw": ("lfw/images", "lfw/labels.csv", None, {}),
}


def protected(name, work, people=None):
    """Copy a set's people into a subfolder each, and protect them with no label."""
    folder, labels, count, usual = SETS[name]
    table = pd.read_csv(DATA / labels, dtype=str)
    chosen = table["person"].unique()[:count] if people is None else people
    for image, person in table[table["person"].isin(chosen)][["image", "person"]].to_numpy():
        copy = work / "in" / person / Path(image).name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(DATA / folder / image, copy)
    return workflows.protect(work / "in", out=work / "out", force=True, **usual)


def verdicts(work, names):
    for name in names or SETS:
        result = protected(name, work / name)
        found = result.audit.hide["person"]
        sharing, n_faces = found.sharing, len(pd.read_csv(work / name / "out/key.csv"))
        print(
            f"{name}: {found.verdict} ({found.cause}); {sharing.n_people} people, {sharing.fewest} "
            f"to {sharing.most} a file; bound {sharing.bound:.1%}; matchers {found.filtered:.1%} "
            f"(at most {found.interval[1]:.1%}), clear {found.clear:.1%}, linked "
            f"{sharing.linked.value:.1%}; {sharing.likeness.n_alike} of {sharing.likeness.n_files} "
            f"files alike; {n_faces} faces released and {len(result.left_out)} left",
            flush=True,
        )


def recogniser(work):
    from dlib_recogniser import embed

    work, finder, rng = work / "london", choose_finder(), np.random.default_rng(0)
    result = protected("london", work)
    key = pd.read_csv(work / "out/key.csv", dtype=str)

    def embedded(paths):
        pictures = (read_image(path, mode="colour") for path in paths)
        rows = embed([cut_face(each, finder.find(each)[0], (128, 128)) for each in pictures])
        return dict(zip(paths, rows - rows.mean(axis=0), strict=True))

    photos = {person: sorted((work / "in" / person).iterdir()) for person in key["person"]}
    clear = embedded([path for pair in photos.values() for path in pair])
    files = embedded(sorted(result.images.iterdir()))
    members, wins = key.groupby("released")["person"].agg(set), []
    for image, person, released in key[["image", "person", "released"]].to_numpy():
        other = 1 - photos[person].index(work / "in" / image)  # The other expression, for all.
        own = {
            who: cosine(files[result.images / released], clear[pair[other]])
            for who, pair in photos.items()
        }
        for _ in range(200):
            line_up = [person, *rng.choice([p for p in photos if p != person], 9, replace=False)]
            suspects = [who for who in line_up if who in members[released]]
            wins.append((max(line_up, key=own.get) == person, rng.choice(suspects) == person))
    by_dlib, by_key = np.mean(wins, axis=0)
    report("dlib's share of line-ups", by_dlib, at_most=0.15)
    bound = result.audit.hide["person"].sharing.bound
    report("the key holder's share", by_key, detail=f"the bound is {bound:.3f}")


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def likeness(work, runs):
    rng, leaks = np.random.default_rng(0), {}
    for run in range(runs):
        name, folder = ("london", "yale", "lfw")[run % 3], work / f"lab {run}"
        everyone = pd.read_csv(DATA / SETS[name][1], dtype=str)["person"].unique()
        people = rng.choice(everyone, rng.integers(4, 11), replace=False)
        try:
            result = protected(name, folder, people)
        except InputError as error:
            print(f"{len(people)} people of {name}: {error}")
            continue
        leaks.setdefault("sound releases", []).append(result.audit.verdict == "leak")
        print(f"{len(people)} people of {name}: {result.audit.verdict}", flush=True)
        key = pd.read_csv(folder / "out/key.csv", dtype=str)
        sent = key.sample(frac=1, random_state=run).drop_duplicates("released")
        shutil.copytree(result.images, folder / "files", dirs_exist_ok=True)
        image, released = sent[["image", "released"]].iloc[0]
        write_image(folder / "files" / released, read_image(folder / "in" / image, mode="colour"))
        audit = workflows.audit(
            folder / "in",
            folder / "files",
            key=folder / "out/key.csv",
            labels=folder / "out/people.csv",
            hide="person",
            person="person",
            out=folder / "audit",
            force=True,
        ).audit
        leaks.setdefault("one file is a member's photo", []).append(audit.verdict == "leak")
    for name, found in leaks.items():
        target = {"at_most": 0.05} if name == "sound releases" else {"at_least": 1}
        report(f"leaks among {name}", np.mean(found), detail=f"{len(found)} labs", **target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["verdicts", "recogniser", "likeness"])
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--work", type=Path, help="Keep the releases in this folder.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        if arguments.part == "verdicts":
            verdicts(work, arguments.sets)
        elif arguments.part == "recogniser":
            recogniser(work)
        else:
            likeness(work, arguments.runs)

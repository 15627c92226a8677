"""How right `limen stimuli` is, and what `limen observe` finds on real data.

    python benchmarks/stimuli.py [--out DIR] [branches] [spectrum] [finder] [figure] [people]

`--out` keeps the sets and reports.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from _common import DATA, report
from scipy import fft

from limen.io import list_images, read_image, write_image
from limen.io._images import to_pixels
from limen.stats import assign_folds
from limen.stimuli import matched_noise
from limen.workflows import check_stimuli, make_branches, make_finder, observe, predict, train

LONDON = DATA / "london" / "photos"


def _cues(result):
    return ", ".join(f"{cue.name} {cue.auc:.3f}" for cue in result.cues)


def branches(out):
    for seed in range(3):
        folder = out / f"branches-{seed}"
        made = make_branches(LONDON, out=folder, seed=seed, force=True)
        worst = max(cue.auc for cue in made.cues)
        report(f"Best cue's AUC, seed {seed}", worst, at_most=0.6, detail=_cues(made))
        targets = made.manifest[made.manifest["truth"] == "face"]
        masks = (read_image(folder / "masks" / name) for name in targets["image"])
        visible = [(mask == 255).sum() / (mask > 0).sum() for mask in masks]
        error = 100 * np.abs(visible - targets["level"]).max()
        report("Worst error in the visible fraction, in points", error, at_most=1)
    for name in targets["image"]:
        write_image(folder / "images" / name, to_pixels(read_image(folder / "images" / name) + 4.0))
    labels = folder / "manifest.csv"
    planted = check_stimuli(folder / "images", labels=labels, out=out / "planted", force=True)
    print(f"Faces made 4 grey levels brighter. {planted.summary['conclusion']}")


def _radial_amplitude(image):
    """Mean amplitude in rings one cycle an image wide, from the full transform."""
    fy, fx = np.meshgrid(*map(fft.fftfreq, image.shape), indexing="ij")
    ring = np.rint(np.hypot(fx, fy) * min(image.shape)).astype(int).ravel()
    means = np.bincount(ring, np.abs(fft.fft2(image)).ravel()) / np.bincount(ring)
    return means[: min(image.shape) // 2 + 1]


def spectrum(out):
    for name in ("london/photos", "london/images", "rapid-faces/images", "mtfl/images"):
        errors = []
        for seed, file in enumerate(list_images(DATA / name)[:300]):
            source = read_image(DATA / name / file)
            write_image(out / "noise.png", matched_noise(source, seed=seed))
            ratio = _radial_amplitude(read_image(out / "noise.png")) / _radial_amplitude(source)
            errors.append(100 * np.abs(ratio - 1).max())
        detail = f"{np.sum(np.array(errors) <= 2)} of {len(errors)} images within 2%"
        report(f"{name}: worst ring of any image, in %", max(errors), at_most=2, detail=detail)


def finder(out):
    for match in (False, True):
        made = make_finder(
            DATA / "fddb" / "originalPics",
            faces=DATA / "fddb" / "FDDB-folds" / "FDDB-fold-01-ellipseList.txt",
            match_spectrum=match,
            out=out / f"finder-{match}",
            force=True,
        )
        print(f"Finder, {len(made.manifest)} crops, match_spectrum={match}: {_cues(made)}")


def _print(result):
    print(*result.summary["conclusions"], sep="\n")
    print(result.curves.pivot(index="level", columns="observer", values="corrected").round(2))
    for name, figures in result.summary["comparisons"].items():
        print(name, figures)
    print(result.summary.get("people_consistency", ""), flush=True)


def figure(out):
    make_branches(LONDON, out=out / "scenes", force=True)
    _print(observe(out / "scenes", out=out / "figure", force=True))


def people(out):
    """Each image is scored by a model trained on the other four fifths."""
    root = DATA / "rapid-faces"
    labels = pd.read_csv(root / "labels.csv")
    folds, held_out = assign_folds(labels["image"], 5, strata=labels["kind"]), []
    for fold in range(5):
        known, model, scores = out / "known.csv", out / "model.limen", out / "scores.csv"
        labels[folds != fold].to_csv(known, index=False)
        train(root / "images", labels=known, method="hinge", features="sift", out=model, force=True)
        predict(model, root / "images", out=scores, force=True)
        scored = pd.read_csv(scores)
        held_out.append(scored[scored["image"].isin(labels["image"][folds == fold])])
    pd.concat(held_out).to_csv(scores, index=False)
    models = {"sift-svm": scores, "viola-jones": "viola-jones", "detector": "cascade"}
    models |= {"yunet": "yunet", "dinov2": "facebook/dinov2-small"}
    models["siglip"] = "google/siglip-base-patch16-224"
    trials = root / "trials.csv"
    _print(observe(root / "images", trials=trials, models=models, out=out / "people", force=True))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (branches, spectrum, finder, figure, people)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--out", type=Path)
    parser.add_argument("parts", nargs="*")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in arguments.parts or parts:
            parts[chosen](arguments.out or Path(scratch))

"""The ten-fold detector on FDDB. No fold is scored by a model that saw it.

    python benchmarks/fddb.py --out DIR [--paper] [--cache DIR] [--jobs N]

DIR/detections.txt is the two-stage detector with human costs, and DIR/score its report. The other
arms are beside it. `--paper` adds the paper's own configuration, which triples the time.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from _common import report
from _faces import (
    FDDB,
    balanced,
    opencv_cascade,
    photo_path,
    plain_patches,
    rapid_faces,
    read_photo,
    shuffled,
    tune_c,
)

from limen.detect import CascadeProposer, Detections, FaceDetector
from limen.detect._boxes import around, centres, group
from limen.detect._curve_files import read_curves
from limen.detect._first_stage import FirstStage
from limen.detect._formats import read_faces, read_fddb
from limen.detect._mining import cut_photos, prepare_from
from limen.detect._page import curves_figure
from limen.detect._photo import Photo
from limen.detect._regions import Regions, mask_overlaps
from limen.detect._scoring import resampled_rates, roc_curve, score_image
from limen.detect._training import fit_second_stage
from limen.detect._writers import write_fddb
from limen.features import HOG, BioInspired, DenseSIFT
from limen.io import read_image
from limen.learn import HumanWeightedSVC
from limen.parallel import parallel_map
from limen.stats import percentile_interval
from limen.workflows import score

FOLDS = range(1, 11)
LIMITS = (284, 1000)
# The second stage's settings were chosen on the other four.
UNTUNED_FOLDS = range(5, 11)
PAPER_THRESHOLD = -1.5
cached_cascade = cache(opencv_cascade)


def propose(name):
    found = CascadeProposer()(read_photo(name))
    return np.column_stack([found.boxes, found.scores, found.angles])


def propose_as_paper(name):
    grey = cv2.equalizeHist(read_image(photo_path(name)))
    boxes = np.reshape(cached_cascade("frontalface_alt").detectMultiScale(grey, 1.05, 0), (-1, 4))
    return np.column_stack([boxes, np.ones(len(boxes)), np.zeros(len(boxes))])


def all_proposals(label, function, folds, options):
    proposals = {}
    for fold, truth in folds.items():
        file = options.cache and options.cache / f"{label}-{fold:02}.npz"
        if file and file.exists():
            arrays = list(np.load(file).values())
        else:
            arrays = list(parallel_map(function, list(truth), jobs=options.jobs))
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
                np.savez(file, *arrays)
        for name, rows in zip(truth, arrays, strict=True):
            proposals[name] = Detections(rows[:, :4], rows[:, 4], rows[:, 5])
    return proposals


def search(models, task):
    name, proposals = task
    image = read_photo(name)
    options = {"proposer": CascadeProposer(), "threshold": -np.inf}
    return [FaceDetector(model, **options).detect(image, proposals) for model in models]


def two_stages(folds, proposals, jobs):
    """Return each arm's detections. The arms of a fold train on the same patches."""
    features, rng = HOG(), np.random.default_rng(0)
    truth = {name: faces for fold in folds.values() for name, faces in fold.items()}
    photos = {name: str(photo_path(name)) for name in truth}
    first = FirstStage(CascadeProposer(), proposals)
    cut = cut_photos(photos, truth, first, features.size, {}, seed=0, jobs=jobs)
    annotated = rapid_faces(features.size)
    arms = {arm: {} for arm in ("human", "hinge", "shuffled")}
    for fold, held_out in folds.items():
        training = {name: photo for name, photo in cut.items() if name not in held_out}
        prepared = prepare_from(training, features, c=4.0, rounds=2, seed=0, jobs=jobs)
        dealt = replace(annotated, cost=shuffled(annotated.cost, annotated.is_face, rng))
        models = [
            fit_second_stage(prepared, patches, loss=loss)
            for patches, loss in ((annotated, "human"), (annotated, "hinge"), (dealt, "human"))
        ]
        del prepared
        tasks = [(name, proposals[name]) for name in held_out]
        results = parallel_map(partial(search, models), tasks, jobs=jobs)
        for name, found in zip(held_out, results, strict=True):
            for arm, each in zip(arms.values(), found, strict=True):
                arm[name] = each
        support = [model.training["support_vectors"] for model in models]
        print(f"fold {fold}: support vectors {dict(zip(arms, support, strict=True))}", flush=True)
    return arms


def as_faces(windows):
    return around(centres(windows.boxes), windows.boxes[:, 2:] * [0.8, 1.2])


def search_as_paper(features, weights, biases, task):
    name, windows = task
    rows = features.transform(Photo(read_photo(name)).patches(windows, features.size, 1.0))
    votes = rows @ weights + biases - PAPER_THRESHOLD
    return [group(Detections(as_faces(windows), each)[each > 0]) for each in votes.T]


def as_paper(folds, windows, features, each, jobs):
    """Return each arm's detections, trained on `each` faces and as many random squares."""
    rng = np.random.default_rng(0)
    cut = {fold: plain_patches(truth, features.size, rng) for fold, truth in folds.items()}
    annotated = rapid_faces(features.size, tight=True)
    arms = {arm: {} for arm in ("human", "hinge", "shuffled")}
    for fold, held_out in folds.items():
        others = (part for number, part in cut.items() if number != fold)
        patches, is_face = map(np.concatenate, zip(*others, strict=True))
        own, extra = balanced(is_face, each, rng), balanced(annotated.is_face, 100, rng)
        rows = features.transform(np.concatenate([patches[own], annotated.patches[extra]]))
        labels = np.append(is_face[own], annotated.is_face[extra])
        gram, cost = (rows @ rows.T).astype(float), annotated.cost[extra]
        c, weights, biases = tune_c(gram, labels), [], []
        for costs in (cost, 0 * cost, shuffled(cost, annotated.is_face[extra], rng)):
            svm = HumanWeightedSVC(kernel="precomputed", C=c)
            svm.fit(gram, labels, cost=np.append(np.zeros(len(own)), costs))
            weights.append(svm.dual_coef_[0].astype(np.float32) @ rows[svm.support_])
            biases.append(svm.intercept_[0])
        work = partial(search_as_paper, features, np.transpose(weights), np.array(biases))
        results = parallel_map(work, [(name, windows[name]) for name in held_out], jobs=jobs)
        for name, found in zip(held_out, results, strict=True):
            for arm, detections in zip(arms.values(), found, strict=True):
                arm[name] = detections
    return arms


class Judge:
    """Writes each arm's file, and scores what the file holds."""

    def __init__(self, out):
        self.out, self.truth, self.scores = out, read_fddb(FDDB), {}
        self.sizes = {name: read_image(photo_path(name)).shape for name in self.truth.regions}

    def recall(self, label, boxes):
        best = [
            mask_overlaps(Regions(boxes[name]), faces, self.sizes[name]).max(axis=0, initial=0)
            for name, faces in self.truth.regions.items()
        ]
        count = np.mean([len(each) for each in boxes.values()])
        report(f"Recall, {label}", np.mean(np.hstack(best) > 0.5), detail=f"{count:.0f} an image")

    def add(self, label, found, file=None, ellipses=None):
        path = self.out / (file or f"detections-{label.replace(' ', '-')}.txt")
        with path.open("w") as stream:
            write_fddb(stream, ((name, (), each) for name, each in found.items()), ellipses)
        written = read_faces(path, scored=True).regions
        self.scores[label] = [
            score_image(written[name], faces, mask_size=self.sizes[name])
            for name, faces in self.truth.regions.items()
        ]
        self.show(label, self.scores[label], LIMITS)

    def show(self, label, scores, limits):
        curve = roc_curve(scores)
        (few, _), (many, overlap) = map(curve.at, limits)
        print(f"{label}: {few:.4f} at {limits[0]}, {many:.4f} at {limits[1]}, ", end="")
        print(f"continuous {overlap:.3f}", flush=True)

    def show_folds(self, label, folds):
        pairs = zip(self.truth.folds.values(), self.scores[label], strict=True)
        some = [image for fold, image in pairs if fold in folds]
        scaled = [limit * len(some) // len(self.sizes) for limit in LIMITS]
        self.show(f"{label}, folds {folds[0]} to {folds[-1]}", some, scaled)

    def gain(self, label, control):
        ours, theirs = self.scores[label], self.scores[control]
        draws = resampled_rates(ours, LIMITS) - resampled_rates(theirs, LIMITS)
        for index, limit in enumerate(LIMITS):
            gain = roc_curve(ours).at(limit)[0] - roc_curve(theirs).at(limit)[0]
            low, high = percentile_interval(100 * draws[:, index, 0])
            print(
                f"  over {control} at {limit}: {100 * gain:+.2f} points ({low:+.2f} to {high:+.2f})"
            )

    def add_arms(self, prefix, arms, file=None):
        for arm in ("hinge", "shuffled"):
            self.add(prefix + arm, arms[arm])
        self.add(f"{prefix}human", arms["human"], file)
        for arm in ("hinge", "shuffled"):
            self.gain(f"{prefix}human", prefix + arm)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--paper", action="store_true", help="add the paper's configuration")
    parser.add_argument("--cache", type=Path, help="keep proposals here; empty it if they change")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    judge = Judge(options.out)
    folds = {fold: read_fddb(FDDB, [fold]).regions for fold in FOLDS}

    proposals = all_proposals("limen", propose, folds, options)
    upright = {name: found.boxes[found.angles == 0] for name, found in proposals.items()}
    judge.recall("upright frontal and profile windows", upright)
    judge.recall("all proposals", {name: found.boxes for name, found in proposals.items()})
    judge.add("first stage", {name: group(found) for name, found in proposals.items()})
    judge.add_arms("", two_stages(folds, proposals, options.jobs), "detections.txt")
    judge.gain("human", "first stage")
    judge.show_folds("human", UNTUNED_FOLDS)

    published = [FDDB / "published"] if (FDDB / "published").is_dir() else []
    file, out = options.out / "detections.txt", options.out / "score"
    curve = score(file, fddb=FDDB, published=published, out=out, force=True).curve
    report("Discrete at 284", curve.at(284)[0], at_least=0.80)
    report("Discrete at 1,000", curve.at(1000)[0], at_least=0.82)
    report("Continuous at 1,000", curve.at(1000)[1], at_least=0.58)

    shown = {"Limen, two stages": "human", "Limen, no model": "first stage"}
    if options.paper:
        windows = all_proposals("paper", propose_as_paper, folds, options)
        judge.recall("the paper's", {name: as_faces(found) for name, found in windows.items()})
        for features, each in ((BioInspired(), 900), (DenseSIFT(), 1800)):
            arms = as_paper(folds, windows, features, each, options.jobs)
            judge.add_arms(f"paper {features.name} ", arms)
        shown["Paper's setup (bio)"] = "paper bio human"
    curves = {name: roc_curve(judge.scores[label]) for name, label in shown.items()}
    figure = curves_figure(curves, read_curves(published), reach=2000)
    figure.savefig(options.out / "curves.png", dpi=100)


if __name__ == "__main__":
    main()

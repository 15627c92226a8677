"""`demo`: protect, measure and learn, on a sample of photos, drawings and simulated observers."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from limen.faces import sample_folder, write_faces, write_patches
from limen.io import PathLike, read_image, read_table, staged_folder, write_table
from limen.learn import Verdict
from limen.options import shares
from limen.protect import release_sample
from limen.report import image_uri, render_page
from limen.trials import SimulatedObserver, simulated_ease
from limen.workflows import annotate, compare, new_study, protect, train

_PEOPLE, _PATCHES, _OBSERVERS = 120, 300, 16
_ANSWERS = ("face", "no face")


@dataclass(frozen=True)
class DemoResult:
    """What the demo made.

    Parameters
    ----------
    page : Path
        The page that links the reports.
    sentences : tuple of str
        What the audit of the sample's avatars found.
    """

    page: Path
    sentences: tuple[str, ...]


@shares()
def demo(
    *, out: PathLike, seed: int = 0, jobs: int | None = None, force: bool = False
) -> DemoResult:
    """Run Limen's three jobs offline, and write a page that links the reports.

    Parameters
    ----------
    out : folder
        The folder to write.

    Returns
    -------
    DemoResult
    """
    rng = np.random.default_rng(seed)
    with staged_folder(out, force=force) as stage:
        faces, patches = stage / "faces", stage / "patches"
        photos = shutil.copytree(sample_folder(), stage / "photos")
        avatars = release_sample(photos, stage / "avatars", seed)
        write_faces(faces, _PEOPLE, rng)
        protected = protect(
            faces / "images",
            labels=faces / "labels.csv",
            keep="smile",
            hide="person",
            person="person",
            out=stage / "protect",
            networks=False,
            seed=seed,
            jobs=jobs,
        )
        trials = _simulated_trials(write_patches(patches, _PATCHES, rng), rng)
        write_table(patches / "trials.csv", trials)
        images, labels = patches / "images", patches / "labels.csv"
        new_study("present-absent", images, labels=labels, out=stage / "study", jobs=jobs)
        annotate(patches / "trials.csv", conditions=["level"], out=stage / "measure", seed=seed)
        costs = stage / "measure" / "annotations.csv"
        train(
            images,
            labels=labels,
            annotations=costs,
            features="pixels",
            size=16,
            out=stage / "model.limen",
        )
        compared = compare(
            images,
            labels=labels,
            annotations=costs,
            features="pixels",
            size=16,
            splits=10,
            out=stage / "learn",
            seed=seed,
            jobs=1,
        )
        learned = cast(Verdict, compared.verdict).sentence
        page = render_page(
            "limen.workflows",
            "demo.html",
            out=Path(out).as_posix(),
            protected=protected,
            pairs=_pairs(faces / "images", protected.images),
            avatars=avatars,
            blends=_blends(photos, avatars.images),
            patches=[image_uri(read_image(images / name)) for name in trials["image"][2:10]],
            accuracy=(trials["response"] == trials["truth"]).groupby(trials["level"]).mean(),
            n_observers=_OBSERVERS,
            learned=learned,
        )
        (stage / "index.html").write_text(page, encoding="utf-8")
    return DemoResult(Path(out) / "index.html", avatars.sentences)


def _pairs(originals: Path, files: Path) -> list[list[str]]:
    key = read_table(files.parent / "key.csv").head(8)
    return [
        [image_uri(read_image(path, mode="native")) for path in (originals / old, files / new)]
        for old, new in zip(key["image"], key["released"], strict=True)
    ]


def _blends(originals: Path, files: Path) -> list[tuple[list[str], str]]:
    """Return the pictures of each file's members, and its own."""

    def uri(path: Path) -> str:
        return image_uri(read_image(path, mode="colour"))

    members = read_table(files.parent / "key.csv").groupby("released")["image"]
    return [([uri(originals / name) for name in own], uri(files / file)) for file, own in members]


def _simulated_trials(patches: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Have simulated observers judge every patch. They see better where more contrast is left."""
    ease = 2 * np.log2(patches["level"] / 0.25) + 0.5 * patches["image"].map(simulated_ease)
    tables = []
    for number in range(_OBSERVERS):
        observer = SimulatedObserver.draw(rng)
        answers = [
            observer.answer(_ANSWERS, truth, rng, ease=own, duration_ms=25)
            for truth, own in zip(patches["truth"], ease, strict=True)
        ]
        table = patches[["image", "truth", "level"]].join(
            pd.DataFrame(answers, columns=["response", "rt_ms"]).round()
        )
        tables.append(table.assign(observer=f"simulated-{number:02}", observer_kind="simulated"))
    return pd.concat(tables, ignore_index=True)

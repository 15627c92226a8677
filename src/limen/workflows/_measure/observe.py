"""`limen observe`: models take a study's trials, and are set beside people."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import PathLike, list_images, staged_folder, write_table
from limen.measure import (
    compare_observers,
    conclude,
    draw_versus,
    render_versus,
)
from limen.observe import (
    Model,
    Reading,
    Sitting,
    choose_present,
    export_missed_images,
    make_plan,
    name_models,
    read_classes,
)
from limen.options import shares
from limen.parallel import cluster
from limen.report import figure_uri, thumbnails, write_report
from limen.trials import TrialFormat, read_answer_key, split_alternatives

DETECTORS = ("viola-jones", "cascade")

_WRITTEN = "observer image response truth trial paradigm phase alternatives observer_kind"


@dataclass(frozen=True)
class ObserveResult:
    """What `observe` found.

    Attributes
    ----------
    out : Path
        The folder that was written.
    trials : DataFrame
        The models' trials, one a row.
    curves : DataFrame
        The plot's points: one row for each observer and level.
    missed : DataFrame
        The images that people get right and a model does not.
    summary : dict
        What `report.json` holds.
    left_out : dict of str to str
        The cause for each file that could not be read, by name.
    """

    out: Path
    trials: pd.DataFrame
    curves: pd.DataFrame
    missed: pd.DataFrame
    summary: dict[str, Any]
    left_out: dict[str, str] = field(default_factory=dict)


@shares()
def observe(
    images: PathLike,
    *,
    out: PathLike,
    models: Mapping[str, Model] | Sequence[Model] = DETECTORS,
    labels: PathLike | None = None,
    target: str | None = None,
    trials: PathLike | None = None,
    counts: PathLike | None = None,
    layout: TrialFormat | None = None,
    condition: str | None = None,
    alternatives: int | None = None,
    present: str | None = None,
    classes: PathLike | None = None,
    pool: str = "max",
    read_out: bool = False,
    size: int | None = None,
    cut: float | None = None,
    threshold: float = 0.5,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> ObserveResult:
    """Give models the trials that people took, or trials made from labels, and compare them all.

    Parameters
    ----------
    images : folder
        A folder of images, or the output of `limen stimuli`.
    out : folder
        The folder to write.
    models : sequence, or mapping from names
        Each is "viola-jones", "cascade", "yunet", a `FaceDetector`, a Limen model's file, a
        pretrained network's name or folder, an ONNX file, a CSV file of scores, or a function of a
        uint8 image of shape (height, width) or (height, width, 3).
    labels : table, optional
        A table of right answers, by `image`.
    target : column, optional
        Its column of right answers, if not `truth` or `label`.
    trials : table, optional
        People's trials, which the models repeat.
    counts : table, optional
        In place of `trials`: one row an image, with `correct` and `judgments`, or with the votes
        for each class.
    layout : TrialFormat, optional
        How to read trials from another tool.
    condition : column, optional
        The column of the trials or counts to plot against.
    alternatives : int, optional
        Images a trial, where the trials are made from `labels`.
    present : class, optional
        The class that observers look for.
    classes : table, optional
        A table from a model's `class` to the study's `answer`.
    pool : {"max", "mean", "sum"}
        How the scores of one answer's classes combine.
    read_out : bool
        Give every network a cross-validated linear read-out. Without this, a network gets one
        only if neither its own classes nor `classes` give the answers.
    size : pixels, optional
        The side of the networks' input, in place of their own.
    cut : float, optional
        A lone score above this means `present`.
    threshold : float
        The accuracy, corrected for chance, that defines a threshold.

    Returns
    -------
    ObserveResult

    Examples
    --------
    >>> from limen import workflows
    >>> result = workflows.observe(
    ...     "demo/patches/images",
    ...     trials="demo/patches/trials.csv",
    ...     models={"brightness": lambda image: image.mean() - 128},
    ...     out="observed",
    ... )
    >>> list(result.summary["observers"])
    ['simulated observers', 'brightness']
    """
    if not 0 < threshold < 1:
        raise InputError(f"--threshold is a corrected accuracy between 0 and 1, not {threshold:g}.")
    if cut is not None and not np.isfinite(cut):
        raise InputError("--cut must be a finite number.")
    named, folder = name_models(models), Path(images)
    if (folder / "manifest.csv").is_file() and (folder / "images").is_dir():
        folder, labels = folder / "images", labels or folder / "manifest.csv"
    listed = list_images(folder)
    key = None if labels is None else read_answer_key(labels, listed, target)
    if key is not None:
        key = key[key["truth"] != ""]
        if key.empty:
            raise InputError(f"{labels}: no image has a right answer.")
    plan = make_plan(
        folder,
        listed,
        key,
        trials=trials,
        counts=counts,
        layout=layout,
        condition=condition,
        alternatives=alternatives,
        present=present,
        seed=seed,
        jobs=jobs,
    )
    known = [] if key is None else sorted(key["truth"].unique())
    asked = plan.trials["alternatives"][~plan.trials["picks_image"]].unique()
    answers = sorted({name for cell in asked for name in split_alternatives(cell)}) or known
    reading = Reading(answers, choose_present(answers, present), read_classes(classes), pool, cut)
    sitting = Sitting(plan, folder, listed, key, reading, read_out, size, seed, jobs)
    given = (labels, trials, counts, classes, *named.values())
    files = [each for each in given if isinstance(each, str | Path)]
    with (
        staged_folder(out, force=force, inputs=[folder, *files], replaces=["missed"]) as stage,
        cluster(scheduler),
    ):
        sat = {name: sitting.take(name, model) for name, model in named.items()}
        taken = {name: answered for name, (answered, _) in sat.items()}
        notes = plan.notes + [note for _, notes in sat.values() for note in notes]
        is_branches = key is not None and "face_visible" in key and plan.conditions[:1] == ["level"]
        axis = "Visible fraction of the face" if is_branches else "".join(plan.conditions[:1])
        versus = compare_observers(
            plan.people,
            taken,
            conditions=plan.conditions,
            threshold=threshold,
            seed=seed,
            counted=counts is not None,
        )
        summary = {"format_version": 1, **versus.summary, "notes": notes, "seed": seed}
        summary["conclusions"] = conclude(summary)
        columns = [*_WRITTEN.split(), *plan.conditions, "guessed", "margin"]
        answered = pd.concat(taken.values(), ignore_index=True)[columns]
        curves = pd.concat({n: p.points for n, p in versus.profiles.items()}, names=["observer"])
        curves = curves.reset_index("observer").reset_index(drop=True)
        write_table(stage / "trials.csv", answered.round({"margin": 6}))
        write_table(stage / "curves.csv", curves.round(6))
        missed = export_missed_images(
            stage / "missed", versus.missed, plan, folder, key, reading.present
        )
        figure = draw_versus(versus, axis)
        (stage / "curves.svg").write_bytes(base64.b64decode(figure_uri(figure).partition(",")[2]))
        write_report(stage, render_versus(versus, summary, figure, thumbnails(folder)), summary)
    return ObserveResult(Path(out), answered, curves, missed, summary, plan.left_out)

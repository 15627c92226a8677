"""`limen observe`: models take a study's trials, and are set beside people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import PathLike, list_images, staged_folder, write_table
from limen.observe import (
    Model,
    ModelTrials,
    ScoreReading,
    Versus,
    choose_present,
    compare_observers,
    conclude,
    draw_accuracy,
    draw_kappa,
    draw_overlap,
    export_missed_images,
    make_plan,
    name_models,
    read_classes,
    render_versus,
)
from limen.options import TRIALS, shares
from limen.parallel import cluster
from limen.report import (
    FIGURES,
    draw_on,
    new_figure,
    notebook_html,
    thumbnails,
    write_report,
)
from limen.trials import TrialFormat, read_answer_key, split_alternatives
from limen.workflows._memory import Images, Table, hold_about, hold_images, hold_table, output

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DETECTORS = ("viola-jones", "cascade")

_WRITTEN = "observer image response truth trial paradigm phase alternatives observer_kind"


@dataclass(frozen=True, kw_only=True)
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
    consistency : DataFrame
        Error consistency, with a row for each two kinds of observer and each level.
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
    consistency: pd.DataFrame
    missed: pd.DataFrame
    summary: dict[str, Any]
    left_out: dict[str, str]
    _versus: Versus = field(repr=False)

    @property
    def sentences(self) -> list[str]:
        """What was found, in words."""
        return self.summary["conclusions"] + self.summary["notes"]

    def plot_curves(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw everyone's accuracy, corrected for chance, on `ax` or on new axes."""
        return draw_on(ax, partial(draw_accuracy, versus=self._versus))

    def plot_overlap(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each pair's observed against its expected error overlap, on `ax` or on new axes."""
        return draw_on(ax, partial(draw_overlap, versus=self._versus))

    def plot_kappa(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw error consistency by level, with intervals, on `ax` or on new axes."""
        return draw_on(ax, partial(draw_kappa, versus=self._versus))

    def _repr_html_(self) -> str:
        figure, axes = new_figure(size=(6.0, 3.6))
        self.plot_curves(ax=axes)
        return notebook_html(self.sentences, figure=figure)


@shares(TRIALS)
def observe(
    images: Images,
    *,
    out: PathLike | None = None,
    models: Mapping[str, Model | pd.DataFrame] | Sequence[Model] = DETECTORS,
    labels: Table | None = None,
    target: str | None = None,
    trials: Table | None = None,
    counts: Table | None = None,
    layout: TrialFormat | None = None,
    condition: str | None = None,
    timeouts_wrong: bool = False,
    alternatives: int | None = None,
    present: str | None = None,
    classes: Table | None = None,
    pool: str = "max",
    prompt: str = "This is a photo of {}.",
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
    out : folder, optional
        The folder to write. By default a temporary one, which lasts until Python ends.
    models : sequence, or mapping from names
        Each is "viola-jones", "cascade", "yunet", a `FaceDetector`, a Limen model's file, a
        pretrained network's name or folder, an ONNX file, a `torch.nn.Module`, a table of scores,
        or a function of a uint8 image of shape (height, width) or (height, width, 3).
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
        The column of the trials, the counts or the labels to plot against.
    alternatives : int, optional
        Images a trial, where the trials are made from `labels`.
    present : class, optional
        The class that observers look for.
    classes : table, optional
        A table from a model's `class`, or from words for it to match, to the study's `answer`.
    pool : {"max", "mean", "sum"}
        How the scores of one answer's classes combine.
    prompt : str
        For a network of images and text: the sentence in which each answer takes the place of {}.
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
    ... )
    >>> list(result.summary["observers"])
    ['simulated observers', 'brightness']
    """
    if not 0 < threshold < 1:
        raise InputError(f"--threshold is a corrected accuracy between 0 and 1, not {threshold:g}.")
    if cut is not None and not np.isfinite(cut):
        raise InputError("--cut must be a finite number.")
    if prompt.count("{}") != 1:
        raise InputError("--prompt needs {} once, where the answer goes.")
    images, place = hold_images(images), output(out, "observed")
    labels, counts = (
        hold_about(images, labels, "labels", "truth"),
        hold_about(images, counts, "counts"),
    )
    trials = None if trials is None else hold_table(trials, "trials")
    classes = None if classes is None else hold_table(classes, "classes")
    named, folder = _named(models, images), Path(images)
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
        timeouts_wrong=timeouts_wrong,
        seed=seed,
        jobs=jobs,
    )
    known = [] if key is None else sorted(key["truth"].unique())
    asked = plan.trials["alternatives"][~plan.trials["picks_image"]].unique()
    answers = sorted({name for cell in asked for name in split_alternatives(cell)}) or known
    reading = ScoreReading(
        answers, choose_present(answers, present), read_classes(classes), pool, cut
    )
    taking = ModelTrials(
        plan=plan,
        folder=folder,
        listed=listed,
        key=key,
        reading=reading,
        read_out=read_out,
        prompt=prompt,
        size=size,
        seed=seed,
        jobs=jobs,
    )
    given = (folder, labels, trials, counts, classes, *named.values())
    inputs = [each for each in given if isinstance(each, str | Path)]
    with (
        staged_folder(place, force=force, inputs=inputs, replaces=["missed", FIGURES]) as stage,
        cluster(scheduler),
    ):
        answered = {name: taking.take(name, model) for name, model in named.items()}
        taken = {name: table for name, (table, _) in answered.items()}
        versus = compare_observers(
            plan.people,
            taken,
            conditions=plan.conditions,
            threshold=threshold,
            seed=seed,
            counted=counts is not None,
        )
        summary = versus.summary
        summary.update(format_version=1, seed=seed, axis=_axis_title(plan.conditions, key))
        summary["notes"] = plan.notes + [note for _, notes in answered.values() for note in notes]
        summary["conclusions"] = conclude(summary)
        columns = [*_WRITTEN.split(), *plan.conditions, "guessed", "margin"]
        table = pd.concat(taken.values(), ignore_index=True)[columns]
        write_table(stage / "trials.csv", table.round({"margin": 6}))
        write_table(stage / "curves.csv", versus.curves.round(6))
        write_table(stage / "consistency.csv", versus.errors.table.round(6))
        missed = export_missed_images(stage / "missed", versus, plan, folder, key, reading.present)
        write_report(stage, render_versus(versus, thumbnails(folder), stage), summary)
    return ObserveResult(
        out=place,
        trials=table,
        curves=versus.curves,
        consistency=versus.errors.table,
        missed=missed,
        summary=summary,
        left_out=plan.left_out,
        _versus=versus,
    )


def _named(models: Mapping[str, Any] | Sequence[Model], images: PathLike) -> dict[str, Model]:
    """Return the models by name, with a file in place of scores that are in memory."""
    named: dict[str, Any] = name_models(models)
    for name, model in named.items():
        if isinstance(model, pd.DataFrame | pd.Series | np.ndarray):
            kind = "score" if np.asarray(model).dtype.kind == "f" else "label"
            named[name] = hold_about(images, model, "scores", kind)
    return named


def _axis_title(conditions: list[str], key: pd.DataFrame | None) -> str:
    if key is not None and "face_visible" in key and conditions[:1] == ["level"]:
        return "Visible fraction of the face"
    return "".join(conditions[:1])

"""`limen compare`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from limen.classify import (
    CostOptions,
    FeatureOptions,
    TargetOptions,
    design_notes,
    judge_all,
    predictions_table,
    read_predictions,
    read_training_set,
    result_notes,
    splits_table,
    votes_file,
    write_comparison,
)
from limen.errors import InputError
from limen.io import PathLike, staged_folder, write_table
from limen.learn import (
    Verdict,
    check_measure,
    check_methods,
    draw_differences,
    draw_splits,
    run_arms,
)
from limen.options import COSTS, FACES, FEATURES, TRAINING, shares
from limen.parallel import cluster
from limen.report import FIGURES, draw_on, new_figure, notebook_html
from limen.workflows._memory import Images, Table, hold_about, hold_images, hold_table, output

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TABLES = ("splits.csv", "predictions.csv", "fits.csv", "confusions.csv")
_OUTPUTS = ("report.html", "report.json", FIGURES, *_TABLES)


@dataclass(frozen=True, kw_only=True)
class CompareResult:
    """What a comparison found.

    Attributes
    ----------
    folder : Path
        The folder that was written.
    verdict : Verdict or None
        For the leading measure. None if only the splits were exported.
    notes : list of str
        What limits the conclusion.
    left_out : dict
        The cause for each image that was not used.
    measures : dict of Verdict
        For every measure that could be taken, by name, with the leading one first.
    """

    folder: Path
    verdict: Verdict | None
    notes: list[str]
    left_out: dict[str, str]
    measures: dict[str, Verdict]
    _has_votes: bool = field(repr=False)

    @property
    def sentences(self) -> list[str]:
        """What was found, in words."""
        if (verdict := self.verdict) is None:
            return [f"Splits, with the shuffled controls: {self.folder / 'splits.csv'}"]
        said = [verdict.sentence]
        if others := [f"{n}: {v.conclusion}" for n, v in self.measures.items() if v is not verdict]:
            said.append(f"Other measures: {'; '.join(others)}.")
        accuracy = self.measures["accuracy"].values[verdict.leading]
        by_class = " ".join(verdict.confusions[verdict.leading].sentences)
        return [*said, f"'{verdict.leading}' has an accuracy of {accuracy:.1%}. {by_class}"]

    def plot_gains(self, measure: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each method's change from its controls, by default in the leading measure."""
        verdict = self.verdict if measure is None else self.measures.get(measure)
        if verdict is None:
            raise InputError(f"The measures taken are: {', '.join(self.measures) or 'none'}.")
        return draw_on(ax, partial(draw_differences, verdict=verdict, has_votes=self._has_votes))

    def _repr_html_(self) -> str:
        figure = None
        if self.verdict is not None:
            figure, axes = new_figure(size=(6.0, 1.6 + 0.6 * len(self.verdict.arms)))
            self.plot_gains(ax=axes)
        return notebook_html([*self.sentences, *self.notes], figure=figure)


@shares(TRAINING, COSTS, FACES, FEATURES)
def compare(
    images: Images,
    *,
    labels: Table | None = None,
    out: PathLike | None = None,
    target: str = "label",
    votes: Table | None = None,
    annotations: Table | None = None,
    cost: str = "cost",
    costly: str = "easy",
    cost_scale: float | None = None,
    group: str | None = None,
    methods: Sequence[str] | None = None,
    measure: str = "accuracy",
    kernel: str = "linear",
    features: PathLike | None = None,
    size: int | None = None,
    filter: PathLike | None = None,
    find_faces: bool | None = None,
    finder: str | None = None,
    standardise: bool = False,
    cache: PathLike | None = None,
    splits: int = 20,
    train_size: int | None = None,
    export_only: bool = False,
    predictions: Table | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> CompareResult:
    """Test whether training with human costs or votes beats both none and the same ones shuffled.

    Parameters
    ----------
    out : folder, optional
        The folder to write. By default a temporary one, which lasts until Python ends.
    methods : sequence of name, optional
        As for `train`. By default "human", "squared" and "margin"; with `votes`, "logistic".
    measure : {"accuracy", "cross-entropy", "calibration", "difficulty"}
        The measure whose conclusion leads. All but the first need `votes`.
    find_faces : bool, optional
        Find and align the face in each photo or frame. By default, only if `filter` was fitted so.
    splits : int from 2 to 1000
        The number of random splits.
    train_size : int, optional
        Training images a split. By default 80%, up to 1,000.
    export_only : bool
        Write `splits.csv`, and train nothing.
    predictions : table, optional
        A table of predictions made elsewhere on those splits, to judge in place of Limen's own.

    Returns
    -------
    CompareResult

    Examples
    --------
    >>> from limen import workflows
    >>> votes = workflows.annotate("demo/patches/trials.csv").tables["labels"]
    >>> result = workflows.compare(
    ...     "demo/patches/images", votes=votes, features="pixels", size=8, splits=2, jobs=1
    ... )
    >>> list(result.measures)
    ['accuracy', 'cross-entropy', 'calibration', 'difficulty']
    """
    images = hold_images(images)
    labels = hold_about(images, labels, "labels", target)
    votes = votes_file(hold_about(images, votes, "votes"))
    annotations = hold_about(images, annotations, "annotations", cost)
    costs = CostOptions(annotations, cost, costly, cost_scale)
    targets = TargetOptions(labels=labels, costs=costs, target=target, group=group, votes=votes)
    predictions = None if predictions is None else hold_table(predictions, "predictions")
    own = not export_only and predictions is None
    check_methods(methods, kernel, train_size if own else None, votes=votes is not None)
    check_measure(measure, has_votes=votes is not None)
    if export_only and predictions is not None:
        raise InputError("Use --export-only first, and --predictions in a later run.")
    described = FeatureOptions(features, size, filter, cache, find_faces, finder)
    if not own:
        described = FeatureOptions.checking(find_faces, finder)
    folder = output(out, "comparison")
    inputs = [path for path in (images, labels, votes, annotations, predictions, filter) if path]
    with (
        staged_folder(folder, force=force, inputs=inputs, replaces=_OUTPUTS) as stage,
        cluster(scheduler),
    ):
        data = read_training_set(images, described, targets, needs_costs=True, seed=seed, jobs=jobs)
        drawn = draw_splits(
            data.labels,
            data.cost if data.votes is None else None,
            votes=data.votes,
            groups=data.groups,
            shared=data.shared,
            splits=splits,
            train_size=train_size,
            seed=seed,
        )
        write_table(stage / "splits.csv", splits_table(data, drawn))
        notes = design_notes(data, drawn, is_default_size=train_size is None)
        result = partial(
            CompareResult, folder=folder, left_out=data.left_out, _has_votes=votes is not None
        )
        if export_only:
            return result(verdict=None, notes=notes, measures={})

        fits, settings = None, dict[str, Any](seed=seed)
        if predictions is not None:
            predicted = read_predictions(predictions, data, drawn)
        else:
            predicted, fits = run_arms(
                data.rows,
                data.labels,
                drawn,
                methods=methods,
                kernel=kernel,
                standardise=standardise,
                seed=seed,
                jobs=jobs,
            )
            write_table(stage / "predictions.csv", predictions_table(data, drawn, predicted))
            write_table(stage / "fits.csv", fits)
            settings["features"] = f"{data.features}, {data.rows.shape[1]:,} values"
            settings["kernel"] = kernel
        verdicts = judge_all(data, drawn, predicted, measure)
        notes += result_notes(data, verdicts["accuracy"], fits)
        write_comparison(stage, data, drawn, verdicts, fits, settings | {"notes": notes})
    return result(verdict=verdicts[measure], notes=notes, measures=verdicts)

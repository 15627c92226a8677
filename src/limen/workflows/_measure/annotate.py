"""`limen annotate`: from a table of trials to measures of images, observers and conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from limen.errors import InputError
from limen.io import IMAGE_SUFFIXES, PathLike, list_files, staged_folder, write_table
from limen.measure import Costly, PlotLine, draw_accuracies, draw_series
from limen.options import TRIALS, shares
from limen.report import FIGURES, draw_on, notebook_html, thumbnails, write_report
from limen.trials import Asked, TrialFormat, read_questions
from limen.workflows._measure.annotation import Annotation
from limen.workflows._memory import Table, hold_table, output

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS_TOLD = 12
_TABLES = ("annotations", "labels", "scores", "pairs", "observers", "curves", "spans")


@dataclass(frozen=True, kw_only=True)
class AnnotateResult:
    """What `annotate` wrote.

    Parameters
    ----------
    out : Path
        The folder.
    tables : dict of str to DataFrame
        Its CSV files, by stem.
    summary : dict
        The content of `report.json`.
    left_out : dict of str to str
        The cause for each file of a folder that gave no trials.
    """

    out: Path
    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]
    left_out: dict[str, str]
    _series: list[PlotLine] = field(repr=False)

    @property
    def sentences(self) -> list[str]:
        """What was found, in words."""
        summary = self.summary
        counted = f"{summary['trials']:,} judgments of {summary['images']:,} images."
        if summary["observers"] is not None:
            counted = (
                f"{summary['trials']:,} trials by {summary['observers']:,} "
                f"{summary['observer_kind']} observers on {summary['images']:,} images."
            )
        return [counted, *self._findings(), *summary["advice"], *summary["notes"]]

    def plot_curves(self, condition: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw accuracy along a condition, by default the first, on `ax` or on new axes."""
        varied = list(dict.fromkeys(one.condition for one in self._series if one.condition))
        if not varied or (condition or varied[0]) not in varied:
            raise InputError(f"The conditions with a plot are: {', '.join(varied) or 'none'}.")
        chosen = condition or varied[0]
        lines = [one for one in self._series if one.condition == chosen and not one.subset]
        return draw_on(ax, partial(draw_series, series=lines))

    def plot_images(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the histogram of the images' accuracies, on `ax` or on new axes."""
        if "annotations" not in self.tables:
            raise InputError("Accuracy needs the right answers, in a column 'truth'.")
        return draw_on(ax, partial(draw_accuracies, annotations=self.tables["annotations"]))

    def _findings(self) -> Iterator[str]:
        if "curves" in self.tables:
            points = self.tables["curves"][self.tables["curves"]["subset"] == ""]
            for point in points.itertuples() if len(points) <= _POINTS_TOLD else ():
                level = f", {point.condition} {point.level}" if point.condition else ""
                yield f"  Accuracy, {point.truth}{level}: {point.accuracy:.4f}"
        for curve in self.summary.get("curves", ()):
            if curve["truth"] == "all" and not curve["subset"]:
                beyond = ", outside the levels tested" if curve["extrapolated"] else ""
                yield (
                    f"  Threshold in {curve['condition']}: {curve['threshold']:.4g} "
                    f"({curve['threshold_low']:.4g} to {curve['threshold_high']:.4g}){beyond}"
                )
        for name, figures in self.summary.get("questions", {}).items():
            agreement = figures.get("agreement", float("nan"))
            alike = f"; two labellers agree {agreement:.0%} of the time" if agreement >= 0 else ""
            yield f"  {name}: answers on {figures['images']:,} images{alike}"

    def _repr_html_(self) -> str:
        first = self.tables.get("annotations", next(iter(self.tables.values())))
        return notebook_html(self.sentences, first)


@shares(TRIALS)
def annotate(
    trials: Table,
    *,
    out: PathLike | None = None,
    counts: bool = False,
    by: Sequence[str] = (),
    conditions: Sequence[str] | None = None,
    layout: TrialFormat | None = None,
    images: PathLike | None = None,
    method: str | None = None,
    cost_from: str = "accuracy",
    costly: Costly = "easy",
    threshold: float | None = None,
    observer_kind: str | None = None,
    timeouts_wrong: bool = False,
    keep_mistimed: bool = False,
    drop_flagged: bool = False,
    questions: Asked | None = None,
    gold: PathLike | None = None,
    release: PathLike | None = None,
    target: str | None = None,
    seed: int = 0,
    force: bool = False,
) -> AnnotateResult:
    """Measure each image, observer and condition, and write the tables and a report.

    Parameters
    ----------
    trials : path
        A table of trials, an export of Label Studio, CVAT or MTurk, or a folder of either.
    out : folder, optional
        The folder to write. By default a temporary one, which lasts until Python ends.
    counts : bool
        Whether the table has one row an image in place of trials: with `correct` and `judgments`,
        or with the votes for each class and perhaps a `truth`.
    by : sequence of column
        Columns for each of whose values an image gets a row of its own.
    conditions : sequence of column, optional
        The columns that the study varied. They are recognised by default.
    layout : TrialFormat, optional
        How to read a table that is not Limen's own.
    images : folder, optional
        Where the report finds its pictures; by default a folder `images` beside the trials.
    method : {"dawid-skene", "glad", "majority"}, optional
        How votes become labels: by default "dawid-skene", or "glad" if the study stopped early.
    cost_from : {"accuracy", "time"}
        The measure that sets an image's cost.
    costly : {"easy", "hard"}
        Which images cost more to get wrong.
    threshold : float, optional
        The accuracy that defines a threshold; the curve's midpoint by default.
    observer_kind : {"human", "model", "simulated"}, optional
        Whose trials to use; people by default. Kinds are never pooled.
    keep_mistimed : bool
        Use trials with faulty timing.
    drop_flagged : bool
        Leave out observers who guess, rush or fail the gold questions.
    questions : file or sequence of Question, optional
        What was asked, for a tool's export that does not say.
    gold : table, optional
        In-house labels of the originals, to check these labels against.
    release : folder, optional
        With `gold`: the folder that `protect` wrote, whose key joins the two.
    target : column, optional
        The column of `gold` for a lone question.

    Returns
    -------
    AnnotateResult

    Examples
    --------
    >>> import pandas as pd
    >>> said = ["cat", "cat", "dog"]
    >>> votes = pd.DataFrame({"observer": [1, 2, 3], "image": "a", "response": said})
    >>> annotate(votes, method="majority").tables["labels"]["label"].tolist()
    ['cat']
    """
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"--threshold is an accuracy between 0 and 1, not {threshold:g}.")
    if (gold is None) != (release is None) or (target is not None and gold is None):
        raise InputError("--gold needs --release, whose key names the originals, and the reverse.")
    source, folder = hold_table(trials, "trials"), output(out, "annotations")
    beside = Path(source).parent / "images"
    if images is None and beside.is_dir() and list_files(beside, IMAGE_SUFFIXES):
        images = beside
    annotation = Annotation(
        layout=layout or TrialFormat(),
        thumbnail=thumbnails(None if images is None else Path(images)),
        by=by,
        conditions=conditions,
        method=method,
        cost_from=cost_from,
        costly=costly,
        threshold=threshold,
        observer_kind=observer_kind,
        timeouts_wrong=timeouts_wrong,
        keep_mistimed=keep_mistimed,
        drop_flagged=drop_flagged,
        asked=read_questions(questions) if questions else [],
        gold=gold,
        release=release,
        target=target,
        seed=seed,
    )
    stale = [*(f"{name}.csv" for name in _TABLES), "questions", FIGURES]
    inputs = [source, *filter(None, [gold])]
    with staged_folder(folder, force=force, inputs=inputs, replaces=stale) as stage:
        if (folder / "key.csv").exists():
            raise InputError(f"{out}: holds a release's own report. Choose another --out.")
        found, page = annotation.of_counts(source) if counts else annotation.of_table(source, stage)
        for name, content in found.tables.items():
            write_table(stage / f"{name}.csv", content.round(6))
        write_report(stage, page, found.summary)
    return AnnotateResult(
        out=folder,
        tables=found.tables,
        summary=found.summary,
        left_out=found.summary.get("left_out", {}),
        _series=found.series,
    )

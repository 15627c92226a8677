"""`limen compare`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from limen.classify import (
    CostOptions,
    Extractor,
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
from limen.learn import Verdict, check_measure, check_methods, draw_splits, run_arms
from limen.options import COSTS, FACES, FEATURES, TRAINING, shares
from limen.parallel import cluster

_OUTPUTS = ("report.html", "report.json", "splits.csv", "predictions.csv", "fits.csv")


@dataclass(frozen=True)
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
    measures: dict[str, Verdict] = field(default_factory=dict)


@shares(TRAINING, COSTS, FACES, FEATURES)
def compare(
    images: PathLike,
    *,
    labels: PathLike | None = None,
    out: PathLike,
    target: str = "label",
    votes: PathLike | None = None,
    annotations: PathLike | None = None,
    cost: str = "cost",
    costly: str = "easy",
    cost_scale: float | None = None,
    group: str | None = None,
    methods: Sequence[str] | None = None,
    measure: str = "accuracy",
    kernel: str = "linear",
    features: PathLike = "sift",
    size: int | None = None,
    filter: PathLike | None = None,
    find_faces: bool | None = None,
    finder: str | None = None,
    standardise: bool = False,
    cache: PathLike | None = None,
    splits: int = 20,
    train_size: int | None = None,
    export_only: bool = False,
    predictions: PathLike | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> CompareResult:
    """Test whether training with human costs or votes beats both none and the same ones shuffled.

    Parameters
    ----------
    out : folder
        The folder to write.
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
    >>> folder = workflows.annotate("demo/patches/trials.csv", out="measured").out
    >>> result = workflows.compare(
    ...     "demo/patches/images", votes=folder, features="pixels", size=8, splits=2, jobs=1,
    ...     out="voted",
    ... )
    >>> list(result.measures)
    ['accuracy', 'cross-entropy', 'calibration', 'difficulty']
    """
    votes = votes_file(votes)
    own = not export_only and predictions is None
    check_methods(methods, kernel, train_size if own else None, votes=votes is not None)
    check_measure(measure, has_votes=votes is not None)
    if export_only and predictions is not None:
        raise InputError("Use --export-only first, and --predictions in a later run.")
    if not own:
        extractor = Extractor.checking(find_faces, finder)
    else:
        extractor = Extractor.choose(features, size, filter, cache, find_faces, finder)
    inputs = [path for path in (images, labels, votes, annotations, predictions, filter) if path]
    with (
        staged_folder(out, force=force, inputs=inputs, replaces=_OUTPUTS) as stage,
        cluster(scheduler),
    ):
        data = read_training_set(
            images,
            extractor,
            CostOptions(annotations, cost, costly, cost_scale),
            labels=labels,
            target=target,
            group=group,
            needs_costs=True,
            votes=votes,
            seed=seed,
            jobs=jobs,
        )
        drawn = draw_splits(
            data.labels,
            data.cost if data.votes is None else None,
            votes=data.votes,
            groups=data.groups,
            splits=splits,
            train_size=train_size,
            seed=seed,
        )
        write_table(stage / "splits.csv", splits_table(data, drawn))
        notes = design_notes(data, drawn, is_default_size=train_size is None)
        if export_only:
            return CompareResult(Path(out), None, notes, data.left_out)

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
            source = Path(features if data.extractor else images).name
            settings |= {"features": f"{source}, {data.rows.shape[1]:,} values", "kernel": kernel}
        verdicts = judge_all(data, drawn, predicted, measure)
        notes += result_notes(data, verdicts[measure], fits)
        write_comparison(stage, data, drawn, verdicts, fits, settings | {"notes": notes})
    return CompareResult(Path(out), verdicts[measure], notes, data.left_out, verdicts)

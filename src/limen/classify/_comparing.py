"""Judging a comparison's predictions by every measure, and writing its report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limen.classify._splits import Predictions
from limen.classify._training_set import TrainingSet
from limen.classify._votes import NOT_PEOPLE
from limen.io import write_table
from limen.learn import GRIDS, MEASURES, Split, Verdict, comparison_page, judge_predictions
from limen.report import write_report

REPORT_VERSION = 1
# The share of the gap from chance to perfect below which the models have learned next to nothing.
_NEAR_CHANCE = 0.15


def judge_all(
    data: TrainingSet, splits: Sequence[Split], predicted: Predictions, lead: str
) -> dict[str, Verdict]:
    """Return a verdict for `lead`, and then for each other measure that the predictions allow."""
    has_shares = data.votes is not None and all(each[0].ndim == 2 for each in predicted.values())
    return {
        name: judge_predictions(
            data.labels,
            splits,
            predicted,
            groups=data.groups,
            shared=data.shared,
            votes=data.votes,
            measure=name,
        )
        for name in dict.fromkeys([lead, *(MEASURES if has_shares else ["accuracy"])])
    }


def design_notes(data: TrainingSet, splits: Sequence[Split], *, is_default_size: bool) -> list[str]:
    """Return a sentence for each thing about the design that limits what it can show."""
    notes = list(data.notes)
    kind, source = (
        ("costs", data.cost_source)
        if data.votes is None
        else ("votes", f"from {data.votes_source}")
    )
    if NOT_PEOPLE in str(source):
        notes.append(f"This says nothing of human data. The {kind} are {source}.")
    pairs = (
        (each.cost, each.shuffled_cost) if each.votes is None else (each.votes, each.shuffled_votes)
        for each in splits
    )
    if all(np.array_equal(np.asarray(a), np.asarray(b), equal_nan=True) for a, b in pairs):
        notes.append(
            f"{kind.capitalize()} do not vary within a class, so no method can beat its shuffled "
            "control."
        )
    if is_default_size and len(splits[0].train) < len(splits[0].test):
        notes.append(
            f"Each split trains on {len(splits[0].train):,} of the {len(data.names):,} images. "
            "Set --train-size to the size that you will use."
        )
    if data.left_out:
        notes.append(f"Images left out, as unreadable or unlabelled: {len(data.left_out):,}.")
    return notes


def result_notes(data: TrainingSet, accuracy: Verdict, fits: pd.DataFrame | None) -> list[str]:
    """Return a sentence for each sign that the training went badly."""
    notes, chance = [], _chance(data)
    if fits is not None and not fits["converged"].all():
        notes.append(f"{(~fits['converged']).sum()} fits did not converge: see fits.csv.")
    if max(accuracy.values.values()) < chance + _NEAR_CHANCE * (1 - chance):
        notes.append("No method does much better than naming one class. Try other features.")
    return notes


def _chance(data: TrainingSet) -> float:
    return float(np.unique(data.labels, return_counts=True)[1].max() / len(data.labels))


def write_comparison(
    folder: Path,
    data: TrainingSet,
    splits: Sequence[Split],
    verdicts: dict[str, Verdict],
    fits: pd.DataFrame | None,
    settings: dict[str, Any],
) -> None:
    """Write the page and its JSON. `settings` are further facts of the design."""
    classes, counts = np.unique(data.labels, return_counts=True)
    design = {
        "images": len(data.names),
        "groups": len(set(data.groups)),
        "annotated": data.annotated,
        "classes": dict(zip(classes.tolist(), counts.tolist(), strict=True)),
        "chance": _chance(data),
        "cost": data.cost_source,
        "votes": data.votes_source,
        "splits": len(splits),
        "train_size": round(np.mean([len(split.train) for split in splits])),
        **settings,
    }
    summary = {
        str(arm): {
            "support_vectors": rows["support_vectors"].mean(),
            "seconds": rows["seconds"].mean(),
            "tuned": GRIDS[str(arm).partition("-")[0]][0],
            "setting": rows["setting"].mode().iloc[0],
        }
        for arm, rows in (() if fits is None else fits.groupby("arm", sort=False))
    }
    measures = {name: _as_data(verdict) for name, verdict in verdicts.items()}
    accuracy = verdicts["accuracy"]
    report = {
        "format_version": REPORT_VERSION,
        **next(iter(measures.values())),
        "accuracy": accuracy.values,
        "balanced_accuracy": {arm: c.balanced_accuracy for arm, c in accuracy.confusions.items()},
        "recall": {arm: each.recall.to_dict() for arm, each in accuracy.confusions.items()},
        "measures": measures,
        "fits": summary,
        "design": design,
        "left_out": data.left_out,
    }
    counted = pd.concat({arm: c.counts.stack() for arm, c in accuracy.confusions.items()})
    counted = counted[counted > 0].rename_axis(["arm", "label", "answer"])
    write_table(folder / "confusions.csv", counted.reset_index(name="images"))
    write_report(folder, comparison_page(verdicts, summary, design, folder), report)


def _as_data(verdict: Verdict) -> dict[str, Any]:
    return {name: value for name, value in vars(verdict).items() if name != "confusions"}

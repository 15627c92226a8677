"""Labels from the answers to several questions about each image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from limen.measure._stopping import allow_for_stopping, first_votes, stop_lead
from limen.measure._votes import aggregate_labels
from limen.trials import CANNOT_TELL, NONE, Question, join_alternatives, split_alternatives


@dataclass(frozen=True)
class Combined:
    """`labels` has a column a question, and `details` the votes on each that has one answer.

    `figures` describes each question, and `agrees` says of each vote whether it is the label.
    """

    labels: pd.DataFrame
    details: dict[str, pd.DataFrame]
    spans: pd.DataFrame
    figures: dict[str, dict[str, Any]]
    agrees: pd.Series


def ballots(answers: pd.DataFrame, question: Question) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield a question's votes under a column's name. Several choices are a yes or no on each."""
    votes = answers[answers["question"] == question.name]
    votes = votes[~votes["response"].isin(["", CANNOT_TELL])]
    if votes.empty or question.kind == "spans":
        return
    if question.kind != "several":
        yield question.name, votes
        return
    cells = {cell: split_alternatives(cell) for cell in {*votes["response"], *votes["truth"]}}
    for choice in question.choices:
        said = {cell: cell and ("yes" if choice in each else "no") for cell, each in cells.items()}
        ticked = {column: votes[column].map(said) for column in ("response", "truth")}
        yield f"{question.name}:{choice}", votes.assign(**ticked)


def decide(votes: pd.DataFrame, question: Question, method: str) -> pd.DataFrame:
    """Return `aggregate_labels`' table. A scale's label is the median step, beside the `mean`."""
    if question.kind != "scale":
        return allow_for_stopping(aggregate_labels(votes, method=method), votes, method)
    labels = aggregate_labels(votes, method="majority")
    steps = np.array(question.choices)
    shares = labels.reindex(columns=[f"share_{step}" for step in steps], fill_value=0).to_numpy()
    below = shares.cumsum(axis=1).round(9)
    low, high = (below < 0.5).sum(axis=1), (below <= 0.5).sum(axis=1)
    # Between two middle votes, the step nearest to the mean.
    middle = np.ceil((shares @ np.arange(len(steps))).round(9) - 0.5).clip(low, high).astype(int)
    values = pd.to_numeric(pd.Series(steps), errors="coerce")
    labels = labels.assign(
        label=steps[middle],
        confidence=shares[np.arange(len(shares)), middle],
        tied=low != high,
        mean=shares @ (np.arange(len(steps)) + 1.0 if values.isna().any() else values.to_numpy()),
    )
    return allow_for_stopping(labels, votes, "majority")


def combine(answers: pd.DataFrame, questions: Sequence[Question], method: str) -> Combined:
    """Turn each question's votes into labels, apart from every other question's."""
    columns: dict[str, pd.Series] = {}
    extras: dict[str, pd.Series] = {}
    details, figures, agrees, spans = {}, {}, [], []
    for question in questions:
        own = answers[answers["question"] == question.name]
        votes = own[~own["response"].isin(["", CANNOT_TELL])]
        figures[question.name] = described = {
            "kind": question.kind,
            "images": votes["image"].nunique(),
            "judgments": len(votes.drop_duplicates(["observer", "image"])),
            "cannot_tell": int((own["response"] == CANNOT_TELL).sum()),
        }
        if lead := stop_lead(votes):
            described["stop_lead"] = lead
        if question.kind == "spans":
            agreed, disputed = _agreed_spans(votes)
            spans.append(agreed.assign(question=question.name))
            described |= {"spans": len(agreed), "disputed": disputed}
            continue
        parts, pairs = {}, []
        for name, ballot in ballots(own, question):
            parts[name] = decide(ballot, question, method).set_index("image")
            is_label = ballot["response"] == ballot["image"].map(parts[name]["label"])
            agrees.append(is_label.set_axis(ballot["observer"]))
            pairs.append(_pairs(first_votes(ballot)))
        columns[question.name] = pd.Series(dtype=str)
        if not parts:
            continue
        whole = pd.concat(parts.values()).groupby("image")
        columns[question.name] = whole["label"].first()
        if question.kind == "several":
            ticks = pd.DataFrame({name: part["label"] for name, part in parts.items()})
            choices = np.array(question.choices)
            cells = [join_alternatives(choices[row]) or NONE for row in ticks.to_numpy() == "yes"]
            columns[question.name] = pd.Series(cells, ticks.index)
            extras |= {str(name): column for name, column in ticks.items()}
        else:
            details[question.name] = parts[question.name].reset_index()
        if question.kind == "scale":
            extras[f"{question.name}.mean"] = whole["mean"].first()
        extras[f"{question.name}.confidence"] = whole["confidence"].min()
        extras[f"{question.name}.tied"] = whole["tied"].any()
        alike, met = np.sum(pairs, axis=0)
        described |= {"tied": int(whole["tied"].any().sum())}
        described |= {"agreement": float(alike / met) if met else np.nan}
    labels = pd.DataFrame(columns | extras).rename_axis("image").sort_index().reset_index()
    return Combined(
        labels,
        details,
        pd.concat(spans) if spans else pd.DataFrame(),
        figures,
        pd.concat(agrees) if agrees else pd.Series(dtype=bool),
    )


def _pairs(votes: pd.DataFrame) -> tuple[int, int]:
    """Return how many pairs of votes on one image are alike, and how many there are."""
    alike, met = (votes.groupby(keys).size() for keys in (["image", "response"], ["image"]))
    return int(alike @ (alike - 1)), int(met @ (met - 1))


def _agreed_spans(votes: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Return the stretches that most of a clip's labellers marked alike.

    With them comes the number of labellers' spans that have no part in any.
    """
    judgments = votes.groupby("image")["observer"].nunique()
    rows: list[list[Any]] = []
    disputed = 0
    for (image, choice), marked in votes.dropna(subset="start").groupby(["image", "response"]):
        starts, ends = marked["start"].to_numpy(), marked["end"].to_numpy()
        used = np.zeros(len(marked), dtype=bool)
        for start, end in pairwise(np.unique([starts, ends])):
            covering = (starts <= start) & (ends >= end)
            if 2 * marked["observer"][covering].nunique() > judgments[image]:
                used |= covering
                if rows and rows[-1][:2] == [image, choice] and rows[-1][3] == start:
                    rows[-1][3] = end
                else:
                    rows.append([image, choice, start, end])
        disputed += int((~used).sum())
    return pd.DataFrame(rows, columns=["image", "label", "start", "end"]), disputed

"""Reading people's votes for `train` and `compare`, and joining them to the labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from limen.errors import InputError
from limen.io import PathLike, source_of
from limen.trials import class_columns, count_column, majority, observer_kind, vote_counts

NOT_PEOPLE = "observers, not people"


@dataclass(frozen=True)
class JoinedVotes:
    """`counts` and `labels` have one row for each image of the labels; `source` is for reports."""

    counts: pd.DataFrame
    labels: NDArray[np.str_]
    source: str
    notes: list[str]


def votes_file(votes: PathLike | None) -> PathLike | None:
    """Return the table of votes, given it or the folder that `annotate` wrote."""
    return Path(votes) / "labels.csv" if votes is not None and Path(votes).is_dir() else votes


def person_is_a_class(
    table: pd.DataFrame, labels: NDArray[np.str_] | None, others: list[str]
) -> bool:
    """Say whether a column `person` holds votes for that class, and not who is shown.

    Votes make up an image's number of voters, so the totals are more even with them than without.
    """
    if "person" not in table or any(name.startswith("share_") for name in table):
        return False
    if labels is not None:
        return "person" in np.char.lower(labels)
    if not table["person"].str.fullmatch(r"[\d.,]*").all():
        return False
    rest = sum(count_column(table, name) for name in class_columns(table, [*others, "person"]))
    return bool(np.std(rest + count_column(table, "person")) < np.std(rest))


def join_votes(
    table: pd.DataFrame,
    images: pd.Series,
    labels: NDArray[np.str_] | None,
    others: list[str],
    seed: int,
) -> JoinedVotes:
    """Return the votes in `table` for `images`. With no `labels`, the majority's are used."""
    counts, is_counted = vote_counts(
        table, spelt=() if labels is None else set(labels.tolist()), others=others
    )
    notes = []
    if unused := int((~counts.index.isin(images)).sum()):
        notes.append(f"Images that have votes but no label, and are not used: {unused:,}.")
    counts = counts.reindex(images, fill_value=0.0)
    if labels is None:
        labels, tied = majority(counts, seed)
        if tied.any():
            notes.append(f"Images whose majority label is a tie, broken at random: {tied.sum():,}.")
    elif lacking := set(labels.tolist()) - {"", *counts}:
        raise InputError(
            f"{source_of(table)}: no column of votes for the label '{min(lacking)}'. "
            f"The classes there are: {', '.join(counts)}."
        )
    voters = counts.sum(axis=1)[labels != ""]
    if not voters.any():
        raise InputError(f"{source_of(table)}: none of the labelled images has a vote.")
    if not voters.all():
        notes.append(f"Images with no votes, whose label counts as one: {(voters == 0).sum():,}.")
    if empty := [name for name in counts if not counts[name].any() and name not in labels]:
        notes.append(f"Classes that got no vote, and are not learned: {', '.join(empty)}.")
    source = Path(source_of(table)).name
    source += f", {voters[voters > 0].mean():.3g} an image" if is_counted else ", as shares"
    if (kind := observer_kind(table)) != "human":
        source += f" ({kind} {NOT_PEOPLE})"
    return JoinedVotes(counts.sort_index(axis=1), labels, source, notes)

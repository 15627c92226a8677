"""Reading each image's human cost, for `train` and `compare`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limen.arrays import Floats
from limen.classify._votes import NOT_PEOPLE
from limen.errors import InputError
from limen.io import PathLike, has_column, numeric_column, source_of
from limen.measure import cost_from_counts
from limen.trials import correct_counts, refuse_rows

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CostOptions:
    """Where the costs come from. `scale` multiplies them; None fits them into 0–1."""

    annotations: PathLike | None
    column: str
    costly: Any
    scale: float | None


def read_costs(
    labels: pd.DataFrame, read: Callable[..., pd.DataFrame], options: CostOptions
) -> tuple[Floats, str | None]:
    """Return a cost for each row of `labels`, and a description of the costs if there are any."""
    separate = options.annotations is not None
    table = labels if options.annotations is None else read(options.annotations)
    is_default = options.column == "cost"
    if options.costly not in ("easy", "hard"):
        raise InputError(f"--costly must be easy or hard, not '{options.costly}'.")
    has_counts = has_column(table, "correct") and has_column(table, "judgments")
    if is_default and has_counts and (options.costly == "hard" or not has_column(table, "cost")):
        values = _costs_from_counts(table, options.costly, may_be_empty=not separate)
        source = f"shrunk {'accuracy' if options.costly == 'easy' else 'error rate'}"
    elif is_default and not separate and not has_column(table, "cost"):
        return np.full(len(labels), np.nan), None
    else:
        values = _checked_column(table, options.column, may_be_empty=not separate)
        source = f"column '{options.column}'"
        if options.costly == "hard":
            raise InputError(
                f"--costly hard needs the columns 'correct' and 'judgments'; {source} is used "
                "as it stands. Leave out --costly, or leave out --cost."
            )
    cost = pd.Series(values, index=table["image"]).reindex(labels["image"]).to_numpy()
    if np.isnan(cost).all():
        raise InputError(f"{source_of(table)}: none of the labelled images has a cost.")
    source += f" in {Path(source_of(table)).name}"
    if separate and (kinds := set(table.get("observer_kind", ())) & {"model", "simulated"}):
        source += f" ({' and '.join(sorted(kinds))} {NOT_PEOPLE})"
    scale, largest = options.scale, np.nanmax(cost)
    if scale is None and largest > 1:
        _log.warning("Costs are divided by the largest, %g. --cost-scale 1 keeps them.", largest)
        return cost / largest, f"{source}, divided by {largest:g}"
    if scale is None:
        return cost, source
    if not 0 < scale < np.inf:
        raise InputError(f"--cost-scale must be a number above 0, not {scale}.")
    return cost * scale, f"{source}, times {scale:g}"


def _costs_from_counts(table: pd.DataFrame, costly: Any, *, may_be_empty: bool) -> Floats:
    for name in ("correct", "judgments"):
        _checked_column(table, name, may_be_empty=may_be_empty)
    correct, judgments = correct_counts(table)
    judged = judgments > 0
    values = np.full(len(table), np.nan)
    if judged.any():
        values[judged] = cost_from_counts(correct[judged], judgments[judged], costly=costly)
    return values


def _checked_column(table: pd.DataFrame, name: str, *, may_be_empty: bool) -> Floats:
    values = numeric_column(table, name)
    refuse_rows(table, values < 0, f"has a negative '{name}'. It must be 0 or more.")
    if not may_be_empty:
        remedy = "Fill it in, or remove the row to leave the image unannotated."
        refuse_rows(table, np.isnan(values), f"has a missing '{name}'. {remedy}")
    return values

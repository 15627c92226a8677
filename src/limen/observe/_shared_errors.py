"""Who errs like whom: error consistency among people, among models, and between the two."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from limen.measure import binned, consistency_of, format_level

ALL = "all"
_FIGURES = ["kappa", "low", "high", "pairs", "too_few"]


@dataclass(frozen=True)
class SharedErrors:
    """Error consistency as two tables.

    `table` has a row for each two kinds of observer, `first` and `second`: over `all` trials, and
    at each `level`. `pairs` has a row for each two single observers, with their `comparison`.
    """

    table: pd.DataFrame
    pairs: pd.DataFrame

    def between(self, first: str, second: str) -> dict[str, Any] | None:
        """Return the figures over all trials, if those two were compared."""
        for row in self.table.to_dict("records"):
            if (row["first"], row["second"], row["level"]) == (first, second, ALL):
                return {name: row[name] for name in _FIGURES}
        return None


def comparison_name(first: str, second: str) -> str:
    """Return what two kinds of observer are called together."""
    return f"{first}, with each other" if first == second else f"{first} with {second}"


def shared_errors(
    people: pd.DataFrame | None,
    crowd: str | None,
    models: Mapping[str, pd.DataFrame],
    conditions: Sequence[str],
    seed: int,
) -> SharedErrors:
    """Compare the scored trials of people, who are called `crowd`, and of each model."""
    groups, compared = dict(models), list(combinations(models, 2))
    if people is not None and crowd is not None:
        groups[crowd] = people
        among = [(crowd, crowd)] if people["observer"].nunique() > 1 else []
        compared = [*among, *((name, crowd) for name in models), *compared]
    pooled = pd.concat(groups)
    parts = [(ALL, pooled)]
    if conditions:
        by_level = pooled.groupby(binned(pooled[conditions[0]]).to_numpy())
        parts += [(format_level(level), part) for level, part in by_level]
    rows, pairs = [], [pd.DataFrame(columns=["comparison"])]
    for first, second in compared:
        for place, (level, part) in enumerate(parts):
            kinds = part.index.get_level_values(0)
            sides = [part[kinds == name] for name in dict.fromkeys([first, second])]
            if all(len(side) for side in sides):
                found = consistency_of(*sides, conditions=conditions, seed=seed)
                rows.append({"first": first, "second": second, "level": level, **found.figures})
                if place == 0 and found.pairs:
                    pairs.append(found.table.assign(comparison=comparison_name(first, second)))
    table = pd.DataFrame(rows, columns=["first", "second", "level", *_FIGURES])
    return SharedErrors(table, pd.concat(pairs, ignore_index=True))

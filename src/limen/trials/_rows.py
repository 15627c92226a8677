"""Taking rows out of a table, each with its cause, and the rows that a table itself marks."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

import pandas as pd

from limen.errors import InputError
from limen.io import class_column, name_key

_YES = r"yes|y|true|1(\.0+)?"
# A column's name, the cells in it that mark a row, and the cause. None is the cell's own word.
_MARKS = (
    (r"(.*[:._]|assignment)?status", "rejected|returned|timed-out|screened.out|excluded", None),
    (r"(is_?)?rejected", _YES, "rejected"),
    (r"(is_?)?excluded?", _YES, "excluded"),
    (r"(is_?)?practi[cs]e(_?(trial|block))?", _YES, "practice"),
    (
        r"(block|trial|exp)_?(type|name|part|stage|phase)|block|part|stage|task|display|running",
        r"prac(ti[cs]e.*|list|block)?",
        "practice",
    ),
)


class KeptRows:
    """A table that rows are taken from only with a cause."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table, self.set_aside = table, Counter[str](table.attrs["set_aside"])

    def keep(self, kept: pd.Series, cause: str) -> None:
        kept = kept[self.table.index]
        if lost := int((~kept).sum()):
            self.table = self.table[kept]
            self.set_aside[cause] += lost
        if self.table.empty:
            causes = "; ".join(f"{cause}: {count:,}" for cause, count in self.set_aside.items())
            raise InputError(
                f"{self.table.attrs['source']}: no row is an answer ({causes}). "
                "Check --image and --where."
            )

    def keep_where(self, where: Mapping[str, str]) -> None:
        for column, value in where.items():
            cells = class_column(self.table, column, identifiers=True)
            wanted = re.sub(r"^(-?\d+)\.0+$", r"\1", value).casefold()
            kept = pd.Series(cells, self.table.index, str).str.casefold() == wanted
            self.keep(kept, f"{column} is not {value}")

    def keep_unmarked(self, in_use: Collection[str] = ()) -> None:
        """Set aside practice and rejected work. A column that the user named marks nothing."""
        spared = set(map(name_key, in_use))
        for column in self.table:
            for name, marking, cause in _MARKS:
                if name_key(column) not in spared and re.fullmatch(name, name_key(column)):
                    cells = self.table[column].str.lower()
                    for cell in cells.unique():
                        if re.fullmatch(marking, cell):
                            self.keep(cells != cell, cause or cell)

"""The labelled images that a filter is fitted and audited on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from limen.audit import Subjects, make_subjects, number_people
from limen.errors import InputError
from limen.filters import Label
from limen.io import (
    PathLike,
    class_column,
    find_column,
    name_rows,
    numeric_column,
    read_labels,
    use_only,
)

_log = logging.getLogger(__name__)

MAX_SAMPLE_IMAGES = 16_000
MAX_SAMPLE_VALUES = MAX_SAMPLE_IMAGES * 64 * 64
_MIN_PER_PERSON = 8
_MAX_CODED_CLASSES = 12


def names_of(names: str | Sequence[str]) -> tuple[str, ...]:
    """Return one name, or several, as a tuple without repeats."""
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


@dataclass(frozen=True)
class Task:
    """The columns that the user named."""

    keep: tuple[str, ...]
    hide: tuple[str, ...]
    person: str | None = None
    categorical: tuple[str, ...] = ()

    @property
    def hides_identity(self) -> bool:
        return self.person is not None and self.person.casefold() in map(str.casefold, self.hide)

    @classmethod
    def of(
        cls,
        keep: str | Sequence[str],
        hide: str | Sequence[str],
        person: str | None,
        categorical: str | Sequence[str] = (),
    ) -> "Task":
        kept, hidden, coded = map(names_of, (keep, hide, categorical))
        if not hidden:
            raise InputError("Name at least one column to --hide.")
        return cls(kept, hidden, person, coded)


@dataclass(frozen=True)
class Labelled:
    """Rows of a labels table: where each picture is (`places`), and what it shows."""

    places: pd.DataFrame
    keep: pd.DataFrame
    hide: pd.DataFrame
    person: pd.Series | None
    path: str

    @property
    def hides_identity(self) -> bool:
        return self.person is not None and self.person.name in self.hide

    def people(self) -> dict[str, str]:
        """Return who each file shows, where that is known."""
        return (
            {} if self.person is None else dict(zip(self.places["image"], self.person, strict=True))
        )

    def table(self) -> pd.DataFrame:
        """Return the rows as text, for a project's records. Labels' columns start with a dot."""
        labels = pd.concat([self.keep, self.hide], axis=1).add_prefix(".")
        who = "" if self.person is None else self.person
        table = pd.concat([self.places, labels], axis=1).assign(person=who)
        return table.astype(object).where(table.notna(), "").astype(str)

    @classmethod
    def of_table(cls, table: pd.DataFrame, task: Task, path: str) -> "Labelled":
        """Read what `table` returned, for one batch or several."""
        named = {name: f".{name}" for name in (*task.keep, *task.hide)}
        identity = [n for n in task.hide if task.person and n.casefold() == task.person.casefold()]
        named |= dict.fromkeys(identity, "person")
        table = table.reindex(columns=list({*table, *named.values(), "person"}), fill_value="")
        kept, hidden = ({named[name]: name for name in side} for side in (task.keep, task.hide))
        coded = {f".{name}" for name in task.categorical}
        return _typed(table, kept, hidden, "person" if task.person else None, coded, task, path)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Labelled":
        """Return the rows at these positions, which may repeat."""
        places, keep, hide = (
            table.iloc[rows].reset_index(drop=True) for table in (self.places, self.keep, self.hide)
        )
        person = None if self.person is None else self.person.iloc[rows].reset_index(drop=True)
        return Labelled(places, keep, hide, person, self.path)

    def without(self, images: Sequence[str]) -> "Labelled":
        return self.take(np.flatnonzero(~self.places["image"].isin(images)))

    def subjects(self, seed: int) -> Subjects:
        try:
            return make_subjects(
                self.keep, self.hide, person=self.person, sources=self.places["image"], seed=seed
            )
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error

    def at_most(self, n_values: int, seed: int) -> "Labelled":
        """Draw whole people until images of `n_values` fill the memory budget.

        People with the scarcest label are drawn first, so that few labels are not lost among many.
        """
        limit = min(MAX_SAMPLE_IMAGES, MAX_SAMPLE_VALUES // n_values)
        files = self.places["image"]
        people, rng = (
            number_people(self.person, pd.factorize(files)[0]),
            np.random.default_rng(seed),
        )
        rows = rng.permutation(len(people))
        # Taking each person's images in turn keeps as many people as the budget allows.
        turn = pd.Series(rows).groupby(people[rows]).cumcount().to_numpy()
        deepest = max(_MIN_PER_PERSON, np.sort(turn)[min(limit, len(turn)) - 1] + 1)
        rows = rows[turn < deepest]
        order = rng.random(people.max() + 1)
        scarcest = min(
            (Label.of(c).known for t in (self.keep, self.hide) for _, c in t.items()), key=np.sum
        )
        if scarcest.sum() <= limit // 2:
            order[people[scarcest]] -= 1
        return self.take(np.sort(rows[np.argsort(order[people[rows]], kind="stable")][:limit]))


def read_labelled(path: PathLike, names: Sequence[str], task: Task) -> Labelled:
    """Read the rows that have any of the task's labels, with each column as numbers or classes."""
    table = read_labels(path, names, within=("start_s", "end_s"))
    kept, hidden = ({find_column(table, n): n for n in side} for side in (task.keep, task.hide))
    for column in kept.keys() & hidden.keys():
        raise InputError(f"'{kept[column]}' cannot be both kept and hidden.")
    who = None if task.person is None else find_column(table, task.person)
    if who in kept:
        raise InputError(f"'{task.person}' says who is shown, so it cannot be a kept label.")
    coded = {find_column(table, name) for name in task.categorical}
    labelled = _typed(table, kept, hidden, who, coded, task, str(path))
    places, person = labelled.places, labelled.person
    labels = pd.concat([labelled.keep, labelled.hide], axis=1)
    rows = np.flatnonzero((labels.notna() & (labels != "")).any(axis=1))
    if not len(rows):
        raise InputError(f"{path}: the columns {', '.join(labels)} are empty for every image.")
    use_only(path, len(rows), "no label")
    name_rows(path, places["image"].iloc[rows])
    if person is not None and (nameless := int((person.iloc[rows] == "").sum())):
        _log.warning("%d labelled images have no '%s'. Each counts as a new person.", nameless, who)
    return labelled.take(rows)


def _typed(
    table: pd.DataFrame,
    kept: dict[str, str],
    hidden: dict[str, str],
    who: str | None,
    coded: set[str],
    task: Task,
    path: str,
) -> Labelled:
    """Read a table's cells. `kept` and `hidden` map its columns to the labels' names."""

    def typed(column: str) -> np.ndarray:
        if column == who or column in coded:
            return class_column(table, column, identifiers=True)
        return _numbers_or_classes(table, column)

    keep, hide = (
        pd.DataFrame(
            {name: typed(column) for column, name in side.items()}, index=range(len(table))
        )
        for side in (kept, hidden)
    )
    person = None if who is None else pd.Series(typed(who), name=hidden.get(who, task.person))
    places = pd.DataFrame({"image": table["image"].to_numpy()})
    for column in ("start_s", "end_s"):
        places[column] = numeric_column(table, column) if column in table else np.nan
    return Labelled(places, keep, hide, person, path)


def _numbers_or_classes(table: pd.DataFrame, column: str) -> np.ndarray:
    """Read fractions, or many different whole numbers, as a quantity, and the rest as classes."""
    cells = table[column][table[column] != ""]
    looks_numeric = cells.str.fullmatch(r"[-+−]?[\d.,' ]+(?:[eE][-+]?\d+)?")
    distinct = cells[looks_numeric].nunique()
    fractional = cells[looks_numeric].str.contains(r"[.,]\d*[1-9]").any()
    if looks_numeric.mean() < 0.5 or distinct <= (2 if fractional else _MAX_CODED_CLASSES):
        return class_column(table, column)
    if not fractional:
        _log.warning(
            "'%s' is read as a quantity. If its numbers are codes, add --categorical %s; if they "
            "say who is shown, add --person %s.",
            *[column] * 3,
        )
    return numeric_column(table, column)

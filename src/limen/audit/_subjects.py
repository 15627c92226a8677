"""Checking that the labels are of the right kind to audit."""

from typing import Any

import numpy as np
import pandas as pd

from limen.arrays import Rows
from limen.audit._views import Subjects
from limen.errors import InputError
from limen.filters import Label

MAX_CLASSES = 50
# Among this many people, a class of fewer than three is more likely a slip than a class.
_SEVERAL_PEOPLE, MIN_PER_CLASS = 18, 3


def make_subjects(
    keep: pd.DataFrame,
    hide: pd.DataFrame,
    *,
    person: pd.Series | None = None,
    sources: Any = None,
    seed: int = 0,
) -> Subjects:
    """Validate the labels. A hidden column with `person`'s name means "hide identity".

    `sources` names each image's file, where several frames come from one.
    """
    for name in keep:
        if name in hide:
            raise InputError(f"'{name}' cannot be both kept and hidden.")
    if hide.columns.empty:
        raise InputError("Name at least one label to hide.")
    files = np.arange(len(hide)) if sources is None else pd.factorize(np.asarray(sources))[0]
    people = number_people(person, files)
    identity = str(person.name) if person is not None and person.name in hide else None
    kept = [Label.of(keep[name]) for name in keep]
    hidden = [Label.of(hide[name].astype(str) if name == identity else hide[name]) for name in hide]
    subjects = Subjects(kept, hidden, people, files, identity, seed)
    for label in (*kept, *hidden):
        if label.name != identity:
            _check_attribute(label, people, may_name=person is None and label.name in hide)
    return subjects


def number_people(person: pd.Series | None, files: Rows) -> Rows:
    """Number the people from 0. A file with no name given shows a person of its own."""
    named = np.full(len(files), np.nan) if person is None else Label.of(person.astype(str)).values
    return np.asarray(pd.factorize(np.where(np.isnan(named), -1 - files, named))[0])


def _check_attribute(label: Label, people: Rows, *, may_name: bool) -> None:
    values, who = label.values[label.known], people[label.known]
    distinct = np.unique(values)
    if not len(distinct):
        raise InputError(f"'{label.name}' is empty for every image.")
    if len(distinct) == 1:
        only = label.classes[int(distinct[0])] if label.classes else distinct[0]
        raise InputError(f"'{label.name}' has one class only ('{only}'). Two or more are needed.")
    # Names are many, or else have few images each.
    looks_like_names = may_name and len(distinct) > max(2, min(MAX_CLASSES, len(values) / 8))
    if_names = f" If it says who is shown, add --person {label.name}." if looks_like_names else ""
    if len(label.classes) > MAX_CLASSES:
        raise InputError(
            f"'{label.name}' has {len(label.classes)} classes, and the limit is {MAX_CLASSES}."
            + (if_names or " Merge some of them.")
        )
    if not label.classes or len(np.unique(who)) < _SEVERAL_PEOPLE:
        return
    for index, count in pd.Series(who).groupby(values).nunique().items():
        if count < MIN_PER_CLASS:
            raise InputError(
                f"Too few images: class '{label.classes[int(index)]}' of '{label.name}' has "
                f"{count} (images or people), and each class needs {MIN_PER_CLASS}."
                + (if_names or " Label more of that class, or correct or empty those cells.")
            )

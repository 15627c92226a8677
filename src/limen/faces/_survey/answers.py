"""Reading the table in which the user says who the unclear faces are."""

from collections.abc import Collection, Sequence

import numpy as np

from limen.errors import InputError
from limen.faces._survey.filing import NOBODY
from limen.faces._survey.whose import Answer
from limen.io import PathLike, match_images, numeric_column, read_table, with_spellings

ANSWER_COLUMNS = ("image", "start_s", "face_x", "face_y", "person")


def read_answers(path: PathLike, names: Sequence[str], people: Collection[str]) -> list[Answer]:
    """Return the rows that name someone, about files among `names`. They must be of `people`."""
    table = with_spellings(read_table(path, required=["image"]), ANSWER_COLUMNS)
    if lacking := [name for name in ANSWER_COLUMNS[2:] if name not in table]:
        raise InputError(f"{path}: no column named '{lacking[0]}'.")
    table = table[table["person"].str.strip() != ""]
    starts = numeric_column(table, "start_s") if "start_s" in table else np.zeros(len(table))
    xs, ys = numeric_column(table, "face_x"), numeric_column(table, "face_y")
    known = {_folded(person): person for person in (*people, NOBODY)}
    rows = table.index, match_images(table["image"], names), np.nan_to_num(starts), xs, ys
    answers = []
    for (line, image, start_s, x, y), typed in zip(
        zip(*rows, strict=True), table["person"], strict=True
    ):
        person = typed if typed in people else known.get(_folded(typed))
        if person is None:
            raise InputError(
                f"{path}, line {line}: there is no person '{typed}'. Write one of the people's "
                f"names, such as '{min(people, default='')}', or '{NOBODY}'."
            )
        if np.isnan(x + y):
            raise InputError(f"{path}, line {line}: face_x and face_y must both be given.")
        if image is not None:
            answers.append(Answer(image, start_s, x, y, person))
    return answers


def _folded(name: str) -> str:
    """Forgive case and spaces, and the zeros that a spreadsheet strips from `007`."""
    return name.strip().casefold().lstrip("0")

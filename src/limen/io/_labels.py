"""Joining a table's rows to the images that they name."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

import pandas as pd

from limen.errors import InputError
from limen.io._accounts import name_rows, use_only
from limen.io._files import PathLike
from limen.io._tables import read_table, with_spellings


def _folded(name: str) -> str:
    spaced = re.sub(r"\s", " ", unicodedata.normalize("NFC", name))
    return posixpath.normpath(spaced.replace("\\", "/")).casefold()


def _stem(name: str) -> str:
    stem, suffix = posixpath.splitext(_folded(name))
    return stem if suffix[1:2].isalpha() else stem + suffix


def match_images(cells: Iterable[str], names: Sequence[str]) -> list[str | None]:
    """Return the name that each cell means, or None.

    An exact name wins. Failing that, letter case, backslashes and the way that accents are
    encoded are ignored, and then the extension. A cell that fits several names is refused.
    """
    exact = set(names)
    by_folded, by_stem = defaultdict(list), defaultdict(list)
    for name in exact:
        by_folded[_folded(name)].append(name)
        by_stem[_stem(name)].append(name)

    def match(cell: str) -> str | None:
        if cell in exact:
            return cell
        fits = (
            by_folded.get(_folded(cell)) or by_stem.get(_folded(cell)) or by_stem.get(_stem(cell))
        )
        if fits and len(fits) > 1:
            raise InputError(
                f"'{cell}' could mean {' or '.join(sorted(fits))}. Give the full name."
            )
        return fits[0] if fits else None

    return [match(cell) for cell in cells]


def read_labels(
    path: PathLike,
    names: Sequence[str],
    *,
    required: Sequence[str] = (),
    within: Sequence[str] = (),
    skip_unmatched: bool = False,
) -> pd.DataFrame:
    """Return a labels table whose `image` column holds members of `names`, in their order.

    Parameters
    ----------
    path : path-like
        A table with an `image` column. An image may have no row.
    names : sequence of str
        The images, such as `list_images` gives.
    required : sequence of str
        Further columns that it must have.
    within : sequence of str
        An image may have several rows only if they differ in those of these columns that are there.
    skip_unmatched : bool
        Set aside a row that names no image, which is otherwise refused.

    Returns
    -------
    DataFrame of str, shape (n_rows, n_columns)
        Indexed by line number.

    Examples
    --------
    >>> from limen.io import list_images
    >>> labels = read_labels("demo/faces/labels.csv", list_images("demo/faces/images"))
    >>> labels["image"].iloc[0]
    '000_neutral.png'
    """
    table = with_spellings(read_table(path, required=["image", *required]), within)
    try:
        matched = pd.Series(match_images(table["image"], names), index=table.index, dtype=str)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    lost = table["image"][matched.isna()]
    if len(lost) and (not skip_unmatched or len(lost) == len(table)):
        raise InputError(
            f"{path}, line {lost.index[0]}: no image named '{lost.iloc[0]}' "
            f"({len(lost)} of {len(table)} rows name a missing file). "
            f"Names are relative to the image folder, such as '{names[0]}'."
        )
    table = table.assign(image=matched)[matched.notna()]
    use_only(path, len(table), "no such image")
    table = table.drop_duplicates()
    use_only(path, len(table), "the same as an earlier row")
    name_rows(path, table["image"])
    unit = ["image", *(column for column in within if column in table)]
    repeated = table[table.duplicated(unit, keep=False)].sort_values(unit, kind="stable")
    if len(repeated):
        raise InputError(
            f"{path}, lines {repeated.index[0]} and {repeated.index[1]}: "
            f"'{repeated['image'].iloc[0]}' has two rows that disagree."
        )
    position = {name: index for index, name in enumerate(names)}
    return table.sort_values("image", key=lambda images: images.map(position), kind="stable")

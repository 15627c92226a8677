"""Data frames and arrays as a workflow's input, and a place for output that nobody named.

What is in memory goes through a temporary file, so it gets every check that a file gets.
"""

import atexit
import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import PathLike, to_pixels, write_image, write_table

#: A file, or a data frame, a series or an array in its place.
Table: TypeAlias = PathLike | pd.DataFrame | pd.Series | np.ndarray | list[Any]
#: A folder or a file, pictures as arrays, or features as an array or a data frame.
Images: TypeAlias = PathLike | pd.DataFrame | np.ndarray | list[np.ndarray]


class Held(os.PathLike[str]):
    """A temporary path, which lasts as long as this object and is named after its argument."""

    def __init__(self, argument: str, suffix: str, names: Sequence[str] = ()) -> None:
        folder = tempfile.mkdtemp(prefix="limen-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path, self.names = Path(folder, argument + suffix), list(names)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.path.stem


def output(out: PathLike | None, name: str) -> Path:
    """Return `out`, or else a private place that lasts until Python ends."""
    if out is not None:
        return Path(out)
    folder = tempfile.mkdtemp(prefix="limen-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder, name)


def hold_images(images: Images) -> PathLike:
    """Return a path to the images or features. Those with no names are numbered from 0."""
    if isinstance(images, str | os.PathLike):
        return images
    if not len(images):
        raise InputError("images: there are none.")
    if isinstance(images, pd.DataFrame):
        return _hold_features(_with_names(images))
    if np.ndim(images[0]) < 2:
        rows = np.asarray(images)
        held = Held("images", ".npz", [str(number) for number in range(len(rows))])
        np.savez(held.path, features=rows, image=held.names)
        return held
    pictures = [np.asarray(picture) for picture in images]
    if all(each.dtype.kind in "fb" and each.max(initial=0) <= 1 for each in pictures):
        raise InputError("images: pixels run from 0 to 255, and none is above 1. Multiply by 255.")
    held = Held("images", "", [f"{number}.png" for number in range(len(pictures))])
    held.path.mkdir()
    for number, picture in enumerate(pictures):
        if picture.ndim < 2 or picture.shape[2:] not in ((), (3,)) or not picture.size:
            raise InputError(
                f"images: number {number} has shape {picture.shape}, and a picture has "
                "(height, width) or (height, width, 3)."
            )
        if picture.dtype.kind not in "fiu" or not ((picture > -0.5) & (picture < 255.5)).all():
            raise InputError(f"images: number {number} has pixels that are not from 0 to 255.")
        write_image(held.path / held.names[number], to_pixels(picture.astype(np.float32)))
    return held


def _hold_features(table: pd.DataFrame) -> Held:
    names = table["image"] if "image" in table else range(len(table))
    table = table.drop(columns="image", errors="ignore")
    if words := list(table.select_dtypes(exclude=["number", "bool"])):
        raise InputError(f"images: features are numbers, and the column '{words[0]}' is not.")
    held = Held("images", ".npz", [str(name) for name in names])
    columns = [str(name).lower() for name in table]
    np.savez(held.path, features=table.to_numpy(float), image=held.names, columns=columns)
    return held


def hold_table(table: Table, argument: str) -> PathLike:
    """Return a path to the table."""
    if isinstance(table, str | os.PathLike):
        return table
    frame = _with_names(pd.DataFrame(table))
    if frame.empty:
        raise InputError(f"{argument}: the table has no rows.")
    held = Held(argument, ".csv")
    write_table(held, frame.rename(columns=str).convert_dtypes())
    return held


def hold_about(
    images: PathLike, table: Table | None, argument: str, column: str = ""
) -> PathLike | None:
    """Return a path to a table about the images, if there is one. A lone column is `column`.

    Rows with no `image`, as a column or as the index, are those of `images` in their order.
    """
    if table is None or isinstance(table, str | os.PathLike):
        return table
    frame = pd.DataFrame(table)
    if np.ndim(table) == 1:
        frame = frame.set_axis([column], axis=1)
    frame = _with_names(frame)
    if "image" not in (str(name).strip().lower() for name in frame):
        if not isinstance(images, Held):
            raise InputError(f"{argument}: add a column 'image', which names each row's image.")
        if len(frame) != len(images.names):
            raise InputError(f"{argument}: {len(frame):,} rows, for {len(images.names):,} images.")
        frame = frame.assign(image=images.names)
    return hold_table(frame, argument)


def _with_names(table: pd.DataFrame) -> pd.DataFrame:
    """Make columns of an index that has a name. One of words, with no name, names the images."""
    if named := [name for name in table.index.names if name is not None and name not in table]:
        return table.reset_index(named)
    if "image" not in table and pd.api.types.is_string_dtype(table.index):
        return table.reset_index(names="image")
    return table

"""Names for parts of a file, so that each row of a training set has one of its own.

A stretch of video is `drive.mp4#t=10,12.5`, as in a web address, and one face of a photo is
`group.jpg#xy=120,80`, by its centre. Older keys give its number: `group.jpg#face=2`.
"""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    PathLike,
    is_video,
    list_files,
    list_images,
    numeric_column,
    read_labels,
    read_table,
    use_only,
    with_spellings,
)
from limen.trials import refuse_rows

TIMES = ("start_s", "end_s")
CENTRE = ("face_x", "face_y")
_VOTED = " For one label from several labellers, run limen annotate before limen label map."
_PART = re.compile(
    r"(.*)#(?=.)(?:t=([\d.]+),([\d.]+|inf)&?)?(?:face=(\d+)|xy=(-?\d+),(-?\d+))?", re.S
)


class Place(NamedTuple):
    """A file, or a part of one. A face is known by its `centre`, or by the finder's order."""

    file: str
    start_s: float = 0.0
    end_s: float = math.inf
    face: int | None = None
    centre: tuple[int, int] | None = None

    @classmethod
    def parse(cls, name: str) -> "Place":
        if (part := _PART.fullmatch(name)) is None:
            return cls(name)
        file, start, end, face, x, y = part.groups()
        span = (float(start), float(end)) if start else (0.0, math.inf)
        return cls(file, *span, int(face) if face else None, (int(x), int(y)) if x else None)

    @property
    def span(self) -> tuple[float, float]:
        return self.start_s, self.end_s

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s

    def __str__(self) -> str:
        parts = []
        if self.span != (0, math.inf):
            start, end = (f"{time:.6f}".rstrip("0").rstrip(".") for time in self.span)
            parts.append(f"t={start},{end}")
        if self.centre is not None:
            parts.append("xy={},{}".format(*self.centre))
        elif self.face is not None:
            parts.append(f"face={self.face}")
        return f"{self.file}#{'&'.join(parts)}" if parts else self.file


def is_clip(name: str) -> bool:
    """Tell whether a name is that of a video, or of a stretch of one."""
    return is_video(Place.parse(name).file)


def list_media(path: PathLike, *, videos: bool) -> tuple[Path, list[str]]:
    """Return a folder and its photos, or one file and its folder.

    Videos are listed if they are asked for, or if there is no photo.
    """
    source = Path(path)
    if source.is_file():
        return source.parent, [source.name]
    names = list_files(source, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    photos = [name for name in names if not is_video(name)]
    if names and (videos or not photos):
        return source, names
    use_only(source, photos, "videos")
    return source, photos or list_images(source)  # Which explains an empty folder.


def is_media(path: PathLike) -> bool:
    """Tell a folder, photo or video from a file of features."""
    is_such_a_file = Path(path).suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES
    return Path(path).is_dir() or (is_such_a_file and Path(path).is_file())


def is_about_videos(path: PathLike) -> bool:
    """Tell whether a table has times, or names a video."""
    table = with_spellings(read_table(path, required=["image"]), TIMES)
    return TIMES[0] in table or any(map(is_video, table["image"]))


def read_places(
    path: PathLike, names: Sequence[str], required: Sequence[str] = (), *, faces: bool = False
) -> pd.DataFrame:
    """Like `read_labels`, but `image` names the stretch that each row is about.

    With `faces`, the columns `CENTRE`, or else numbers from 1 in `face`, say which face is meant.
    """
    # A question about a whole clip and a span that fills it give two rows, which `_merged` joins.
    within = [*TIMES, *CENTRE, "face", "observer"]
    if any(map(is_video, names)):
        columns = with_spellings(read_table(path, required=["image"]), within)
        within = [name for name in columns if name != "image"]
    table = read_labels(path, names, required=required, within=within)
    videos = table["image"].map(is_video).to_numpy(bool)
    start, end = np.zeros(len(table)), np.full(len(table), math.inf)
    if videos.any() and {*TIMES} & {*table}:
        given = [numeric_column(table, name) for name in TIMES]
        start, end = np.where(videos & ~np.isnan(given), given, [start, end])
        refuse_rows(table, ~((start >= 0) & (end > start)), "needs 0 ≤ start_s < end_s.")
    numbers: list[int | None] = [None] * len(table)
    is_numbered = faces and "face" in table and "face" not in map(str.lower, required)
    if is_numbered and table["face"].str.fullmatch(r"([1-9]\d{0,3}(\.0)?)?").all():
        cells = table["face"].mask(videos, "")
        numbers = [int(float(cell)) if cell else None for cell in cells]
    centres: list[tuple[int, int] | None] = [None] * len(table)
    if faces and {*CENTRE} <= {*table}:
        points = np.column_stack([numeric_column(table, name) for name in CENTRE])
        centres = [(round(x), round(y)) if math.isfinite(x + y) else None for x, y in points]
    places = map(str, map(Place, table["image"], start, end, numbers, centres))
    hint = ""
    if "face" in table and not faces:
        hint = " To tell a photo's faces apart, add --find-faces."
    return _merged(table.assign(image=list(places)), path, hint)


def _merged(table: pd.DataFrame, path: PathLike, hint: str) -> pd.DataFrame:
    """Join rows about one stretch of video, if each fills only cells that the others leave."""
    for name, rows in table[table["image"].duplicated(keep=False)].groupby("image"):
        filled = rows.mask(rows == "")
        cells = filled.drop(columns=list(TIMES), errors="ignore")
        if not is_clip(str(name)) or cells.nunique().max() > 1:
            advice = _VOTED if "observer" in table else hint
            raise InputError(
                f"{path}, lines {rows.index[0]} and {rows.index[1]}: "
                f"'{name}' has two rows that disagree.{advice}"
            )
        table.loc[rows.index[0]] = filled.bfill().iloc[0].fillna("")
    return table.drop_duplicates("image")

"""The private page of faces that are not clearly anyone's, and the table that says who they are."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import pandas as pd

from limen.errors import InputError
from limen.faces import ANSWER_COLUMNS, NOBODY, UNCLEAR, read_answers
from limen.io import is_video, read_frames, read_image, read_table, resize, write_table
from limen.parallel import parallel_map
from limen.protect._sources import Sources
from limen.report import image_uri, render_page

WHO_TABLE, WHO_PAGE = "who.csv", "who.html"

_SIDE, _MOST_PICTURES, _MOST_TIMES = 320, 300, 6
_YELLOW = (255, 200, 0)


def with_answers(sources: Sources, folder: Path, people: Mapping[str, str]) -> Sources:
    """Return sources that go by the table in `folder`, if any. `people` says whose each file is."""
    if not (folder / WHO_TABLE).exists():
        return sources
    answers = read_answers(folder / WHO_TABLE, list(people), {*people.values()} - {""})
    return replace(sources, answers=answers)


def write_who(
    folder: Path, stage: Path, sources: Sources, left_out: pd.DataFrame, jobs: int | None = None
) -> int:
    """Write the table and the page into `stage`, and return how many faces are unclear.

    The faces are those of `left_out`, a table of `LeftOut` rows. What the user has answered in
    `folder` is kept. With no face and no answer, nothing is written.
    """
    rows = left_out.reindex(
        columns=["image", "cause", "face", "start_s", "end_s", "face_x", "face_y"]
    )
    unclear = rows[rows["cause"] == UNCLEAR].apply(_as_numbers)
    faces = [_face(own) for _, own in unclear.groupby(["image", "face"])]
    faces.sort(key=lambda face: -face["seconds"])
    table = pd.DataFrame(faces, columns=list(ANSWER_COLUMNS), dtype=object)
    if (folder / WHO_TABLE).exists():
        earlier = read_table(folder / WHO_TABLE, required=["image", "person"])
        table = pd.concat([table, earlier[earlier["person"] != ""].reindex(columns=table.columns)])
    if len(table):
        table.insert(0, "number", range(1, len(table) + 1))
        write_table(stage / WHO_TABLE, table)
        shown = faces[:_MOST_PICTURES]
        pictures = parallel_map(partial(_picture, sources), shown, jobs=jobs, threads=True)
        page = render_page(
            "limen.protect",
            WHO_PAGE,
            faces=list(zip(shown, pictures, strict=True)),
            count=len(faces),
            table=WHO_TABLE,
            nobody=NOBODY,
        )
        (stage / WHO_PAGE).write_text(page, encoding="utf-8", errors="backslashreplace")
    return len(faces)


def _as_numbers(column: pd.Series) -> pd.Series:
    return column if column.name in ("image", "cause") else pd.to_numeric(column, errors="coerce")


def _face(rows: pd.DataFrame) -> dict[str, Any]:
    """Describe a face from the spans in which it is seen. The longest one stands for it."""
    seconds = (rows["end_s"] - rows["start_s"]).fillna(0)
    longest = rows.iloc[int(seconds.argmax())]
    spans = rows[["start_s", "end_s"]].dropna().to_numpy()
    times = [f"{_clock(start)} to {_clock(end)}" for start, end in spans]
    return {
        "image": longest["image"],
        "start_s": longest["start_s"],
        "face_x": int(longest["face_x"]),
        "face_y": int(longest["face_y"]),
        "person": "",
        "seconds": seconds.sum(),
        "times": times[:_MOST_TIMES],
        "more": len(times[_MOST_TIMES:]),
    }


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def _picture(sources: Sources, face: Mapping[str, Any]) -> str | None:
    """Return the whole picture, small, with a ring on the face. None if the original is gone."""
    path = sources.path(face["image"])
    try:
        if is_video(face["image"]):
            whole = next(read_frames(path, start_s=face["start_s"] - 1e-4)).pixels(colour=True)
        else:
            whole = read_image(path, mode="colour")
    except (InputError, StopIteration):
        return None
    scale = _SIDE / max(whole.shape[:2])
    height, width = (max(1, round(side * scale)) for side in whole.shape[:2])
    small = resize(whole, (height, width)).copy()
    centre = round(face["face_x"] * scale), round(face["face_y"] * scale)
    for colour, thickness in ((0, 0, 0), 4), (_YELLOW, 2):
        cv2.circle(small, centre, _SIDE // 12, colour, thickness, cv2.LINE_AA)
    return image_uri(small)

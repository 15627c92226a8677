"""A study's table of stimuli, `stimuli.csv`."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from limen.errors import InputError
from limen.io import class_column, read_table

OWN_COLUMNS = ("image", "file", "truth", "role")
# The part that a row plays, by each of its accepted spellings.
ROLES = {
    "": "main",
    "main": "main",
    "probe": "main",
    "practice": "practice",
    "catch": "catch",
    "control": "catch",
    "gallery": "gallery",
    "example": "example",
}
_STORED_NAME = re.compile(r"[\w-]+\.(png|mp4)")


@dataclass(frozen=True)
class Stimulus:
    """One image or clip. `image` is the researcher's name for it, and `file` the stored copy's."""

    image: str
    file: str
    truth: str
    role: str
    conditions: Mapping[str, str]

    @property
    def media_type(self) -> str:
        return "video/mp4" if self.is_clip else "image/png"

    @property
    def is_clip(self) -> bool:
        return self.file.endswith(".mp4")


def read_stimuli(path: Path, withdrawn: Container[str] = ()) -> list[Stimulus]:
    """Read the table, and check that each row names a file of the study's own."""
    table = read_table(path, required=["image", "file"])
    for line, name in table["file"].items():
        is_there = name in withdrawn or (path.parent / "stimuli" / name).is_file()
        if not (_STORED_NAME.fullmatch(name) and is_there):
            raise InputError(
                f"{path}, line {line}: '{name}' is no PNG or MP4 file in the stimuli folder."
            )
    return stimuli_of(table, source=str(path))


def stimuli_of(table: pd.DataFrame, *, source: str) -> list[Stimulus]:
    """Turn rows of text into stimuli, in the order of their stored files."""
    blank = [""] * len(table)
    truths = class_column(table, "truth", identifiers=True) if "truth" in table else blank
    roles = table["role"].str.casefold() if "role" in table else blank
    conditions = [column for column in table if column not in OWN_COLUMNS]
    stimuli: dict[str, Stimulus] = {}
    for line, row, truth, role in zip(
        table.index, table.to_dict("records"), truths, roles, strict=True
    ):
        if role not in ROLES:
            raise InputError(
                f"{source}, line {line}: '{role}' is not a role. "
                "Use main, practice, catch, control, gallery or example, or rename the column."
            )
        if not row["image"] or row["image"] in stimuli:
            raise InputError(f"{source}, line {line}: the image's name is empty or repeated.")
        stimuli[row["image"]] = Stimulus(
            row["image"],
            row["file"],
            str(truth),
            ROLES[role],
            {column: row[column] for column in conditions},
        )
    return sorted(stimuli.values(), key=lambda stimulus: (stimulus.file, stimulus.image))

"""A sample's folder: its record, its table and its page."""

import secrets
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from limen.errors import InputError
from limen.io import (
    PathLike,
    class_column,
    list_files,
    make_private,
    match_images,
    numeric_column,
    read_table,
    staged_file,
    write_table,
    write_whole,
)
from limen.protect import PERSON, read_record, write_record
from limen.report import render_page
from limen.study import SERVING_FOLDER
from limen.trials import NONE, Question

SAMPLE_FILE, TABLE_FILE, PAGE_FILE, IMAGES = "sample.json", "labels.csv", "sample.html", "images"
TIMES = ["start_s", "end_s"]
#: The columns that say which face of an original a row is about.
PLACE = ["face", *TIMES, "face_x", "face_y"]
_MOST_SUGGESTED = 1000


@dataclass(frozen=True)
class Sample:
    """A sample's files, and a question for each column to fill in.

    `id` is secret. `stated` says that the user gave the choices. `source` is "release" or
    "left out" if it was drawn from a project, and `originals` is that project or folder.
    `skipped` has, by file, the columns that were
    answered "cannot tell", and so stay empty.
    """

    id: str
    files: list[str]
    fields: list[Question]
    stated: bool
    commands: list[str]
    source: str = "folder"
    originals: str | None = None
    skipped: dict[str, list[str]] = field(default_factory=dict)


def is_sample(folder: Path) -> bool:
    return all((folder / name).exists() for name in (TABLE_FILE, PAGE_FILE, IMAGES))


def read_sample(folder: Path) -> Sample:
    """Return a sample's record. One of the first release has none, and is given one."""
    if not is_sample(folder):
        raise InputError(f"{folder}: no sample here. Draw one with limen label sample.")
    if not (folder / SAMPLE_FILE).exists():
        table = read_table(folder / TABLE_FILE, required=["sample", "image"])
        names = [name for name in table if name not in ("sample", "image", *PLACE)]
        fields = [plain_question(table, name) for name in names if (table[name] == "").any()]
        files = list_files(folder / IMAGES, {".png", ".mp4"})
        save_record(folder, Sample(new_id(), files, fields, False, []))
        make_private(folder)
    sample = read_record(folder / SAMPLE_FILE, Sample)[0]
    # Limen 0.1 listed "none" among several choices.
    fields = [
        replace(each, choices=[c for c in each.choices if c != NONE or each.kind != "several"])
        for each in sample.fields
    ]
    return replace(sample, fields=fields, files=[Path(file).name for file in sample.files])


def new_id() -> str:
    return secrets.token_hex(16)


def save_record(folder: Path, sample: Sample) -> None:
    write_record(folder / SAMPLE_FILE, sample, private=True)


def save_page(folder: Path, sample: Sample) -> None:
    page = render_page("limen.labelling", PAGE_FILE, sample=sample)
    write_whole(folder / PAGE_FILE, page.encode(errors="backslashreplace"), private=True)


def read_rows(folder: Path, sample: Sample) -> tuple[pd.DataFrame, pd.Index]:
    """Return the table as it is now, and the line of each of the sample's files."""
    columns = ["sample", "image", *(each.name for each in sample.fields)]
    table = read_table(folder / TABLE_FILE, required=columns)
    lines = pd.Series(table.index, class_column(table, "sample", identifiers=True))
    numbers = [str(number + 1) for number in range(len(sample.files))]
    if sorted(lines.index[lines.index != ""]) != sorted(numbers):
        raise InputError(f"{folder / TABLE_FILE}: 'sample' must run from 1 to {len(numbers)}.")
    return table, pd.Index(lines[numbers])


def save_rows(folder: Path, table: pd.DataFrame) -> None:
    with staged_file(folder / TABLE_FILE, force=True, private=True) as stage:
        write_table(stage, table)


def used_values(table: pd.DataFrame, name: str) -> list[str]:
    return sorted(set(class_column(table, name, identifiers=True).tolist()) - {""})[
        :_MOST_SUGGESTED
    ]


def plain_question(table: pd.DataFrame, name: str) -> Question:
    """Ask for a column that has no question: yes or no, unless it holds other values."""
    used = used_values(table, name)
    if {value.casefold() for value in used} <= {"yes", "no"}:
        return Question(name, f"Does it show '{name}'?", ["yes", "no"])
    return Question(name, f"What is its '{name}'?", used, "text")


def withdraw_from_sample(
    sample: PathLike,
    *,
    images: Collection[str] = (),
    person: str | None = None,
    dry_run: bool = False,
) -> int:
    """Delete the rows and the clear copies of these originals, and of any that show `person`.

    The rest is numbered afresh. A server that is running stops showing the sample, and every label
    that it saved stays. Returns the number of rows.
    """
    folder = Path(sample)
    record = read_sample(folder)
    present = [file for file in record.files if (folder / IMAGES / file).exists()]
    n_numbered = (read_table(folder / TABLE_FILE, required=["sample"])["sample"] != "").sum()
    if was_cut_short := n_numbered == len(present) < len(record.files):
        record = replace(record, files=present)
    table, lines = read_rows(folder, record)
    matched = pd.Series(match_images(table["image"], list(images)), table.index, dtype=object)
    is_theirs = matched.notna()
    if person is not None and PERSON in table:
        is_theirs |= table[PERSON].map(_folded) == _folded(person)
    # A picture goes as a whole, even where its row is about someone else in it.
    is_gone = table["image"].isin(table["image"][is_theirs])
    if dry_run:
        return int(is_gone.sum())
    files = [file for file, line in zip(record.files, lines, strict=True) if not is_gone[line]]
    if is_gone.any() or was_cut_short:
        shutil.rmtree(folder / SERVING_FOLDER, ignore_errors=True)
        kept = lines[~is_gone[lines].to_numpy()]
        table.loc[kept, "sample"] = [str(number + 1) for number in range(len(kept))]
        table = table[~is_gone]
        fields = [
            replace(each, choices=used_values(table, each.name)) if each.kind == "text" else each
            for each in record.fields
        ]
        skipped = {file: names for file, names in record.skipped.items() if file in files}
        record = replace(record, id=new_id(), files=files, fields=fields, skipped=skipped)
        for file in {*list_files(folder / IMAGES, {".png", ".mp4"})} - {*files}:
            (folder / IMAGES / file).unlink()
        save_rows(folder, table)
        save_record(folder, record)
        save_page(folder, record)
    return int(is_gone.sum())


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def labels_in(folder: Path, places: Sequence[str]) -> pd.DataFrame:
    """Return the rows that have labels, indexed by image and by these numeric columns."""
    names = [each.name for each in read_sample(folder).fields if each.name != PERSON]
    table = read_table(folder / TABLE_FILE, required=["image", *places, *names])
    table = table[(table[names] != "").any(axis=1)]
    keys = [table["image"], *(numeric_column(table, name).round(3) for name in places)]
    return table[names].set_axis(pd.MultiIndex.from_arrays(keys, names=["image", *places]))

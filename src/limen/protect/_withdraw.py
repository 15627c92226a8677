"""`withdraw`: take a person out of a release."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.io import (
    PathLike,
    class_column,
    find_column,
    match_images,
    read_table,
    staged_file,
    write_table,
)
from limen.protect._avatars.drawing import CONTROLS_FILE
from limen.protect._changes import hide_time
from limen.protect._grouping import PEOPLE_FILE
from limen.protect._holding import holding
from limen.protect._project import Project
from limen.protect._records import Event, amending
from limen.protect._report_file import read_report, report_pages, save_report, with_event
from limen.protect._seal import combined_hash

# The key and the people go last: while they name the files, a withdrawal can be run again.
_TABLES = ("blanked.csv", "left_out.csv", CONTROLS_FILE, "key.csv", PEOPLE_FILE)


@dataclass(frozen=True)
class Withdrawal:
    """The originals concerned, the released `files` made from them, and what is out of reach."""

    images: tuple[str, ...]
    files: tuple[str, ...]
    remaining: int
    not_undone: tuple[str, ...]


@holding
def withdraw(
    release: PathLike,
    who: str | None = None,
    *,
    labels: PathLike | None = None,
    person: str = "person",
    images: Sequence[str] = (),
    audits: Sequence[PathLike] = (),
    dry_run: bool = False,
) -> Withdrawal:
    """Delete from a release all that came from one person, or from some originals.

    A photo or recording goes as a whole, even if it shows others too. The reports lose all their
    pictures of faces. A withdrawal that was cut short can be run again.

    Parameters
    ----------
    release : folder
        The output of `protect` or `apply`.
    who : str, optional
        The person, as `labels` names them.
    labels : table, optional
        A table with `image` and `person`. Needed with `who`.
    person : column
        The column that says who is shown.
    images : sequence of name
        Originals to withdraw by name, beside or instead of a person's.
    audits : sequence of folder
        Folders with other audits of this release, to clear as well.
    dry_run : bool
        Only say what would be deleted.

    Returns
    -------
    Withdrawal
        The originals and released `files` concerned, and in `not_undone` what is out of reach.
    """
    if (who is None) != (labels is None) or (who is None and not images):
        raise InputError("Name a person together with --labels, or name originals with --image.")
    opened = Project.open(release)
    paths = [opened.folder / name for name in _TABLES]
    tables = {path: read_table(path, required=["image"]) for path in paths if path.exists()}
    known = sorted({name for table in tables.values() for name in table["image"]})
    originals, aliases, unattributed = set[str](), set[str](), 0
    for cell, name in zip(images, match_images(images, known), strict=True):
        if name is None:
            raise InputError(f"{opened.folder / 'key.csv'}: no original named '{cell}'.")
        originals.add(name)
    if who is not None and labels is not None:
        theirs, aliases, attributed = _shown_in(labels, person, who, known)
        originals |= theirs
        unattributed = len(set(opened.key["image"]) - attributed - originals)
    if not originals:
        raise InputError(
            f"{opened.folder}: holds nothing of '{who}'. They were withdrawn already, or are in "
            "another release."
        )
    files = tuple(sorted(opened.key["released"][opened.key["image"].isin(originals)]))
    note = (
        f"Files withdrawn from the release: {len(files):,}. The figures date from before, and all "
        "pictures of faces were taken off this page."
    )
    event = Event("withdrawal", note, files=files)
    resumed = bool(files) and set(files) <= opened.withdrawn()
    folders = [opened.folder] * opened.has_report + [Path(folder) for folder in audits]
    reports = {
        folder.resolve(): _without(read_report(folder), event, person, aliases, resumed=resumed)
        for folder in folders
    }
    for folder, report in reports.items():
        report_pages(folder, report)  # A page that cannot be cleared stops it all, beforehand.
    not_undone = _out_of_reach(opened, reports, unattributed)
    if not dry_run:
        with amending("The withdrawal is not complete: run it again."):
            if not resumed:
                opened.record(event)
            for name in files:
                (opened.files / name).unlink(missing_ok=True)
            if opened.files.is_dir():
                hide_time(opened.files)
            for folder, report in reports.items():
                save_report(folder, report)
                left_out = folder / "left_out.csv"
                if folder != opened.folder.resolve() and left_out.exists():
                    _drop_rows(left_out, read_table(left_out), originals)
            for path, table in tables.items():
                _drop_rows(path, table, originals)
    return Withdrawal(tuple(sorted(originals)), files, len(opened.key) - len(files), not_undone)


def _shown_in(
    labels: PathLike, person: str, who: str, known: Sequence[str]
) -> tuple[set[str], set[str], set[str]]:
    """Return a person's originals, their name as spelt, and the originals that have any person."""
    table = read_table(labels, required=["image"])
    people = pd.Series(class_column(table, person, identifiers=True), table.index)
    is_theirs = people.str.casefold() == " ".join(who.split()).casefold()
    if not who.strip() or not is_theirs.any():
        raise InputError(
            f"{labels}: nobody in '{find_column(table, person)}' is named '{who}'. "
            f"Names there look like '{people.max()}'."
        )
    names = pd.Series(match_images(table["image"], known), table.index, dtype=object)
    return (
        set(names[is_theirs].dropna()),
        set(people[is_theirs]),
        set(names[people != ""].dropna()),
    )


def _without(
    report: Mapping[str, Any], event: Event, person: str, aliases: set[str], *, resumed: bool
) -> dict[str, Any]:
    gone = set(event.files)
    is_noted = any(entry["kind"] == event.kind for entry in report.get("history", ()))
    if not (resumed and is_noted and gone.isdisjoint(report["hashes"]["files"])):
        report = with_event(report, event)
    left = {name: digest for name, digest in report["hashes"]["files"].items() if name not in gone}
    # Without a name to go by, any row about a person could be theirs.
    by_person = {name for name, found in report["hide"].items() if found["metric"] != "auc"}
    labelled = {*report["keep"], *report["hide"]} - by_person - {person}
    blanked = [
        row
        for row in report["blanked"]
        if row["column"] in labelled or (aliases and row["value"] not in aliases)
    ]
    hashes = {**report["hashes"], "release": combined_hash(left), "files": left}
    return {**report, "hashes": hashes, "blanked": blanked}


def _drop_rows(path: Path, table: pd.DataFrame, originals: set[str]) -> None:
    left = table[~table["image"].isin(originals)]
    if left.empty and path.name != "key.csv":
        path.unlink()
        return
    with staged_file(path, force=True) as stage:
        write_table(stage, left)


def _out_of_reach(
    opened: Project, cleared: Mapping[Path, object], unattributed: int
) -> tuple[str, ...]:
    said = []
    if unattributed:
        said.append(
            f"The labels do not say who is in {unattributed:,} of the originals. If any shows this "
            "person, withdraw it with --image."
        )
    said += [
        "Copies of the release or the report that were sent, backed up or seen cannot be recalled. "
        "Ask whoever holds one to delete these files.",
        "If the filter was fitted on their pictures, it still reflects them, and so do the audit's "
        "figures. Only running limen protect again without them undoes that.",
        "The originals, your label tables, in-house samples and anything trained on them are "
        "untouched. Delete the person there, or a new run will release them again.",
    ]
    history = opened.history()
    for event in history:
        if event.kind in ("study", "proof"):
            holds = "their filtered files" if event.kind == "study" else "their clear face"
            said.append(
                f"{event.folder} may hold {holds}. Stop serving it, export its answers, delete it, "
                "and make it again if you need more."
            )
        elif event.kind == "export":
            said.append(
                f"The export {event.folder}, made on {event.date}, may hold their filtered files, "
                "and so may each Label Studio or CVAT server that imported it. Have these files "
                "and their tasks deleted there."
            )
    others = {event.audit for event in history if event.audit and Path(event.audit) not in cleared}
    said += [f"The audit in {folder} may show them. Delete its report.html." for folder in others]
    return tuple(dict.fromkeys(said))

"""Taking a person, or some originals, out of a project's own folder."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.faces import NOBODY
from limen.io import PathLike, class_column, find_column, match_images, read_table, write_table
from limen.protect._changes import Changes
from limen.protect._grouping import PEOPLE_FILE
from limen.protect._originals import Original, read_originals
from limen.protect._project import (
    BLANKED,
    DRAWN,
    FACES,
    FITTED,
    KEY,
    KEY_COLUMNS,
    LABELS,
    LEFT_OUT,
    LEFT_OUT_COLUMNS,
    NEVER,
    ORIGINALS,
    POSES,
    RETIRED,
    RETRIES,
    SHOWN,
    STARTED,
    TERMS,
    TIMINGS,
    WITHHELD_AUDIT,
    Project,
    folded,
    mark,
    read_rows,
    retired_with,
    write_rows,
)
from limen.protect._records import HISTORY, Event, write_record
from limen.protect._report_file import read_report, save_report, with_event
from limen.protect._seal import combined_hash
from limen.protect._sources import Sources
from limen.protect._who import WHO_PAGE, WHO_TABLE

# The tables that say whose each original is, and all that name one.
_OWNERS = (ORIGINALS, STARTED, LABELS, PEOPLE_FILE)
_TABLES = (*_OWNERS, KEY, RETIRED, LEFT_OUT, BLANKED, TIMINGS, POSES, SHOWN, WHO_TABLE)
# In an avatar release of Limen 0.1. It has a row for each frame, and may not fit in memory.
_CONTROLS, _ROWS_AT_ONCE = "controls.csv", 100_000
_SHARED_WITH_THEM = "it shared a file with someone who withdrew"


@dataclass(frozen=True)
class Removal:
    """What one project loses: all that came from `images`, and all that shows `who` elsewhere."""

    project: Project
    tables: Mapping[str, pd.DataFrame]
    images: frozenset[str]
    who: str | None

    def is_theirs(self, table: pd.DataFrame) -> pd.Series:
        return table["image"].isin(self.images) | _is_named(table, self.who)

    def __bool__(self) -> bool:
        return any(self.is_theirs(table).any() for table in self.tables.values())

    def _files_in(self, name: str) -> list[str]:
        table = self.tables[name]
        return sorted(set(table["released"][self.is_theirs(table)]))

    @cached_property
    def files(self) -> list[str]:
        """The released files that hold them."""
        return self._files_in(KEY)

    @property
    def former_files(self) -> list[str]:
        """Those that hold them and are no longer in the project, though a study may have them."""
        return self._files_in(RETIRED)

    @property
    def originals(self) -> list[Original]:
        known = read_originals(self.project, STARTED) | read_originals(self.project)
        return [known[name] for name in sorted(self.images & known.keys())]

    @property
    def others(self) -> pd.DataFrame:
        """The key's rows of other people, who shared those files."""
        key = self.tables[KEY]
        return key[key["released"].isin(self.files) & ~self.is_theirs(key)]

    @property
    def shown_in_proofs(self) -> dict[str, list[str]]:
        """For each study of a proof, its names for the pictures that hold them."""
        shown = self.tables[SHOWN].reindex(columns=["image", "released", "study", "name"])
        holds = self.is_theirs(shown) | shown["released"].isin([*self.files, *self.former_files])
        return {str(study): list(rows["name"]) for study, rows in shown[holds].groupby("study")}

    @cached_property
    def event(self) -> Event:
        project, key = self.project, self.tables[KEY].reindex(columns=KEY_COLUMNS)
        salts = [event.salt for event in project.history(whole=True) if event.salt]
        salt = salts[0] if salts else secrets.token_hex(8)
        marks = {each for original in self.originals for each in original.marks(salt)}
        if self.who is not None:
            marks.add(mark(salt, folded(self.who)))
        batches = project.settled() & set(key["batch"][key["released"].isin(self.files)])
        note = (
            f"Files withdrawn from the release: {len(self.files):,}. The figures date from before, "
            "and all pictures of faces were taken off this page."
        )
        return Event(
            "withdrawal",
            note,
            files=(*self.files, *self.former_files),
            batches=tuple(sorted(map(int, batches))),
            salt=salt,
            marks=tuple(sorted(marks)),
        )

    def check(self) -> None:
        """Refuse, before anything is deleted, if a report could not be cleared."""
        for folder in self._report_folders():
            read_report(folder)

    def _report_folders(self) -> Iterator[Path]:
        folders = self.project.folder, self.project.folder / WITHHELD_AUDIT
        return (folder for folder in folders if (folder / "report.json").exists())

    def carry_out(self) -> None:
        """Delete it all, as one step."""
        project, changes = self.project, Changes(self.project.folder)
        cached = Sources(project.folder, cache=project.folder / FACES)
        for table in self.tables.values():
            for name in table["image"][self.is_theirs(table)].unique():
                cached.forget(name)
        changes.delete(DRAWN, FITTED, WHO_PAGE, *map(self._in_project, self.files))
        for name, table in self._remaining().items():
            if len(table) or (name == KEY and (project.folder / KEY).exists()):
                write_rows(changes.stage, name, table)
            else:
                changes.delete(name)
        if (project.folder / _CONTROLS).exists():
            self._copy_others(project.folder / _CONTROLS, changes.stage / _CONTROLS)
        for folder in self._report_folders():
            cleared = _cleared(read_report(folder), self.event, self.who)
            save_report(folder, cleared, into=changes.stage / folder.relative_to(project.folder))
        if project.can_grow:
            vouched = {n: h for n, h in project.terms.vouched.items() if n not in self.files}
            write_record(changes.stage / TERMS, replace(project.terms, vouched=vouched))
        write_record(changes.stage / HISTORY, project.with_event(self.event))
        changes.commit()

    def _in_project(self, released: str) -> Path:
        return self.project.path(released).relative_to(self.project.folder)

    def _remaining(self) -> dict[str, pd.DataFrame]:
        """Return the tables without them. Whoever shared a file with them keeps its labels."""
        key, others, who = self.tables[KEY], self.others, self.tables[WHO_TABLE]
        is_deleted = key["released"].isin(self.files)
        # Two files that differ by one member give that member away, so none is grouped again.
        has_left = others.reindex(columns=["batch"])["batch"].isin(self.event.batches)
        lost = others.assign(
            cause=_SHARED_WITH_THEM, next_run=has_left.map({True: NEVER, False: RETRIES})
        )
        left_out = [self.tables[LEFT_OUT], lost.reindex(columns=LEFT_OUT_COLUMNS)]
        tables = {
            **self.tables,
            KEY: key[~is_deleted],
            RETIRED: retired_with(self.project, key[is_deleted]),
            LEFT_OUT: pd.concat(left_out, ignore_index=True) if len(lost) else left_out[0],
            WHO_TABLE: who.assign(person=who["person"].mask(_is_named(who, self.who), NOBODY)),
        }
        return {name: table[~self.is_theirs(table)] for name, table in tables.items()}

    def _copy_others(self, source: Path, target: Path) -> None:
        # `write_table` put an apostrophe before any name that a spreadsheet would run.
        names = [*self.images, *(f"'{name}" for name in self.images)]
        with target.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            for number, rows in enumerate(read_rows(source, chunksize=_ROWS_AT_ONCE)):
                rows[~rows["image"].isin(names)].to_csv(file, index=False, header=not number)


def find_removals(
    family: Sequence[Project],
    who: str | None,
    labels: PathLike | None,
    person: str,
    images: Sequence[str],
) -> tuple[list[Removal], int]:
    """Return what each project would lose, and how many originals have no known person."""
    removals, unmatched, n_nameless, named = [], set(images), 0, set[str]()
    for project in family:
        tables = {name: project.table(name, ["image", "person"]) for name in _TABLES}
        tables[KEY] = project.key
        tables[RETIRED] = project.table(RETIRED, ["image", "released"])
        known = sorted({name for table in tables.values() for name in table["image"].unique()})
        owners = [tables[name][["image", "person"]] for name in _OWNERS]
        if labels is not None:
            owners.append(_owners_in(labels, person, who, known))
        whose = pd.concat(owners)
        whose = whose[whose["person"] != ""]
        matched = dict(zip(images, match_images(images, known), strict=True))
        unmatched -= {cell for cell, name in matched.items() if name is not None}
        theirs = {*whose["image"][_is_named(whose, who)], *filter(None, matched.values())}
        removals.append(Removal(project, tables, frozenset(theirs), who))
        n_nameless += len(set(project.key["image"]) - set(whose["image"]) - theirs)
        named |= set(whose["person"])
    if unmatched:
        raise InputError(f"{family[0].folder / KEY}: no original named '{min(unmatched)}'.")
    if who is not None and not images and not any(removals):
        raise InputError(
            f"{family[0].folder}: holds nothing of '{who}'. {_why(family, who, named)}"
        )
    return removals, n_nameless if who is not None else 0


def _why(family: Iterable[Project], who: str, named: set[str]) -> str:
    history = [event for project in family for event in project.history(whole=True)]
    if any(mark(event.salt, folded(who)) in event.marks for event in history):
        return "They were withdrawn already."
    if not named:
        return "It does not know who is who: give --labels, or name originals with --image."
    return f"Its people have names such as '{max(named)}'."


def _is_named(table: pd.DataFrame, who: str | None) -> pd.Series:
    if who is None or "person" not in table:
        return pd.Series(False, table.index)
    names = [name for name in table["person"].dropna().unique() if folded(name) == folded(who)]
    return table["person"].isin(names)


def _owners_in(labels: PathLike, person: str, who: str | None, known: list[str]) -> pd.DataFrame:
    """Return the `image` and `person` of a user's table's rows about these originals."""
    table = read_table(labels, required=["image"])
    people = class_column(table, person, identifiers=True)
    owners = pd.DataFrame({"image": match_images(table["image"], known), "person": people})
    if who is not None and not _is_named(owners, who).any():
        raise InputError(
            f"{labels}: nobody in '{find_column(table, person)}' is named '{who}'. "
            f"Names there look like '{owners['person'].max()}'."
        )
    return owners.dropna()


def clear_audit(folder: Path, removal: Removal) -> None:
    """Take the faces and names off a separate audit of a project's files."""
    report = read_report(folder)
    if (left_out := folder / LEFT_OUT).exists():
        rows = read_table(left_out, required=["image"])
        write_table(left_out, rows[~removal.is_theirs(rows)])
    if report["has_pictures"] or report["hashes"]["files"].keys() & set(removal.event.files):
        save_report(folder, _cleared(report, removal.event, removal.who))


def _cleared(report: Mapping[str, Any], event: Event, who: str | None) -> dict[str, Any]:
    gone = set(event.files)
    left = {name: digest for name, digest in report["hashes"]["files"].items() if name not in gone}
    # Without a name to go by, any row about a person could be theirs.
    attributes = {*report["keep"], *(n for n, f in report["hide"].items() if f["metric"] == "auc")}
    blanked = [
        row
        for row in report["blanked"]
        if row["column"] in attributes or (who and folded(row["value"]) != folded(who))
    ]
    hashes = {**report["hashes"], "release": combined_hash(left), "files": left}
    return {**with_event(report, event), "hashes": hashes, "blanked": blanked}

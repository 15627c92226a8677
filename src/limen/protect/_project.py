"""A project: the output folder of `protect` or `apply`, with its key, history and records."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from limen.arrays import Floats
from limen.errors import InputError
from limen.io import (
    PathLike,
    is_project,
    numeric_column,
    owning,
    read_table,
    sha256_file,
    write_table,
    write_whole,
)
from limen.parallel import progress
from limen.protect._changes import WORK, finish_changes, is_half_changed
from limen.protect._records import HISTORY, Event, History, read_record, write_record

KEY, LEFT_OUT, BLANKED = "key.csv", "left_out.csv", "blanked.csv"
FILTER, SECRET, WITHHELD_AUDIT = "filter.limen", "secret.txt", "withheld-audit"
TERMS, AUDIT = "records/project.json", "records/audit.json"
# Each original's path and fingerprint. The labels that audits use. Each member's times in a clip.
ORIGINALS, LABELS, TIMINGS = "records/originals.csv", "records/labels.csv", "records/timings.csv"
# Rows of the key whose files are gone. All that `label map` has mapped. What `--faces` gave.
RETIRED, MAPPED, POSES = "records/retired.csv", "records/mapped.csv", "records/poses.csv"
# The originals and files that each study of a proof shows, under a `name` of its own.
SHOWN = "records/shown.csv"
# What is found in each original. What a method fitted. A run's files, and who is in its originals.
FACES, FITTED, DRAWN, STARTED = (f"{WORK}/{n}" for n in ("faces", "fitted", "drawn", "started.csv"))

KEY_COLUMNS = ["image", "released", "face", "start_s", "end_s", "person", "batch", "fit"]
KEY_COLUMNS += ["face_x", "face_y"]
LEFT_OUT_COLUMNS = ["image", "cause", "start_s", "end_s", "face", "person", "batch", "next_run"]
LEFT_OUT_COLUMNS += ["face_x", "face_y"]
# What the next run does with something that was left out.
RETRIES, WAITS, NEVER = "tries again", "waits for others", "leaves it out"
_WHOLE_NUMBERS = ("face", "face_x", "face_y", "batch", "shared_by", "first_frame", "frames")
_NUMBERS = (*_WHOLE_NUMBERS, "start_s", "end_s", "fit", "length_s")
_LONGEST_HEADER = 200
_LEAVING = ("study", "export", "proof", "labels")


class Timing(NamedTuple):
    """A clip's length, and one member's own `times` at the edges of its evenly spaced frames."""

    length_s: float
    times: Floats

    def in_original(self, clip_s: Floats) -> Floats:
        return np.interp(clip_s, np.linspace(0, self.length_s, len(self.times)), self.times)


@dataclass(frozen=True)
class Terms:
    """How a project's files were made.

    `settings` are those that its batches share. `parent` is the project whose filter `apply` took.
    `vouched` has the hash of each file that was released on the word of the filter's own audit.
    `home` is where the project lay when its originals' paths were written.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    sample: int | None = None
    parent: str | None = None
    vouched: dict[str, str] = field(default_factory=dict)
    home: str | None = None


@dataclass(frozen=True)
class Project:
    """An output folder, which may be empty yet. Open it again to see later changes."""

    folder: Path

    @classmethod
    def open(cls, path: PathLike, *, stopped: bool = False) -> "Project":
        """Open a project, named by its folder or by the `release` folder in it.

        With `stopped`, its first run need not have ended.
        """
        folder = Path(path)
        if folder.resolve().name in ("release", "withheld") and not (folder / KEY).exists():
            folder = folder.resolve().parent
        if is_half_changed(folder):
            with owning(folder):
                finish_changes(folder)
        if not (folder / KEY).is_file() and not (stopped and (folder / WORK).is_dir()):
            raise InputError(f"{path}: no key.csv here. Give the --out folder of protect or apply.")
        return cls(folder)

    @cached_property
    def key(self) -> pd.DataFrame:
        """A row for each face or stretch, with the columns that apply. Rows may share a file."""
        if not _has_rows(self.folder / KEY):
            return pd.DataFrame(columns=["image", "released"], dtype=str)
        key = _with_numbers(read_table(self.folder / KEY, required=["image", "released"]))
        place = [name for name in ("image", "face", "start_s", "person") if name in key]
        faulty = ~key["released"].str.fullmatch(r"\w+\.(png|mp4)") | key.duplicated(place)
        if "person" in key:
            faulty |= key.duplicated(["released", "person"])
        else:
            faulty |= key["released"].duplicated()
        if faulty.any():
            line = faulty.idxmax()
            raise InputError(
                f"{self.folder / KEY}, line {line}: '{key['released'][line]}' "
                "is repeated, or is not the name of a released file."
            )
        return self._with_true_names(key)

    def table(self, name: str, columns: Sequence[str] = ("image",)) -> pd.DataFrame:
        """Return one of the project's other tables, or an empty one, with at least `columns`."""
        path, table = self.folder / name, pd.DataFrame()
        if path.exists() and is_record(name):
            table = read_rows(path)
        elif _has_rows(path):
            table = self._with_true_names(read_table(path, required=["image"]))
        table = table.assign(**{column: "" for column in columns if column not in table})
        return table if name in (LABELS, MAPPED) else _with_numbers(table)

    def _with_true_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Restore names that a user's table cannot hold: with outer spaces, or not in Unicode."""
        return table.replace({"image": self._true_names}) if self._true_names else table

    @cached_property
    def _true_names(self) -> dict[str, str]:
        names = self.table(ORIGINALS)["image"]
        saved = {name.encode(errors="backslashreplace").decode().strip(): name for name in names}
        return {cell: name for cell, name in saved.items() if cell != name}

    def timings(self, rows: pd.DataFrame) -> list[Timing | None]:
        """Return how each key row's clip runs in its original, or None if it runs as that did."""
        place = ["released", "image", "start_s"]
        if rows.empty or not (self.folder / TIMINGS).exists():
            return [None] * len(rows)
        if "person" in rows and (rows["person"].fillna("") != "").all():
            place.append("person")
        stored = self.table(TIMINGS, [*place, "person"])
        stored["person"] = stored["person"].str.strip()
        found = rows.reindex(columns=place).merge(stored, how="left", on=place)
        return [
            Timing(length_s, start_s + np.array(text.split(), dtype=float) / 1e6)
            if isinstance(text, str)
            else None
            for length_s, start_s, text in found[["length_s", "start_s", "microseconds"]].to_numpy()
        ]

    @cached_property
    def terms(self) -> Terms:
        path = self.folder / TERMS
        return read_record(path, Terms)[0] if path.exists() else Terms()

    @property
    def can_grow(self) -> bool:
        """Whether it records its originals, as outputs of Limen 0.1 do not."""
        return (self.folder / TERMS).exists()

    @property
    def files(self) -> Path:
        """The folder `release`, or `withheld` if nothing has passed."""
        release, withheld = self.folder / "release", self.folder / "withheld"
        return withheld if withheld.is_dir() and not release.is_dir() else release

    def path(self, released: str) -> Path:
        withheld = self.folder / "withheld" / released
        return withheld if withheld.exists() else self.folder / "release" / released

    @property
    def has_report(self) -> bool:
        return (self.folder / "report.json").exists()

    def history(self, *, whole: bool = False) -> list[Event]:
        """Return what was done with today's files, or else since the folder was first written."""
        path = self.folder / HISTORY
        events = read_record(path, History)[0].events if path.exists() else []
        starts = [index for index, event in enumerate(events) if event.kind == "restart"]
        return events if whole or not starts else events[starts[-1] + 1 :]

    def record(self, event: Event) -> None:
        """Add to the history. An event that takes `files` away is told which batches they are."""
        if event.kind in _LEAVING and not event.batches:
            event = replace(event, batches=self.batches_in(self.files))
        write_record(self.folder / HISTORY, self.with_event(event), private=True)

    @contextmanager
    def recording(self, event: Event) -> Iterator[None]:
        """Record an event beforehand, since a kill may come at any time. An error undoes that."""
        path = self.folder / HISTORY
        before = path.read_bytes() if path.exists() else None
        self.record(event)
        try:
            yield
        except Exception:
            if before is None:
                path.unlink()
            else:
                write_whole(path, before, private=True)
            raise

    def note(self, kind: Literal["batch", "audit"], folder: PathLike) -> None:
        """Put a folder on record, for withdrawals to reach, unless the project is read-only."""
        event = Event(kind, folder=str(Path(folder).resolve()))
        is_known = any((each.kind, each.folder) == (kind, event.folder) for each in self.history())
        if not is_known and self.is_writable:
            with self.held():
                self.record(event)

    @property
    def is_writable(self) -> bool:
        return os.access(self.folder, os.W_OK)

    def held(self) -> AbstractContextManager[None]:
        """Keep other runs from changing the project, unless it is read-only."""
        return holding_all([self.folder] if self.is_writable else [])

    def with_event(self, event: Event) -> History:
        return History([*self.history(whole=True), event])

    def batches_in(self, files: Path) -> tuple[int, ...]:
        if "batch" not in self.key or not files.is_dir():
            return ()
        present = self.key["released"].isin([path.name for path in files.iterdir()])
        return tuple(sorted(map(int, self.key["batch"][present].unique())))

    @property
    def has_left(self) -> bool:
        """Whether any of its files are on record as having gone to labellers."""
        return any(event.kind in _LEAVING for event in self.history())

    def settled(self) -> set[int]:
        """Return the batches that can never change: those that passed, or left all the same."""
        left = {batch for event in self.history() for batch in event.batches}
        return left | set(self.batches_in(self.folder / "release"))

    def withdrawn(self) -> set[str]:
        """Return the released files that withdrawals deleted."""
        return {name for event in self.history(whole=True) for name in event.files}

    def labelled(self) -> set[str]:
        """Return the released files whose labels have come back."""
        return set(self.table(MAPPED, ["released"])["released"])

    def family(self) -> list["Project"]:
        """Return the project that made the filter, and each that `apply` has made with it."""
        root = self
        if self.terms.parent and is_project(Path(self.terms.parent)):
            root = Project(Path(self.terms.parent))
        made = [Path(e.folder) for e in root.history(whole=True) if e.kind == "batch" and e.folder]
        folders = [path.resolve() for path in (root.folder, self.folder, *made) if path.is_dir()]
        return [Project(folder) for folder in dict.fromkeys(folders)]

    def hash_files(self, names: Iterable[str], *reports: Mapping[str, Any]) -> dict[str, str]:
        """Return the files' hashes, and refuse any that differs from what was audited."""
        hashes = {name: sha256_file(self.path(name)) for name in progress(list(names), "Hashing")}
        for audited in (self.terms.vouched, *(report["hashes"]["files"] for report in reports)):
            for name, digest in hashes.items():
                if audited.get(name, digest) != digest:
                    raise InputError(
                        f"{self.path(name)}: changed since it was audited. Restore or delete it."
                    )
        return hashes


@contextmanager
def holding_all(folders: Iterable[PathLike]) -> Iterator[None]:
    """Own those of the folders that exist, so that no other run changes them meanwhile."""
    with ExitStack() as locks:
        for folder in filter(Path.is_dir, {Path(each).resolve() for each in folders}):
            locks.enter_context(owning(folder))
            finish_changes(folder)
        yield


def note_audit(filtered: PathLike, out: PathLike) -> None:
    """Tell a project of a separate audit of its files. Any other folder of files has no history."""
    if is_project(home := Path(filtered).resolve().parent) and Path(out).resolve() != home:
        Project(home).note("audit", out)


def with_shares(key: pd.DataFrame) -> pd.DataFrame:
    """Add `shared_by`: how many people each row's file shows."""
    return key.assign(shared_by=key.groupby("released")["image"].transform("size"))


def retired_with(project: Project, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the retired rows with these added: their files go, and their labels still map back."""
    parts = [part for part in (project.table(RETIRED), with_shares(rows)) if len(part)]
    return pd.concat(parts, ignore_index=True) if parts else with_shares(rows)


def mark(salt: str, text: str) -> str:
    """Return what the history keeps in place of a withdrawn person's name, or of their file's."""
    return hashlib.sha256(f"{salt} {text}".encode(errors="surrogateescape")).hexdigest()[:24]


def folded(person: str) -> str:
    return " ".join(person.split()).casefold()


def is_record(name: str) -> bool:
    """Tell a table that only Limen reads from one that a user may open and save."""
    return "/" in name


def read_rows(path: Path, **options: Any) -> Any:
    return pd.read_csv(
        path, dtype=str, na_filter=False, encoding_errors="surrogateescape", **options
    )


def write_rows(folder: Path, name: str, table: pd.DataFrame) -> None:
    """Write one of a project's tables, less the columns that apply to no row."""
    table = table.astype({column: "Int64" for column in _WHOLE_NUMBERS if column in table})
    is_empty = (table.isna() | (table.astype(object) == "")).all()
    table = table.loc[:, ~is_empty | table.columns.isin(["image", "released"])]
    if is_record(name):
        write_whole(folder / name, table.to_csv(index=False).encode(errors="surrogateescape"))
    else:
        write_table(folder / name, table)


def _has_rows(path: Path) -> bool:
    """Tell whether there is a table with more than a header. Withdrawals can empty a key."""
    if not path.exists():
        return False
    return path.stat().st_size > _LONGEST_HEADER or len(path.read_bytes().strip().splitlines()) != 1


def _with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{n: numeric_column(table, n) for n in _NUMBERS if n in table})

"""What a run finds in its project: the batches that stand, and those that give way to it."""

import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.filters import SavedFilter, load_filter
from limen.io import is_project, is_video, write_whole
from limen.protect._changes import WORK
from limen.protect._method import PLACE
from limen.protect._originals import Original, read_originals
from limen.protect._project import (
    DRAWN,
    FILTER,
    KEY_COLUMNS,
    LEFT_OUT,
    LEFT_OUT_COLUMNS,
    NEVER,
    RETIRED,
    SECRET,
    Project,
)


@dataclass(frozen=True)
class Earlier:
    """The `batches` of a project that a run must leave as they are. With none, it starts afresh."""

    project: Project
    batches: frozenset[int]

    @classmethod
    def of(cls, project: Project, settings: dict[str, Any], *, force: bool) -> "Earlier":
        """Decide what stands, for a run with these settings. Nothing that has left gives way."""
        folder = project.folder
        if not is_project(folder):
            if not force and any(folder.glob("[!.]*")) and not (folder / WORK).is_dir():
                raise InputError(f"{folder}: not empty. Choose another --out, or add --force.")
            return cls(Project(folder), frozenset())
        if not project.can_grow:
            if project.history():
                raise InputError(
                    f"{folder}: Limen 0.1 made this release, and labels may depend on its key. It "
                    "cannot grow, or be replaced. Choose another --out."
                )
            if not force:
                raise InputError(
                    f"{folder}: Limen 0.1 made this release, which cannot grow. Choose another "
                    "--out, or add --force to replace it."
                )
        if (force and not project.has_left) or not project.settled():
            return cls(project, frozenset())
        way_on = "Choose another --out" if project.has_left else "To start afresh, add --force"
        if any(event.kind == "leak" for event in project.history()):
            raise InputError(f"{folder}: people could see what it hides. {way_on}.")
        for name, was in project.terms.settings.items():
            if settings.get(name, was) != was:
                raise InputError(
                    f"{folder}: its files were made with {_as_option(name, was)}, and new ones "
                    f"must be too. {way_on} for {_as_option(name, settings[name])}."
                )
        return cls(project, frozenset(project.settled()))

    def __bool__(self) -> bool:
        return bool(self.batches)

    @cached_property
    def _whole_key(self) -> pd.DataFrame:
        is_ours = is_project(self.project.folder)
        return (self.project.key if is_ours else pd.DataFrame()).reindex(columns=KEY_COLUMNS)

    @cached_property
    def key(self) -> pd.DataFrame:
        return self._whole_key[self._whole_key["batch"].isin(self.batches)]

    @cached_property
    def replaced(self) -> pd.DataFrame:
        """The key's rows whose files give way."""
        return self._whole_key.drop(self.key.index)

    @cached_property
    def _left_out(self) -> pd.DataFrame:
        if not self:
            return pd.DataFrame(columns=LEFT_OUT_COLUMNS)
        return self.project.table(LEFT_OUT, LEFT_OUT_COLUMNS)

    @cached_property
    def left_out(self) -> pd.DataFrame:
        """The faces that are left out for good."""
        rows = self._left_out
        return rows[(rows["next_run"] == NEVER) & rows["batch"].isin(self.batches)]

    @cached_property
    def done(self) -> pd.DataFrame:
        return pd.concat([self.key[PLACE], self.left_out[PLACE]], ignore_index=True)

    def finished(self, sample: int | None) -> set[str]:
        """Name the originals that hold nothing more for a run with this `sample`."""
        again = self._left_out.drop(self.left_out.index)
        names = set(self.done["image"]) - set(self.replaced["image"])
        names -= set(again["image"][again["next_run"] != ""])
        if self and sample != self.project.terms.sample:
            return {name for name in names if not is_video(name)}
        return names

    @cached_property
    def next_batch(self) -> int:
        retired = self.project.table(RETIRED, ["batch"])["batch"]
        numbers = pd.Series([0, *self.batches, *self._whole_key["batch"], *retired])
        return int(numbers.max()) + 1

    def originals(self) -> dict[str, Original]:
        return read_originals(self.project) if self else {}

    def table(self, name: str, columns: list[str]) -> pd.DataFrame:
        """Return a table's rows about the originals of the batches that stand."""
        if not self:
            return pd.DataFrame(columns=columns)
        table = self.project.table(name, columns)
        return table[table["image"].isin(self.done["image"])]

    def saved(self) -> SavedFilter | None:
        return load_filter(self.project.folder / FILTER) if self else None

    def secret(self) -> bytes:
        """Return the project's secret, or else a new one, which a stopped run keeps."""
        file = self.project.folder / (SECRET if self else f"{DRAWN}/{SECRET}")
        if not self and not file.exists():
            write_whole(file, secrets.token_hex(32).encode(), private=True)
        try:
            return bytes.fromhex(file.read_text())
        except ValueError:
            raise InputError(f"{file}: damaged. Restore it from a backup.") from None


def _as_option(name: str, value: Any) -> str:
    if value is None or value is False or value == []:
        return f"no --{name}"
    if isinstance(value, list):
        return f"--{name} {' '.join(map(str, value))}"
    return f"--{name}" if value is True else f"--{name} {value}"

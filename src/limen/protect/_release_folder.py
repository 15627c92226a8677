"""A finished output of `protect` or `apply`: its key, its report, and what was done since."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from limen.errors import InputError
from limen.io import PathLike, numeric_column, read_table, read_text, sha256_file, staged_file
from limen.parallel import progress
from limen.report import plain_data

FORMAT_VERSION = 1
HISTORY = "history.json"

Shape = TypeVar("Shape")


@dataclass(frozen=True)
class Event:
    """Something done with a release. A `note` is shown in the report and in its summary.

    `folder` is the study, export or proof that was made. `files` are the withdrawn files' names.
    """

    kind: Literal["study", "export", "proof", "stand-in proof", "results", "leak", "withdrawal"]
    note: str = ""
    folder: str | None = None
    proof: str | None = None
    audit: str | None = None
    files: tuple[str, ...] = ()
    date: str = field(default_factory=lambda: datetime.now(UTC).date().isoformat())


@dataclass(frozen=True)
class _History:
    events: list[Event]


def read_record(
    path: Path, shape: type[Shape], newest: int = FORMAT_VERSION
) -> tuple[Shape, dict[str, Any]]:
    """Return a JSON file of Limen's as a checked dataclass, and as it stands."""
    text = read_text(path)
    try:
        document = TypeAdapter(dict[str, Any]).validate_json(text)
        if document.get("format_version") not in range(1, newest + 1):
            raise InputError(f"{path}: not in format {newest}. Is it from a newer Limen?")
        return TypeAdapter(shape).validate_python(document), document
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the file"
        raise InputError(
            f"{path}: damaged, or of another kind ({place}: {fault['msg']})."
        ) from None


def write_record(path: Path, record: object) -> None:
    document = {"format_version": FORMAT_VERSION, **plain_data(record)}
    _replace(path, json.dumps(document, indent=1) + "\n")


def _replace(path: Path, text: str) -> None:
    with staged_file(path, force=True) as stage:
        stage.write_text(text, encoding="utf-8", errors="backslashreplace")


@contextmanager
def amending(advice: str) -> Iterator[None]:
    """Mark steps that change a finished output in place: an error among them gets `advice`."""
    try:
        yield
    except BaseException as error:
        error.add_note(advice)
        raise


@dataclass(frozen=True)
class ReleaseFolder:
    """`files` is its `release` or `withheld` folder. `key` has numbers in `start_s` and `end_s`."""

    folder: Path
    files: Path
    key: pd.DataFrame

    @classmethod
    def open(cls, path: PathLike) -> "ReleaseFolder":
        """Open an output folder, named by itself or by the `release` folder in it."""
        folder = Path(path)
        if folder.resolve().name in ("release", "withheld") and not (folder / "key.csv").exists():
            folder = folder.resolve().parent
        if not (folder / "key.csv").is_file():
            raise InputError(f"{path}: no key.csv here. Give the --out folder of protect or apply.")
        key = read_table(folder / "key.csv", required=["image", "released"])
        faulty = ~key["released"].str.fullmatch(r"\w+\.(png|mp4)") | key["released"].duplicated()
        if faulty.any():
            line = faulty.idxmax()
            raise InputError(
                f"{folder / 'key.csv'}, line {line}: '{key['released'][line]}' "
                "is repeated, or is not the name of a released file."
            )
        if "start_s" in key:
            key = key.assign(**{name: numeric_column(key, name) for name in ("start_s", "end_s")})
        name = "withheld" if (folder / "withheld").is_dir() else "release"
        return cls(folder, folder / name, key)

    @property
    def has_report(self) -> bool:
        return (self.folder / "report.json").exists()

    def history(self) -> list[Event]:
        path = self.folder / HISTORY
        return read_record(path, _History)[0].events if path.exists() else []

    def record(self, event: Event) -> None:
        write_record(self.folder / HISTORY, _History([*self.history(), event]))

    def withdrawn(self) -> set[str]:
        return {name for event in self.history() for name in event.files}

    def hash_files(self, names: Iterable[str], *reports: Mapping[str, Any]) -> dict[str, str]:
        """Return the files' hashes, and refuse any that differs from what a report saw."""
        hashes = {name: sha256_file(self.files / name) for name in progress(list(names), "Hashing")}
        for report in reports:
            for name, digest in hashes.items():
                if report["hashes"]["files"].get(name, digest) != digest:
                    raise InputError(
                        f"{self.files / name}: changed since it was audited. Restore it, delete "
                        "it, or make the release again."
                    )
        return hashes

"""Limen's own JSON files, and the events in a project's history."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError

from limen.errors import InputError
from limen.io import read_text, write_whole
from limen.report import plain_data

FORMAT_VERSION = 1
HISTORY = "history.json"

Shape = TypeVar("Shape")


@dataclass(frozen=True)
class Event:
    """Something done with a project. A `note` is shown in the report and in its summary.

    `folder` is what was made: a study, export, proof, sample, separate audit, or `apply`'s batch.
    `batches` are those whose files it took away. A withdrawal has the `files` that it deleted, and
    in place of any name, `marks` that are made with its `salt`.
    """

    kind: Literal[
        "study",
        "export",
        "proof",
        "stand-in proof",
        "results",
        "leak",
        "labels",
        "sample",
        "audit",
        "batch",
        "withdrawal",
        "restart",
    ]
    note: str = ""
    folder: str | None = None
    proof: str | None = None
    audit: str | None = None
    files: tuple[str, ...] = ()
    batches: tuple[int, ...] = ()
    salt: str = ""
    marks: tuple[str, ...] = ()
    date: str = field(default_factory=lambda: datetime.now(UTC).date().isoformat())


@dataclass(frozen=True)
class History:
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


def write_record(path: Path, record: object, *, private: bool = False) -> None:
    document = {"format_version": FORMAT_VERSION, **plain_data(record)}
    write_whole(path, f"{json.dumps(document, indent=1)}\n".encode(), private=private)


@contextmanager
def amending(advice: str) -> Iterator[None]:
    """Mark steps that change a finished output in place: an error among them gets `advice`."""
    try:
        yield
    except BaseException as error:
        error.add_note(advice)
        raise

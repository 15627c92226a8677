"""Keeping private files private, and other commands' results out of a project of `protect`."""

import os
import re
from pathlib import Path

from limen.errors import InputError

_OWN_FOLDERS = ("release", "withheld", "withheld-audit", "records", ".limen-work")
_OWN_FILES = (
    *("key.csv", "secret.txt", "history.json", "filter.limen", "report.html", "report.json"),
    *("left_out.csv", "blanked.csv", "people.csv", "who.csv", "who.html"),
)
_HAS_LEFT = re.compile(rb'"kind": "(study|export|proof|labels|withdrawal)"')


def make_private(path: Path) -> None:
    """Let only the owner read a file, or a folder and all that is in it."""
    path.chmod(0o700 if path.is_dir() else 0o600)
    for parent, folders, files in os.walk(path):
        for name in folders:
            Path(parent, name).chmod(0o700)
        for name in files:
            Path(parent, name).chmod(0o600)


def is_project(folder: Path) -> bool:
    """Tell whether `protect` or `apply` has finished a run into this folder."""
    return all(os.access(folder / name, os.F_OK) for name in ("key.csv", "secret.txt"))


def refuse_inside_project(out: Path) -> None:
    """Refuse to write over a project's own files, or among those that it shares."""
    target = out.resolve()
    for place in (target, *target.parents):
        name = place.name.casefold()
        if name in _OWN_FOLDERS and is_project(place.parent):
            raise InputError(
                f"{out}: only protect and apply write inside the project's {place.name} folder. "
                "Choose another --out."
            )
    if target.name.casefold() in _OWN_FILES and is_project(target.parent):
        raise InputError(f"{out}: this is one of a project's own files. Choose another --out.")


def refuse_replacing_project(entry: Path) -> None:
    """Refuse to replace a folder that holds a project whose history must be kept."""
    for folder in (entry, *entry.glob("*/")):
        history = folder / "history.json"
        if is_project(folder) and history.exists() and _HAS_LEFT.search(history.read_bytes()):
            raise InputError(
                f"{folder}: holds a key that labels may depend on. Choose another --out."
            )

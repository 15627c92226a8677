"""Which originals a project has, which are new, and which must stay out of it."""

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import pandas as pd

from limen.protect._project import ORIGINALS, Project, folded, mark
from limen.protect._records import Event

_ENDS = 2**18  # Bytes at each end of a file that go into its fingerprint.


@dataclass(frozen=True)
class Original:
    """A photo or recording. `state` is its size and time, and `digest` tells it wherever it is."""

    image: str
    path: str
    state: str
    digest: str
    person: str = ""

    @classmethod
    def at(cls, image: str, path: Path, known: "Original | None" = None) -> "Original":
        state = state_of(path)
        if known is not None and (known.path, known.state) == (str(path), state):
            return known
        return cls(image, str(path), state, _digest(path), known.person if known else "")

    @property
    def has_changed(self) -> bool:
        return state_of(Path(self.path)) != self.state

    @property
    def is_there(self) -> bool:
        return not self.has_changed or _digest(Path(self.path)) == self.digest

    def moved_along(self, before: str, now: Path) -> "Original":
        """Return it at its new path, if it has moved together with its project."""
        with suppress(ValueError):  # On Windows, it may have been on another drive.
            moved = replace(self, path=os.path.normpath(now / os.path.relpath(self.path, before)))
            if moved.is_there:
                return moved
        return self

    def marks(self, salt: str) -> set[str]:
        """Return what a withdrawal keeps, to know this file again."""
        return {mark(salt, text) for text in (self.path, self.digest) if text}


def state_of(path: Path) -> str:
    """Return a text that changes with the file, and is empty if there is none."""
    try:
        found = path.stat()
    except OSError:
        return ""
    return f"{found.st_size}:{found.st_mtime_ns}"


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            start, size = file.read(_ENDS), path.stat().st_size
            file.seek(max(_ENDS, size - _ENDS))
            return hashlib.sha256(b"%d %b%b" % (size, start, file.read())).hexdigest()[:32]
    except OSError:  # Whatever reads the file next will give the cause.
        return ""


def read_originals(project: Project, table: str = ORIGINALS) -> dict[str, Original]:
    columns = [each.name for each in fields(Original)]
    originals = [Original(*row) for row in project.table(table, columns)[columns].to_numpy()]
    before, now = project.terms.home, project.folder.resolve()
    if before not in (None, str(now)):
        originals = [each.moved_along(str(before), now) for each in originals]
    return {each.image: each for each in originals}


def originals_table(originals: Iterable[Original]) -> pd.DataFrame:
    return pd.DataFrame(map(asdict, originals), columns=[each.name for each in fields(Original)])


def take_stock(
    earlier: Mapping[str, Original], fixed: Collection[str], folder: Path, names: Sequence[str]
) -> tuple[dict[str, Original], dict[str, str]]:
    """Return a project's originals with a folder's added, and why any of those cannot be.

    The names in `fixed` are in the key, and must go on meaning the same files.
    """
    stock, refused = {}, {}
    by_digest = {earlier[name].digest: earlier[name] for name in fixed if name in earlier}
    for name in names:
        known = earlier.get(name)
        found = Original.at(name, folder / name, known)
        if known and name in fixed and found.digest != known.digest:
            refused[name] = (
                f"{found.path}: the project has another file of this name. Rename this one."
            )
        elif name not in fixed and found.digest and (twin := by_digest.get(found.digest)):
            refused[name] = f"{found.path}: the project has this file already, as {twin.image}."
            if not twin.is_there:
                stock[twin.image] = replace(twin, path=found.path, state=found.state)
        else:
            stock[name] = found
    others = {n: o for n, o in earlier.items() if n not in stock and (n in fixed or o.is_there)}
    return others | stock, refused


def withdrawn_among(originals: Iterable[Original], history: Iterable[Event]) -> set[str]:
    """Name the originals that were withdrawn, or that show someone who withdrew."""
    by_salt: dict[str, set[str]] = {}
    for event in history:
        if event.marks:
            by_salt.setdefault(event.salt, set()).update(event.marks)
    return {
        original.image
        for original in originals
        for salt, marks in by_salt.items()
        if marks & {*original.marks(salt), mark(salt, folded(original.person))}
    }

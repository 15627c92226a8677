"""The faces and stretches of video that a run has to deal with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from limen.faces import Stretch
from limen.io import write_whole
from limen.protect._method import Batch


def new_stretches(batch: Batch) -> tuple[list[Stretch], list[dict[str, Any]]]:
    """Return what no earlier run has dealt with, and a row for all that cannot be used."""
    stretches, left_out = batch.stretches()
    # Without a name, each original counts as a person.
    return [replace(each, person=each.person or f"/{each.image}") for each in stretches], left_out


def left_out_row(stretch: Stretch, cause: str, **marks: bool) -> dict[str, Any]:
    return stretch.row() | {"cause": cause, **marks}


@dataclass(frozen=True)
class Waiting:
    """Remembers what the last run left waiting.

    If nothing has joined it, it goes on waiting. Tried alone, it would count as a batch of fewer
    people, and be released with fewer to a file.
    """

    batch: Batch
    blend: int | None

    def has_all(self, stretches: Sequence[Stretch]) -> bool:
        if self.batch.is_first or not self._path.exists():
            return False
        return set(self._names(stretches)) <= set(self._path.read_text().split())

    def note(self, stretches: Sequence[Stretch]) -> None:
        write_whole(self._path, "\n".join(self._names(stretches)).encode())

    @property
    def _path(self) -> Path:
        return self.batch.private / "waiting"

    def _names(self, stretches: Sequence[Stretch]) -> list[str]:
        return [self.batch.name_of(self.blend, *each.row().values()) for each in stretches]

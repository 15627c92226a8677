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

    It goes on waiting until enough people for a batch of their own have joined it. Or else it would
    be released with fewer to a file, or make up the numbers for a lone newcomer.
    """

    batch: Batch
    blend: int | None

    def n_newcomers(self, stretches: Sequence[Stretch]) -> int:
        """Count the people who bring something that was not left over."""
        is_noted = not self.batch.is_first and self._path.exists()
        left_over = set(self._path.read_text().split()) if is_noted else set()
        named = zip(stretches, self._names(stretches), strict=True)
        return len({stretch.person for stretch, name in named if name not in left_over})

    def note(self, stretches: Sequence[Stretch]) -> None:
        write_whole(self._path, "\n".join(self._names(stretches)).encode())

    @property
    def _path(self) -> Path:
        return self.batch.private / "waiting"

    def _names(self, stretches: Sequence[Stretch]) -> list[str]:
        return [self.batch.name_of(self.blend, *each.row().values()) for each in stretches]

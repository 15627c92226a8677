"""What the user says of another tool's table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from limen.errors import InputError


@dataclass(frozen=True)
class TrialFormat:
    """How to read a table that is not Limen's own. Whatever is left out is recognised by name.

    Parameters
    ----------
    observer : column, optional
        Who answered.
    image : column, optional
        What was shown.
    response : column, optional
        The answer given.
    truth : column, optional
        The right answer.
    correct : column, optional
        Whether the answer was right, if there is no truth.
    rt : column, optional
        The response time.
    rt_unit : {"ms", "s"}, optional
        The times' unit.
    pair : sequence of column
        The two images of a paired comparison.
    answers : [key=]name pairs
        Each possible response, with its meaning, such as f for face.
    where : col=value pairs
        Only rows with this value in this column are trials.
    separator : character, optional
        What is between cells, or "tab".
    """

    observer: str | None = None
    image: str | None = None
    response: str | None = None
    truth: str | None = None
    correct: str | None = None
    rt: str | None = None
    rt_unit: str | None = None
    pair: Sequence[str] = ()
    answers: Mapping[str, str] = field(default_factory=dict)
    where: Mapping[str, str] = field(default_factory=dict)
    separator: str | None = None

    def __post_init__(self) -> None:
        if self.rt_unit not in (None, "ms", "s"):
            raise InputError(f"--rt-unit is ms or s, not '{self.rt_unit}'.")

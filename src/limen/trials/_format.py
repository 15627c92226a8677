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
        Who answered, or "file" if each file is one observer.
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
    no_answer : sequence of word
        A response that stands for none, such as -99.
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
    no_answer: Sequence[str] = ()

    def __post_init__(self) -> None:
        if len(self.pair) not in (0, 2):
            raise InputError("Give --pair twice: once for each image's column.")
        if self.rt_unit not in (None, "ms", "s"):
            raise InputError(f"--rt-unit is ms or s, not '{self.rt_unit}'.")

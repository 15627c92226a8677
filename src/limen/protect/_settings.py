"""The settings that travel together from a command to the work."""

from dataclasses import dataclass

from limen.audit import MATCHERS, Matcher, Recogniser, check_tolerance, load_recogniser
from limen.faces import shapes_of
from limen.io import PathLike
from limen.protect._labelled import Task
from limen.weights import has_model


@dataclass(frozen=True)
class AuditSettings:
    """How hard the audit looks, what it allows, and whether its report shows `originals`."""

    recogniser: PathLike | Recogniser | None = None
    tolerance: float | None = None
    originals: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        check_tolerance(self.tolerance)

    def matchers(self, task: Task) -> list[Matcher]:
        """Return the usual matchers, the face's shape if it can be read, and any recogniser."""
        chosen = list(MATCHERS)
        if task.hides_identity and has_model("face-mesh"):
            chosen.append(Matcher("mesh", shapes_of, size=(128, 128)))
        return chosen + ([] if self.recogniser is None else [load_recogniser(self.recogniser)])


@dataclass(frozen=True)
class Output:
    """Where a run writes, whether it may replace earlier results, and with how many workers."""

    folder: PathLike
    force: bool = False
    jobs: int | None = None

"""The settings that travel together from a command to the work."""

from dataclasses import dataclass
from functools import cached_property

from limen.audit import MATCHERS, Matcher, Recogniser, check_tolerance, load_recogniser
from limen.faces import shapes_of
from limen.io import PathLike


@dataclass(frozen=True)
class AuditSettings:
    """How hard the audit looks, what it allows, and whether its report shows `originals`.

    Without `networks`, it leaves out the matchers that need a pretrained one, and says so.
    """

    recogniser: PathLike | Recogniser | None = None
    tolerance: float | None = None
    originals: bool = True
    seed: int = 0
    networks: bool = True

    def __post_init__(self) -> None:
        check_tolerance(self.tolerance)

    def matchers(self, *, hides_identity: bool) -> list[Matcher]:
        """Return the usual matchers, the face's shape, and any recogniser."""
        chosen = list(MATCHERS)
        if hides_identity and self.networks:
            chosen.append(Matcher("mesh", shapes_of, size=(128, 128)))
        return chosen + self.recognisers

    @property
    def cautions(self) -> list[str]:
        fewer = "The tests were made without pretrained networks, and are the weaker for it."
        return [] if self.networks else [fewer]

    @cached_property
    def recognisers(self) -> list[Matcher]:
        return [] if self.recogniser is None else [load_recogniser(self.recogniser)]


@dataclass(frozen=True)
class Output:
    """Where a run writes, whether it may replace earlier results, and with how many workers."""

    folder: PathLike
    force: bool = False
    jobs: int | None = None

"""Trial policies: a policy gives a session's next trials from its answers so far.

A session's length is fixed at its start, but a trial may be open until others are answered. The
store fills it in the transaction that commits that answer, and it never changes afterwards. So
what was shown is always what is recorded, whichever process is asked and however often.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from limen.measure import Estimate
from limen.study._design.plan import Claim, Trial, plan_session
from limen.study._design.study import Study


class TrialOutcome(NamedTuple):
    """What came of a trial. `correct` is None without a judgment or a right answer."""

    correct: bool | None
    timing_ok: bool
    shown_ms: float | None


@dataclass(frozen=True)
class Step:
    """Trials that were open, by number from 1, and each staircase's threshold so far."""

    trials: dict[int, Trial] = field(default_factory=dict)
    thresholds: dict[str, Estimate] = field(default_factory=dict)

    def applied_to(self, plan: Sequence[Trial]) -> list[Trial]:
        return [self.trials.get(number, trial) for number, trial in enumerate(plan, start=1)]


class Policy(Protocol):
    #: Whether answers matter to it. If not, storing one need not wait for `advance`.
    adapts: bool

    def begin(self, claims: Sequence[Claim], rng: random.Random) -> list[Trial]:
        """Return a new session's trials, given the items that it was handed."""

    def advance(
        self, plan: Sequence[Trial], outcomes: Mapping[int, TrialOutcome], rng: random.Random
    ) -> Step:
        """Fill whichever open trials the outcomes, by number from 1, now decide."""


class FixedPlan:
    """Decides every trial at the start."""

    adapts = False

    def __init__(self, study: Study) -> None:
        self._study = study

    def begin(self, claims: Sequence[Claim], rng: random.Random) -> list[Trial]:
        return plan_session(self._study, claims, rng)

    def advance(
        self, plan: Sequence[Trial], outcomes: Mapping[int, TrialOutcome], rng: random.Random
    ) -> Step:
        return Step()

"""The trial table's contract, and observers that are not people."""

from limen.trials._read import TrialFormat, Trials, read_trials
from limen.trials._simulated import SimulatedObserver, simulated_ease
from limen.trials._table import (
    CANNOT_TELL,
    COLUMNS,
    OBSERVER_KINDS,
    PARADIGMS,
    PHASES,
    join_alternatives,
    split_alternatives,
)

__all__ = [
    "CANNOT_TELL",
    "COLUMNS",
    "OBSERVER_KINDS",
    "PARADIGMS",
    "PHASES",
    "SimulatedObserver",
    "TrialFormat",
    "Trials",
    "join_alternatives",
    "read_trials",
    "simulated_ease",
    "split_alternatives",
]

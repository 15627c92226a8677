"""From figures to a verdict."""

import math
from typing import Any

from limen.audit._results import HiddenFinding, Score, Verdict, strongest

AUC_TOLERANCE = 0.05
IDENTITY_TOLERANCE = 0.15


def judge(
    matchers: dict[str, Score],
    *,
    clear: Score,
    blank: Score,
    chance: float,
    floor: float,
    tolerance: float,
    n_people: int,
    leaking_class: str | None = None,
    **described: Any,
) -> HiddenFinding:
    """Set the strongest matcher's interval against the floor plus the tolerance."""
    worst, line = strongest(matchers.values()), floor + tolerance
    low, high = worst.interval
    verdict: Verdict = "leak" if low > line else "pass" if high < line else "inconclusive"
    cause: Any = "interval"
    more_people = None
    if not clear.interval[0] > line:
        verdict, cause = "inconclusive", "clear control"
    elif blank.interval[0] > chance + max(tolerance, 0.02):
        verdict, cause = "inconclusive", "blank control"
    elif leaking_class is not None and verdict != "leak":
        verdict, cause = "leak", "one class"
    elif verdict == "inconclusive" and worst.value != line:
        # An interval narrows with the square root of the number of people.
        reach = high - worst.value if worst.value < line else worst.value - low
        more_people = max(1, math.ceil(n_people * ((reach / (line - worst.value)) ** 2 - 1)))
    return HiddenFinding(
        chance=chance,
        clear=clear.value,
        filtered=worst.value,
        interval=worst.interval,
        floor=floor,
        tolerance=tolerance,
        matchers=dict(sorted(matchers.items(), key=lambda item: -item[1].value)),
        verdict=verdict,
        cause=cause,
        blank=blank.value,
        n_people=n_people,
        more_people=more_people,
        leaking_class=leaking_class if cause == "one class" else None,
        **described,
    )


def overall(findings: list[HiddenFinding]) -> Verdict:
    """One leak makes a leak, and a pass needs every hidden label to pass."""
    verdicts = {finding.verdict for finding in findings}
    return "leak" if "leak" in verdicts else "pass" if verdicts == {"pass"} else "inconclusive"

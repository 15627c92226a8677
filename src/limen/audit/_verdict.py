"""From figures to a verdict."""

import math
from typing import Any

from limen.audit._results import Cause, HiddenFinding, Outcome, Score, Verdict, strongest
from limen.stats import wilson_interval

# Raised whenever the audit becomes stricter. A pass under older rules counts as not audited.
RULES = 2
AUC_TOLERANCE = 0.05
IDENTITY_TOLERANCE = 0.15
LINE_UP = 10
# With fewer people than this nothing passes, and a bootstrap over them is not to be trusted.
FEWEST_TO_PASS = 30
# Beyond this many times the people at hand, an estimate of how many are needed means nothing.
_MOST_GROWTH = 20


def identity_limit(tolerance: float | None) -> float:
    """Return the share of line-ups that a release of shared files may lose."""
    return 1 / LINE_UP + (IDENTITY_TOLERANCE if tolerance is None else tolerance)


def cautious(score: Score, n_people: int) -> Score:
    """Widen the interval of a few people's figure to that of as many tosses of a coin."""
    if n_people >= FEWEST_TO_PASS or math.isnan(score.value):
        return score
    low, high = map(float, wilson_interval(score.value * n_people, n_people))
    return Score(score.value, (min(low, score.interval[0]), max(high, score.interval[1])))


def real_link(score: Score, chance: float, *, complete: bool) -> float:
    """Return how far kept labels raise a hidden label's baseline: only by what is not luck.

    Where kept labels are missing, the rest may be unlike them, so only the lower bound counts.
    """
    if not score.interval[0] > chance + 1e-6:
        return chance
    return score.value if complete else score.interval[0]


def judge_kept(filtered: Score, clear: float) -> Outcome:
    """A label is kept with half of its clear AUC above chance, and lost if it cannot have that."""
    halfway = (0.5 + clear) / 2
    if filtered.interval[0] > 0.5 and filtered.value >= halfway:
        return "kept"
    return "lost" if filtered.interval[1] < max(halfway, 0.55) else "inconclusive"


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
    small_line_ups: bool = False,
    **described: Any,
) -> HiddenFinding:
    """Set the strongest matcher's interval against the floor plus the tolerance."""
    matchers = {name: cautious(score, n_people) for name, score in matchers.items()}
    clear, blank = cautious(clear, n_people), cautious(blank, n_people)
    worst, line = strongest(matchers.values()), floor + tolerance
    low, high = worst.interval
    verdict: Verdict = "inconclusive"
    cause: Cause = "interval"
    more_people = None
    if blank.interval[0] > chance + max(tolerance, 0.02):
        cause = "blank control"
    elif low > line:
        verdict = "leak"
    elif leaking_class is not None:
        verdict, cause = "leak", "one class"
    elif n_people < FEWEST_TO_PASS or small_line_ups or math.isnan(worst.value):
        cause = "too few people"
    elif not clear.interval[0] > line:
        cause = "clear control"
        if clear.value > line or clear.interval[1] > line + 0.1:
            cause = "too few people"
        elif floor > chance and clear.interval[0] > chance + tolerance:
            cause = "kept labels"
    elif high < line:
        verdict = "pass"
    elif worst.value < line:
        # An interval narrows with the square root of the number of people.
        growth = ((high - worst.value) / (line - worst.value)) ** 2 - 1
        more_people = max(1, math.ceil(n_people * growth)) if growth < _MOST_GROWTH else None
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


def worst_of(findings: list[HiddenFinding]) -> HiddenFinding:
    """Return the finding with the worst verdict; of equals, the one furthest towards its limit."""
    order = ["pass", "inconclusive", "leak"]
    return max(
        findings, key=lambda f: (order.index(f.verdict), not f.filtered < f.line, f.filtered)
    )


def overall(findings: list[HiddenFinding]) -> Verdict:
    """One leak makes a leak, and a pass needs every hidden label to pass."""
    verdicts = {finding.verdict for finding in findings}
    return "leak" if "leak" in verdicts else "pass" if verdicts == {"pass"} else "inconclusive"

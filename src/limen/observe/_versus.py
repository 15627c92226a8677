"""People beside models on the same trials: curves, thresholds, shared errors, and misses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from limen.arrays import Floats
from limen.errors import InputError
from limen.measure import (
    MIN_ERRORS,
    Profile,
    accuracy_points,
    binned,
    correlation,
    measure_images,
    profile,
    reliability,
    summarise,
)
from limen.observe._shared_errors import SharedErrors, shared_errors
from limen.stats import percentile_interval

#: People get an image right if its raw and its shrunk accuracy both reach this.
PEOPLE_RIGHT = 0.8

_RESAMPLES = 500
_NO_CORRELATION = {"value": math.nan, "low": math.nan, "high": math.nan}
_PEOPLE = {"human": "people", "simulated": "simulated observers"}
RESERVED_NAMES = tuple(_PEOPLE.values())


@dataclass(frozen=True)
class Versus:
    """`profiles` holds each line of the plot, and `summary` what `report.json` holds.

    `easy` has the images that people get right, with a column `missed_by_NAME` for each model.
    """

    profiles: dict[str, Profile]
    errors: SharedErrors
    easy: pd.DataFrame
    summary: dict[str, Any]

    @property
    def missed(self) -> pd.DataFrame:
        """The images that people get right and some model does not, the easiest first."""
        return self.easy[self.easy.filter(like="missed_by_").any(axis=1)]

    @property
    def curves(self) -> pd.DataFrame:
        """The points of every line."""
        points = pd.concat({n: p.points for n, p in self.profiles.items()}, names=["observer"])
        return points.reset_index("observer").reset_index(drop=True)


def compare_observers(
    people: pd.DataFrame | None,
    models: Mapping[str, pd.DataFrame],
    *,
    conditions: Sequence[str],
    threshold: float,
    seed: int,
    counted: bool = False,
) -> Versus:
    """Compare scored trials along the first of `conditions`.

    A threshold is the level at which accuracy, corrected for chance, is `threshold`. If people's
    trials were made from counts, nothing is said of single observers.
    """
    crowd = None if people is None else _PEOPLE[people["observer_kind"].iloc[0]]
    groups = dict(models) if crowd is None else {crowd: people, **models}
    pooled = pd.concat(groups)
    axis = conditions[0] if conditions else None
    levels = binned(pooled[axis]) if axis else pd.Series("all", pooled.index)
    rising = _rises(pooled["correct"], levels)
    profiles = {name: profile(part, levels[name], rising=rising) for name, part in groups.items()}
    rng, observers, draws = np.random.default_rng(seed), {}, {}
    for name, part in groups.items():
        overall = accuracy_points(part, pd.Series(0, part.index)).drop(columns="level")
        draws[name], why_not = _threshold_draws(profiles[name], threshold)
        observers[name] = overall.to_dict("records")[0] | {
            "kind": part["observer_kind"].iloc[0],
            "observers": part["observer"].nunique(),
            "images": part["image"].nunique(),
            "guessed": part["guessed"].mean() if name in models else None,
            "threshold": _estimate(draws[name]),
            "no_threshold": why_not,
        }
    summary: dict[str, Any] = {
        "condition": axis,
        "threshold_corrected": threshold,
        "rising": rising,
    }
    summary |= {"people": crowd, "observers": observers, "comparisons": {}}
    shared = {n: part if people is None else part[part["shared"]] for n, part in models.items()}
    errors = shared_errors(None if counted else people, crowd, shared, conditions, seed)
    summary["consistency"] = errors.table.to_dict("records")
    if people is None or crowd is None:
        return Versus(profiles, errors, pd.DataFrame(), summary)
    summary["people_consistency"] = errors.between(crowd, crowd)
    if counted:
        observers[crowd]["observers"] = None
    for name, part in shared.items():
        ours, theirs = draws[name], draws[crowd]
        with np.errstate(invalid="ignore"):
            gap = None if ours is None or theirs is None else rng.permutation(ours) - theirs
        summary["comparisons"][name] = {
            "threshold_gap": _estimate(gap),
            "error_consistency": errors.between(name, crowd),
            "correlation": _correlations(people, part, [], seed),
            "correlation_within": _correlations(people, part, ["truth", *conditions], seed),
        }
    easy = _easy_images(people, shared, conditions)
    for name, comparison in summary["comparisons"].items():
        comparison["missed"] = int(easy[f"missed_by_{name}"].sum())
    return Versus(profiles, errors, easy, summary)


def _rises(correct: pd.Series, levels: pd.Series) -> bool | None:
    """Say whether accuracy rises with the level, within observers, so all curves run one way."""
    if not pd.api.types.is_numeric_dtype(levels):
        return None
    residuals = correct - correct.groupby(level=0).transform("mean")
    return bool((levels.rank() * residuals).sum() >= 0)


def _threshold_draws(fitted: Profile, corrected: float) -> tuple[Floats | None, str]:
    """Return draws of the threshold, or the reason why the trials do not give one."""
    curve, points = fitted.curve, fitted.points
    if curve is None:
        return None, fitted.no_curve
    if points["corrected"].max() < corrected:
        return None, "it is not reached at any level tested"
    if points["corrected"].min() > corrected:
        return None, "it is passed at every level tested"
    chance = np.average(points["chance"], weights=points["trials"])
    try:
        draws = curve.threshold_draws(float(chance + corrected * (1 - chance)))
    except InputError:
        return None, "the fitted curve does not cross it"
    if not points["level"].min() <= np.median(draws) <= points["level"].max():
        return None, "it lies outside the levels tested"
    return draws, ""


def _estimate(draws: Floats | None) -> dict[str, float] | None:
    return None if draws is None else asdict(summarise(draws[~np.isnan(draws)]))


def _correlations(
    people: pd.DataFrame, model: pd.DataFrame, within: Sequence[str], seed: int
) -> dict[str, Any]:
    """Correlate people's per-image accuracy with a model's accuracy and the rank of its margin.

    Differences between the groups that `within` defines are first removed. No predictor can be
    expected to pass the `ceiling`, the square root of the reliability of people's accuracies.
    """
    columns = [name for name in within if name != "truth" or not people["picks_image"].any()]

    def centred(trials: pd.DataFrame, values: pd.Series) -> pd.Series:
        keys = [binned(trials[name]) for name in columns] or [np.zeros(len(trials))]
        return values - values.groupby(keys, dropna=False).transform("mean")

    residuals = centred(people, people["correct"])
    human = residuals.groupby(people["image"]).mean()
    reliable = reliability(residuals, people["image"], people["observer"], seed=seed)
    found: dict[str, Any] = {"images": len(human), "ceiling": math.sqrt(reliable.full)}
    # A guess earns what it is expected to, not what it happened to.
    credit = model["correct"].mask(model["guessed"] & (model["margin"] == 0), model["chance"])
    for name, values in (("accuracy", credit), ("margin", model["margin"].rank())):
        theirs = centred(model, values).groupby(model["image"]).mean()[human.index]
        found[name] = _NO_CORRELATION
        if _errs_enough(people, people["correct"]) and (
            name == "margin" or _errs_enough(model, credit)
        ):
            found[name] = _correlation(human.to_numpy(), theirs.to_numpy(), seed)
    return found


def _correlation(human: Floats, model: Floats, seed: int) -> dict[str, Any]:
    """Return r with a bootstrap interval over images."""
    r = correlation(human, model)
    if math.isnan(r):
        return _NO_CORRELATION
    rng = np.random.default_rng(seed)
    drawn = (rng.integers(len(human), size=len(human)) for _ in range(_RESAMPLES))
    low, high = percentile_interval([correlation(human[rows], model[rows]) for rows in drawn])
    return {"value": r, "low": low, "high": high}


def _errs_enough(trials: pd.DataFrame, credit: pd.Series) -> bool:
    """Say whether enough images have an error, and enough a right answer, to correlate."""
    return min(trials["image"][rows].nunique() for rows in (credit < 1, credit > 0)) >= MIN_ERRORS


def _easy_images(
    people: pd.DataFrame, models: Mapping[str, pd.DataFrame], conditions: Sequence[str]
) -> pd.DataFrame:
    """Return the images that people get right, and which models mostly err or guess on each."""
    images = measure_images(people, conditions=conditions)[0]
    images = images[images[["accuracy", "accuracy_raw"]].min(axis=1) >= PEOPLE_RIGHT]
    images = images[["image", "judgments", "correct", "accuracy", "cost"]]
    flags = {}
    for name, part in models.items():
        known = ((part["correct"] == 1) & ~part["guessed"]).groupby(part["image"]).mean()
        flags[f"missed_by_{name}"] = images["image"].map(known) < 0.5
    return images.assign(**flags).sort_values("accuracy", ascending=False, kind="stable")

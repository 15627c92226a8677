"""One row an image: its accuracy, response time and cost."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from limen.arrays import Codes, Floats
from limen.errors import InputError
from limen.measure._cost import Costly, cost_from_time, orient
from limen.measure._item_response import fit_item_response
from limen.measure._levels import binned

_MAX_GROUPS = 48
_MAX_CONDITIONS = 48
_IMAGES_A_GROUP = 5


def measure_images(
    scored: pd.DataFrame,
    *,
    conditions: Sequence[str] = (),
    by: Sequence[str] = (),
    cost_from: str = "accuracy",
    costly: Costly = "easy",
) -> tuple[pd.DataFrame, pd.Series]:
    """Return the annotations of scored trials, and each observer's ability.

    An image is shrunk toward others of its class and level. Conditions that vary within images
    are allowed for, unless they are in `by`, which gives each value its own row.
    """
    if cost_from not in ("accuracy", "time"):
        raise InputError(f"--cost-from is accuracy or time, not '{cost_from}'.")
    units = scored.groupby(["image", *by], dropna=False)
    unit = units.ngroup().to_numpy()
    table = units["correct"].agg(judgments="size", correct="sum").astype(int).reset_index()
    observer, observers = pd.factorize(scored["observer"], sort=True)
    factors = [binned(scored[name]) for name in conditions]
    if not scored["picks_image"].any():
        factors.insert(0, scored["truth"])
    fixed = [factor.groupby(unit).nunique(dropna=False).max() == 1 for factor in factors]
    group = _cross(
        [factor for factor, is_fixed in zip(factors, fixed, strict=True) if is_fixed],
        len(scored),
        min(_MAX_GROUPS, len(table) // _IMAGES_A_GROUP),
    )
    condition = _cross(
        [factor for factor, is_fixed in zip(factors, fixed, strict=True) if not is_fixed],
        len(scored),
        _MAX_CONDITIONS,
    )
    is_right = scored["correct"].to_numpy() == 1
    fit = fit_item_response(
        unit,
        observer,
        is_right,
        scored["chance"].to_numpy(),
        condition=condition,
        image_group=group[np.unique(unit, return_index=True)[1]],
    )
    rt_ms = scored["rt_ms"].to_numpy(dtype=float)
    medians = [
        pd.Series(t).groupby(unit).median() for t in (np.where(is_right, rt_ms, np.nan), rt_ms)
    ]
    adjusted = _shrunk_time(unit, relative_log_time(scored, condition))
    if cost_from == "time" and np.isnan(adjusted).all():
        raise InputError("--cost-from time needs response times, and no right answer has one.")
    table = table.assign(
        accuracy_raw=table["correct"] / table["judgments"],
        accuracy=fit.accuracy,
        accuracy_low=fit.low,
        accuracy_high=fit.high,
        rt_ms=medians[0].fillna(medians[1]),
        cost=cost_from_time(adjusted, costly=costly)
        if cost_from == "time"
        else orient(fit.accuracy, costly),
        rt_adjusted_ms=adjusted,
    )
    return table, pd.Series(fit.ability, index=observers)


def relative_log_time(scored: pd.DataFrame, condition: Codes) -> Floats:
    """Return right answers' log times, with the observer's and the condition's pace taken out.

    Others are NaN. Times beyond the 1st and 99th percentiles are moved to them.
    """
    times = np.log(scored["rt_ms"].where(scored["correct"] == 1).astype(float))
    for key in (scored["observer"], condition):
        times = times - times.groupby(key).transform("median") + times.dropna().median()
    return np.asarray(times.clip(*times.quantile([0.01, 0.99])))


def _shrunk_time(unit: Codes, log_time: Floats) -> Floats:
    """Return each image's time under a normal random-effects model on the log scale."""
    times = pd.Series(log_time).groupby(unit).agg(["mean", "count", "var"])
    if not times["count"].any():
        return np.full(len(times), np.nan)
    noise = np.nan_to_num(times["var"].mean()) / times["count"].replace(0, np.nan)
    # Some spread is always left, so that the images keep their order.
    spread = max(times["mean"].var() - noise.mean(), 0.01 * noise.mean()) + 1e-12
    centre = times["mean"].mean()
    shift = ((times["mean"] - centre) * spread / (spread + noise)).fillna(0.0)
    return np.asarray(np.exp(centre + shift))


def _cross(factors: list[pd.Series], length: int, limit: int) -> Codes:
    """Number the combinations of the factors, skipping any that would make more than `limit`."""
    codes = np.zeros(length, dtype=np.intp)
    for factor in factors:
        own = pd.factorize(factor, sort=True, use_na_sentinel=False)[0]
        distinct, crossed = np.unique(codes * (own.max() + 1) + own, return_inverse=True)
        if len(distinct) <= limit:
            codes = crossed
    return codes

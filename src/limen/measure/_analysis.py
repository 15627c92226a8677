"""Everything that one study's trials say about its images, observers and conditions."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.measure._consistency import consistency_of
from limen.measure._cost import Costly
from limen.measure._images import measure_images, relative_log_time
from limen.measure._levels import Profile, binned, chance_of, profile
from limen.measure._observers import describe_observers, signal_class
from limen.measure._pairs import bradley_terry
from limen.measure._reliability import split_half, stimulus_codes
from limen.measure._stopping import allow_for_stopping, expected_shares, first_votes, stop_lead
from limen.measure._thresholds import describe_thresholds, observer_thresholds
from limen.measure._votes import aggregate_labels
from limen.trials import CANNOT_TELL, count_timeouts_as_wrong, split_alternatives

ALL = "all"
_MAX_SERIES = 6
_POINT_COLUMNS = "level trials correct accuracy accuracy_low accuracy_high chance"


@dataclass(frozen=True)
class PlotLine:
    """One line of a plot: accuracy along `condition`, for the trials that `subset` describes."""

    condition: str
    truth: str
    subset: str
    profile: Profile
    summary: dict[str, Any]


@dataclass(frozen=True)
class Analysis:
    """`tables` holds each CSV file by its stem; `summary` is what `report.json` holds."""

    tables: dict[str, pd.DataFrame]
    series: list[PlotLine]
    summary: dict[str, Any]


def analyse(
    trials: pd.DataFrame,
    *,
    conditions: Sequence[str],
    by: Sequence[str],
    method: str,
    cost_from: str,
    costly: Costly,
    threshold: float | None,
    timeouts_wrong: bool,
    drop_flagged: bool,
    seed: int,
    gold: pd.DataFrame | None = None,
) -> Analysis:
    """Analyse the main and catch trials of one kind of observer. `gold` has `labeller_records`."""
    if timeouts_wrong:
        trials = count_timeouts_as_wrong(trials)
    main = trials[trials["phase"] == "main"]
    observers = describe_observers(trials, main.dropna(subset="correct"), gold)
    flagged = observers["observer"][observers["guessing"] | observers["rushing"]]
    observers["used"] = ~(observers["observer"].isin(flagged) & drop_flagged)
    if drop_flagged:
        main = main[~main["observer"].isin(flagged)]
    votes, scored = main[~main["response"].isin(["", CANNOT_TELL])], main.dropna(subset="correct")
    if votes.empty:
        raise InputError("No main trial has an answer: all timed out, declined or were dropped.")
    summary: dict[str, Any] = {
        "observer_kind": main["observer_kind"].iloc[0],
        "trials": len(main),
        "observers": main["observer"].nunique(),
        "images": main["image"].nunique(),
        "timeouts": int((main["response"] == "").sum()),
        "cannot_tell": int((main["response"] == CANNOT_TELL).sum()),
        "unanswered_images": sorted(set(main["image"].unique()) - set(votes["image"].unique())),
        "conditions": list(conditions),
        "flagged": list(flagged),
        "catch_accuracy": trials["correct"][trials["phase"] == "catch"].mean(),
    }
    tables, series = _from_votes(votes, method), []
    if "labels" in tables:
        labels = tables["labels"].set_index("image")
        agrees = votes["response"] == votes["image"].map(labels["label"])
        observers["agreement"] = observers["observer"].map(agrees.groupby(votes["observer"]).mean())
        summary["labels"] = {"method": method, "tied": int(labels["tied"].sum())}
        sure = first_votes(votes)
        summary["labels"]["agreement"] = agrees[sure.index].mean()
        first_class = sure["response"] == sure["response"].mode().iloc[0]
        summary["reliability"] = {"votes": _reliability(sure, [], first_class.to_numpy(), seed)}
    if len(scored):
        tables["annotations"], ability = measure_images(
            scored, conditions=conditions, by=by, cost_from=cost_from, costly=costly
        )
        observers.insert(2, "ability", observers["observer"].map(ability))
        series = _series(first_votes(scored), conditions, threshold)
        summary |= _study_measures(scored, conditions, by, seed)
        summary["curves"] = [one.summary for one in series if one.profile.curve]
    if lead := stop_lead(votes):
        summary["stop_lead"] = lead
    if len(thresholds := observer_thresholds(main)):
        tables["thresholds"], summary["staircases"] = thresholds, describe_thresholds(thresholds)
    tables |= {"observers": observers, "curves": curve_table(series)}
    return Analysis(tables, series, summary)


def _from_votes(votes: pd.DataFrame, method: str) -> dict[str, pd.DataFrame]:
    if not votes["picks_image"].any():
        return {"labels": allow_for_stopping(aggregate_labels(votes, method=method), votes, method)}
    shown = votes["alternatives"].map(split_alternatives)
    is_pair = (shown.map(len) == 2) & votes["paradigm"].isin(["pairs", ""])
    if not is_pair.any():
        return {}
    first, second = np.sort(np.array(shown[is_pair].tolist()), axis=1).T
    winner = votes["response"][is_pair].to_numpy(dtype=str)
    pairs = pd.DataFrame({"first": first, "second": second, "won": winner == first})
    pairs = pairs.groupby(["first", "second"])["won"].agg(judgments="size", share_first="mean")
    pairs = pairs.reset_index()
    pairs["tied"] = pairs["share_first"] == 0.5
    pairs["winner"] = pairs["first"].where(pairs["share_first"] > 0.5, pairs["second"])
    pairs["winner"] = pairs["winner"].mask(pairs["tied"], "")
    if stop_lead(votes):
        won = (pairs["share_first"] * pairs["judgments"]).round()
        counts = np.column_stack([won, pairs["judgments"] - won])
        # Which of a pair comes first by name means nothing, so the prior sees both orders.
        pairs["share_first"] = expected_shares(np.vstack([counts, counts[:, ::-1]]))[: len(won), 0]
    return {
        "scores": bradley_terry(winner, np.where(winner == first, second, first)),
        "pairs": pairs,
    }


def _reliability(
    trials: pd.DataFrame, by: Sequence[str], values: np.ndarray, seed: int
) -> dict[str, Any]:
    observer = pd.factorize(trials["observer"], sort=True)[0]
    return asdict(split_half(stimulus_codes(trials, list(by)), observer, 1.0 * values, seed=seed))


def _study_measures(
    scored: pd.DataFrame, conditions: Sequence[str], by: Sequence[str], seed: int
) -> dict[str, Any]:
    # The crowd answers by plurality; a tie that includes the truth earns its share.
    tally = scored.groupby(["image", "truth", "response"])["correct"].agg(["size", "max"])
    leading = tally[tally["size"] == tally.groupby(["image", "truth"])["size"].transform("max")]
    scored = first_votes(scored)
    reliability = {"accuracy": _reliability(scored, by, scored["correct"].to_numpy(), seed)}
    log_time = relative_log_time(scored, np.zeros(len(scored), dtype=np.intp))
    if (timed := np.isfinite(log_time)).any():
        reliability["time"] = _reliability(scored[timed], by, log_time[timed], seed)
    each = scored.groupby("observer")["correct"].agg(["size", "mean"])
    return {
        "accuracy": scored["correct"].mean(),
        "chance": scored["chance"].mean(),
        "chance_used": chance_of(scored),
        "crowd_accuracy": leading.groupby(["image", "truth"])["max"].mean().mean(),
        "best_observer_accuracy": each["mean"][each["size"] >= each["size"].median() / 2].max(),
        "signal": signal_class(scored),
        "reliability": reliability,
        "error_consistency": consistency_of(scored, conditions=conditions, seed=seed).figures,
    }


def _series(
    scored: pd.DataFrame, conditions: Sequence[str], threshold: float | None
) -> list[PlotLine]:
    """Return, for each condition: all trials, each class, and each value of other conditions."""
    found = []
    for name in conditions or [""]:
        levels = binned(scored[name]) if name else pd.Series(ALL, index=scored.index)
        subsets = [(ALL, "", scored)]
        if not scored["picks_image"].any() and 1 < scored["truth"].nunique() <= _MAX_SERIES:
            subsets += [(truth, "", part) for truth, part in scored.groupby("truth")]
        for other in conditions:
            if other != name and scored[other].nunique() <= _MAX_SERIES:
                subsets += [
                    (ALL, f"{other} = {format_level(value)}", part)
                    for value, part in scored.groupby(other)
                    if part[name].nunique() > 1
                ]
        for truth, subset, part in subsets:
            if levels[part.index].notna().any():
                fitted = profile(part, levels[part.index])
                described = {"condition": name, "truth": truth, "subset": subset}
                described |= describe_curve(fitted, threshold, strict=(truth, subset) == (ALL, ""))
                found.append(PlotLine(name, truth, subset, fitted, described))
    if threshold is not None and not any(one.profile.curve for one in found):
        raise InputError("--threshold needs a curve: a numeric condition with three levels.")
    return found


def format_level(value: object) -> str:
    """Return a level as it would be typed: 33, not 33.0."""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def describe_curve(fitted: Profile, threshold: float | None, *, strict: bool) -> dict[str, Any]:
    """Return a curve's figures. A `threshold` outside it is refused if `strict`, else left out."""
    curve = fitted.curve
    if curve is None:
        return {}
    figures = {name: getattr(curve, name) for name in ("width", "guess", "lapse")}
    target = (1 + curve.guess.value - curve.lapse.value) / 2 if threshold is None else threshold
    if threshold is None:
        figures["threshold"] = curve.midpoint
    elif strict or curve.guess.value < threshold < 1 - curve.lapse.value:
        figures["threshold"] = curve.threshold(threshold)
    else:
        figures["threshold"] = type(curve.midpoint)(np.nan, np.nan, np.nan)
    levels = fitted.points["level"]
    described: dict[str, Any] = {
        "threshold_accuracy": target,
        "extrapolated": not levels.min() <= figures["threshold"].value <= levels.max(),
        "log_scale": curve.log_scale,
    }
    for name, estimate in figures.items():
        described |= {name: estimate.value, f"{name}_low": estimate.low}
        described[f"{name}_high"] = estimate.high
    return described


def curve_table(series: list[PlotLine]) -> pd.DataFrame:
    """Return one row a point, each with the figures of its curve."""
    leading = ["condition", "truth", "subset", *_POINT_COLUMNS.split()]
    if not series:
        return pd.DataFrame(columns=leading)
    table = pd.concat(
        one.profile.points.assign(
            level=one.profile.points["level"].map(format_level), **one.summary
        )
        for one in series
    )
    return table[leading + [name for name in table if name not in leading]]

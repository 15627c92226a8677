"""What each observer did, and who may have been guessing or rushing. Nobody is dropped here."""

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import binom

from limen.measure._detection import z_score
from limen.trials import CANNOT_TELL, usual_signal

FAST_MS = 200.0
_MIN_TRIALS = 10
_SAME_PLACE_TRIALS = 20


def signal_class(trials: pd.DataFrame) -> str | None:
    """Return the answer that counts as "yes" in a two-class task, or None in any other task."""
    classes = sorted(trials["truth"].unique())
    if len(classes) != 2 or trials["picks_image"].any() or (trials["chance"] != 0.5).any():
        return None
    return usual_signal(classes) or classes[0]


def describe_observers(
    trials: pd.DataFrame, scored: pd.DataFrame, records: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return one row an observer, from all their trials and from those that could be scored.

    d′ and the criterion `bias` (positive: reluctant to say the signal class) add half a trial to
    each count. With k alternatives, d′ is that of an unbiased k-way choice.

    `guessing`: always the same answer; or not above chance at p < 0.05 although most others would
    be on as many trials; or under half the typical score on two or more catch trials. Labellers
    have `records` from `labeller_records`, which judge their gold answers instead.
    `rushing`: over a fifth of the responses took under 200 ms, or the median is under 40% of the
    typical observer's. A labeller whose answers show care may be as quick as they like.
    `flags` has the reasons in words.
    """
    main, catch = (trials[trials["phase"] == phase] for phase in ("main", "catch"))
    table = pd.DataFrame(index=pd.Index(sorted(trials["observer"].unique()), name="observer"))

    def count(flags: pd.Series) -> pd.Series:
        return flags.groupby(trials["observer"]).sum().reindex(table.index, fill_value=0)

    table["trials"] = count(trials["phase"] == "main")
    table["timeouts"] = count(main["response"] == "")
    table["cannot_tell"] = count(main["response"] == CANNOT_TELL)
    table["catch_trials"] = count(catch["truth"] != "")
    table["catch_correct"] = count(catch["correct"] == 1)
    timed = main[main["rt_ms"].notna()]
    table["rt_ms"] = timed.groupby("observer")["rt_ms"].median()
    table["fast_share"] = (timed["rt_ms"] < FAST_MS).groupby(timed["observer"]).mean()
    passed = table["catch_correct"] / table["catch_trials"]
    signs = {"always the same answer": table.index.to_series().isin(_constant(trials))}
    if len(scored):
        table = table.join(_performance(scored))
        signs["no better than guessing"] = table.pop("at_chance").eq(True)
    hasty = (table["fast_share"] > 0.2) | (table["rt_ms"] < 0.4 * table["rt_ms"].dropna().median())
    if records is None:
        is_low = passed < 0.5 * passed.dropna().median()
        signs["misses catch trials"] = is_low & (table["catch_trials"] >= 2)
    else:
        table = table.join(records)
        signs["answers do not follow the files"] = table.pop("careless").eq(True)
        hasty &= ~table.pop("careful").eq(True)
    found = pd.DataFrame(signs)
    table["guessing"] = found.any(axis=1)
    table["rushing"] = found["very fast"] = hasty & (table["trials"] >= _MIN_TRIALS)
    table["flags"] = ["; ".join(found.columns[row]) for row in found.to_numpy()]
    return table.reset_index()


def _constant(trials: pd.DataFrame) -> list[str]:
    """Return who gave one answer to each question throughout, where others did not.

    At least four of their answers, and a fifth, differ from most others' or else from the truth.
    """
    rows = trials[trials["response"] != ""]
    if "picks_image" in rows and rows["picks_image"].any():
        places = rows.groupby("observer")["position"]
        is_fixed = (places.nunique() == 1) & (places.count() >= _SAME_PLACE_TRIALS)
        return list(is_fixed.index[is_fixed])
    if "question" not in rows:
        rows = rows.assign(question="")
    variety = rows.groupby(["observer", "question"])["response"].nunique().groupby("observer").max()
    is_suspect = rows["observer"].isin(variety.index[variety == 1])
    own, keys = rows[is_suspect], ["question", "image"]
    if own.empty:
        return []
    usual = rows[~is_suspect].value_counts([*keys, "response"]).reset_index().drop_duplicates(keys)
    expected = (
        own[keys].merge(usual, how="left")["response"].set_axis(own.index).fillna(own["truth"])
    )
    differs = (own["response"] != expected)[expected != ""].groupby(own["observer"])
    is_constant = (differs.sum() >= 4) & (differs.mean() >= 0.2) & (differs.size() >= _MIN_TRIALS)
    return list(is_constant.index[is_constant])


def _performance(scored: pd.DataFrame) -> pd.DataFrame:
    table = scored.groupby("observer").agg(
        n=("correct", "size"), right=("correct", "sum"), chance=("chance", "mean")
    )
    n, right, chance = table["n"], table["right"], table["chance"]
    if not scored["picks_image"].any():
        # Always giving the commonest answer beats 1/k, and is still no more than a guess.
        truths, responses = (
            scored.groupby("observer")[column].value_counts(normalize=True).rename_axis(["o", "c"])
            for column in ("truth", "response")
        )
        shuffled = (truths * responses).groupby("o").sum().reindex(table.index, fill_value=0.0)
        chance = chance.where(truths.groupby("o").size() < 2, shuffled)
    convincing = binom.isf(0.05, n, chance)
    would_convince = binom.sf(convincing, n, (right / n).median()) > 0.95
    result = pd.DataFrame({"accuracy": right / n, "d_prime": np.nan, "bias": np.nan})
    result["at_chance"] = (right <= convincing) & would_convince & (n >= _MIN_TRIALS)
    signal = signal_class(scored)
    if signal is not None:
        said = (scored["response"] == signal).groupby(
            [scored["truth"] == signal, scored["observer"]]
        )
        z = pd.Series(z_score(said.sum(), said.size()), said.size().index)
        hits, false_alarms = z.xs(True), z.xs(False)
        result["d_prime"], result["bias"] = hits - false_alarms, -(hits + false_alarms) / 2
        return result
    accuracy, choices = (right + 0.5) / (n + 1), (1 / table["chance"]).round().clip(lower=2)
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    grid = np.linspace(-4.0, 7.0, 441)
    for k, part in accuracy.groupby(choices):
        p_right = ndtr(grid[:, None] + nodes) ** (k - 1) @ weights / weights.sum()
        result.loc[part.index, "d_prime"] = np.interp(part, p_right, grid)
    placed = scored[scored["position"].notna()]
    if len(placed):
        # Positive: chooses the first position more often than the answer lies there.
        lean = (placed["position"] == 0).astype(float) - (placed["truth_position"] == 0)
        result["bias"] = lean.groupby(placed["observer"]).mean()
    return result

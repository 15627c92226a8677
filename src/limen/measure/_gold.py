"""Checking outside labels against gold answers, which were given in-house from the originals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from limen.measure._questions import ballots, decide
from limen.stats import wilson_interval
from limen.trials import Question

# By custom, agreement is substantial above the first, and weak below the second.
GOOD_KAPPA, POOR_KAPPA = 0.6, 0.4
_WORSE_BY = 0.15
_VERDICTS = {
    "good": "That is good enough to go on.",
    "poor": "That is too poor to pay for: the release may not show it, or the question is unclear.",
    "unsure": "That does not settle whether to go on: more gold answers would narrow the interval.",
    "fair": "That is moderate: expect noisy labels, and look at the question's wording.",
    "no variety": "The gold answers are all alike, which proves nothing. Add others.",
}


def check_gold(
    answers: pd.DataFrame, questions: Sequence[Question], method: str
) -> dict[str, dict[str, Any]]:
    """Compare each question's labels with `truth`, on the images that have one.

    Cohen's κ = (p − c) / (1 − c), where p is the agreement and c what shuffled labels would reach.
    On a scale, a miss earns 1 − |steps apart| / (steps − 1). The interval is Wilson's for p.
    """
    found = {}
    for question in questions:
        for name, votes in ballots(answers, question):
            gold = votes[votes["truth"] != ""]
            if gold.empty:
                continue
            inside = gold.groupby("image")["truth"].first()
            outside = decide(votes, question, method).set_index("image")["label"][inside.index]
            is_scale = question.kind == "scale"
            classes = pd.Index(question.choices if is_scale else sorted({*inside, *outside}))
            steps = np.arange(len(classes))
            credit = np.eye(len(classes))
            if is_scale:
                credit = 1 - np.abs(steps[:, None] - steps) / max(len(steps) - 1, 1)
            table = np.zeros_like(credit)
            np.add.at(table, (classes.get_indexer(inside), classes.get_indexer(outside)), 1)
            n, same, earned = len(inside), np.trace(table), np.sum(table * credit)
            chance = table.sum(axis=1) @ credit @ table.sum(axis=0) / n**2
            varied = inside.nunique() > 1
            kappa, low, high = (
                max(-1.0, float(share - chance) / (1 - chance)) if varied else np.nan
                for share in (earned / n, *wilson_interval(earned, n))
            )
            found[name] = {
                "images": n,
                "agreed": int(same),
                "agreement": same / n,
                "interval": [float(end) for end in wilson_interval(same, n)],
                "one_labeller": (gold["response"] == gold["truth"]).mean(),
                "judgments": len(gold) / n,
                "commonest": inside.value_counts(normalize=True).max(),
                "kappa": kappa,
                "kappa_interval": [low, high],
                "verdict": _verdict(low, high),
            }
    return found


def _verdict(low: float, high: float) -> str:
    if np.isnan(low):
        return "no variety"
    if low >= GOOD_KAPPA or high < POOR_KAPPA:
        return "good" if low >= GOOD_KAPPA else "poor"
    return "fair" if high < GOOD_KAPPA or low >= POOR_KAPPA else "unsure"


def advise_on_gold(found: dict[str, dict[str, Any]]) -> list[tuple[str, str]]:
    """Return a (tone, sentence) for each question."""
    advice = []
    for name, each in found.items():
        sentence = (
            f"For '{name}', outside labels agree with the inside ones on {each['agreed']:,} of "
            f"{each['images']:,} gold files ({each['agreement']:.0%})"
        )
        if each["verdict"] != "no variety":
            low, high = each["kappa_interval"]
            sentence += f", κ = {each['kappa']:z.2f} ({low:z.2f} to {high:z.2f})"
        tone = {"good": "good", "poor": "bad"}.get(each["verdict"], "warn")
        advice.append((tone, f"{sentence}. {_VERDICTS[each['verdict']]}"))
    return advice


def gold_records(answers: pd.DataFrame) -> pd.DataFrame:
    """Return each observer's gold answers, and whether they `fail_gold`.

    They fail if they are right at least 15 points less often than the others are on the same
    questions, and that would happen by chance less than once in a hundred times.
    """
    gold = answers[(answers["truth"] != "") & answers["correct"].notna()]
    whole, own = (
        gold.groupby(keys)["correct"] for keys in (["question"], ["question", "observer"])
    )
    others = (whole.transform("sum") - own.transform("sum") + 1) / (
        whole.transform("size") - own.transform("size") + 2
    )
    table = (
        gold.assign(expected=others)
        .groupby("observer")
        .agg(n=("correct", "size"), right=("correct", "sum"), expected=("expected", "mean"))
    )
    share = table["right"] / table["n"]
    unlikely = binom.cdf(table["right"], table["n"], table["expected"]) < 0.01
    fails = unlikely & (share <= table["expected"] - _WORSE_BY) & (len(table) > 1)
    return pd.DataFrame({"gold_trials": table["n"], "gold_agreement": share, "fail_gold": fails})

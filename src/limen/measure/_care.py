"""Whether a labeller's answers follow the files as closely as other labellers' do.

An answer is a vector: a class, a place on a scale, or a tick for each choice. Its *reference* is
the gold answer or, without one, the mean of the others' answers about that file. Around a
labeller's own means, a typical labeller's answers are β · reference + noise, with a β and a noise
for each question and kind of reference. A labeller's `care` is their own slope, as a share of β:
1 for the typical labeller, and 0 for one who answers at random or always alike.

So a near miss on a scale costs little, a steady bias and "cannot tell" cost nothing, and a
question that is hard for everyone has little weight.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from limen.arrays import Floats
from limen.trials import CANNOT_TELL, Question, split_alternatives

_HALF = 0.5
_STANDARD_ERRORS = 2.0
# One slip on the only gold file of a rare class must not decide.
_FEWEST_TELLING = 5
_ROUNDS = 4


def labeller_records(answers: pd.DataFrame, questions: Sequence[Question]) -> pd.DataFrame:
    """Return each observer's gold answers and `care`, and whether they are `careless` or `careful`.

    The careless have under half the typical care, and are two standard errors below it. The
    careful are two standard errors above a half. `answers` has the gold answers in `truth`.
    """
    judged = answers[~answers["response"].isin(["", CANNOT_TELL])]
    gold = judged[judged["truth"] != ""]
    is_right = (gold["response"] == gold["truth"]).groupby(gold["observer"])
    records = pd.DataFrame(index=pd.Index(sorted(answers["observer"].unique()), name="observer"))
    if len(gold):
        records = records.assign(gold_trials=is_right.size(), gold_agreement=is_right.mean())
    sums = [
        each.reindex(records.index, fill_value=0.0)
        for question in questions
        if question.kind not in ("spans", "text")
        for each in _sums(judged[judged["question"] == question.name], question)
    ]
    care = error = pd.Series(np.nan, records.index)
    for _ in range(_ROUNDS if sums else 0):
        care, error = _care(sums, typical=~(care < _HALF))
    return records.assign(
        care=care,
        careless=(care < _HALF) & (care < 1 - _STANDARD_ERRORS * error),
        careful=care > _HALF + _STANDARD_ERRORS * error,
    )


def _vectors(cells: pd.Series, question: Question, classes: Sequence[str]) -> Floats:
    codes, distinct = pd.factorize(cells)
    if question.kind == "scale":
        places = pd.Index(question.choices).get_indexer(distinct)
        return np.asarray(places[codes, None] / max(1, len(question.choices) - 1))
    parts = [split_alternatives(c) if question.kind == "several" else [c] for c in distinct]
    rows = np.array([[name in each for name in classes] for each in parts], dtype=float)
    return rows.reshape(len(parts), len(classes))[codes]


def _sums(votes: pd.DataFrame, question: Question) -> Iterator[pd.DataFrame]:
    """Yield each observer's sums of products, for gold references and then for the others'."""
    if votes.empty:
        return
    is_gold = (votes["truth"] != "").to_numpy()
    classes = question.choices
    if question.kind == "single":
        classes = sorted({*votes["response"], *votes["truth"][is_gold]})
    given, people = _vectors(votes["response"], question, classes), votes["observer"].to_numpy()
    free = len(classes) if question.kind == "several" else max(1, given.shape[1] - 1)
    if is_gold.any():
        truths = _vectors(votes["truth"][is_gold], question, classes)
        yield _products(people[is_gold], given[is_gold], truths, free)
    # Someone who was asked twice is not their own witness.
    counted = pd.DataFrame(np.column_stack([given, np.ones(len(given))]))
    files = pd.factorize(votes["image"])[0]
    everyone, own = (counted.groupby(keys).transform("sum") for keys in (files, [files, people]))
    others = (everyone - own).to_numpy()
    if (shared := ~is_gold & (others[:, -1] > 0)).any():
        means = others[shared, :-1] / others[shared, -1:]
        yield _products(people[shared], given[shared], means, free)


def _products(people: np.ndarray, given: Floats, reference: Floats, free: int) -> pd.DataFrame:
    """`x` is the answer and `r` the reference, around each observer's means. `free` counts their
    dimensions."""
    x, r = (
        each - pd.DataFrame(each).groupby(people).transform("mean").to_numpy()
        for each in (given, reference)
    )
    rr = (r * r).sum(axis=1)
    products = {"xx": (x * x).sum(axis=1), "xr": (x * r).sum(axis=1), "rr": rr, "rr2": rr**2}
    sums = pd.DataFrame(products | {"freedom": float(free)}).groupby(people).sum()
    return sums.assign(freedom=sums["freedom"] - free)


def _care(sums: Sequence[pd.DataFrame], typical: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return each observer's care and its standard error, or NaN where too few answers tell."""
    slope = weight = squares = pd.Series(0.0, typical.index)
    for own in sums:
        pooled = own[typical].sum()
        if pooled["xr"] <= 0 or pooled["rr"] < 1e-9:
            continue
        beta = pooled["xr"] / pooled["rr"]
        # As if one of the typical had also slipped twice, so that perfect ones leave room for it.
        slips = 2 * pooled["xx"] / pooled["freedom"]
        noise = (pooled["xx"] - beta * pooled["xr"] + 4 * slips) / pooled["freedom"]
        slope = slope + own["xr"] * beta / noise
        weight = weight + own["rr"] * beta**2 / noise
        squares = squares + own["rr2"] * (beta**2 / noise) ** 2
    weight = weight.where((weight > 1e-9) & (weight**2 >= _FEWEST_TELLING * squares))
    return slope / weight, weight**-0.5

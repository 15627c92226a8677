"""Models as observers: from scores for images to answers on trials.

Scores are a table of images by answers. −inf means that the model makes no such claim.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.trials._table import join_alternatives, split_alternatives

#: In a table of classes, this stands for every class that has no row.
OTHER_CLASSES = "*"

_USUAL_SIGNALS = ("present", "yes", "target", "face", "true", "1")


def usual_signal(answers: Iterable[str]) -> str | None:
    """Return the answer whose name shows that it means "the target is there"."""
    return next((name for name in answers if name.lower() in _USUAL_SIGNALS), None)


def pool_classes(
    scores: pd.DataFrame, answers: Mapping[str, str], *, pool: str = "max"
) -> pd.DataFrame:
    """Turn scores for a model's classes into scores for answers: their max, mean or sum.

    `answers` maps lower-case class names. A class that it does not cover is ignored.
    """
    if pool not in ("max", "mean", "sum"):
        raise InputError(f"--pool is max, mean or sum, not '{pool}'.")
    meaning = [answers.get(name.casefold(), answers.get(OTHER_CLASSES)) for name in scores]
    grouped = scores.replace(-np.inf, np.nan).T.groupby(np.array(meaning, dtype=object))
    pooled = grouped.sum(min_count=1) if pool == "sum" else grouped.agg(pool)
    return pooled.T.fillna(-np.inf)


def class_trials(key: pd.DataFrame) -> pd.DataFrame:
    """Return one trial an image, whose answers are the classes in the column `truth`."""
    classes = sorted(key["truth"].unique())
    if len(classes) < 2:
        raise InputError(f"Every image is '{classes[0]}', so there is nothing to choose between.")
    return key[["image", "truth", "level"]].assign(
        alternatives=join_alternatives(classes),
        paradigm="present-absent" if len(classes) == 2 else "label",
        picks_image=False,
    )


def forced_choice_trials(
    key: pd.DataFrame, present: str, alternatives: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Return a trial for each `present` image, among distractors of its own level if there are any.

    A distractor is used again only when all the others have been.
    """
    targets, others = key[key["truth"] == present], key[key["truth"] != present]
    matched = targets["level"].isin(others["level"]).all()
    parts = []
    for level, part in targets.groupby("level", dropna=False):
        pool = (others[others["level"].isin([level])] if matched else others)["image"].to_numpy()
        each = len(pool) // (alternatives - 1)
        if not each:
            raise InputError(
                f"{part['image'].iloc[0]} needs {alternatives - 1} distractors"
                f"{' of its level' if matched else ''}, and there are {len(pool)}."
            )
        dealt = np.vstack(
            [
                rng.permutation(pool)[: each * (alternatives - 1)].reshape(each, -1)
                for _ in range(-(-len(part) // each))
            ]
        )
        shown = rng.permuted(np.column_stack([part["image"], dealt[: len(part)]]), axis=1)
        parts.append(part[["image", "level"]].assign(alternatives=[*map(join_alternatives, shown)]))
    trials = pd.concat(parts).sort_index()
    return trials.assign(truth=trials["image"], paradigm="forced-choice", picks_image=True)


def images_shown(plan: pd.DataFrame) -> list[str]:
    """Return every image that these trials show."""
    chosen_among = plan["alternatives"][plan["picks_image"]].unique()
    return sorted({*plan["image"], *(n for cell in chosen_among for n in split_alternatives(cell))})


def take_trials(
    plan: pd.DataFrame, scores: pd.DataFrame, present: str | None, rng: np.random.Generator
) -> pd.DataFrame:
    """Add a model's `response` to each trial, with `guessed` and `margin`.

    The model gives the answer that it scores highest or, among images, picks the one whose score
    for `present` most exceeds its others. A tie, as when it finds a face in none, is a guess among
    those tied. `margin` is the right alternative's lead over the best wrong one.
    """
    by_answer = {str(answer): scores[answer].to_dict() for answer in scores}
    evidence = {}
    if present in by_answer:
        rival = scores.drop(columns=present).max(axis=1).replace(-np.inf, np.nan).fillna(0.0)
        evidence = (scores[present] - rival).to_dict()
    rows = []
    for image, cell, truth, picks_image in zip(
        plan["image"], plan["alternatives"], plan["truth"], plan["picks_image"], strict=True
    ):
        options = split_alternatives(cell)
        values = [
            evidence[name] if picks_image else by_answer.get(name, {}).get(image, -np.inf)
            for name in options
        ]
        best = max(values)
        tied = [name for name, value in zip(options, values, strict=True) if value == best]
        rows.append((tied[rng.integers(len(tied))], len(tied) > 1, *_sides(options, values, truth)))
    response, guessed, right, wrong = zip(*rows, strict=True)
    # No claim counts as a little less than the weakest claim, which keeps margins finite.
    sides = np.array([right, wrong])
    sides = np.maximum(sides, sides[np.isfinite(sides)].min(initial=0.0) - 1)
    return plan.assign(response=response, guessed=guessed, margin=sides[0] - sides[1])


def _sides(options: Sequence[str], values: Sequence[float], truth: str) -> tuple[float, float]:
    scored = dict(zip(options, values, strict=True))
    return scored.pop(truth, -np.inf), max(scored.values(), default=-np.inf)

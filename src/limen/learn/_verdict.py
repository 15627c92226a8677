"""Did the human data help? Paired differences from the controls, and their intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from limen.arrays import Floats
from limen.errors import InputError
from limen.learn._comparison import PLAIN, SHUFFLED, Split
from limen.learn._confusion import Confusion
from limen.learn._measures import MEASURES, Measure, check_measure
from limen.learn._paired import PairedGain
from limen.learn._votes import Votes, check_votes, class_names

CONFIDENCE = 0.95
# One point of accuracy, and as much of any other measure.
_LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Difference:
    """A method's measure, less that of a control.

    Attributes
    ----------
    mean : float
        The mean over the splits. Accuracy and calibration error are shares, not percentages.
    interval : tuple of two floats
        Its 95% interval.
    """

    mean: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class ArmVerdict:
    """One method against its controls.

    Attributes
    ----------
    conclusion : {"helped", "hurt", "cannot tell"}
        What the human data did for this method.
    over_baseline, over_plain, over_shuffled : Difference
        Against the baseline, against the same learner on the labels alone, and against the same
        learner with the human data shuffled.
    """

    conclusion: str
    over_baseline: Difference
    over_plain: Difference
    over_shuffled: Difference


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What the human data did for one measure.

    Attributes
    ----------
    conclusion : {"helped", "hurt", "cannot tell"}
        "helped" if any method was helped; else "hurt" if any was hurt.
    sentence : str
        The conclusion with its figures.
    baseline : str
        The baseline's name.
    arms : dict of ArmVerdict
        Each method's differences.
    measure : str
        The measure that was judged.
    values : dict
        Its mean, by the name of each method and control.
    confusions : dict of Confusion
        The answers of each method and control, over all the splits.
    more_images : int or None
        After "cannot tell", about how many more test images would tell, if any number would.
    """

    conclusion: str
    sentence: str
    baseline: str
    arms: dict[str, ArmVerdict]
    measure: str
    values: dict[str, float]
    confusions: dict[str, Confusion] = field(repr=False)
    more_images: int | None

    @property
    def leading(self) -> str:
        """The method that gained most over both of its controls."""
        return _leading(self.arms, MEASURES[self.measure])


def judge_predictions(
    y: ArrayLike,
    splits: Sequence[Split],
    predictions: Mapping[str, Sequence[ArrayLike]],
    *,
    groups: ArrayLike | None = None,
    shared: ArrayLike | None = None,
    votes: Votes | None = None,
    measure: str = "accuracy",
) -> Verdict:
    """Judge whether each method beat its controls.

    A method `x` needs the control `x-shuffled`. It is also set against `x-plain`, the same learner
    on the labels alone, or failing that against the baseline: the one entry with any other name.
    It was helped if it is clearly better than both, and hurt if it is clearly worse than on the
    labels alone. The 95% intervals hold for all methods at once (Bonferroni).

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels.
    splits : sequence of Split
        From `draw_splits`.
    predictions : mapping
        By name, one array a split: labels of shape (n_test,), or probabilities of shape
        (n_test, n_classes) with the classes sorted.
    groups, shared : array-like of shape (n_samples,), optional
        As given to `draw_splits`.
    votes : array-like or DataFrame of shape (n_samples, n_classes), optional
        As given to `draw_splits`.
    measure : {"accuracy", "cross-entropy", "calibration", "difficulty"}
        All but the first need `votes` and probabilities, and use the test rows that have votes.

    Returns
    -------
    Verdict

    Examples
    --------
    >>> import numpy as np
    >>> from limen.learn import draw_splits, judge_predictions, run_arms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 20))
    >>> yes = rng.binomial(15, 1 / (1 + np.exp(-2 * X[:, 0])))  # Simulated voters.
    >>> y, votes = yes > 7, np.column_stack([15 - yes, yes])
    >>> splits = draw_splits(y, votes=votes, splits=12, train_size=60)
    >>> predictions, fits = run_arms(X, y, splits)
    >>> judge_predictions(y, splits, predictions, votes=votes, measure="cross-entropy").conclusion
    'helped'
    """
    chosen, labels = check_measure(measure, has_votes=votes is not None), np.asarray(y)
    counts = None if votes is None else check_votes(votes, labels)
    classes = np.unique(labels) if counts is None else class_names(counts)
    kinds = [np.arange(len(labels)) if groups is None else groups]
    kinds += [] if shared is None else [shared]
    units = [np.unique(kind, return_inverse=True)[1] for kind in kinds]
    baseline, arms = _roles(list(predictions))
    given = {arm: _checked(arm, splits, parts, len(classes)) for arm, parts in predictions.items()}
    said = {arm: [_answers(part, classes) for part in parts] for arm, parts in given.items()}
    truths = [labels[split.test] for split in splits]
    terms = {
        arm: [1.0 * (part == truth) for part, truth in zip(parts, truths, strict=True)]
        for arm, parts in said.items()
    }
    tested = [split.test for split in splits]
    if counts is not None and chosen.terms is not None:
        terms, tested = _likeness(chosen, labels, counts, splits, given)
    confidence = 1 - (1 - CONFIDENCE) / len(arms)

    def gain(arm: str, control: str) -> PairedGain:
        gains = [ours - theirs for ours, theirs in zip(terms[arm], terms[control], strict=True)]
        return PairedGain.of(gains, tested, splits, units, confidence)

    verdicts, gains = {}, {}
    for arm in arms:
        plain = arm + PLAIN if arm + PLAIN in terms else baseline
        gains[arm] = [gain(arm, control) for control in (plain, arm + SHUFFLED)]
        found = [Difference(g.mean, g.interval) for g in (gain(arm, baseline), *gains[arm])]
        ends = chosen.sign * np.array([each.interval for each in gains[arm]])
        conclusion = "helped" if ends.min() > 0 else "hurt" if ends[0].max() < 0 else "cannot tell"
        verdicts[arm] = ArmVerdict(conclusion, *found)
    conclusion, sentence = _conclude(verdicts, chosen, controls(has_votes=counts is not None))
    more = None
    if conclusion == "cannot tell":
        more, advice = _what_would_tell(gains[_leading(verdicts, chosen)], chosen)
        sentence += f" {advice}"
    return Verdict(
        conclusion=conclusion,
        sentence=sentence,
        baseline=baseline,
        arms=verdicts,
        measure=measure,
        values={arm: float(np.mean([p.mean() for p in parts])) for arm, parts in terms.items()},
        confusions={
            arm: Confusion._of(np.concatenate(truths), np.concatenate(parts), classes)
            for arm, parts in said.items()
        },
        more_images=more,
    )


def controls(*, has_votes: bool) -> tuple[str, str]:
    """Return what the two controls are called in sentences."""
    return ("labels alone", "shuffled votes") if has_votes else ("no costs", "shuffled costs")


def _what_would_tell(gains: Sequence[PairedGain], measure: Measure) -> tuple[int | None, str]:
    """Return how many more test images would show the gain that was seen, and a sentence.

    A gain below the least that matters is not worth showing, so that least one takes its place.
    """
    sought = max(min(measure.sign * each.mean for each in gains), _LEAST_GAIN)
    size = f"{measure.scale * sought:.{measure.digits}f} {measure.unit}".rstrip()
    if min(max(measure.sign * end for end in each.interval) for each in gains) < sought:
        return 0, f"More images are not worth it: any gain is under {size}."
    for times in (1, 10):
        needed = [each.images_to_show(sought, times * each.splits) for each in gains]
        if None not in needed:
            more = int(float(f"{max(filter(None, needed)):.2g}"))
            also = f", with {times * gains[0].splits} splits," if times > 1 else ""
            return more, f"About {more:,} more test images{also} would show a true gain of {size}."
    return None, f"The models vary too much for more test images to show a gain of {size}."


def _roles(names: list[str]) -> tuple[str, list[str]]:
    """Return the baseline's name and the arms' names."""
    arms = [name for name in names if name + SHUFFLED in names]
    controls = {arm + suffix for arm in arms for suffix in (SHUFFLED, PLAIN)}
    others = [name for name in names if name not in arms and name not in controls]
    if not others and len(arms) == 1 and arms[0] + PLAIN in names:
        others = [arms[0] + PLAIN]
    if not arms or len(others) != 1:
        raise InputError(
            "The predictions need one baseline, and for each other NAME a control called "
            f"NAME{SHUFFLED}. The names are: {', '.join(names)}."
        )
    return others[0], arms


def _checked(
    arm: str, splits: Sequence[Split], predicted: Sequence[ArrayLike], classes: int
) -> list[NDArray[Any]]:
    parts = [np.asarray(part) for part in predicted]
    if [part.shape[:1] for part in parts] != [split.test.shape for split in splits]:
        raise InputError(f"'{arm}' needs one prediction for each test row of each split.")
    for part in (part for part in parts if part.ndim > 1):
        if part.shape[1:] != (classes,) or not are_probabilities(part).all():
            raise InputError(
                f"The probabilities of '{arm}' need {classes} columns, one a class, "
                "and each row must add up to 1."
            )
    return parts


def are_probabilities(rows: Floats) -> NDArray[np.bool_]:
    """Say which rows are 0 or more and add up to 1, allowing for rounding."""
    return (rows >= 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) <= 0.02)


def _answers(predicted: NDArray[Any], classes: NDArray[Any]) -> NDArray[Any]:
    return predicted if predicted.ndim == 1 else classes[predicted.argmax(axis=1)]


def _likeness(
    measure: Measure,
    labels: NDArray[Any],
    votes: pd.DataFrame,
    splits: Sequence[Split],
    given: Mapping[str, list[NDArray[Any]]],
) -> tuple[dict[str, list[Floats]], list[NDArray[np.intp]]]:
    """Return the measure's terms for the test rows that have votes, and those rows."""
    assert measure.terms is not None
    counts, codes = votes.to_numpy(), np.searchsorted(class_names(votes), labels)
    terms: dict[str, list[Floats]] = {arm: [] for arm in given}
    tested = []
    for number, split in enumerate(splits):
        voted = counts[split.test].any(axis=1)
        if not voted.any():
            raise InputError(f"No test image of split {number + 1} has votes.")
        rows = split.test[voted]
        shares = counts[rows] / counts[rows].sum(axis=1, keepdims=True)
        tested.append(rows)
        for arm, parts in given.items():
            if parts[number].ndim == 1:
                raise InputError(f"'{arm}' gives labels, and {measure.title} needs probabilities.")
            predicted = parts[number][voted] / parts[number][voted].sum(axis=1, keepdims=True)
            terms[arm].append(measure.terms(predicted, shares, codes[rows]))
    return terms, tested


def _leading(arms: Mapping[str, ArmVerdict], measure: Measure) -> str:
    def lesser_gain(name: str) -> float:
        differences = arms[name].over_plain, arms[name].over_shuffled
        return min(measure.sign * each.mean for each in differences)

    return max(arms, key=lambda name: (arms[name].conclusion == "helped", lesser_gain(name)))


def _conclude(
    arms: Mapping[str, ArmVerdict], measure: Measure, names: tuple[str, str]
) -> tuple[str, str]:
    def gains(name: str) -> str:
        plain, shuffled = (
            _amount(d, measure) for d in (arms[name].over_plain, arms[name].over_shuffled)
        )
        return (
            f"'{name}' changed {measure.title} by {plain} against {names[0]}, "
            f"and by {shuffled} against {names[1]}."
        )

    best = _leading(arms, measure)
    hurt = [name for name, arm in arms.items() if arm.conclusion == "hurt"]
    if arms[best].conclusion == "helped":
        return "helped", f"The human data helped: {gains(best)}"
    if hurt:
        worst = min(hurt, key=lambda name: measure.sign * arms[name].over_plain.mean)
        return "hurt", f"The human data hurt, and no method clearly gained: {gains(worst)}"
    return "cannot tell", f"Cannot tell whether the human data helped: at best, {gains(best)}"


def _amount(difference: Difference, measure: Measure) -> str:
    mean, low, high = (
        f"{measure.scale * value:+z.{measure.digits}f}"
        for value in (difference.mean, *difference.interval)
    )
    return f"{mean} {measure.unit}".rstrip() + f" ({low} to {high})"

"""Labels from votes, where nobody knows the truth.

Each method takes one image, observer and class number for every vote, numbered from 0, and
returns each image's probability of each class.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_expit, softmax

from limen.arrays import Codes, Floats
from limen.errors import InputError

_MAX_CONFUSION_CELLS = 20_000_000
_ITERATIONS = 100
_RECORD_PRIOR = 30


def vote_shares(image: Codes, observer: Codes, vote: Codes) -> Floats:
    """Return the share of each image's votes that went to each class."""
    counts = sparse.coo_array((np.ones(len(vote)), (image, vote))).toarray()
    return counts / counts.sum(axis=1, keepdims=True)


def dawid_skene(image: Codes, observer: Codes, vote: Codes) -> Floats:
    """Give each observer a confusion matrix (Dawid and Skene 1979), fitted by EM.

    Each row of a matrix is shrunk toward a blend of the crowd's row and the observer's overall
    accuracy, and an image is judged by matrices fitted without its own votes. Both keep an
    observer with few votes from confirming themselves. In fitting, an image can belong only to a
    class that it got a vote for. Otherwise a rare class comes to stand for ambiguous images.
    """
    belief = vote_shares(image, observer, vote)
    (n_images, k), n_observers = belief.shape, observer.max() + 1
    if max(n_observers * k * k, len(vote) * k) > _MAX_CONFUSION_CELLS:
        raise InputError(f"{k} classes are too many for Dawid-Skene here. Use --method glad.")
    rows, ones = np.arange(len(vote)), np.ones(len(vote))
    by_answer = sparse.csr_array((ones, (observer * k + vote, rows)), (n_observers * k, len(vote)))
    by_image = sparse.csr_array((ones, (image, rows)))
    strength, is_diagonal = 2.0 + k, vote[:, None] == np.arange(k)
    unvoted = np.where(belief > 0, 0, -np.inf)
    for _ in range(_ITERATIONS):
        own = belief[image]
        counts = (by_answer @ own).reshape(n_observers, k, k)  # observer, answer, true class
        crowd = counts.sum(axis=0) + 0.5 + np.eye(k)
        crowd /= crowd.sum(axis=0)
        hit, totals = np.diag(crowd), counts.sum(axis=1)
        usual = np.average(hit, weights=totals.sum(axis=0))
        agreed = np.trace(counts, axis1=1, axis2=2)[observer] - own[rows, vote]
        skill = (agreed + 4 * usual) / (totals.sum(axis=1)[observer] + 3)
        odds = (skill / (1 - skill) * (1 - usual) / usual)[:, None] * hit / (1 - hit)
        prior = np.where(is_diagonal, odds, crowd[vote] / (1 - hit)) / (1 + odds)
        confusion = (counts[observer, vote] - own + strength * prior) / (
            totals[observer] - own + strength
        )
        evidence = by_image @ np.log(confusion) + np.log(belief.sum(axis=0) + 1.0)
        step = softmax(evidence + unvoted, axis=1) - belief
        belief += 0.7 * step
        if np.abs(step).sum() < 1e-5 * n_images:
            break
    return softmax(evidence, axis=1)


def glad(image: Codes, observer: Codes, vote: Codes) -> Floats:
    """Weigh votes by skill and ease (Whitehill et al. 2009): P(right) = σ(skill · exp(ease)).

    The log odds are counted from chance, so that no skill means guessing for any number of
    classes. Skill has a Normal(1, 1) prior and ease a Normal(0, 0.5²). Classes are equally likely
    beforehand: the model knows no bias, and would mistake one for a common class.
    """
    n_images, n_observers, k = image.max() + 1, observer.max() + 1, vote.max() + 1
    log_others = np.log(max(k - 1, 1))
    # Parameters are scaled by their number of votes, which conditions the problem.
    scale = 1 / np.sqrt(1 + np.concatenate([np.bincount(observer), np.bincount(image)]) / 8)

    def evidence(parameters: Floats) -> tuple[Floats, Floats, Floats]:
        ease = np.exp(parameters[n_observers:].clip(-5, 5))[image]
        weight = (1 + parameters[observer]) * ease
        tally = np.bincount(image * k + vote, weight, n_images * k).reshape(n_images, k)
        return ease, weight, tally.astype(np.float64, copy=False)

    def objective(scaled: Floats) -> tuple[float, Floats]:
        parameters = scaled * scale
        ease, weight, tally = evidence(parameters)
        pull = parameters * np.repeat([1.0, 4.0], [n_observers, n_images])
        fit = np.logaddexp.reduce(tally, axis=1).sum() + log_expit(log_others - weight).sum()
        surprise = softmax(tally, axis=1)[image, vote] - expit(weight - log_others)
        slope = [np.bincount(observer, surprise * ease), np.bincount(image, surprise * weight)]
        return pull @ parameters / 2 - fit, (pull - np.concatenate(slope)) * scale

    options = {"maxiter": _ITERATIONS}
    best = minimize(objective, np.zeros(len(scale)), jac=True, method="L-BFGS-B", options=options)
    return softmax(evidence(best.x * scale)[2], axis=1)


def _surest(chosen: Codes, image: Codes, observer: Codes, vote: Codes) -> Floats:
    """Return the most confidence that a label from a split vote deserves, and 1 for the others.

    A fitted model gives such a vote to the commoner class, and is sure of it, although an image
    that divides people is not a typical one. Here only the voters' records count: the accuracy p
    that their agreement with others elsewhere implies. A vote weighs log(p (k − 1) / (1 − p)).
    """
    n_images, k = len(chosen), vote.max() + 1
    counts = np.bincount(image * k + vote, minlength=n_images * k).reshape(n_images, k)
    leading = counts == counts.max(axis=1, keepdims=True)
    agreed, met = counts[image, vote] - 1, counts.sum(axis=1)[image] - 1
    usual = agreed.sum() / met.sum()
    agreement = (np.bincount(observer, agreed)[observer] - agreed + _RECORD_PRIOR * usual) / (
        np.bincount(observer, met)[observer] - met + _RECORD_PRIOR
    )
    # Two people who beat chance by a and b agree at 1/k + a b k / (k − 1).
    typical = np.sqrt(max(usual - 1 / k, 0.01) * (k - 1) / k)
    accuracy = (1 / k + (agreement - 1 / k) * (k - 1) / k / typical).clip(1 / k, 0.95)
    weight = np.log(accuracy * (k - 1) / (1 - accuracy))
    evidence = np.bincount(image * k + vote, weight, n_images * k).reshape(n_images, k)
    by_record = softmax(np.where(leading, evidence, -np.inf), axis=1)[np.arange(n_images), chosen]
    return np.maximum(by_record, 1 / leading.sum(axis=1))


METHODS: dict[str, Callable[[Codes, Codes, Codes], Floats]] = {
    "majority": vote_shares,
    "dawid-skene": dawid_skene,
    "glad": glad,
}


def aggregate_labels(votes: pd.DataFrame, *, method: str = "dawid-skene") -> pd.DataFrame:
    """Return a label for each image, from several observers' votes.

    Parameters
    ----------
    votes : DataFrame
        One row a vote, in any order, with the columns `observer`, `image` and `response`.
    method : {"dawid-skene", "glad", "majority"}
        How the votes are weighed.

    Returns
    -------
    DataFrame
        One row an image: `image`, `label`, `confidence`, `tied`, `judgments` and `share_<class>`.
        `tied` marks images whose leading classes have equal votes. Their confidence is near
        chance unless the voters' records differ, and where the method cannot part the classes
        either, the label is the first by name.

    Examples
    --------
    >>> import pandas as pd
    >>> votes = pd.DataFrame(
    ...     {"observer": list("abab"), "image": list("1122"), "response": ["x", "x", "x", "y"]}
    ... )
    >>> aggregate_labels(votes, method="majority")[["label", "confidence", "tied"]]
      label  confidence   tied
    0     x         1.0  False
    1     x         0.5   True
    """
    if method not in METHODS:
        raise InputError(f"No method named '{method}'. Choose from: {', '.join(METHODS)}.")
    (image, images), (observer, _), (vote, classes) = (
        pd.factorize(votes[column].astype(str), sort=True)
        for column in ("image", "observer", "response")
    )
    if len(images) * len(classes) > _MAX_CONFUSION_CELLS:
        raise InputError(f"{len(classes):,} different responses are too many to be classes.")
    order = np.lexsort((vote, observer, image))
    codes = image[order], observer[order], vote[order]
    shares = vote_shares(*codes)
    # With one vote an image, or one class, nothing tells a good observer from a poor one.
    informative = len(classes) > 1 and len(vote) > len(images)
    belief = METHODS[method](*codes) if informative else shares
    chosen = belief.round(9).argmax(axis=1)
    labels = {
        "image": images,
        "label": classes[chosen],
        "confidence": np.minimum(belief.max(axis=1), _surest(chosen, *codes) if informative else 1),
        "tied": (shares == shares.max(axis=1, keepdims=True)).sum(axis=1) > 1,
        "judgments": np.bincount(image),
    }
    return pd.DataFrame(labels | {f"share_{name}": shares[:, i] for i, name in enumerate(classes)})

"""What an audit found. The field names are those of `report.json`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

Verdict = Literal["pass", "leak", "inconclusive"]
Outcome = Literal["kept", "lost", "inconclusive"]
Cause = Literal[
    "interval",
    "clear control",
    "blank control",
    "one class",
    "too few people",
    "kept labels",
    "too few labels",
    "grouping",
    "counting",
    "likeness",
    "unread",
]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Score:
    """A figure with its 95% interval.

    Attributes
    ----------
    value : float
        An AUC, or the share of line-ups in which the right person was picked. NaN if untested.
    interval : (float, float)
        From a bootstrap over people, widened where people are few.
    """

    value: float
    interval: Interval


# The figure of a test for which there were too few people.
UNTESTED = Score(math.nan, (math.nan, math.nan))


def strongest(scores: Iterable[Score]) -> Score:
    """Return the highest figure, with bounds that hold for the highest of all the scores."""
    tested = [(s.value, *s.interval) for s in scores if not math.isnan(s.value)]
    if not tested:
        return UNTESTED
    value, low, high = map(max, zip(*tested, strict=True))
    return Score(value, (low, high))


@dataclass(frozen=True)
class ReaderFinding:
    """What a classifier that was trained on clear pictures alone reads from the filtered ones.

    `clear` and `filtered` are its AUC. The accuracies are balanced over the classes, and use the
    threshold that suits clear pictures. `readable` is None if there are too few labels to tell.
    """

    clear: float
    filtered: float
    interval: Interval
    clear_accuracy: float
    filtered_accuracy: float
    readable: bool | None


@dataclass(frozen=True)
class KeptFinding:
    """How well a kept label can be read from the clear images and from the filtered ones.

    Attributes
    ----------
    metric : str
        Always "auc".
    chance : float
        What guessing gives: 0.5.
    clear, filtered : float
        The AUC of the best classifier that is trained and tested on those images. It finds the
        label however that is drawn, as a model would after the release has been labelled.
    interval : (float, float)
        The 95% interval of `filtered`.
    n_images : int
        How many labelled images were tested.
    own_score : float or None
        What a linear score reaches with only the labels that the filter was fitted on.
    outcome : {"kept", "lost", "inconclusive"}
        "kept" needs half of the clear images' lead over chance.
    reader : ReaderFinding
        What a classifier that has seen only clear pictures makes of the filtered ones. Its
        `readable` is False if the label is there but does not look as it should.
    """

    metric: str
    chance: float
    clear: float
    filtered: float
    interval: Interval
    n_images: int
    own_score: float | None
    outcome: Outcome
    reader: ReaderFinding

    @property
    def useful(self) -> bool:
        """Whether the label was shown to be kept."""
        return self.outcome == "kept"


@dataclass(frozen=True)
class IdentityDetail:
    """The strongest matcher's other figures. `same_photo` does not enter the verdict."""

    gallery_size: int
    rank_1: float
    rank_1_chance: float
    rank_5: float
    rank_5_chance: float
    linkage_auc: float
    same_photo: Score
    same_photo_knows_filter: bool


@dataclass(frozen=True)
class Count:
    """Files with `fewest` to `most` people in each, and their `counting_bound`.

    `counted` says that the bound is within the limit.
    """

    n_people: int
    n_files: int
    fewest: int
    most: int
    bound: float
    counted: bool


@dataclass(frozen=True)
class Likeness:
    """How many files were set beside their members' own faces, and how many looked like one."""

    n_files: int
    n_alike: int


@dataclass(frozen=True)
class Sharing(Count):
    """The count of a whole release of shared files, and of each of its `batches`.

    `linked` is the line-up rate of someone who knows which files share a person. It does not
    enter the verdict.
    """

    batches: list[Count]
    likeness: Likeness
    linked: Score


@dataclass(frozen=True)
class HiddenFinding:
    """How well a hidden label was recovered.

    The verdict sets `interval` against the limit, `line`, which is `floor + tolerance`. A pass also
    needs both controls: `clear` above the limit, and `blank` near chance.

    Attributes
    ----------
    metric : str
        "auc" for an attribute. For identity "one_of_10", or a smaller line-up if people are few.
    chance : float
        What guessing gives.
    clear, filtered : float
        The strongest matcher's figure on the clear images, and on the filtered ones.
    interval : (float, float)
        The highest lower and upper 95% bounds of any matcher on the filtered images.
    floor : float
        The baseline: chance, or what the kept labels give away by themselves.
    tolerance : float
        How far above the baseline the label may be recovered.
    matchers : dict of str to Score
        Each matcher's figure, strongest first.
    verdict : {"pass", "leak", "inconclusive"}
        For this label alone.
    cause : str
        What decided it: "interval", "too few people", "clear control", "blank control",
        "one class", "kept labels", "too few labels" or "grouping". For shared files also
        "counting", "likeness" or "unread".
    blank : float
        The figure on images of noise alone.
    n_people : int
        How many people were tested.
    more_people : int or None
        About how many more would settle an inconclusive result that is under the limit.
    leaking_class : str or None
        The class that shows through, if the cause is "one class".
    identity : IdentityDetail or None
        Rank-1 and rank-5 rates, linkage AUC, and the rate with the very same photo.
    among : str or None
        "clips" or "still pictures", if that part of a mixed release did worst.
    doubt : str or None
        Why it is not known who is who, if the cause is "grouping".
    more_labels : int or None
        About how many images need the kept labels, if the cause is "too few labels".
    sharing : Sharing or None
        The count and the test of likeness, if files are shared.
    """

    metric: str
    chance: float
    clear: float
    filtered: float
    interval: Interval
    floor: float
    tolerance: float
    matchers: dict[str, Score]
    verdict: Verdict
    cause: Cause
    blank: float
    n_people: int
    more_people: int | None = None
    leaking_class: str | None = None
    identity: IdentityDetail | None = None
    among: str | None = None
    doubt: str | None = None
    more_labels: int | None = None
    sharing: Sharing | None = None

    @property
    def line(self) -> float:
        """The figure that a pass must stay under."""
        return self.floor + self.tolerance


@dataclass(frozen=True)
class Audit:
    """The findings of one audit.

    Attributes
    ----------
    verdict : {"pass", "leak", "inconclusive"}
        Of the hidden labels alone. One leak makes a leak, and a pass needs them all to pass.
    useful : bool
        Whether every kept label was shown to be kept.
    keep : dict of str to KeptFinding
        By label.
    hide : dict of str to HiddenFinding
        By label.
    not_tested : tuple of str
        What this audit says nothing about.
    warnings : tuple of str
        Weaknesses of the test itself, such as a recogniser that fails on clear faces.
    """

    verdict: Verdict
    useful: bool
    keep: dict[str, KeptFinding]
    hide: dict[str, HiddenFinding]
    not_tested: tuple[str, ...] = field(default=())
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Comparison:
    """A filter's figures under the cheaper informed matchers, to set beside other filters."""

    keep: dict[str, Score]
    hide: dict[str, Score]


def doubted(audit: Audit, doubt: str) -> Audit:
    """Return an audit as inconclusive, since it may have been told wrongly who is who."""
    hide = {
        name: replace(
            found, verdict="inconclusive", cause="grouping", doubt=doubt, more_people=None
        )
        for name, found in audit.hide.items()
    }
    return replace(audit, verdict="inconclusive", hide=hide)

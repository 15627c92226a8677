"""The verdict on identity where several people share each file: by counting, or else by test."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from limen.arrays import Floats, Rows
from limen.audit._counting import counting_bound, is_within
from limen.audit._galleries import Description, Members, Rankings, rank_people
from limen.audit._identity import outcomes, rate_score
from limen.audit._likeness import look_alike
from limen.audit._results import (
    UNTESTED,
    Count,
    HiddenFinding,
    Likeness,
    Score,
    Sharing,
    strongest,
)
from limen.audit._verdict import LINE_UP, cautious, identity_limit, judge, worst_of
from limen.audit._views import resamples

# A pass needs the likeness of this share of the sampled files to be tested.
_ENOUGH_TESTED = 0.5


def judge_shared(
    everyone: Members,
    sample: Members,
    descriptions: Mapping[str, Description],
    *,
    n_sampled: int,
    tolerance: float | None,
    seed: int,
) -> HiddenFinding:
    """Judge whether shared files hide whose they are.

    Each batch must pass by counting, or else by test among its own people. Whatever the count, it
    is a leak if a file looks like one of its members, or a matcher is clearly over the limit.

    Parameters
    ----------
    everyone
        Every released face, for the count.
    sample
        The faces that `descriptions` describe. The first `n_sampled` files were looked at.
    """
    limit = identity_limit(tolerance)
    tests = _Tests(sample, descriptions, limit, seed)
    counts = {
        int(batch): count_files(everyone.take(np.flatnonzero(everyone.batches == batch)), limit)
        for batch in np.unique(everyone.batches)
    }
    whole = tests.judge(None)
    several = len(counts) > 1
    by_test = [tests.judge(n) if several else whole for n, c in counts.items() if not c.counted]
    tested, alike = look_alike(sample, descriptions.values())
    if whole.verdict == "leak":
        found = whole
    elif by_test:
        found = worst_of(by_test)
    else:
        found = replace(whole, verdict="pass", cause="counting", more_people=None)
    if alike.any():
        found = replace(found, verdict="leak", cause="likeness", more_people=None)
    elif found.verdict == "pass" and tested.sum() < _ENOUGH_TESTED * n_sampled:
        found = replace(found, verdict="inconclusive", cause="unread")
    sharing = Sharing(
        **vars(count_files(everyone, limit)),
        batches=list(counts.values()),
        likeness=Likeness(int(tested.sum()), int(alike.sum())),
        linked=tests.linked(),
    )
    return replace(found, sharing=sharing)


def count_files(members: Members, limit: float) -> Count:
    """Count the people in each file. One who is in it twice halves what the others are worth."""
    times = pd.Series(members.people).groupby(members.files).value_counts().groupby(level=0)
    faces, sizes = times.sum().to_numpy(), (times.sum() // times.max()).to_numpy()
    n_people = len(np.unique(members.people))
    bounds = {size: counting_bound(n_people, [size]) for size in np.unique(sizes)}
    bound = float(np.average([bounds[size] for size in sizes], weights=faces))
    fewest, most = int(sizes.min()), int(sizes.max())
    return Count(n_people, len(sizes), fewest, most, bound, is_within(bound, limit))


class _Tests:
    """Every matcher's rankings of the files, and of the two controls in their place."""

    def __init__(
        self, members: Members, descriptions: Mapping[str, Description], limit: float, seed: int
    ) -> None:
        self._members, self._limit = members, limit
        self._weights = resamples(members.people, seed)
        self._shown: dict[str, Rankings] = {}
        self._clear: list[Rankings] = []
        self._blank: list[Rankings] = []
        rng = np.random.default_rng(seed)
        shuffled = rng.permutation(len(members.files))
        one_of_each = shuffled[np.unique(members.files[shuffled], return_index=True)[1]]
        for name, described in descriptions.items():
            if (ranked := rank_people(members, described, seed)) is None:
                continue
            self._shown[name] = ranked
            unread = np.isnan(described.shown)
            own = np.where(unread, np.nan, described.clear[one_of_each])
            if described.of_looks and (
                control := rank_people(members, described._replace(shown=own), seed)
            ):
                sent = np.isin(control.faces, one_of_each)
                self._clear.append(
                    replace(control, faces=control.faces[sent], places=control.places[sent])
                )
            if not self._blank:
                noise = rng.standard_normal(own.shape) * np.nanstd(described.clear, axis=0)
                blank = described._replace(shown=np.where(unread, np.nan, noise))
                self._blank += filter(None, [rank_people(members, blank, seed)])

    def judge(self, batch: int | None) -> HiddenFinding:
        """Judge one batch among its own people, or else everything among everyone."""
        members = self._members
        rows = np.flatnonzero(members.batches == batch if batch is not None else members.files >= 0)
        matchers = {
            f"{name}: {matcher}": score
            for name, ranked in self._shown.items()
            for matcher, score in self._scores(ranked, rows).items()
        }
        clear, blank = (
            strongest(score for ranked in control for score in self._scores(ranked, rows).values())
            for control in (self._clear, self._blank)
        )
        faces = [np.intersect1d(ranked.faces, rows) for ranked in self._shown.values()]
        n_people = max((len(np.unique(members.people[each])) for each in faces), default=0)
        line_up = min(LINE_UP, max(2, n_people or len(np.unique(members.people[rows]))))
        return judge(
            matchers,
            metric=f"one_of_{line_up}",
            clear=clear,
            blank=blank,
            chance=1 / line_up,
            floor=1 / LINE_UP,
            tolerance=round(self._limit - 1 / LINE_UP, 9),
            n_people=n_people,
        )

    def _scores(self, ranked: Rankings, rows: Rows) -> dict[str, Score]:
        asked = np.isin(ranked.faces, rows)
        among = np.isin(ranked.people, self._members.people[rows])
        people = self._members.people[ranked.faces[asked]]
        if len(np.unique(people)) < 2:
            return {}
        truth = np.searchsorted(ranked.people[among], people)
        return {
            matcher: self._score(people, similarity[:, among][ranked.places[asked]], truth)
            for matcher, similarity in ranked.similarities.items()
        }

    def linked(self) -> Score:
        """Return the best rate of someone who adds up the evidence of each person's files."""
        scores = []
        for ranked in self._shown.values():
            people = self._members.people[ranked.faces]
            who = np.unique(people)
            if len(who) == len(people):
                continue
            for similarity in ranked.similarities.values():
                summed = pd.DataFrame(similarity[ranked.places]).groupby(people).sum().to_numpy()
                scores.append(self._score(who, summed, np.searchsorted(ranked.people, who)))
        return strongest(scores) if scores else UNTESTED

    def _score(self, people: Rows, similarity: Floats, truth: Rows) -> Score:
        won = outcomes(similarity, truth, min(LINE_UP, similarity.shape[1]))[:, 0]
        rates = pd.Series(won).groupby(people).mean()
        score = rate_score(rates.to_numpy(), self._weights[:, rates.index])
        return cautious(score, len(rates))

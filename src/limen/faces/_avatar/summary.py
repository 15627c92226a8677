"""What two stretches must have in common to share a file. None of it depends on exact timing."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from limen.arrays import Floats
from limen.faces._avatar.blinks import BLINK_RATE, closures, with_full_blinks
from limen.faces._avatar.code import N_LEARNED, N_STATES, WEIGHTS, interpolated
from limen.faces._states import BROWS, GAZE, HEAD, LIDS, MOUTH, SMILE

# How far a file's state may be from that of a face which it is said to show.
_TOLERANCES = np.array([0.4, 0.4, 0.8, 1.8, 0.7, 0.45, 0.35, 0.5, 0.6, 1.2, 15, 15, 16])
_LEARNED_TOLERANCE = 4.5
# For a clip, a weight and a tolerance. How far each state moves, and how it changes from the first
# half to the second, have theirs as shares of the state's own.
_REACH, _CHANGE = (0.3, 1.25), (0.4, 1.2)
_WHOLE = np.array(
    [
        (6, 0.4),  # The longest closure, in seconds.
        (4, 0.3),  # The share of the time that the eyes are shut.
        (2, 1),  # The lids at the start,
        (2, 1),  # and at the end.
        (3, 0.9),  # The log of the length.
    ]
)
_PARTS = (np.r_[LIDS, GAZE], np.r_[BROWS], np.r_[MOUTH], np.r_[HEAD])
_LONGEST_GAP = 0.25  # The share of a clip in which a part may be unread, and the rest still count.
_SMILE_WEIGHT = 1.4
_SMOOTHING_S = 0.05


@dataclass(frozen=True)
class Course:
    """A stretch's code in each frame. `times` has each frame's start and the last one's end."""

    times: Floats
    codes: Floats

    @property
    def length_s(self) -> float:
        return float(self.times[-1] - self.times[0])

    @property
    def rate(self) -> float:
        """Frames a second, or 0 for a photo."""
        return len(self.codes) / self.length_s if self.length_s else 0.0

    @property
    def shows_blinks(self) -> bool:
        return self.rate >= BLINK_RATE and not np.isnan(self.codes[:, LIDS]).any()

    @property
    def kind(self) -> tuple[int, ...]:
        """Only courses of one kind blend: photos or clips, with as many blinks, and like parts."""
        blinks = len(closures(self.codes[:, LIDS])) if self.shows_blinks else -1
        return (self.rate > 0, blinks, *np.isnan(self.codes[0, :N_STATES]).tolist())


def steadied(course: Course, *, bridge: bool) -> Course:
    """Smooth the network's jitter out of all but the lids, and shut the blinks.

    With `bridge`, a part's short gaps are closed, and one with longer gaps is unread throughout.
    """
    codes, frames = course.codes.copy(), np.arange(len(course.codes))
    unread = np.isnan(codes)
    for part in _PARTS:
        gaps = unread[:, part].any(axis=1)
        if gaps.all() or (bridge and gaps.mean() > _LONGEST_GAP):
            codes[:, part], unread[:, part] = 0, True
        elif gaps.any():
            codes[:, part] = interpolated(frames, frames[~gaps], codes[~gaps][:, part])
            unread[:, part] &= not bridge
    if course.rate >= BLINK_RATE:
        codes[:, LIDS] = with_full_blinks(codes[:, LIDS], course.rate)
        # Under a closing lid, the network loses the iris.
        if (open_ := codes[:, LIDS].mean(axis=1) < 0.4).any():
            codes[:, GAZE] = interpolated(frames, frames[open_], codes[open_, GAZE])
        slow = codes[:, LIDS.stop :]
        slow[:] = gaussian_filter1d(slow, _SMOOTHING_S * course.rate, axis=0, mode="nearest")
    codes[unread] = np.nan
    return Course(course.times, codes)


def summary_of(course: Course) -> Floats:
    """Return the weighted numbers by which a steadied course is grouped."""
    codes = np.nan_to_num(course.codes)
    # The first trace of a smile tells more than the last.
    codes[:, SMILE] = _SMILE_WEIGHT * np.sqrt(codes[:, SMILE].clip(0) + 0.003)
    states, learned = codes[:, :N_STATES] * WEIGHTS, codes[:, N_STATES:].mean(axis=0)
    if not course.rate:
        return np.r_[states[0], learned]
    marks = closures(codes[:, LIDS]) if course.shows_blinks else np.empty((0, 3))
    middle = len(states) // 2
    usual, moved = np.median(states, axis=0), states[:, LIDS.stop :]
    if not course.shows_blinks:
        usual = states.mean(axis=0)
    lids = codes[:, LIDS].mean(axis=1) * course.shows_blinks
    longest_s = (marks[:, 2] - marks[:, 0]).max(initial=0) / course.rate
    whole = longest_s, (lids > 0.5).mean(), lids[0], lids[-1], np.log(course.length_s)
    return np.r_[
        usual,
        learned,
        _REACH[0] * (moved.max(axis=0) - usual[LIDS.stop :]),
        _REACH[0] * (moved.min(axis=0) - usual[LIDS.stop :]),
        _CHANGE[0] * (moved[middle:].mean(axis=0) - moved[: max(1, middle)].mean(axis=0)),
        _WHOLE[:, 0] * whole,
    ]


def tolerances_for(kind: tuple[int, ...]) -> Floats:
    """Return how far each number of a summary may be from its group's mean."""
    states = _TOLERANCES * WEIGHTS
    still = np.r_[states, np.full(N_LEARNED, _LEARNED_TOLERANCE)]
    if not kind[0]:
        return still
    moved = states[LIDS.stop :]
    reach, change = np.prod(_REACH) * moved, np.prod(_CHANGE) * moved
    return np.r_[still, reach, reach, change, _WHOLE.prod(axis=1)]

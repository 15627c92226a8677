"""What two stretches must have in common to share a file. None of it depends on exact timing."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from limen.arrays import Floats
from limen.faces._avatar.blinks import BLINK_RATE, closures, with_full_blinks
from limen.faces._avatar.code import N_LEARNED, N_STATES, WEIGHTS, interpolated
from limen.faces._states import BROWS, GAZE, HEAD, LIDS, MOUTH, SMILE

# How far a file's state may be from that of a face which it is said to show.
_TOLERANCES = np.array([0.4, 0.4, 0.8, 1.3, 0.7, 0.45, 0.35, 0.35, 0.6, 1.2, 15, 13, 16])
_LEARNED_TOLERANCE = 3.3
_PARTS = (np.r_[LIDS, GAZE], np.r_[BROWS], np.r_[MOUTH], np.r_[HEAD])
_LONGEST_GAP = 0.25  # The share of a clip in which a part may be unread, and the rest still count.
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
    def kind(self) -> tuple[bool, ...]:
        """Only courses of one kind blend: photos or clips, with blinks or not, and like parts."""
        return (self.rate > 0, self.shows_blinks, *np.isnan(self.codes[0, :N_STATES]).tolist())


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
    codes[:, SMILE] = np.sqrt(codes[:, SMILE].clip(0) + 0.01)
    states, learned = codes[:, :N_STATES] * WEIGHTS, codes[:, N_STATES:].mean(axis=0)
    if not course.rate:
        return np.r_[states[0], learned]
    marks = closures(codes[:, LIDS]) if course.shows_blinks else np.empty((0, 3))
    middle = len(states) // 2
    usual, moved = np.median(states, axis=0), states[:, LIDS.stop :]
    if not course.shows_blinks:
        usual = states.mean(axis=0)
    return np.r_[
        usual,
        learned,
        0.4 * (moved.max(axis=0) - usual[LIDS.stop :]),
        0.4 * (moved.min(axis=0) - usual[LIDS.stop :]),
        0.5 * (moved[middle:].mean(axis=0) - moved[: max(1, middle)].mean(axis=0)),
        20 * len(marks),
        6 * (marks[:, 2] - marks[:, 0]).max(initial=0) / course.rate,
        2 * codes[[0, -1], LIDS].mean(axis=1) * course.shows_blinks,
        3 * np.log(course.length_s),
    ]


def tolerances_for(kind: tuple[bool, ...]) -> Floats:
    """Return how far each number of a summary may be from its group's mean."""
    states = _TOLERANCES * WEIGHTS
    still = np.r_[states, np.full(N_LEARNED, _LEARNED_TOLERANCE)]
    if not kind[0]:
        return still
    moved = states[LIDS.stop :]
    # Within half a blink of the mean, every member has the same number.
    return np.r_[still, 0.5 * moved, 0.5 * moved, 0.6 * moved, 20 * 0.49, 6 * 0.4, 2, 2, 3 * 0.9]

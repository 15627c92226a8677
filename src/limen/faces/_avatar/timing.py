"""Averaging clips without smearing what happens in them, and without anyone's own timing.

The members' blinks are laid over one another, first on first and second on second. Their other
moves are then aligned by dynamic time warping to the running mean (Petitjean et al. 2011). Last,
each moment is put at the mean of the members' times for it.
"""

from collections.abc import Sequence

import numba
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist

from limen.arrays import Floats
from limen.faces._avatar.blinks import closures
from limen.faces._avatar.code import N_STATES, WEIGHTS, interpolated
from limen.faces._avatar.summary import Course
from limen.faces._states import GAZE, HEAD, LIDS, MOUTH_OPEN

_ROUNDS = 3
_FASTEST = 30.0  # Frames a second.
_LONGEST_WARPED = 2000  # Frames. The cost is quadratic, and such clips have little in common.
_WARPING_COST = 0.3  # Of holding one clip still for a frame, as a squared distance.
# The drawing gives the other moves their strength back.
_RESTORED, _MOST_GAIN = np.r_[GAZE, MOUTH_OPEN, HEAD], 1.6


def blend_courses(members: Sequence[Course]) -> tuple[Course, list[Floats]]:
    """Return the blend, and for each member its own time at each of the blend's `times`.

    The members' order makes no difference, to the last bit.
    """
    order = sorted(range(len(members)), key=lambda i: _content(members[i]))
    ordered = [members[index] for index in order]
    if len(members) == 1:
        return Course(members[0].times - members[0].times[0], members[0].codes), [members[0].times]
    if not members[0].rate:
        mean = np.mean([member.codes for member in ordered], axis=0)
        return Course(np.zeros(2), mean), [member.times for member in members]
    rate = min(_FASTEST, round(float(np.median([member.rate for member in ordered]))) or 1)
    count = max(2, round(rate * np.mean([member.length_s for member in ordered])))
    places = _at_mean_times(ordered, _warped(ordered, _by_blinks(ordered, count), rate))
    blend = Course(np.arange(count + 1) / rate, _at_full_strength(_read_off(ordered, places)))
    own = [
        np.r_[np.interp(place, np.arange(len(member.codes)), member.times[:-1]), member.times[-1]]
        for member, place in zip(ordered, places, strict=True)
    ]
    return blend, [own[order.index(index)] for index in range(len(members))]


def _content(member: Course) -> bytes:
    return member.codes.tobytes() + np.diff(member.times).tobytes()


def _by_blinks(members: Sequence[Course], count: int) -> Floats:
    """Return (members, count): which of its frames each member shows in each frame of the blend."""
    none = np.empty(0)
    marks = [closures(m.codes[:, LIDS]).ravel() if m.shows_blinks else none for m in members]
    if len({len(own) for own in marks}) > 1:
        marks = [none] * len(members)
    knots = np.array(
        [np.r_[0, own, len(m.codes) - 1] for m, own in zip(members, marks, strict=True)]
    )
    shared = (knots / np.maximum(knots[:, -1:], 1)).mean(axis=0) * (count - 1)
    shared[2:-1:3] = shared[2:-1:3].round()  # So that a blink's peak falls on a frame.
    shared = np.maximum.accumulate(shared)
    return np.array([np.interp(np.arange(count), shared, own) for own in knots])


def _warped(members: Sequence[Course], places: Floats, rate: float) -> Floats:
    """Refine the places between blinks, where the other moves decide."""
    frames = np.arange(places.shape[1])
    if len(frames) > _LONGEST_WARPED:
        return places
    start = np.nan_to_num(_read_off(members, places)[..., :N_STATES]) * WEIGHTS
    blinking = members[0].shows_blinks & (start[..., LIDS].mean(axis=(0, 2)) > 0.3 * WEIGHTS[0])
    start -= start.mean(axis=1, keepdims=True)
    steps = np.tile(frames.astype(float), (len(members), 1))
    for _ in range(_ROUNDS):
        pairs = zip(steps, start, strict=True)
        mean = np.mean([interpolated(step, frames, own) for step, own in pairs], axis=0)
        steps = np.array([_align(cdist(mean, own, "sqeuclidean"), blinking) for own in start])
        steps = frames + gaussian_filter1d(steps - frames, 0.04 * rate, axis=1) * ~blinking
        steps = np.maximum.accumulate(steps.clip(0, frames[-1]), axis=1)
    return np.array([np.interp(step, frames, own) for step, own in zip(steps, places, strict=True)])


@numba.njit(cache=True, nogil=True)
def _align(costs: Floats, pinned: np.ndarray) -> Floats:
    """Return each row's mean column on the cheapest path, which keeps `pinned` frames in place."""
    count = len(costs)
    total = np.full((count + 1, count + 1), np.inf)
    total[0, 0] = 0
    for i in range(count):
        for j in range(count):
            if i == j or not (pinned[i] or pinned[j]):
                held = min(total[i, j + 1], total[i + 1, j]) + _WARPING_COST
                total[i + 1, j + 1] = costs[i, j] + min(total[i, j], held)
    columns, visits = np.zeros(count), np.zeros(count)
    i = j = count - 1
    while i >= 0 and j >= 0:
        columns[i] += j
        visits[i] += 1
        up, back = total[i, j + 1] + _WARPING_COST, total[i + 1, j] + _WARPING_COST
        if total[i, j] <= min(up, back):
            i, j = i - 1, j - 1
        elif up <= back:
            i -= 1
        else:
            j -= 1
    return columns / visits


def _at_mean_times(members: Sequence[Course], places: Floats) -> Floats:
    frames = np.arange(places.shape[1])
    lasts = np.array([[max(1, len(member.codes) - 1)] for member in members])
    mean = (places / lasts).mean(axis=0) * frames[-1]
    shown = np.interp(frames, mean, frames)
    if members[0].shows_blinks:  # The frame nearest to a blink's peak shows the peak.
        peaks = closures(_read_off(members, places).mean(axis=0)[:, LIDS])[:, 1].astype(int)
        shown[mean[peaks].round().astype(int)] = peaks
    return np.array([np.interp(shown, frames, own) for own in places])


def _read_off(members: Sequence[Course], places: Floats) -> Floats:
    pairs = zip(members, places, strict=True)
    return np.array([interpolated(own, np.arange(len(m.codes)), m.codes) for m, own in pairs])


def _at_full_strength(aligned: Floats) -> Floats:
    """Return the mean, with each move nearly as large as the members' usually is."""
    mean = aligned.mean(axis=0)
    level = mean.mean(axis=0)
    gain = np.median(np.ptp(aligned, axis=1), axis=0) / (np.ptp(mean, axis=0) + 1e-6)
    gain[~np.isin(np.arange(len(gain)), _RESTORED)] = 1
    return np.asarray(level + gain.clip(1, _MOST_GAIN) * (mean - level))

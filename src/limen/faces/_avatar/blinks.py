"""Finding blinks and longer closures in the lids' course."""

import numpy as np
from scipy.signal import find_peaks, peak_widths

from limen.arrays import Floats

#: Below this many frames a second, a blink may fall between two frames.
BLINK_RATE = 9.5
_PROMINENCE = 0.25
_LONGEST_BLINK_S = 0.5


def closures(lids: Floats) -> Floats:
    """Return, for each closing of the eyes, the frames at which it begins, peaks and ends.

    `lids` is (n, 2). One that the clip's start or end cuts in two does not count.
    """
    course = lids.mean(axis=1)
    peaks = find_peaks(course, prominence=_PROMINENCE)[0]
    _, _, begins, ends = peak_widths(course, peaks)
    return np.maximum.accumulate(np.column_stack([begins, peaks, ends]).ravel()).reshape(-1, 3)


def with_full_blinks(lids: Floats, rate: float) -> Floats:
    """Return the lids with each blink shut. The network reads many, if brief, as half shut."""
    full, frames = lids.copy(), np.arange(len(lids))
    for begin, peak, end in closures(lids):
        top, open_ = lids[int(peak)], np.median(lids, axis=0)
        is_wink = top.min() - open_.max() < 0.5 * (top.max() - open_.max())
        if (end - begin) / rate <= _LONGEST_BLINK_S and not is_wink:
            during = (frames >= begin - 1) & (frames <= end + 1)
            gain = np.clip((1 - open_) / np.maximum(top - open_, 0.1), 1, 3.5)
            deepened = open_ + gain * (lids[during] - open_)
            full[during] = np.maximum(lids[during], np.minimum(deepened, 1))
    return full

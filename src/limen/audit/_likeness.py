"""Whether a shared file looks like one of its members, which no line-up would show."""

from collections.abc import Iterable
from itertools import product

import numpy as np
import pandas as pd

from limen.arrays import Floats, Mask
from limen.audit._galleries import Description, Members

# An even blend leans 0.1 to 0.6, a member's own photo 0.95, and another photo of them about 0.6.
_OWN_FACE, _PLAINLY, _AS_A_RULE = 0.8, 0.6, 0.35
_FEWEST_TO_COMPARE = 4


def leanings(members: Members, described: Description) -> Floats:
    """Return how far each file leans from its members' mean face towards any one of them.

        max over members of  e · r / (|r| · max(|r|, |e|))

    e is the file less that mean, and r the member's face less that mean. So 1 is the member's own
    face, and 0 is an even blend, or a picture of somebody else. It is NaN for a file that is
    unread, or has fewer than two people whose faces were read.
    """
    found = np.full(len(described.shown), np.nan)
    rows = np.flatnonzero(~np.isnan(described.clear).any(axis=1))
    for file, own in pd.Series(rows).groupby(members.files[rows]):
        shown, faces = described.shown[int(file)], described.clear[own]  # type: ignore[call-overload]
        if np.isnan(shown).any() or len(np.unique(members.people[own])) < 2:
            continue
        lean, offsets = shown - faces.mean(axis=0), faces - faces.mean(axis=0)
        lengths = np.linalg.norm(offsets, axis=1)
        scale = lengths * np.maximum(lengths, np.linalg.norm(lean))
        found[file] = np.max(offsets @ lean / (scale + 1e-12))
    return found


def look_alike(members: Members, descriptions: Iterable[Description]) -> tuple[Mask, Mask]:
    """Mark the files that could be tested, and those that look like one of their members.

    A file does if it is nearly a member's own face. A weaker lean may only be a likeness of that
    member to the public face that all files are drawn on. So it counts if it remains once what the
    batch's files have in common is removed: in one file if it is plain, or else in most of them.
    """
    tested, alike = np.zeros((2, members.files.max() + 1), dtype=bool)
    for described, batch in product(descriptions, np.unique(members.batches)):
        if not described.of_looks:
            continue
        rows = np.flatnonzero(members.batches == batch)
        own, clear = members.take(rows), described.clear[rows]
        lean = leanings(own, described._replace(clear=clear))
        read = ~np.isnan(lean)
        tested |= read
        alike |= lean > _OWN_FACE
        if read.sum() >= _FEWEST_TO_COMPARE:
            common = described.shown[read].mean(axis=0) - np.nanmean(clear[read[own.files]], axis=0)
            lean = np.minimum(lean, leanings(own, Description(clear, described.shown - common)))
            alike |= lean > (_AS_A_RULE if np.nanmedian(lean) > _AS_A_RULE else _PLAINLY)
    return tested, alike

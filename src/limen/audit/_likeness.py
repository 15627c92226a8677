"""Whether a shared file looks like one of its members, which no line-up would show."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from limen.arrays import Floats, Mask
from limen.audit._galleries import Description, Members

# An even blend leans about 0.1, a member's own photo 0.95, and another photo of them about 0.6.
_PLAINLY, _AS_A_RULE = 0.6, 0.4
_FEWEST_FOR_A_RULE = 4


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

    A file does if it leans plainly. A weaker lean counts if most of its batch's files have one.
    """
    n_files = members.files.max() + 1
    tested, alike = np.zeros((2, n_files), dtype=bool)
    batches = np.zeros(n_files, dtype=int)
    batches[members.files] = members.batches
    for described in (each for each in descriptions if each.of_looks):
        lean = pd.Series(leanings(members, described))
        usual, count = (lean.groupby(batches).transform(how) for how in ("median", "count"))
        is_rule = (usual > _AS_A_RULE) & (count >= _FEWEST_FOR_A_RULE)
        tested |= lean.notna().to_numpy()
        alike |= (lean > np.where(is_rule, _AS_A_RULE, _PLAINLY)).to_numpy()
    return tested, alike

"""What sharing a file among several people guarantees, whatever the matcher."""

from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import hypergeom

from limen.audit._verdict import LINE_UP, identity_limit
from limen.errors import InputError


def counting_bound(n_people: int, group_sizes: ArrayLike) -> float:
    """Return the most line-ups that anyone can win from one shared file, as a share.

    Someone who knows exactly who is in a file can only guess among those of them who stand in
    the line-up. So they are right with probability E[1 / (1 + H)], where H is hypergeometric:
    how many of the file's other members are among the line-up's other people. A line-up has ten
    people, or everyone if there are fewer. The bound holds if a file treats its members alike.

    Parameters
    ----------
    n_people : int
        How many people the line-ups are drawn from.
    group_sizes : array of int
        How many different people share each file.

    Returns
    -------
    float
        The mean over the released faces, so a file counts once for each of its members.

    Examples
    --------
    >>> round(counting_bound(8, [4, 4]), 3), round(counting_bound(100, [10] * 10), 3)
    (0.25, 0.67)
    """
    sizes, counts = np.unique(np.asarray(group_sizes, dtype=int), return_counts=True)
    if not len(sizes) or sizes[0] < 1 or sizes[-1] > n_people:
        raise InputError(f"There must be files, each of 1 to {n_people} people.")
    return float(np.average([file_bound(n_people, k) for k in sizes], weights=sizes * counts))


def file_bound(n_people: int, size: int) -> float:
    """Return the bound for one file that `size` people share."""
    if n_people <= LINE_UP:
        return 1 / size
    rivals = np.arange(LINE_UP)
    return float(hypergeom.pmf(rivals, n_people - 1, size - 1, LINE_UP - 1) @ (1 / (1 + rivals)))


def is_within(bound: float, limit: float) -> bool:
    """Tell whether a bound passes. It has no sampling error, so it may equal the limit."""
    return bound <= limit + 1e-9


def smallest_blend(n_people: int, tolerance: float | None = None) -> int | None:
    """Return the fewest people a file with which a release passes by counting.

    Parameters
    ----------
    n_people : int
        How many people are released together.
    tolerance : float, optional
        The share of line-ups allowed above one in ten: by default 0.15.

    Returns
    -------
    int or None
        None if even a file of everyone is over the limit, as with three people.

    Examples
    --------
    >>> [smallest_blend(n) for n in (3, 4, 10, 20, 40)]
    [None, 4, 4, 8, 16]
    """
    limit, sizes = identity_limit(tolerance), range(1, n_people + 1)
    first = bisect_left(sizes, True, key=lambda k: is_within(file_bound(n_people, k), limit))
    return sizes[first] if first < len(sizes) else None

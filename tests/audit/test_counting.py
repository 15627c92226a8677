"""The bound on line-ups won from a shared file."""

from itertools import combinations

import numpy as np
import pytest

from limen.audit import counting_bound, smallest_blend
from limen.errors import InputError


@pytest.mark.parametrize(
    ("n_people", "sizes"), [(1, [1]), (6, [4, 6]), (10, [4]), (12, [5, 9, 1]), (15, [6, 11, 15])]
)
def test_the_bound_equals_going_through_every_line_up(n_people, sizes):
    wins = []
    for size in sizes:
        for shown in range(size):  # The file's members are people 0 to size - 1.
            others = [person for person in range(n_people) if person != shown]
            line_ups = combinations(others, min(10, n_people) - 1)
            wins.append(np.mean([1 / (1 + sum(p < size for p in each)) for each in line_ups]))
    assert counting_bound(n_people, sizes) == pytest.approx(np.mean(wins))


@pytest.mark.parametrize("n_people", [8, 20, 70])
def test_an_attacker_who_holds_the_key_reaches_the_bound_and_no_more(n_people):
    rng, k, trials = np.random.default_rng(0), smallest_blend(n_people), 6000
    favourites, right = rng.random(n_people), 0
    for _ in range(trials):
        members = rng.choice(n_people, k, replace=False)
        others = rng.permutation(np.delete(np.arange(n_people), members[0]))[:9]
        suspects = np.intersect1d(members, [members[0], *others])
        right += suspects[favourites[suspects].argmax()] == members[0]
    bound = counting_bound(n_people, [k])
    assert bound <= 0.25 + 1e-9
    assert right / trials == pytest.approx(bound, abs=3 * (0.25 * 0.75 / trials) ** 0.5)


def test_the_smallest_blend_is_the_first_within_the_limit():
    wanted = {4: 4, 10: 4, 12: 5, 15: 6, 20: 8, 24: 10, 30: 12, 40: 16, 70: 28, 102: 41}
    assert {n: smallest_blend(n) for n in wanted} == wanted
    assert all(counting_bound(n, [k - 1]) > 0.25 for n, k in wanted.items())
    assert smallest_blend(20, tolerance=0.3) < 8


def test_three_people_never_pass():
    assert [smallest_blend(n) for n in range(4)] == [None] * 4


@pytest.mark.parametrize("sizes", [[], [0], [6]])
def test_impossible_groups_are_refused(sizes):
    with pytest.raises(InputError, match="1 to 5 people"):
        counting_bound(5, sizes)

"""Grouping like faces of different people."""

from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from limen.faces._avatar import grouping
from limen.faces._avatar.grouping import group_faces

LOOSE = np.full(2, np.inf)


@given(st.integers(0, 10**6), st.integers(1, 70), st.integers(1, 12), st.integers(2, 5))
def test_a_group_holds_k_to_2k_minus_1_people_and_shows_each(seed, n_faces, n_people, k):
    rng = np.random.default_rng(seed)
    rows, people = rng.normal(size=(n_faces, 2)), rng.integers(n_people, size=n_faces)
    groups = group_faces(rows, people, np.array([1.0, 2.0]), k)
    used = [face for group in groups for face in group]
    assert len(used) == len(set(used))
    for group in groups:
        assert k <= len(group) == len(set(people[group])) < 2 * k
        assert (np.abs(rows[group] - rows[group].mean(axis=0)) <= [1, 2]).all()


def test_small_groupings_are_nearly_the_best_of_all():
    ratios = []
    for seed in range(30):
        rows = np.random.default_rng(seed).normal(size=(8, 2))

        def scatter(groups, rows=rows):
            return sum(rows[list(group)].var(axis=0).sum() for group in groups)

        best = min(scatter([a, set(range(8)) - set(a)]) for a in combinations(range(8), 4))
        ratios.append(scatter(group_faces(rows, np.arange(8), LOOSE, 4)) / best)
    assert min(ratios) > 1 - 1e-9
    assert np.mean(ratios) < 1.02


def test_a_state_that_two_people_show_is_left_out_and_not_drowned():
    rows = np.random.default_rng(0).normal(0, 0.1, (100, 2))
    rows[[3, 17]] += 5
    groups = group_faces(rows, np.arange(100) % 10, np.ones(2), 4)
    assert set(range(100)) - set(np.concatenate(groups)) == {3, 17}


def test_many_faces_are_grouped_in_blocks_and_hardly_any_is_lost(monkeypatch):
    monkeypatch.setattr(grouping, "_BLOCK", 100)
    rng = np.random.default_rng(0)
    kinds = rng.integers(5, size=1000)
    rows = 10 * np.column_stack([kinds, kinds % 2]) + rng.normal(0, 0.3, (1000, 2))
    groups = group_faces(rows, np.arange(1000) % 20, np.full(2, 1.5), 8)
    assert sum(map(len, groups)) > 980
    assert all(len(set(kinds[group])) == 1 for group in groups)

"""The statistics of a human proof, against brute force and simulated crowds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from limen.audit._people import (
    Plan,
    best_observer,
    chance_of_passing,
    crowd_score,
    judge_people,
    questions_needed,
)
from limen.audit._questions import draw_line_ups, draw_pairs

LINE_UP = Plan("line-up", "hide", "person", None, 10, 0.15, 58, 10)
PAIRS = Plan("hide-sex", "hide", "sex", "male", 2, 0.15, 113, 10)
KEPT = Plan("keep-smile", "keep", "smile", "yes", 2, 0.0, 50, 10)


def simulate(plan, accuracies, *, controls=1.0, seed=0):
    rng, parts = np.random.default_rng(seed), []
    for phase, count, rates in (("main", plan.questions, accuracies), ("catch", 20, controls)):
        rates = np.broadcast_to(rates, len(accuracies))
        observer, image = np.indices((len(rates), count)).reshape(2, -1)
        right = rng.random(len(image)) < rates[observer]
        response = np.where(right, 0, rng.integers(1, plan.alternatives, len(image)))
        columns = {"observer": observer, "image": image + 1000 * (phase == "catch")}
        parts.append(
            pd.DataFrame(columns).assign(phase=phase, response=response, correct=1.0 * right)
        )
    return pd.concat(parts)


@pytest.mark.parametrize(("n", "k", "tolerance"), [(20, 10, 0.15), (58, 10, 0.15), (113, 2, 0.15)])
def test_the_chance_of_passing_is_that_of_counting_every_outcome(n, k, tolerance):
    def passes(hits):
        low, high = stats.binomtest(hits, n).proportion_ci(method="wilson")
        return high < 1 / k + tolerance and (k > 2 or low > 0.5 - tolerance)

    expected = sum(stats.binom.pmf(hits, n, 1 / k) for hits in range(n + 1) if passes(hits))
    assert chance_of_passing(n, k, tolerance) == pytest.approx(expected)


def test_the_questions_needed_are_the_fewest_from_which_the_power_holds():
    needed = questions_needed(10, 0.15)
    assert chance_of_passing(needed - 1, 10, 0.15) < 0.8
    assert chance_of_passing(np.arange(needed, 500), 10, 0.15).min() >= 0.8
    assert questions_needed(2, 0.05) == pytest.approx((1.96 + 1.28) ** 2 / 0.01, rel=0.02)
    assert questions_needed(2, 0.0) is None


def test_the_papers_best_labeller_is_within_luck():
    best = best_observer([6, *[2] * 9], [20] * 10, 0.1)
    guessers = np.random.default_rng(0).binomial(20, 0.1, (200_000, 10)).max(axis=1)
    assert best.accuracy == 0.3
    assert best.by_luck == pytest.approx(guessers.mean() / 20, abs=0.002)
    assert best.p_value == pytest.approx(np.mean(guessers >= 6), abs=0.003)
    assert best.p_value > 0.05 > best_observer([6], [20], 0.1).p_value
    assert best.interval[0] < 0.1


def test_one_lucky_answer_does_not_make_the_best_observer():
    assert best_observer([1, 20], [1, 50], 0.1).questions == 50


def test_the_crowd_is_the_plurality_and_ties_are_shared():
    votes = [
        ("a", "x", 1),
        ("a", "x", 1),
        ("a", "y", 0),
        ("b", "x", 1),
        ("b", "y", 0),
        ("c", "y", 0),
    ]
    assert crowd_score(pd.DataFrame(votes, columns=["image", "response", "correct"])).value == 0.5


def test_guessers_mostly_pass_and_never_leak():
    outcomes = [
        judge_people(LINE_UP, simulate(LINE_UP, [0.1] * 10, seed=s)).outcome for s in range(50)
    ]
    assert "leak" not in outcomes
    assert outcomes.count("pass") >= 38


@pytest.mark.parametrize(
    ("plan", "accuracies", "controls", "expected"),
    [
        (LINE_UP, [0.4] * 10, 1.0, ("leak", "crowd")),
        (LINE_UP, [0.1] * 19 + [0.7], 1.0, ("leak", "best observer")),
        (PAIRS, [0.25] * 10, 1.0, ("leak", "crowd")),
        (PAIRS, [0.5] * 10, 0.5, ("inconclusive", "too few answers")),
        (LINE_UP, [0.1] * 2, 1.0, ("inconclusive", "too few answers")),
        (PAIRS, [0.5], 0.3, ("inconclusive", "clear control")),
        (KEPT, [0.9] * 10, 1.0, ("kept", "crowd")),
        (KEPT, [0.5] * 10, 1.0, ("lost", "crowd")),
    ],
)
def test_outcomes(plan, accuracies, controls, expected):
    found = judge_people(plan, simulate(plan, accuracies, controls=controls))
    assert (found.outcome, found.cause) == expected


def test_careless_observers_cannot_drown_a_leak():
    trials = simulate(LINE_UP, [0.33] * 6 + [0.1] * 60, controls=[1.0] * 6 + [0.1] * 60)
    found = judge_people(LINE_UP, trials)
    assert (found.outcome, found.inattentive) == ("leak", 60)


def test_an_observer_who_beats_luck_stands_in_the_way_of_a_pass():
    trials = simulate(LINE_UP, [0.05] * 20)
    star = (trials["observer"] == 0) & (trials["phase"] == "main")
    trials.loc[star, "correct"] = 1.0 * (trials["image"][star] < 18)
    trials.loc[star, "response"] = 1 * (trials["image"][star] >= 18)
    found = judge_people(LINE_UP, trials)
    assert (found.outcome, found.cause) == ("inconclusive", "best observer")


ROWS = st.lists(
    st.tuples(st.integers(0, 30), st.integers(0, 1), st.booleans()), min_size=1, max_size=80
)


@given(ROWS, st.booleans())
def test_pairs_have_one_right_answer_and_repeat_nothing(rows, independent):
    pictures = pd.DataFrame(rows, columns=["person", "alike", "has"])
    pairs = np.array(draw_pairs(pictures, 20, independent=independent), int).reshape(-1, 2)
    people = pictures["person"].to_numpy()[pairs]
    assert (pictures["has"].to_numpy()[pairs] == [True, False]).all()
    assert (people[:, 0] != people[:, 1]).all()
    assert len(np.unique(people if independent else pairs)) == pairs.size


def test_a_line_up_prefers_another_recording_and_matches_the_kept_label():
    rows = [(p, f"{p}-{file}", p % 2) for p in range(30) for file in "aab"]
    pictures = pd.DataFrame(rows, columns=["person", "image", "alike"])
    pictures = pictures.sample(frac=1, random_state=0).reset_index(drop=True)
    people = draw_line_ups(pictures, 30)
    probe, gallery = (pictures.loc[people[c]].reset_index(drop=True) for c in ("probe", "gallery"))
    assert len(people) == 30
    assert (probe["person"] == gallery["person"]).all()
    assert (probe["image"] != gallery["image"]).all()
    assert list(people["group"]) == list(gallery["alike"])
    assert draw_line_ups(pictures[pictures["person"] < 9], 30).empty


def test_no_gallery_picture_is_in_a_shared_file_that_is_asked_about():
    rng, people = np.random.default_rng(0), np.arange(200) % 100
    files = np.concatenate([rng.permutation(100) // 10, 10 + rng.permutation(100) // 10])
    pictures = pd.DataFrame({"image": range(200), "person": people, "file": files, "alike": 0})
    drawn = draw_line_ups(pictures.sample(frac=1, random_state=0), 100)
    assert len(drawn) >= 50
    assert list(people[drawn["probe"]]) == list(people[drawn["gallery"]])
    assert not set(files[drawn["probe"]]) & set(files[drawn["gallery"]])

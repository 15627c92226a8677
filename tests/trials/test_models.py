import numpy as np
import pandas as pd
import pytest

from limen.errors import InputError
from limen.trials import SimulatedObserver, split_alternatives
from limen.trials._models import forced_choice_trials, pool_classes, take_trials

NOTHING = -np.inf


def choose(scores, repeats=600):
    plan = pd.DataFrame({"image": "a", "truth": "a", "alternatives": ["a|b|c"] * repeats})
    table = pd.DataFrame({"face": scores}, index=list("abc"))
    return take_trials(plan.assign(picks_image=True), table, "face", np.random.default_rng(0))


@pytest.mark.parametrize(
    ("scores", "shares", "guessed"),
    [
        ([2.0, 1.0, NOTHING], [1, 0, 0], False),
        ([-3.0, -1.0, -2.0], [0, 1, 0], False),
        ([1.0, 1.0, 0.0], [1 / 2, 1 / 2, 0], True),
        ([NOTHING] * 3, [1 / 3] * 3, True),
    ],
)
def test_the_best_score_wins_and_ties_are_guesses(scores, shares, guessed):
    taken = choose(scores)
    assert [(taken["response"] == name).mean() for name in "abc"] == pytest.approx(shares, abs=0.06)
    assert (taken["guessed"] == guessed).all()
    assert np.isfinite(taken["margin"]).all()


@pytest.mark.parametrize(("pool", "cat"), [("max", 0.3), ("mean", 0.25), ("sum", 0.5)])
def test_classes_pool_into_answers(pool, cat):
    scores = pd.DataFrame({"Tabby": [0.2], "lynx": [0.3], "pug": [0.4], "bus": [0.1]})
    meaning = {"tabby": "cat", "lynx": "cat", "pug": "dog"}
    assert pool_classes(scores, meaning, pool=pool).iloc[0].to_dict() == {"cat": cat, "dog": 0.4}
    assert pool_classes(scores, meaning | {"*": "other"}, pool=pool)["other"][0] == 0.1


def test_distractors_share_the_level_and_are_not_reused():
    key = pd.DataFrame({"image": [f"i{n}" for n in range(60)], "level": np.arange(60) // 30})
    key["truth"] = np.where(np.arange(60) % 3, "no face", "face")
    trials = forced_choice_trials(key, "face", 3, np.random.default_rng(0))
    shown = trials["alternatives"].map(split_alternatives).explode()
    assert sorted(shown) == sorted(key["image"])
    assert (shown.map(key.set_index("image")["level"]) == trials["level"][shown.index]).all()
    with pytest.raises(InputError, match="needs 29 distractors of its level"):
        forced_choice_trials(key, "face", 30, np.random.default_rng(0))


def test_a_simulated_observer_follows_its_formula():
    rng, observer = np.random.default_rng(0), SimulatedObserver(lapse=0.0)
    right = [observer.answer("ab", "a", rng, duration_ms=25)[0] == "a" for _ in range(2000)]
    assert np.mean(right) == pytest.approx(0.75, abs=0.03)

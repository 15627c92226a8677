"""Judging labellers, and judging their labels against in-house ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from study_flags import JOBS, flagged_shares

from limen.measure import Gold, describe_labellers
from limen.measure._gold import advise_on_gold, check_gold
from limen.trials import Question

CLASSES = Question("q", "", ["a", "b", "c"])


def answers(responses, truths, observer="one"):
    images = [f"{n}.png" for n in range(len(truths))]
    columns = {"image": images, "response": list(responses), "truth": list(truths)}
    return pd.DataFrame(columns).assign(observer=observer, question="q", phase="catch", rt_ms=900.0)


@pytest.mark.parametrize("job", ["yes or no", "a scale of five", "three questions"])
def test_the_careless_are_flagged_and_the_careful_are_not(job):
    shares = flagged_shares(JOBS[job], 100, jobs=4, seed=0)
    assert shares["careful"] <= 0.05
    assert min(shares["random"], shares["constant"]) >= 0.9


def test_neither_speed_nor_a_task_with_one_answer_is_held_against_anyone():
    truths = list("abc" * 8)
    table = pd.concat(answers(truths, truths, name) for name in ("one", "two", "three"))
    table.loc[table["observer"] == "one", "rt_ms"] = 320.0
    assert set(describe_labellers(table, [CLASSES])["flags"]) == {""}
    assert set(
        describe_labellers(table.assign(response="a", truth="a", rt_ms=900.0), [CLASSES])["flags"]
    ) == {""}


def test_whoever_can_never_tell_what_others_can_is_flagged():
    truths = list("abc" * 5)
    table = pd.concat([answers(truths, truths), answers(["cannot tell"] * 15, truths, "two")])
    assert list(describe_labellers(table, [CLASSES])["flags"]) == ["", "always the same answer"]


def test_fourteen_right_answers_are_too_few_to_tell():
    found = check_gold(answers("ab" * 7, "ab" * 7), [CLASSES], "majority", None)
    assert "too few to tell" in advise_on_gold(found)[0][1]


def test_a_class_that_is_always_wrong_has_its_own_line():
    found = check_gold(
        answers("ab" * 50 + "a" * 6, "ab" * 50 + "c" * 6), [CLASSES], "majority", None
    )
    counts = {name: (own["agreed"], own["gold"]) for name, own in found["q"]["classes"].items()}
    assert counts == {"a": (50, 50), "b": (50, 50), "c": (0, 6)}
    tone, sentence = advise_on_gold(found)[1]
    assert (tone, "'c'" in sentence, "became 'a'" in sentence) == ("bad", True, True)


@pytest.mark.parametrize(
    ("n_faces", "is_perfect", "verdict"),
    [(4, True, "good"), (4, False, "poor"), (1, True, "shared")],
)
def test_agreement_allows_for_the_faces_that_share_a_file(n_faces, is_perfect, verdict):
    rng = np.random.default_rng(0)
    shown = rng.choice(CLASSES.choices, 600)
    others = rng.choice(CLASSES.choices, (600, n_faces))
    faces = np.where(rng.random(others.shape) < 0.55, shown[:, None], others)
    table = answers(shown if is_perfect else rng.permutation(shown), [""] * 600)
    gold = Gold({}, [], {"q": dict(zip(table["image"], faces.tolist(), strict=True))})
    found = check_gold(table, [CLASSES], "majority", gold)["q"]
    expected = cohen_kappa_score(faces.ravel(), table["response"].repeat(n_faces))
    assert (found["kappa"], found["verdict"]) == (pytest.approx(expected), verdict)
    assert found["ceiling"] == pytest.approx(0.55 if n_faces > 1 else np.nan, abs=0.05, nan_ok=True)

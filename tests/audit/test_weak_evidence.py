"""A weak test never passes, and says why."""

import numpy as np
import pandas as pd
import pytest

from limen.audit import Score, audit_images, sentences
from limen.audit._verdict import judge
from limen.errors import InputError


def people(count, rng, each=2):
    """Return who is shown, and pictures that are the same for one person, give or take noise."""
    who = pd.Series(np.repeat(np.arange(count), each), name="who")
    looks = rng.normal(128, 30, (count, 8, 8))[who] + rng.normal(0, 3, (len(who), 8, 8))
    return who, looks.clip(0, 255).astype(np.uint8)


def noise_like(images, rng):
    return rng.integers(0, 256, images.shape, np.uint8)


@pytest.mark.parametrize(("count", "each"), [(1, 4), (2, 2), (3, 5), (5, 2), (29, 2), (40, 1)])
def test_a_perfect_filter_on_few_people_is_inconclusive(count, each):
    rng = np.random.default_rng(0)
    who, clear = people(count, rng, each)
    keep = {"smile": np.arange(len(who)) % 2}
    audit = audit_images(clear, noise_like(clear, rng), hide={"who": who}, person=who, keep=keep)
    assert (audit.verdict, audit.hide["who"].cause) == ("inconclusive", "too few people")
    assert "line-ups of ten" in sentences(audit)[0]
    assert "nan" not in " ".join(sentences(audit))


def test_few_people_can_still_show_a_leak_but_two_cannot_by_luck():
    for count, verdict in ((2, "inconclusive"), (10, "leak")):
        who, clear = people(count, np.random.default_rng(0))
        assert audit_images(clear, clear, hide={"who": who}, person=who).verdict == verdict


def limit_with(kept):
    rng = np.random.default_rng(0)
    who, clear = people(len(kept) // 2, rng)
    audit = audit_images(
        clear, noise_like(clear, rng), hide={"who": who}, person=who, keep={"kept": kept}
    )
    return audit.hide["who"].line, sentences(audit)[0]


@pytest.mark.parametrize("filled", ["first people", "at random"])
def test_missing_labels_do_not_raise_the_limit(filled):
    rows = np.arange(204) if filled == "first people" else np.random.default_rng(0).permutation(204)
    assert limit_with(np.where(rows < 100, np.tile(["no", "yes"], 102), ""))[0] == 0.25


def test_only_a_real_link_raises_the_limit_and_the_sentence_says_so():
    by_chance = np.random.default_rng(1).integers(2, size=204)
    assert limit_with(by_chance)[0] == 0.25
    line, said = limit_with(np.arange(204) // 2 % 2)  # A trait of half the people: two in ten.
    assert line == pytest.approx(0.35, abs=0.01)
    assert "raised, since the kept labels alone give 20" in said


def test_luck_does_not_raise_an_attributes_limit():
    rng = np.random.default_rng(0)
    kept = np.arange(60) % 2
    hidden = kept ^ (np.arange(60) < 26)  # They agree 34 times in 60, as luck often has it.
    images = people(60, rng, 1)[1]
    assert audit_images(images, images, keep={"k": kept}, hide={"h": hidden}).hide["h"].floor == 0.5


@pytest.mark.parametrize(
    ("clear", "found", "verdict", "cause"),
    [
        (Score(0.7, (0.52, 0.85)), Score(0.6, (0.45, 0.7)), "inconclusive", "too few people"),
        (Score(0.5, (0.45, 0.56)), Score(0.5, (0.46, 0.54)), "inconclusive", "clear control"),
        (Score(0.5, (0.45, 0.56)), Score(0.9, (0.8, 0.95)), "leak", "interval"),
        (Score(0.9, (0.85, 0.95)), Score(0.56, (0.5, 0.62)), "inconclusive", "interval"),
    ],
)
def test_the_true_cause_is_given_and_no_sample_size_from_over_the_limit(
    clear, found, verdict, cause
):
    usual = {"chance": 0.5, "floor": 0.5, "tolerance": 0.05, "n_people": 100, "metric": "auc"}
    finding = judge({"m": found}, clear=clear, blank=Score(0.5, (0.4, 0.6)), **usual)
    assert (finding.verdict, finding.cause, finding.more_people) == (verdict, cause, None)


def test_twenty_labels_are_too_few_to_call_a_label_gone():
    outcomes = set()
    for seed in range(4):
        rng = np.random.default_rng(seed)
        smile = np.where(np.arange(60) < 20, np.arange(60) % 2, np.nan)
        images = rng.normal(128, 10, (60, 2, 2)) + 8 * np.nan_to_num(smile)[:, None, None]
        images = images.astype(np.uint8)
        audit = audit_images(images, images, keep={"smile": smile}, hide={"h": np.arange(60) // 30})
        outcomes.add(audit.keep["smile"].outcome)
        if not audit.useful:
            assert sentences(audit)[1].startswith("Too few labels to tell")
            assert f"({audit.keep['smile'].interval[0]:.3f} to" in sentences(audit)[1]
    assert "inconclusive" in outcomes
    assert "lost" not in outcomes


def test_a_lone_yes_is_not_taken_for_a_name():
    images = people(40, np.random.default_rng(0), 1)[1]
    with pytest.raises(InputError, match="Label more of that class") as raised:
        audit_images(images, images, keep={"smile": np.arange(40) == 0}, hide={"h": [0, 1] * 20})
    assert "--person" not in str(raised.value)

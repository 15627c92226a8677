from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from limen import filters
from limen.audit import Score, audit_images
from limen.audit._identity import outcomes
from limen.audit._verdict import judge
from limen.audit._wording import sentences
from limen.errors import InputError
from limen.io import read_images, read_table


@pytest.fixture(scope="module")
def drawn(drawn_faces):
    table = read_table(drawn_faces / "labels.csv").reset_index(drop=True)
    return read_images(drawn_faces / "images", list(table["image"]), size=(32, 32)).pixels, table


def identity(clear, filtered, table, person=None):
    person = table["person"] if person is None else pd.Series(person, name="person")
    return audit_images(
        clear, filtered, keep=table[["smile"]], hide={"person": person}, person=person
    )


def test_the_line_up_rate_equals_a_count_over_every_line_up():
    similarity = np.random.default_rng(0).integers(4, size=(7, 7)).astype(float)
    for probe, found in enumerate(outcomes(similarity, np.arange(7), 4)[:, 0]):
        wins = []
        for others in combinations(np.delete(similarity[probe], probe), 3):
            own = similarity[probe, probe]
            wins.append((own >= max(others)) / (1 + others.count(own)))
        assert found == pytest.approx(np.mean(wins))


@pytest.mark.parametrize(
    ("value", "interval", "clear", "blank", "verdict", "more"),
    [
        (0.52, (0.50, 0.54), 0.9, 0.5, "pass", None),
        (0.60, (0.56, 0.64), 0.9, 0.5, "leak", None),
        (0.53, (0.49, 0.57), 0.9, 0.5, "inconclusive", 300),
        (0.52, (0.50, 0.54), 0.55, 0.5, "inconclusive", None),
        (0.52, (0.50, 0.54), 0.9, 0.7, "inconclusive", None),
    ],
)
def test_a_verdict_needs_the_whole_interval_and_both_controls(
    value, interval, clear, blank, verdict, more
):
    controls = {n: Score(v, (v - 0.02, v + 0.02)) for n, v in (("clear", clear), ("blank", blank))}
    matchers = {"weak": Score(0.5, (0.48, 0.52)), "strong": Score(value, interval)}
    found = judge(
        matchers, chance=0.5, floor=0.5, tolerance=0.05, n_people=100, metric="auc", **controls
    )
    assert (found.verdict, found.filtered) == (verdict, value)
    assert found.more_people == (more and pytest.approx(more, abs=1))


def test_blur_and_a_fixed_permutation_leak(drawn):
    clear, table = drawn
    blurred = filters.Blur(sigma=2).fit_transform(clear).round().astype(np.uint8)
    order = np.random.default_rng(0).permutation(1024)
    assert identity(clear, blurred, table).verdict == "leak"
    permuted = identity(clear, clear.reshape(-1, 1024)[:, order].reshape(clear.shape), table)
    matchers = permuted.hide["person"].matchers
    assert permuted.verdict == "leak"
    assert matchers["naive: pixels"].value < 0.4 < matchers["reversal: pixels"].value


def test_shuffled_people_prove_nothing(drawn):
    clear, table = drawn
    audit = identity(clear, clear, table, np.random.default_rng(0).permutation(table["person"]))
    assert audit.verdict == "inconclusive"
    assert "prove nothing" in sentences(audit)[0]


def test_noise_passes_and_is_useless(drawn):
    clear, table = drawn
    audit = identity(clear, np.random.default_rng(0).integers(0, 256, clear.shape, np.uint8), table)
    assert (audit.verdict, audit.useful) == ("pass", False)
    assert "'smile' is gone" in sentences(audit)[1]
    assert "anonym" not in " ".join([*sentences(audit), *audit.not_tested]).lower()
    assert any("recogniser" in gap for gap in audit.not_tested)


def planted(rng, *strengths):
    """Images of noise, with each strength times its own pattern added."""
    images = rng.normal(128, 6, (len(strengths[0]), 8, 8))
    for row, strength in enumerate(strengths):
        images[:, 2 * row : 2 * row + 2] += np.asarray(strength, float)[:, None, None]
    return images.round().astype(np.uint8)


def test_the_floor_is_what_the_kept_label_gives_away():
    rng = np.random.default_rng(0)
    kept = np.arange(1600) % 2
    hidden = kept ^ (np.arange(1600) % 10 < 2)  # They agree four times in five: AUC 0.8.
    clear, filtered = planted(rng, 30 * kept, 30 * hidden), planted(rng, 30 * kept)
    audit = audit_images(clear, filtered, keep={"kept": kept}, hide={"hidden": hidden})
    assert audit.hide["hidden"].floor == pytest.approx(0.8, abs=0.005)
    assert (audit.verdict, audit.useful) == ("pass", True)
    assert audit_images(clear, filtered, hide={"hidden": hidden}).verdict == "leak"


def test_a_leak_that_no_linear_classifier_sees_is_found():
    rng = np.random.default_rng(0)
    hidden, coin = rng.integers(2, size=(2, 500))
    clear, filtered = planted(rng, 30 * hidden), planted(rng, 30 * coin, 30 * (coin ^ hidden))
    found = audit_images(clear, filtered, hide={"x": hidden}).hide["x"]
    assert found.verdict == "leak"
    assert found.matchers["informed: linear, pixels"].value < 0.6


def test_one_leaking_class_among_many_is_named():
    rng = np.random.default_rng(0)
    site = np.arange(800) % 20
    clear, filtered = planted(rng, 4 * site, 30 * (site % 2)), planted(rng, 30 * (site == 7))
    found = audit_images(clear, filtered, hide={"site": site}, tolerance=0.15).hide["site"]
    assert (found.verdict, found.leaking_class) == ("leak", "7")


def test_pooling_a_persons_images_undoes_noise():
    rng = np.random.default_rng(0)
    person = pd.Series(np.arange(1600) // 40, name="who")
    traits = rng.normal(size=(4, 40))[:, person]
    clear = planted(rng, *(20 * traits))
    filtered = planted(rng, *(4 * traits + rng.normal(0, 12, traits.shape)))
    found = audit_images(clear, filtered, hide={"who": person}, person=person).hide["who"]
    strongest, *single = found.matchers
    assert (found.verdict, strongest) == ("leak", "pooled over a person's images")
    assert max(found.matchers[name].value for name in single) < found.filtered - 0.2


def test_arrays_of_different_lengths_are_refused(drawn):
    clear, table = drawn
    with pytest.raises(InputError, match="must agree in shape"):
        audit_images(clear, clear[1:], hide=table[["glasses"]])


def test_swapped_classes_are_kept_and_not_readable(drawn):
    clear, table = drawn
    smiling = (table["smile"] == "yes").to_numpy()
    typical = np.array([clear[smiling == side].mean(axis=0) for side in (0, 1)]).astype(np.uint8)
    for shown, readable in ((smiling, True), (~smiling, False)):
        audit = identity(clear, typical[shown.astype(int)], table)
        kept = audit.keep["smile"]
        assert (kept.useful, kept.filtered, kept.reader.readable) == (True, 1, readable)
        assert ("is kept, but not readable" in sentences(audit)[1]) is not readable

"""The verdict on shared files, for simulated people whose faces are 200 numbers."""

import numpy as np
import pytest

from limen.audit import Description, Members, counting_bound, judge_shared

SIZE = 200


def lab(n_people, k, *, photos=2, seed=0, first=0, batch=0):
    """Return who is in which file, and each face's lasting looks, expression and noise."""
    rng = np.random.default_rng(seed)
    people, turns = np.divmod(np.arange(n_people * photos), photos)
    groups = n_people // k
    places = np.array([rng.permutation(n_people) % groups for _ in range(photos)]).T.ravel()
    expressions = 2 * np.random.default_rng(99).normal(size=(photos, SIZE))[turns]
    looks = rng.normal(size=(n_people, SIZE))[people]
    faces = looks + expressions + 0.5 * rng.normal(size=looks.shape)
    numbers = turns * groups + places, people + first, np.arange(len(people))
    return Members(*numbers, np.full(len(people), batch)), faces, expressions


def blended(members, values):
    files = range(members.files.max() + 1)
    return np.array([values[members.files == file].mean(axis=0) for file in files])


def avatars(members, expressions, seed=0):
    """Return files that show the expression alone, on a public face."""
    rng, shown = np.random.default_rng(seed), blended(members, expressions)
    return shown + rng.normal(size=SIZE) + 0.3 * rng.normal(size=shown.shape)


def judged(members, faces, shown):
    described = {"looks": Description(faces, shown)}
    return judge_shared(members, members, described, n_sampled=len(shown), tolerance=None, seed=0)


def joined(*labs):
    (a, *first), (b, *second) = labs
    b = Members(b.files + a.files.max() + 1, b.people, b.sources + len(a.files), b.batches)
    members = Members(*map(np.concatenate, zip(vars(a).values(), vars(b).values(), strict=True)))
    return members, *map(np.concatenate, zip(first, second, strict=True))


@pytest.mark.parametrize(("n_people", "k"), [(4, 4), (8, 4), (24, 12)])
def test_a_small_lab_passes_by_counting_even_with_plain_averages(n_people, k):
    for seed in range(7):
        members, faces, _ = lab(n_people, k, photos=4, seed=seed)
        found = judged(members, faces, blended(members, faces))
        assert (found.verdict, found.cause) == ("pass", "counting")
        assert found.sharing.bound == pytest.approx(counting_bound(n_people, [k]))
        assert found.filtered <= found.sharing.bound + 0.02


def test_three_people_do_not_pass():
    members, faces, expressions = lab(3, 3, photos=6)
    found = judged(members, faces, avatars(members, expressions))
    assert (found.verdict, found.cause) == ("inconclusive", "too few people")


def test_a_large_lab_passes_by_test_only_if_its_files_tell_little():
    members, faces, expressions = lab(100, 10)
    sound = judged(members, faces, avatars(members, expressions))
    assert (sound.verdict, sound.cause, sound.sharing.counted) == ("pass", "interval", False)
    assert sound.clear > 0.9
    rich = judged(members, faces, blended(members, faces))
    assert (rich.verdict, rich.cause) == ("leak", "interval")
    assert rich.filtered == pytest.approx(rich.sharing.bound, abs=0.15)


@pytest.mark.parametrize("shuffled", [False, True])
def test_with_two_photos_a_person_no_matcher_is_handicapped(shuffled):
    """A file of smiles must not point away from the people whose smiles are in it."""
    members, faces, expressions = lab(100, 10)
    if shuffled:
        names = np.random.default_rng(1).permutation(members.sources)
        members = Members(members.files, members.people, names, members.batches)
    found = judged(members, faces, avatars(members, expressions))
    rates = [score.value for score in found.matchers.values()]
    assert rates == pytest.approx([0.1] * len(rates), abs=0.05)


@pytest.mark.parametrize("sent", ["one file", "every file", "another photo"])
def test_a_members_own_face_is_a_leak_whatever_the_count(sent):
    members, faces, expressions = lab(8, 4, photos=6)
    shown, first = avatars(members, expressions), np.unique(members.files, return_index=True)[1]
    own = faces[first]
    if sent == "another photo":
        own = (faces - expressions)[first ^ 1] + expressions[first]
    count = 1 if sent == "one file" else len(shown)
    shown[:count] = own[:count]
    found = judged(members, faces, shown)
    assert (found.verdict, found.cause, found.sharing.counted) == ("leak", "likeness", True)
    assert found.sharing.likeness.n_alike == count


def test_files_that_cannot_be_read_do_not_pass():
    members, faces, expressions = lab(8, 4, photos=6)
    shown = avatars(members, expressions)
    shown[2:] = np.nan
    assert judged(members, faces, shown).cause == "unread"


def test_each_batch_is_counted_by_itself_and_the_whole_is_given_too():
    members, faces, expressions = joined(lab(8, 4), lab(8, 4, seed=1, first=8, batch=1))
    found = judged(members, faces, avatars(members, expressions))
    assert (found.verdict, [b.bound for b in found.sharing.batches]) == ("pass", [0.25, 0.25])
    assert found.sharing.bound == pytest.approx(counting_bound(16, [4]))


def test_a_large_batch_does_not_carry_a_batch_of_three():
    members, faces, expressions = joined(lab(100, 10), lab(3, 3, seed=1, first=100, batch=1))
    assert judged(members, faces, avatars(members, expressions)).verdict == "inconclusive"


def test_one_person_twice_in_a_file_is_not_counted_as_two():
    members, faces, expressions = lab(4, 4, photos=4)
    twice = Members(members.files, members.people.clip(1), members.sources, members.batches)
    found = judged(twice, faces, avatars(members, expressions))
    assert (found.verdict, found.sharing.bound) == ("inconclusive", 0.5)


def test_who_knows_which_files_share_a_person_is_tested_apart_from_the_verdict():
    members, faces, _ = lab(20, 10, photos=12)
    found = judged(members, faces, blended(members, faces))
    assert (found.verdict, found.sharing.linked.value > 0.9) == ("pass", True)

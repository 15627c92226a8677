"""What a blend shows of its members, on simulated readings."""

from dataclasses import replace

import numpy as np
import pytest

from limen.faces import (
    N_DETAIL,
    STATES,
    Stretch,
    blend_courses,
    closures,
    course_of,
    draw_face,
    fit_code,
    look_of,
    plan_blends,
)
from limen.faces._detail import PATCH_COLUMNS, SHAPE, SKIN

RATE, FRAMES = 30, np.arange(60)
LID, OPEN, SMILE, PITCH = map(STATES.index, ("left_lid", "mouth_open", "smile", "pitch"))


def bump(middle, width):
    return np.exp(-0.5 * np.square((FRAMES - middle) / width))


def clip(person, rng, *, lids=0, **states):
    values = rng.normal(0, 0.01, (len(FRAMES), len(STATES))).astype(np.float32)
    values[:, :2] += np.reshape(lids, (-1, 1))
    for name, course in states.items():
        values[:, STATES.index(name)] += course
    details = rng.normal(0, 0.002, (6, N_DETAIL)).astype(np.float16)
    by_frame = np.zeros((len(FRAMES), 4)), values, np.full(len(FRAMES), "", object)
    times = 10 + FRAMES / RATE
    detailed = details, FRAMES[::10], np.empty(0)
    return Stretch(times, times + 1 / RATE, *by_frame, *detailed, f"{person}.mp4", str(person))


def blended(members, everyone=None):
    code = fit_code(everyone or members)
    return blend_courses([course_of(member, code, len(members)) for member in members])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_blinks_keep_their_number_and_depth_and_fall_at_the_mean_time(rng):
    peaks = np.column_stack([rng.integers(6, 24, 8), rng.integers(34, 54, 8)])
    depths = rng.uniform(0.5, 1, 8)
    members = [
        clip(n, rng, lids=depth * (bump(a, 1.2) + bump(b, 1.2)))
        for n, ((a, b), depth) in enumerate(zip(peaks, depths, strict=True))
    ]
    blend, times = blended(members)
    shown = closures(blend.codes[:, :2])[:, 1].astype(int)
    assert shown == pytest.approx(peaks.mean(axis=0), abs=1.01)
    assert (blend.codes[shown, LID] > 0.9).all()
    plain = np.mean([member.values[:, LID] for member in members], axis=0)
    assert plain.max() < 0.5
    for own, own_peaks in zip(times, peaks, strict=True):
        assert own[shown] == pytest.approx(10 + own_peaks / RATE, abs=0.6 / RATE)
        assert (np.diff(own) >= 0).all()
        assert (own[0], own[-1]) == pytest.approx((10, 12), abs=0.05)


@pytest.mark.parametrize(("name", "size"), [("mouth_open", 1.2), ("pitch", -18), ("smile", 0.9)])
def test_a_yawn_a_nod_or_a_passing_smile_keeps_its_strength(rng, name, size):
    middles = np.linspace(12, 48, 8)
    members = [clip(n, rng, **{name: size * bump(middle, 4)}) for n, middle in enumerate(middles)]
    course = blended(members)[0].codes[:, STATES.index(name)] / size
    assert course.max() > 0.85
    assert course.argmax() == pytest.approx(30, abs=4)
    assert np.abs(np.diff(course, 2)).max() < 0.2  # No flicker.


def test_a_long_closure_keeps_its_length(rng):
    starts = rng.integers(5, 25, 8)
    members = [
        clip(n, rng, lids=1.0 * ((start <= FRAMES) & (start + 30 > FRAMES)))
        for n, start in enumerate(starts)
    ]
    assert (blended(members)[0].codes[:, LID] > 0.8).sum() == pytest.approx(30, abs=3)


def test_the_order_of_the_members_changes_no_pixel(rng):
    members = [
        clip(n, rng, lids=bump(rng.integers(9, 50), 1.5), yaw=rng.normal(0, 9) * bump(30, 9))
        for n in range(6)
    ]
    code, pictures, timings = fit_code(members), [], []
    for order in (np.arange(6), rng.permutation(6), np.arange(6)[::-1]):
        blend, times = blend_courses([course_of(members[n], code, 6) for n in order])
        looks = [look_of(row, code.reconstruction) for row in blend.codes[::12]]
        pictures.append((blend.codes.tobytes(), [draw_face(look, 64).tobytes() for look in looks]))
        timings.append(np.array(times)[np.argsort(order)].tobytes())
    assert pictures[0] == pictures[1] == pictures[2]
    assert len(set(timings)) == 1


def test_only_windows_with_as_many_blinks_share_a_file(rng):
    counts = [count for _ in range(10) for count in (0, 1, 2)]
    lids = [sum(bump(15 + 25 * b + rng.integers(9), 1.2) for b in range(n)) for n in counts]
    stretches = [clip(n // 3, rng, lids=own) for n, own in enumerate(lids)]
    files = plan_blends(stretches, fit_code(stretches), 4).files
    assert sum(len(file.members) for file in files) == 30
    assert all(len({counts[n] for n in file.members}) == 1 for file in files)


@pytest.mark.parametrize(("state", "column"), [("lids", LID), ("smile", SMILE)])
@pytest.mark.parametrize("n_holding", [1, 4])
def test_a_state_held_throughout_is_shown_or_left_out(rng, state, column, n_holding):
    stretches = [
        clip(person, rng, **{state: 0.95 * (person < n_holding)})
        for person in range(10)
        for _ in range(5)
    ]
    plan = plan_blends(stretches, fit_code(stretches), 4)
    holding = set(range(5 * n_holding))
    assert set(plan.unlike) == (holding if n_holding == 1 else set())
    for file in plan.files:
        shown = blended([stretches[n] for n in file.members], stretches)[0].codes[:, column]
        assert all((n in holding) == (shown.mean() > 0.85) for n in file.members)


def test_narrow_eyes_are_a_build_and_are_drawn_open(rng):
    members = [clip(n, rng, lids=0.28) for n in range(4)]
    assert np.abs(blended(members)[0].codes[:, LID]).max() < 0.05


def test_an_unread_part_is_never_filled_in_by_others(rng):
    stretches = [clip(n, rng) for n in range(9)]
    for stretch in stretches[:5]:
        stretch.values[:40, :6] = np.nan
    files = plan_blends(stretches, fit_code(stretches), 4).files
    assert sorted(sorted(file.members) for file in files) == [[0, 1, 2, 3, 4], [5, 6, 7, 8]]
    codes = blended(stretches[:5])[0].codes
    assert np.isnan(codes[:, :6]).all()
    assert not np.isnan(codes[:, 6:]).any()


def test_someones_surplus_waits_for_others(rng):
    stretches = [clip(person, rng) for person in (0, 0, 0, 1, 2, 3)]
    plan = plan_blends(stretches, fit_code(stretches), 4)
    assert (len(plan.files), len(plan.crowded_out), plan.unlike) == (1, 2, [])


@pytest.mark.parametrize(("marked", "is_drawn"), [({0}, False), (set(range(10)), True)])
def test_a_mark_on_one_person_is_drawn_on_nobody_but_a_common_crease_is(rng, marked, is_drawn):
    """The mark deepens with the smile, so taking away the person's mean does not remove it."""
    cells = [SKIN.start + row * PATCH_COLUMNS + column for row in (30, 31) for column in (10, 11)]
    plain = [clip(p, rng, smile=smile) for p in range(10) for smile in np.linspace(0, 1, 8)]
    planted = []
    for stretch in plain:
        smile = stretch.values[0, SMILE]
        stretch.details[:, SHAPE] += np.float16(0.01 * smile)
        details = stretch.details.copy()
        details[:, cells] -= (int(stretch.person) in marked) * (0.5 + smile)
        planted.append(replace(stretch, details=details))

    def smiling(stretches):
        code = fit_code(stretches)
        blend = blend_courses([course_of(each, code, 4) for each in stretches[7:32:8]])[0]
        return draw_face(look_of(blend.codes[0], code.reconstruction)).astype(int)

    darkening = (smiling(plain) - smiling(planted))[140:165, 150:185].max()
    assert darkening > 30 if is_drawn else darkening < 6

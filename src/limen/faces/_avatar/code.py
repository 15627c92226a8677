"""The short code for what faces do, and the way back from it to shape and skin.

These are the filter and the reconstruction of Whitehill and Movellan (2011), learned with no label
but the person. A code is the 13 named states, followed by up to 12 learned numbers. Those are the
directions of a face's detail that vary within a person, and on which several people's like moments
agree. All that lasts in a person is removed first.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
import scipy.linalg
from sklearn.utils.extmath import randomized_svd

from limen.arrays import Floats, Rows
from limen.faces._avatar.drawing import Look
from limen.faces._avatar.grouping import group_faces
from limen.faces._avatar.moving import rigged
from limen.faces._avatar.rest import from_rest, rest_of
from limen.faces._avatar.skin import N_WRINKLES, smile_creases, wrinkles_in, wrinkles_with
from limen.faces._detail import (
    N_DETAIL,
    PATCH_COLUMNS,
    PATCH_ROWS,
    SHAPE,
    SKIN,
    half_shape,
    patch_cells,
    whole_shape,
)
from limen.faces._states import HEAD, MOUTH_OPEN, SMILE, STATES
from limen.faces._survey.tracks import Stretch

N_STATES, N_LEARNED = len(STATES), 12
#: What a unit of each state weighs in a distance, where a learned number's usual spread among like
#: faces weighs 1.
WEIGHTS = np.array([4.5, 4.5, 2, 1.5, 3, 3.5, 6, 7, 2, 1.2, 1 / 6, 1 / 6, 1 / 9], dtype=np.float32)

_MOST_FITTED, _FEWEST_FITTED = 3000, 40  # Stretches.
_COMPONENTS, _SHAPE_WEIGHT, _LIKE_PEOPLE = 30, 2.0, 10
_FOLDS = 5
# For a unit of log grey, shape moves about 0.05 eye spans under new light, and 0.2 in expressions.
_LIGHTS, _STILL = 10, 0.09
# The share of all moments that stands for rest, and the fewest of one person's.
_QUIET, _FEWEST_QUIET = 0.2, 6


@dataclass(frozen=True)
class Person:
    """What lasts in one person: the `rest` of their states, and their usual states and detail.

    `trust`, from 0 to 1, is how well so many pictures tell what lasts from what does not.
    """

    rest: Floats
    states: Floats
    detail: Floats
    trust: float

    @classmethod
    def of(cls, stretches: Sequence[Stretch]) -> "Person":
        if not (whole := list(filter(is_whole, stretches))):
            rest = rest_of(np.vstack([stretch.values for stretch in stretches]))
            return cls(rest, np.zeros(N_STATES), np.zeros(N_DETAIL), 0)
        spread = whole[:: len(whole) // _MOST_FITTED + 1]
        states, details = _means(spread)
        quiet = np.argsort(_strain(states, details))[
            : max(_FEWEST_QUIET, int(_QUIET * len(spread)))
        ]
        rest = rest_of(np.vstack([spread[n].values for n in quiet]))
        count = sum(len(stretch.details) for stretch in whole)
        trust = max(0, count - 3) / (count + 2)
        return cls(rest, from_rest(states.mean(axis=0), rest), details.mean(axis=0), trust)


@dataclass(frozen=True)
class Code:
    """Everyone shaped it, so it is private.

    The learned numbers are `(states, detail) @ projection + at_rest`, with the person's usual
    values taken from both. `reconstruction` takes a code, less its angles, to shape and skin.
    """

    people: Mapping[str, Person]
    projection: Floats
    at_rest: Floats
    reconstruction: Floats

    def encode(self, stretch: Stretch) -> Floats:
        """Return a code for each frame. A face with an unread part has only its named states."""
        person = self.people[stretch.person]
        states = from_rest(stretch.values, person.rest)
        learned = np.zeros((len(states), N_LEARNED), dtype=np.float32)
        if is_whole(stretch):
            frames = _read_frames(stretch)
            numbers = self._learned(person, states[stretch.detail_frames], stretch.details)
            numbers = numbers[np.isin(stretch.detail_frames, frames)]
            learned = interpolated(np.arange(len(states)), frames, numbers)
        return np.hstack([states, learned], dtype=np.float32)

    def _learned(self, person: Person, states: Floats, details: Floats) -> Floats:
        centred = np.hstack([states - person.states, details - person.detail], dtype=np.float32)
        return np.asarray(person.trust * (centred @ self.projection + self.at_rest))


def fit_code(stretches: Sequence[Stretch]) -> Code:
    """Learn the code from the stretches or photos of all the people."""
    own: dict[str, list[Stretch]] = {}
    for stretch in stretches:
        own.setdefault(stretch.person, []).append(stretch)
    people = {name: Person.of(theirs) for name, theirs in own.items()}
    projection = np.zeros((N_STATES + N_DETAIL, N_LEARNED), dtype=np.float32)
    nothing = np.zeros(
        (HEAD.start + N_LEARNED, N_DETAIL - SHAPE.start + N_WRINKLES), dtype=np.float32
    )
    usable = [list(filter(is_whole, theirs)) for theirs in own.values()]
    usable = [theirs for theirs in usable if len(theirs) > 1]
    share = max(2, _MOST_FITTED // max(1, len(usable)))
    sample = [each for theirs in usable for each in theirs[:: -(-len(theirs) // share)]]
    if len(sample) < _FEWEST_FITTED or len(usable) < _FOLDS:
        return Code(people, projection, np.zeros(N_LEARNED), nothing)
    whose = np.unique([stretch.person for stretch in sample], return_inverse=True)[1]
    states, details = _means(sample)
    states = np.array(
        [from_rest(row, people[s.person].rest) for row, s in zip(states, sample, strict=True)]
    )
    rows = _centred(np.hstack([states, details]), whose)
    light = _light(rows[:, N_STATES:])
    projection = _filter(rows - rows @ light.T @ light, whose)
    projection -= light.T @ (light @ projection)
    # A person's usual face is not their rest, so the numbers are made 0 in quiet moments.
    strain = _centred(_strain(states, details)[:, None], whose)[:, 0]
    quiet = rows[strain <= np.quantile(strain, _QUIET)].mean(axis=0)
    code = Code(people, projection, -quiet @ projection, nothing)
    drawn = _reconstruction(code, sample, whose)
    light = np.pad(light[:, N_STATES + SHAPE.start :], ((0, 0), (0, N_WRINKLES)))
    return replace(code, reconstruction=(drawn - drawn @ light.T @ light) * _crease_zones())


def look_of(code: Floats, reconstruction: Floats) -> Look:
    """Return what to draw for one frame's code."""
    change = np.nan_to_num(np.delete(code, HEAD)) @ reconstruction
    further, creases, wrinkles = np.split(change, [SHAPE.stop - SHAPE.start, -N_WRINKLES])
    return Look(code[:N_STATES], whole_shape(further), creases.reshape(PATCH_ROWS, -1), wrinkles)


def is_whole(stretch: Stretch) -> bool:
    """Say whether a stretch has detail from a frame in which every part was read."""
    return len(_read_frames(stretch)) > 0


def interpolated(places: Floats | Rows, known: Rows, rows: Floats) -> Floats:
    """Return `rows`, which lie at the `known` places, read off at other places."""
    index = np.interp(places, known, np.arange(len(known)))
    low = index.astype(int)
    step = rows[np.minimum(low + 1, len(rows) - 1)] - rows[low]
    return np.asarray(rows[low] + (index - low)[:, None] * step)


def _read_frames(stretch: Stretch) -> Rows:
    frames = stretch.detail_frames
    return np.asarray(frames[~np.isnan(stretch.values[frames]).any(axis=1)])


def _means(stretches: Sequence[Stretch]) -> tuple[Floats, Floats]:
    """Return each stretch's mean states and mean detail, over its wholly read frames."""
    states, details = [], []
    for stretch in stretches:
        frames = _read_frames(stretch)
        states.append(stretch.values[frames].mean(axis=0))
        details.append(stretch.details[np.isin(stretch.detail_frames, frames)].mean(0, np.float32))
    return np.array(states), np.array(details)


def _strain(states: Floats, details: Floats) -> Floats:
    """Return how far each moment is from rest, at which the skin is smooth and the mouth shut."""
    mouth = 2 * states[:, [MOUTH_OPEN, SMILE]].sum(axis=1)
    return np.asarray(wrinkles_in(details[:, SKIN]).sum(axis=1) + mouth)


def _centred(rows: Floats, whose: Rows) -> Floats:
    totals = np.zeros((whose.max() + 1, rows.shape[1]), dtype=np.float32)
    np.add.at(totals, whose, rows)
    return np.asarray(
        rows - (totals / np.maximum(1, np.bincount(whose))[:, None])[whose], np.float32
    )


def _light(details: Floats) -> Floats:
    """Return the main directions in which the skin changes while the shape hardly does."""
    scores, strengths, axes = randomized_svd(details[:, SKIN], _LIGHTS, random_state=0)
    moves = np.linalg.norm(scores.T @ details[:, SHAPE], axis=1)
    return np.pad(axes[moves < _STILL * strengths], ((0, 0), (N_STATES + SKIN.start, 0)))


def _filter(rows: Floats, whose: Rows) -> Floats:
    """Return the directions with the greatest ratio of variance between groups of like faces to
    that between the people in a group. `rows` are states and detail, less each person's mean."""
    scale = np.zeros(rows.shape[1], dtype=np.float32)
    scale[N_STATES:][SHAPE], scale[N_STATES:][SKIN] = _SHAPE_WEIGHT, 1
    # Each person weighs the same, however much their face moves.
    sizes = np.sqrt(np.bincount(whose, np.square(rows * scale).sum(axis=1)) / np.bincount(whose))
    even = rows * (np.median(sizes) / (sizes + 1e-6)).clip(0.3, 1.5)[whose, None]
    count = min(_COMPONENTS, len(rows) // 8)
    _, strengths, axes = randomized_svd(even * scale, count, random_state=0)
    spreads = strengths / np.sqrt(len(rows)) + 1e-6
    named = np.eye(rows.shape[1], HEAD.start) * WEIGHTS[: HEAD.start] / 5
    first = np.hstack([named, (axes * scale).T / np.sqrt(spreads)])
    scores = even @ first
    k = int(np.clip((whose.max() + 1) // 2, 2, _LIKE_PEOPLE))
    groups = group_faces(scores, whose, np.full(scores.shape[1], np.inf), k)
    within = np.mean([np.cov(scores[group].T) for group in groups], axis=0)
    within += (0.3 * within.diagonal().mean() + 1e-3) * np.eye(len(within))
    directions = scipy.linalg.eigh(np.cov(scores.T), within)[1][:, ::-1]
    return np.asarray(first @ directions[:, :N_LEARNED], dtype=np.float32)


def _reconstruction(code: Code, sample: Sequence[Stretch], whose: Rows) -> Floats:
    """Regress what the named states do not draw on the code, within people.

    Each of five sets of people gives its own answer, and the median is kept. So what only one or
    two people's faces do, such as a mole that moves, is drawn on nobody.
    """
    codes, details, owners = [], [], []
    for stretch, owner in zip(sample, whose, strict=True):
        frames = _read_frames(stretch)
        frames = frames[:: -(-len(frames) * len(sample) // (2 * _MOST_FITTED))]
        codes.append(code.encode(stretch)[frames])
        own = stretch.details[np.isin(stretch.detail_frames, frames)].astype(np.float32)
        details.append(np.hstack([own[:, SHAPE.start :], wrinkles_in(own[:, SKIN])]))
        owners += [owner] * len(frames)
    rows, whose = np.vstack(codes), np.array(owners)
    drawn = np.hstack(
        [
            rows[:, :N_STATES] @ half_shape(rigged(np.eye(N_STATES))),
            np.outer(rows[:, SMILE], smile_creases()),
            wrinkles_with(rows),
        ]
    )
    weights = np.r_[WEIGHTS, np.ones(N_LEARNED)]
    rows, left = _centred(rows * weights, whose), _centred(np.vstack(details) - drawn, whose)
    answers = [_ridge(rows[fold], left[fold], 0.15) for fold in whose % _FOLDS == np.c_[:_FOLDS]]
    answer = np.delete(np.median(answers, axis=0) * weights[:, None], HEAD, axis=0)
    return np.asarray(answer, dtype=np.float32)


def _ridge(rows: Floats, targets: Floats, ridge: float) -> Floats:
    scatter = rows.T @ rows + ridge * len(rows) * np.eye(rows.shape[1])
    return np.asarray(scipy.linalg.solve(scatter, rows.T @ targets, assume_a="pos"))


@cache
def _crease_zones() -> Floats:
    """Return how far each part of shape and skin may change: skin not where glasses or lips lie."""
    x, y = patch_cells()[:, PATCH_COLUMNS:].transpose(2, 0, 1)
    brow = (y > -0.5) & (y < -0.17 - 0.25 * x) & (x < 0.45)
    lower = (y > 0.2 + np.minimum(0.9 * x, 0.22)) & (y < 1.08)
    lower &= x < 0.55 - 0.8 * np.clip(y - 0.8, 0, None)
    lips = np.hypot(x / 0.27, (y - 0.77) / 0.07) < 1
    zones = cv2.GaussianBlur(((brow | lower) & ~lips).astype(np.float32), (0, 0), 0.8)
    return np.r_[np.ones(SHAPE.stop - SHAPE.start), zones.ravel(), np.ones(N_WRINKLES)]

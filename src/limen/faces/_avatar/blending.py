"""From everyone's stretches or photos to blends: who shares a file, and what it shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from limen.arrays import Floats, Rows
from limen.faces._avatar.code import Code
from limen.faces._avatar.grouping import group_faces, misfits
from limen.faces._avatar.summary import Course, steadied, summary_of, tolerances_for
from limen.faces._survey.tracks import Stretch


@dataclass(frozen=True)
class Blend:
    """The indices of the stretches in one file, and how well it `fits` each, from 0.5 to 1.

    A fit is 1 / (1 + d²), where d is the face's largest distance from the file in any respect, as
    a share of what is allowed.
    """

    members: Rows
    fits: Floats


@dataclass(frozen=True)
class Blends:
    """The files, and the stretches that are in none.

    Those `crowded_out` only lack others to share a file with: a file would show them, but holds
    their person already, or fewer than k people have their kind. The rest are `unlike` every file.
    """

    files: list[Blend]
    crowded_out: list[int]
    unlike: list[int]


def course_of(stretch: Stretch, code: Code, k: int) -> Course:
    """Return a stretch's steadied code. Alone in a file, it keeps every gap in its reading."""
    course = Course(np.r_[stretch.times, stretch.end_s], code.encode(stretch))
    return steadied(course, bridge=k > 1)


def plan_blends(stretches: Sequence[Stretch], code: Code, k: int) -> Blends:
    """Group the stretches, k to 2k - 1 people to a file."""
    if k == 1:
        return Blends([Blend(np.array([n]), np.ones(1)) for n in range(len(stretches))], [], [])
    people = np.unique([stretch.person for stretch in stretches], return_inverse=True)[1]
    kinds: dict[tuple[int, ...], dict[int, Floats]] = {}
    for index, stretch in enumerate(stretches):
        course = course_of(stretch, code, k)
        kinds.setdefault(course.kind, {})[index] = summary_of(course)
    plan = Blends([], [], [])
    for kind, summaries in kinds.items():
        indices, rows = np.array(list(summaries)), np.array(list(summaries.values()))
        tolerances = tolerances_for(kind)
        groups = group_faces(rows, people[indices], tolerances, k)
        for group in groups:
            fits = 1 / (1 + misfits(rows[group], tolerances) ** 2)
            plan.files.append(Blend(indices[group], fits))
        left = np.delete(np.arange(len(rows)), np.concatenate([np.empty(0, int), *groups]))
        near = np.ones(len(left), dtype=bool)
        if groups and len(left):
            shown = KDTree([rows[group].mean(axis=0) / tolerances for group in groups])
            near = shown.query(rows[left] / tolerances, p=np.inf, distance_upper_bound=1)[0] <= 1
        plan.crowded_out.extend(indices[left[near]].tolist())
        plan.unlike.extend(indices[left[~near]].tolist())
    return plan

"""Which tracks in one person's files are clearly that person.

Tracks that look alike, and are never in view together, are one face. A face is the person's if
it is the only one in some file, or if it is seen far more than the others beside it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from limen.arrays import Floats, Mask, Rows
from limen.faces._survey.appearance import ALIKE, distances
from limen.faces._survey.tracks import SLACK, Survey, Track

# How many times longer than the others a face must be seen, if it is there from the start, or not.
_LONGER, _FAR_LONGER = 1.5, 10.0
_START_S = 1.5  # From the first face on.
# How many times wider than any other a central face is, to be a photo's subject or a video's.
_WIDER_IN_PHOTO, _WIDER_IN_VIDEO = 1.5, 3.0


class Answer(NamedTuple):
    """The user's word that the face at (`x`, `y`) of `image`, at `start_s`, is `person`."""

    image: str
    start_s: float
    x: float
    y: float
    person: str


class Owner(NamedTuple):
    """A track's `face`, numbered across a person's files, and who it is, or None if unclear."""

    face: int
    person: str | None


def owners(
    surveys: Mapping[str, Survey], person: str, answers: Sequence[Answer] = ()
) -> dict[str, list[Owner]]:
    """Return the owner of each track in the files that are filed under `person`."""
    tracks = [track for survey in surveys.values() for track in survey.tracks]
    counts = [len(survey.tracks) for survey in surveys.values()]
    if max(counts, default=0) < 2 and not answers:
        return {name: [Owner(0, person)] * len(s.tracks) for name, s in surveys.items()}
    files = np.repeat(np.arange(len(surveys)), counts)
    rows = dict(zip(surveys, np.split(np.arange(len(tracks)), np.cumsum(counts)), strict=False))
    faces, together = _faces(tracks, files)
    seconds = np.concatenate([_seconds(survey) for survey in surveys.values()])
    said: dict[tuple[str, int], str] = {}
    for answer in answers:
        index = track_at(surveys[answer.image], answer.start_s, answer.x, answer.y)
        if index is not None:
            said[answer.image, faces[rows[answer.image][index]]] = answer.person
    named = {face: who for (_, face), who in said.items()}
    by_file = [(survey, faces[rows[name]]) for name, survey in surveys.items() if survey.tracks]
    for face in _own_faces(
        by_file, np.bincount(faces, seconds).astype(float), together, named, person
    ):
        named.setdefault(face, person)
    return {
        name: [Owner(face, said.get((name, face), named.get(face))) for face in faces[own].tolist()]
        for name, own in rows.items()
    }


def track_at(survey: Survey, time_s: float, x: float, y: float) -> int | None:
    """Return the index of the track whose face covers a place at a time, if there is one."""
    apart = np.full(len(survey.tracks) + 1, np.inf)
    for index, track in enumerate(survey.tracks):
        nearest = np.abs(track.times - time_s).argmin()
        pose, late_s = track.poses[nearest], abs(track.times[nearest] - time_s)
        if survey.is_photo or time_s < track.end_s - SLACK:
            apart[index] = np.hypot(pose[0] - x, pose[1] - y) / pose[2] + late_s
    return int(apart.argmin()) if apart.min() <= 0.5 else None


def _faces(tracks: Sequence[Track], files: Rows) -> tuple[Rows, Mask]:
    """Return each track's face, and which faces are ever in view together."""
    firsts, lasts = np.array([track.times[[0, -1]] for track in tracks]).T
    together = (files == files[:, None]) & (firsts <= lasts[:, None]) & (firsts[:, None] <= lasts)
    apart = distances([track.appearances for track in tracks])
    links = minimum_spanning_tree(np.where((apart < ALIKE) & ~together, apart + 1, 0)).tocoo()
    faces = np.arange(len(tracks))
    for link in np.argsort(links.data, kind="stable"):
        kept, joining = sorted(faces[[links.row[link], links.col[link]]])
        if not together[kept, joining]:
            faces[faces == joining] = kept
            together[kept] = together[:, kept] = together[kept] | together[joining]
    np.fill_diagonal(together, False)
    return faces, together


def _seconds(survey: Survey) -> Floats:
    """Return how long each track lasts. A frame also stands for the unread time around it."""
    if survey.is_photo:
        return np.ones(len(survey.tracks))
    middles = (survey.ends[:-1] + survey.times[1:]) / 2
    edges = np.concatenate([survey.times[:1], middles, survey.ends[-1:]])
    firsts = np.searchsorted(survey.times, [track.start_s for track in survey.tracks])
    counts = np.array([len(track.times) for track in survey.tracks], np.intp)
    return np.asarray(edges[firsts + counts] - edges[firsts])


def _own_faces(
    files: Sequence[tuple[Survey, Rows]],
    seconds: Floats,
    together: Mask,
    named: Mapping[int, str],
    person: str,
) -> set[int]:
    """Return the person's faces, from each file's survey and the faces of its tracks."""
    sure = {face for face, who in named.items() if who == person}
    alone = {int(faces[0]) for _, faces in files if len(set(faces)) == 1} - named.keys()
    own = sure | _unrivalled(alone, sure, seconds, together)
    chosen = {
        _main_face(survey, faces, seconds) for survey, faces in files if own.isdisjoint(faces)
    }
    return own | _unrivalled(chosen - {None, *named}, own, seconds, together)  # type: ignore[arg-type]


def _unrivalled(faces: set[int], own: set[int], seconds: Floats, together: Mask) -> set[int]:
    """Drop those that are seen beside an `own` face, or beside another that is seen as much."""
    return {
        face
        for face in faces
        if not together[face, list(own)].any()
        and all(seconds[face] >= _LONGER * seconds[n] for n in faces if together[face, n])
    }


def _main_face(survey: Survey, faces: Rows, seconds: Floats) -> int | None:
    """Return the face that a file of several is clearly about, if there is one."""
    longest = max(set(faces.tolist()), key=lambda face: seconds[face])
    poses = np.array([np.median(track.poses, axis=0) for track in survey.tracks])
    # Others of about its size may all be one person, who has put on glasses or moved.
    is_other, is_near = faces != longest, 2 * poses[:, 2] > poses[faces == longest, 2].max()
    rival_s = max([seconds[np.unique(faces[is_other & is_near])].sum(), *seconds[faces[is_other]]])
    starts = np.array([track.start_s for track in survey.tracks])
    is_first = starts[faces == longest].min() <= starts.min() + _START_S
    if seconds[longest] >= rival_s * (_LONGER if is_first else _FAR_LONGER):
        return int(longest)
    x, y, side, _ = poses[widest := poses[:, 2].argmax()]
    is_central = max(abs(x - survey.shape[1] / 2), abs(y - survey.shape[0] / 2)) < side / 2
    wider = _WIDER_IN_PHOTO if survey.is_photo else _WIDER_IN_VIDEO
    stands_out = side >= wider * poses[faces != faces[widest], 2].max()
    if is_central and stands_out and seconds[faces[widest]] * _LONGER > seconds[longest]:
        return int(faces[widest])
    return None

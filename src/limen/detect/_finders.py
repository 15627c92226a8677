"""The face finders that commands offer, by name."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from limen.arrays import Floats, Pixels
from limen.detect._align import brightened, find_faces, refit
from limen.detect._photo import Photo, turn
from limen.detect._symmetry import straighten
from limen.detect._tracking import distance, follow_one
from limen.detect._yunet import SCORE, landmarks, merged, rolls, run_yunet
from limen.errors import InputError
from limen.faces import Finder, Poses, cut_face
from limen.weights import has_model, model_path

_SMALLEST_IN_VIDEO = 1 / 12
# A face needs more votes to be taken up than to be kept, so that tracking does not flicker.
_VOTES_TO_START, _VOTES_TO_KEEP = 6.0, 3.0

# YuNet searches a picture whose shorter side has been brought into this range of pixels.
_SEARCHED, _LONGEST = (128, 288), 4096
# Its close look at a face is so many pixels, and so many of the face's sides, across.
_VIEW, _CONTEXT = 96, 1.7
# The confidence that earns a close look; and, in that look, to be a face and to stay one.
_TO_LOOK, _TO_START, _TO_KEEP = 0.4, 0.75, 0.5
_SURE = 0.8  # A face, whatever the close look says.
_SIDES_A_BOX = 1 / 1.08


@dataclass(frozen=True)
class CascadeFinder(Finder):
    """Viola-Jones cascades. They need no download, and follow only faces that look ahead."""

    name = "cascade"

    def find(self, image: Pixels) -> Poses:
        return find_faces(image)

    def follow(self, frame: Pixels, last: Poses | None) -> Poses | None:
        photo = Photo(brightened(frame))
        if last is not None:
            pose, votes = refit(photo, last)
            if votes >= _VOTES_TO_KEEP:
                return pose
        fits = [refit(photo, found) for found in find_faces(frame, smallest=_SMALLEST_IN_VIDEO)]
        sure = [fitted for fitted, votes in fits if votes >= _VOTES_TO_START]
        return max(sure, key=lambda fitted: fitted[2], default=None)


@dataclass(frozen=True)
class YuNetFinder(Finder):
    """YuNet, on grey or RGB pictures.

    It searches a small copy of the picture, and then looks at each face upright and at one size.
    Once `ready` it carries its weights, so that workers need no models folder.
    """

    name = "yunet"
    colour = True
    photos_for_threads = 400

    carried: bytes = field(default=b"", repr=False, compare=False)

    @property
    def weights(self) -> bytes:
        return self.carried or model_path(self.name).read_bytes()

    def ready(self) -> "YuNetFinder":
        return YuNetFinder(self.weights)

    def find(self, image: Pixels) -> Poses:
        shorter, longer = sorted(image.shape[:2])
        scale = min(float(np.clip(shorter, *_SEARCHED)) / shorter, _LONGEST / longer)
        rows, looks = merged(run_yunet(self.weights, image, _TO_LOOK, scale)), []
        for rough, score in zip(yunet_poses(rows), rows[:, SCORE], strict=True):
            # Around a tight crop the view is mostly smeared edge, and can be the less sure look.
            pose, closer = self._look(image, rough, _TO_LOOK) or (rough, 0.0)
            if closer >= _TO_START or score >= _SURE:
                looks.append((pose, max(score, closer)))
        poses: list[Poses] = []
        for pose, _ in sorted(looks, key=lambda look: -look[1]):
            if all(distance(pose, surer) > 0.4 for surer in poses):
                poses.append(pose)
        return np.reshape(poses, (-1, 4))

    def follow(self, frame: Pixels, last: Poses | None) -> Poses | None:
        near = None if last is None else self._keep(frame, last)
        return super().follow(frame, last) if near is None else near

    def follow_all(self, frames: Iterable[Pixels]) -> Iterator[Poses | None]:
        return follow_one(frames, self.find, self._keep)

    def _keep(self, frame: Pixels, last: Poses) -> Poses | None:
        look = self._look(frame, last, _TO_KEEP)
        return None if look is None else look[0]

    def _look(self, image: Pixels, pose: Poses, lowest: float) -> tuple[Poses, float] | None:
        """Return the face at about this pose, and the network's confidence in it."""
        view = cut_face(image, pose * [1, 1, _CONTEXT, 1], (_VIEW, _VIEW))
        rows = merged(run_yunet(self.weights, view, lowest))
        seen, expected = yunet_poses(rows), np.array([_VIEW / 2, _VIEW / 2, _VIEW / _CONTEXT, 0])
        distances = [distance(each, expected) for each in seen]
        if min(distances, default=np.inf) > 0.6:
            return None
        best = int(np.argmin(distances))
        fitted = seen[best]
        # Symmetry gives the roll five times as exactly, if the face is turned to the camera.
        if frontal := _frontality(landmarks(rows)[best]):
            fitted = fitted + frontal * (straighten(Photo(view), fitted, degrees=12) - fitted)
        scale = pose[2] * _CONTEXT / _VIEW
        centre = pose[:2] + turn((fitted[None, :2] - _VIEW / 2) * scale, np.degrees(pose[3]))[0]
        return np.array([*centre, fitted[2] * scale, pose[3] + fitted[3]]), rows[best, SCORE]


def yunet_poses(rows: Floats) -> Poses:
    """Convert rows that start with YuNet's box and its five points."""
    sides = np.sqrt(rows[:, 2] * rows[:, 3]) * _SIDES_A_BOX
    return np.column_stack([rows[:, :2] + rows[:, 2:4] / 2, sides, rolls(rows)])


def _frontality(points: Floats) -> float:
    """Return 1 if the nose lies midway between the eyes and the mouth's corners, falling to 0."""
    aside = abs(points[2, 0] - points[[0, 1, 3, 4], 0].mean())
    return float(np.clip(2 - 6 * aside / max(abs(points[1, 0] - points[0, 0]), 1), 0, 1))


FINDERS: dict[str, type[Finder]] = {finder.name: finder for finder in (YuNetFinder, CascadeFinder)}


def choose_finder(name: str | None, *, needed: bool = True) -> Finder:
    """Return the named finder. The default is YuNet if it is in the models folder.

    If it is sure to be `needed`, its network is got now, before any work.
    """
    if (name := name or ("yunet" if has_model("yunet") else "cascade")) not in FINDERS:
        raise InputError(f"No finder named '{name}'. Choose from: {', '.join(FINDERS)}.")
    return FINDERS[name]().ready() if needed else FINDERS[name]()

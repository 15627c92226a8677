"""Where a face is, and cutting it out upright or putting it back.

A pose is (centre x, centre y, side, roll): a square in pixels, with the roll in radians,
clockwise on the screen. In the square, the eyes lie at 0.3 and 0.7 across and 0.36 down.
"""

import cv2
import numpy as np

from limen.arrays import Floats, Pixels

Poses = Floats

_EYE_GAP = 0.4
_EYES_ABOVE_CENTRE = 0.14
# What is wiped when a face is replaced, in sides: wider than the crop, to take chin and brow too.
_WIPED = 1.35
BLANK = 128


def pose_distance(first: Poses, second: Poses) -> float:
    """Return how far apart two poses are: in sides of the larger, plus half their log ratio."""
    apart = np.hypot(*(first[:2] - second[:2])) / max(first[2], second[2])
    return float(apart + abs(np.log(first[2] / second[2])) / 2)


def poses_of_boxes(boxes: Poses) -> Poses:
    """Convert (n, 4) rows of x, y, width, height."""
    sizes = boxes[:, 2:]
    side = np.sqrt(sizes.prod(axis=1))
    return np.column_stack([boxes[:, :2] + sizes / 2, side, np.zeros(len(boxes))])


def poses_of_eyes(eyes: Poses) -> Poses:
    """Convert (n, 4) rows of x, y of one eye and x, y of the other, in either order."""
    gap = eyes[:, 2:] - eyes[:, :2]
    gap *= np.where(gap[:, :1] < 0, -1, 1)
    side, roll = np.hypot(*gap.T) / _EYE_GAP, np.arctan2(gap[:, 1], gap[:, 0])
    down = np.column_stack([-np.sin(roll), np.cos(roll)])
    centre = (eyes[:, :2] + eyes[:, 2:]) / 2 + down * side[:, None] * _EYES_ABOVE_CENTRE
    return np.column_stack([centre, side, roll])


def pose_of_eyes(left: Floats, right: Floats) -> Poses:
    """Convert two eyes' x, y and depth. The head may be turned, or upside down."""
    gap = right - left
    side, roll = np.linalg.norm(gap) / _EYE_GAP, np.arctan2(gap[1], gap[0])
    down = np.array([-np.sin(roll), np.cos(roll)]) * side * _EYES_ABOVE_CENTRE
    return np.array([*((left + right)[:2] / 2 + down), side, roll])


def _to_image(pose: Poses, shape: tuple[int, ...]) -> Poses:
    """Return the affine map from a crop's pixel indices to the image's."""
    x, y, side, roll = pose
    turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    linear = turn * side / np.array([shape[1], shape[0]])
    middle = np.array([shape[1] - 1, shape[0] - 1]) / 2
    return np.column_stack([linear, np.array([x, y]) - 0.5 - linear @ middle])


def cut_face(image: Pixels, pose: Poses, size: tuple[int, int], *, stride: float = 1) -> Pixels:
    """Return the face upright at (height, width), averaged down so that it does not alias.

    The image is sampled at most `stride` pixels apart. Up to 2, every pixel still has a part.
    """
    factor = int(np.clip(np.ceil(pose[2] / max(size) / stride), 1, 16))
    large = (size[0] * factor, size[1] * factor)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    face = cv2.warpAffine(
        image, _to_image(pose, large), large[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(cv2.resize(face, size[::-1], interpolation=cv2.INTER_AREA), dtype=np.uint8)


def paste_faces(canvas: Pixels, faces: Pixels, poses: Poses) -> Pixels:
    """Return an RGB canvas with the area around each pose wiped, and `faces` drawn there."""
    pasted = canvas.copy()
    for x, y, side, roll in poses:
        corners = cv2.boxPoints(((x, y), (side * _WIPED, side * _WIPED), np.degrees(roll)))
        cv2.fillConvexPoly(pasted, np.rint(corners).astype(np.int32), (BLANK,) * 3)
    for face, pose in zip(faces, poses, strict=True):
        rgb = face if face.ndim == 3 else np.dstack([face] * 3)
        matrix = _to_image(pose, face.shape)
        cv2.warpAffine(rgb, matrix, pasted.shape[1::-1], pasted, borderMode=cv2.BORDER_TRANSPARENT)
    return pasted


def _fitting(shape: tuple[int, ...], canvas: tuple[int, ...]) -> tuple[float, int, int]:
    scale = min(canvas[0] / shape[0], canvas[1] / shape[1])
    return scale, max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def letterbox(image: Pixels, canvas: tuple[int, int]) -> Pixels:
    """Return the image scaled to fit, and centred on, a grey canvas of (height, width)."""
    _, height, width = _fitting(image.shape, canvas)
    boxed = np.full((*canvas, *image.shape[2:]), BLANK, dtype=np.uint8)
    top, left = (canvas[0] - height) // 2, (canvas[1] - width) // 2
    scaled = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    boxed[top : top + height, left : left + width] = scaled
    return boxed


def letterboxed_poses(poses: Poses, shape: tuple[int, ...], canvas: tuple[int, ...]) -> Poses:
    """Return where poses in an image of `shape` lie after `letterbox`."""
    scale, height, width = _fitting(shape, canvas)
    offset = [(canvas[1] - width) // 2, (canvas[0] - height) // 2, 0, 0]
    return np.asarray(poses * [scale, scale, scale, 1] + offset)

"""Face in the Branches (Scheirer et al. 2014): an occluded face, and scenes that lack only that."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from limen.arrays import Pixels
from limen.errors import InputError
from limen.io import resize
from limen.stimuli._occluders import grow_thicket
from limen.stimuli._spectrum import (
    GreyField,
    random_phase,
    share_spectrum,
    standardised,
    with_luminance,
)

#: A face's width over its height.
FACE_ASPECT = 0.78
#: The height of the faces in the picture that a background texture is made from.
TEXTURE_FACE = 128

_MIN_FACE = 16
_MAX_SCENE = 4096
_RIM = 0.12


@dataclass(frozen=True)
class SceneLayout:
    """Where a face goes in a square scene.

    Parameters
    ----------
    size : int
        The side, in pixels.
    face_heights : (int, int)
        The range of the face's height, in pixels.
    place : (float, float), optional
        The face's centre, as shares of the width and height; random by default.
    """

    size: int = 300
    face_heights: tuple[int, int] = (50, 250)
    place: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        low, high = self.face_heights
        if self.size > _MAX_SCENE:
            raise InputError(f"A scene of {self.size} px is over the limit of {_MAX_SCENE}.")
        if high > self.size:
            raise InputError(
                f"A face {high} px high is larger than the scene of {self.size} px. "
                "Lower --face-size, or raise --size."
            )
        if not _MIN_FACE <= low <= high:
            raise InputError(
                f"Face sizes run upward from {_MIN_FACE} px, and these run from {low} to {high}."
            )
        for share, extent in zip(self.place or (), (FACE_ASPECT * high, high), strict=False):
            if not extent / 2 <= share * self.size <= self.size - extent / 2:
                raise InputError(
                    f"A face {high} px high, centred at {self.place}, would reach outside the "
                    f"scene of {self.size} px. Move --place toward 0.5,0.5, or lower --face-size."
                )

    def draw_box(self, rng: np.random.Generator) -> tuple[int, int, int, int]:
        """Return a face's left, top, width and height, wholly inside the scene."""
        height = int(rng.integers(*self.face_heights, endpoint=True))
        extent = np.array([round(FACE_ASPECT * height), height])
        corner = rng.integers(self.size - extent, endpoint=True)
        if self.place is not None:
            centred = np.rint(np.multiply(self.place, self.size) - extent / 2)
            corner = centred.clip(0, self.size - extent).astype(int)
        return int(corner[0]), int(corner[1]), int(extent[0]), height


@dataclass(frozen=True)
class BranchScene:
    """A scene and its distractors.

    Parameters
    ----------
    target : ndarray of uint8, shape (size, size)
        The scene with the face.
    distractors : list of ndarray
        Scenes of the same shape without one.
    box : (int, int, int, int)
        The face's left, top, width and height.
    mask : ndarray of uint8, shape (size, size)
        255 where the face shows, 128 where branches hide it, and 0 elsewhere.
    """

    target: Pixels
    distractors: list[Pixels]
    box: tuple[int, int, int, int]
    mask: Pixels

    @property
    def visible(self) -> float:
        """The share of the face that shows, measured from the mask."""
        return float(np.count_nonzero(self.mask == 255) / np.count_nonzero(self.mask))


def check_visible(level: float) -> None:
    """Refuse a visible fraction that is not one."""
    if not 0 <= level <= 1:
        hint = f" For {level:g}%, give {level / 100:g}." if 1 < level <= 100 else ""
        raise InputError(f"A visible fraction lies between 0 and 1, and {level:g} does not.{hint}")


def branch_scenes(
    face: Pixels,
    visible: float,
    *,
    layout: SceneLayout | None = None,
    distractors: int = 2,
    textures: Sequence[Pixels] = (),
    seed: int = 0,
    thicket_seed: int = 0,
) -> BranchScene:
    """Put the oval middle of a grey face crop behind branches, so that `visible` of it shows.

    The background is noise with the amplitude spectrum of the face at its size in the scene, or
    one of the periodic `textures`. A distractor is made by the same steps, without the face. All
    then get the same mean, contrast and radial spectrum. Scenes with the same `thicket_seed` take
    their branches from different parts of one thicket, which is slow to grow.

    Parameters
    ----------
    face : ndarray of uint8, shape (height, width)
        A grey crop.
    visible : float
        The share of the face that shows, from 0 to 1.
    layout : SceneLayout, optional
        The scene's size, and the face's size and place.
    distractors : int
        How many scenes to make without the face.
    textures : sequence of ndarray
        Grey backgrounds to choose from, in place of noise.
    seed, thicket_seed : int
        Seed this scene, and the thicket.

    Returns
    -------
    BranchScene
    """
    check_visible(visible)
    if face.ndim != 2:
        raise InputError(f"The face must be a grey image, not of shape {face.shape}.")
    layout, rng = layout or SceneLayout(), np.random.default_rng(seed)
    shape, (left, top, width, height) = (layout.size,) * 2, layout.draw_box(rng)
    window = np.s_[top : top + height, left : left + width]
    region, (oval, opacity) = np.zeros(shape, bool), _oval(height, width)
    region[window] = oval
    patch = _cropped_to_aspect(face, height, width).astype(np.float32)
    if np.ptp(patch[oval]) == 0:
        raise InputError("the picture is blank where the face should be.")
    patch = (patch - patch[oval].mean()) / patch[oval].std()
    amplitude = np.abs(fft.rfft2(patch * opacity, shape))
    texture = textures[int(rng.integers(len(textures)))] if len(textures) else None
    scenes, mask = [], np.zeros(shape, np.uint8)
    for number in range(1 + distractors):
        if texture is None:
            scene = random_phase(amplitude, shape, rng)
        else:
            scene = _tiled(texture, max(0.8, height / TEXTURE_FACE), shape, rng)
        thicket = grow_thicket(thicket_seed).view(shape, rng)
        covered = thicket.cover(region, visible)
        if number == 0:
            scene[window] += opacity * (patch - scene[window])
            mask[window] = oval * np.where(covered[window], 128, 255)
        cv2.copyTo(2 * thicket.shade - 0.5, covered.view(np.uint8), scene)
        scenes.append(scene)
    mean, contrast = rng.uniform(120, 136), rng.uniform(36, 44)
    target, *others = (with_luminance(scene, mean, contrast) for scene in share_spectrum(scenes))
    return BranchScene(target, others, (left, top, width, height), mask)


def _oval(height: int, width: int) -> tuple[NDArray[np.bool_], GreyField]:
    """Return the ellipse in a box, and an opacity that fades at its rim to leave no outline."""
    y, x = ((2 * np.arange(side, dtype=np.float32) + 1) / side - 1 for side in (height, width))
    radius = np.sqrt(x**2 + y[:, None] ** 2)
    return radius < 1, np.clip((1 - radius) / _RIM, 0, 1)


def _cropped_to_aspect(face: Pixels, height: int, width: int) -> Pixels:
    scale = min(face.shape[0] / height, face.shape[1] / width)
    rows, columns = max(1, round(height * scale)), max(1, round(width * scale))
    top, left = (face.shape[0] - rows) // 2, (face.shape[1] - columns) // 2
    return resize(face[top : top + rows, left : left + columns], (height, width))


def _tiled(
    texture: Pixels, scale: float, shape: tuple[int, ...], rng: np.random.Generator
) -> GreyField:
    """Return a periodic texture, enlarged, shifted and perhaps mirrored, with variance 1."""
    x, y = rng.uniform(0, texture.shape[0], 2)
    placed = cv2.warpAffine(
        texture.astype(np.float32),
        np.array([[rng.choice([-1, 1]) / scale, 0, x], [0, 1 / scale, y]]),
        shape[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_WRAP,
    )
    return standardised(placed.astype(np.float32, copy=False))

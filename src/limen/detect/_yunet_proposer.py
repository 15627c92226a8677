"""YuNet as a finder, and which scales and tiles of a photo it is shown."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import pairwise, product
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from limen.arrays import Floats, Pixels
from limen.detect._boxes import Detections, centres
from limen.detect._photo import checked_pixels
from limen.detect._yunet import (
    BOX,
    POINTS,
    SCORE,
    landmarks,
    merged,
    overlaps_in_blocks,
    rolls,
    run_yunet,
)
from limen.detect._yunet_poses import TO_KEEP, find_poses, look_closely
from limen.errors import InputError
from limen.faces import Finder, Poses
from limen.io import existing_file
from limen.weights import model_path

# All in pixels as the network sees them. It is sure of faces between the first two sizes.
_SMALL_FACE, _LARGE_FACE = 20, 256
# A picture is enlarged if its shorter side is under the first, and is also searched smaller,
# _STEP times at each level, while that side is over the second.
_TINY, _ROOMY, _STEP = 128, 480, 4
_TILE, _TILE_MARGIN = 2048, 160
# The scale of each look of a thorough search, and whether it is mirrored.
_LOOKS = ((1.0, False), (1.4, True), (0.7, True), (2.0, False))


@dataclass(frozen=True)
class YuNetProposer(Finder):
    """The YuNet network of Wu, Peng and Yu (2023), which finds faces and five points on each.

    A large photo is searched at several scales and in tiles, so that it can hold any size of face.

    Parameters
    ----------
    file : path, optional
        An ONNX file of your own. By default, the `yunet` network in the models folder, which is
        downloaded if need be.
    floor : float
        The lowest confidence to propose, from 0 to 1.
    max_side : int
        A photo whose longer side exceeds this is shrunk to it first, unless `min_size` is given.
    min_size : float, optional
        The smallest face to seek, in pixels, from 10 up. By default it is about 20 after
        that shrinking.
    thorough : bool
        Whether to combine four looks, at other scales and mirrored. It takes eight times as long.
    """

    name = "yunet"
    colour = True
    drifts = True
    photos_for_threads = 400

    file: str | Path | None = None
    _: KW_ONLY
    floor: float = 0.1
    max_side: int = 2048
    min_size: float | None = None
    thorough: bool = False

    def __post_init__(self) -> None:
        if self.min_size is not None and not 10 <= self.min_size <= 100_000:
            raise InputError(f"min_size must be from 10 to 100000, not {self.min_size}.")
        if not (0 <= self.floor <= 1 and self.max_side >= 1):
            raise InputError("floor must be from 0 to 1, and max_side 1 or more.")

    @cached_property
    def _weights(self) -> bytes:
        """Once read they travel with the finder, so that workers need no file or models folder."""
        file = model_path(self.name) if self.file is None else self.file
        return existing_file(file, max_bytes=1 << 28).read_bytes()

    def ready(self) -> Self:
        try:
            run_yunet(self._weights, np.zeros((64, 64), np.uint8), 1)
        except cv2.error as error:
            raise InputError(f"{self.file}: not a YuNet model that OpenCV can run.") from error
        return self

    def find(self, image: Pixels) -> Poses:
        return find_poses(self._weights, image)

    def look(self, frame: Pixels, pose: Poses) -> Poses | None:
        seen = look_closely(self._weights, frame, pose, TO_KEEP)
        return None if seen is None else seen[0]

    def __call__(self, image: NDArray[np.uint8]) -> Detections:
        """Find the faces in one photo.

        Parameters
        ----------
        image : uint8 array of shape (height, width) or (height, width, 3)
            Grey or RGB.

        Returns
        -------
        Detections
            A box and five landmarks for each face, with confidences from 0 to 1.
        """
        pixels = checked_pixels(image)
        shorter, longer = sorted(pixels.shape[:2])
        scale = min(max(1, _TINY / shorter), self.max_side / longer)
        if self.min_size is not None:
            scale = _SMALL_FACE / self.min_size
        chosen = _LOOKS if self.thorough else _LOOKS[:1]
        looks = [self._levels(pixels, scale * ratio, mirrored) for ratio, mirrored in chosen]
        rows = _agreed(looks) if self.thorough else merged(looks[0])
        large = rows[:, 2] * rows[:, 3] >= (0.75 * (self.min_size or 0)) ** 2
        rows = rows[large & (rows[:, SCORE] >= self.floor)]
        points = landmarks(rows)
        across, down = (points[:, 1] - points[:, 0]).T
        # `rolls` makes up for a habit of the known weights, which other files may not share.
        tilts = rolls(rows) if self.file is None else np.arctan2(down, abs(across))
        return Detections(rows[:, BOX], rows[:, SCORE], np.degrees(tilts), points)

    def _levels(self, pixels: Pixels, scale: float, mirrored: bool) -> Floats:
        """Return the cells of every level from `scale` down. Each level keeps its own sizes."""
        shown, levels = np.asarray(cv2.flip(pixels, 1), np.uint8) if mirrored else pixels, [scale]
        while min(pixels.shape[:2]) * levels[-1] > _ROOMY:
            levels.append(levels[-1] / _STEP)
        parts = []
        for level in levels:
            cells = np.vstack(list(self._tiles(shown, level)))
            sizes = np.sqrt(cells[:, 2] * cells[:, 3]) * level
            least = 0 if level == levels[0] else _LARGE_FACE / _STEP / 1.5
            parts.append(cells[(sizes > least) & ((sizes < _LARGE_FACE) | (level == levels[-1]))])
        return _mirror(np.vstack(parts), pixels.shape[1]) if mirrored else np.vstack(parts)

    def _tiles(self, pixels: Pixels, scale: float) -> Iterator[Floats]:
        """Yield the cells of each tile that are centred in it, and not in its margin."""
        margin = round(_TILE_MARGIN / scale)
        spans = []
        for length in pixels.shape[1::-1]:
            count = -(-round(length * scale) // _TILE) or 1
            edges = np.linspace(0, length, count + 1).astype(int)
            spans.append(list(pairwise(edges)))
        for (left, right), (top, bottom) in product(*spans):
            x, y = max(0, left - margin), max(0, top - margin)
            tile = pixels[y : bottom + margin, x : right + margin]
            cells = run_yunet(self._weights, tile, self.floor, scale)
            cells[:, :SCORE] += [x, y, 0, 0, *[x, y] * 5]
            middles = centres(cells[:, BOX]).clip(0, np.array(pixels.shape[1::-1]) - 1)
            yield cells[((middles >= (left, top)) & (middles < (right, bottom))).all(axis=1)]


def _mirror(cells: Floats, width: int) -> Floats:
    points = landmarks(cells)[:, [1, 0, 2, 4, 3]] * [-1, 1] + [width, 0]
    cells[:, 0], cells[:, POINTS] = width - cells[:, 0] - cells[:, 2], points.reshape(-1, 10)
    return cells


def _agreed(looks: list[Floats]) -> Floats:
    """Merge several looks. A face scores less than its best look, the less the others agree."""
    faces = merged(np.vstack(looks))
    scores = np.zeros((len(faces), len(looks)))
    for column, cells in enumerate(looks):
        for some, overlaps in overlaps_in_blocks(faces, cells):
            scores[some, column] = ((overlaps > 0.4) * cells[:, SCORE]).max(axis=1, initial=0)
    faces[:, SCORE] = 0.6 * scores.max(axis=1) + 0.4 * scores.mean(axis=1)
    return faces

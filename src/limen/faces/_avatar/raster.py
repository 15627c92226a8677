"""The compiled loop that draws lit, textured triangles."""

import numba
import numpy as np
from numpy.typing import NDArray

from limen.arrays import Floats, Pixels


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def draw_triangles(
    picture: Pixels, corners: Floats, triangles: NDArray[np.int32], texture: Pixels
) -> None:
    """Paint the clockwise `triangles` over an RGB `picture`, in order, from an RGBA `texture`.

    A row of `corners` has the picture's x and y, the texture's x and y, and the light.
    """
    last_row, last_column = texture.shape[0] - 1.001, texture.shape[1] - 1.001
    for first, second, third in triangles:
        a, b, c = corners[first], corners[second], corners[third]
        area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        if area < 1e-6:  # It faces away.
            continue
        top, bottom = np.ceil(min(a[1], b[1], c[1])), max(a[1], b[1], c[1])
        left, right = np.ceil(min(a[0], b[0], c[0])), max(a[0], b[0], c[0])
        for y in range(max(0, int(top)), min(picture.shape[0], int(bottom) + 1)):
            for x in range(max(0, int(left)), min(picture.shape[1], int(right) + 1)):
                p = (b[0] - x) * (c[1] - y) - (b[1] - y) * (c[0] - x)
                q = (c[0] - x) * (a[1] - y) - (c[1] - y) * (a[0] - x)
                if min(p, q, area - p - q) < -1e-6:
                    continue
                p, q = p / area, q / area
                r = 1 - p - q
                across = min(max(p * a[2] + q * b[2] + r * c[2], 0.0), last_column)
                down = min(max(p * a[3] + q * b[3] + r * c[3], 0.0), last_row)
                row, column = int(down), int(across)
                s, t = down - row, across - column
                cover = _between(texture, row, column, 3, s, t) / 255
                if cover == 0:
                    continue
                light = p * a[4] + q * b[4] + r * c[4]
                for k in range(3):
                    colour = min(255.0, light * _between(texture, row, column, k, s, t))
                    picture[y, x, k] = cover * colour + (1 - cover) * picture[y, x, k] + 0.5


@numba.njit(cache=True, nogil=True, inline="always")
def _between(texture: Pixels, row: int, column: int, k: int, s: float, t: float) -> float:
    upper = (1 - t) * texture[row, column, k] + t * texture[row, column + 1, k]
    lower = (1 - t) * texture[row + 1, column, k] + t * texture[row + 1, column + 1, k]
    return (1 - s) * upper + s * lower

"""The compiled loop that draws a grid of points as lit, textured triangles."""

import numba
import numpy as np

from limen.arrays import Floats, Pixels


@numba.njit(cache=True, nogil=True, fastmath=True)
def draw_grid(picture: Pixels, nearest: Floats, grid: Floats, texture: Pixels) -> None:
    """Draw into `picture` whatever is in front of the depths in `nearest`, and update those.

    `grid` is (rows, columns, 6): the picture's x and y, depth, the texture's x and y, and light.
    """
    for row in range(grid.shape[0] - 1):
        for column in range(2 * grid.shape[1] - 2):
            left, second = column // 2, column % 2
            a, b = grid[row, left + second], grid[row + second, left + 1]
            c = grid[row + 1, left]
            area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
            if area < 1e-9:  # It faces away.
                continue
            top, bottom = np.ceil(min(a[1], b[1], c[1])), max(a[1], b[1], c[1])
            first, last = np.ceil(min(a[0], b[0], c[0])), max(a[0], b[0], c[0])
            for y in range(max(0, int(top)), min(picture.shape[0], int(bottom) + 1)):
                for x in range(max(0, int(first)), min(picture.shape[1], int(last) + 1)):
                    p = ((b[0] - x) * (c[1] - y) - (b[1] - y) * (c[0] - x)) / area
                    q = ((c[0] - x) * (a[1] - y) - (c[1] - y) * (a[0] - x)) / area
                    r = 1 - p - q
                    depth = p * a[2] + q * b[2] + r * c[2]
                    if min(p, q, r) < -1e-6 or depth <= nearest[y, x]:
                        continue
                    nearest[y, x] = depth
                    across, down = p * a[3] + q * b[3] + r * c[3], p * a[4] + q * b[4] + r * c[4]
                    light = p * a[5] + q * b[5] + r * c[5]
                    i, j = int(down), int(across)
                    s, t = down - i, across - j
                    for k in range(3):
                        upper = (1 - t) * texture[i, j, k] + t * texture[i, j + 1, k]
                        lower = (1 - t) * texture[i + 1, j, k] + t * texture[i + 1, j + 1, k]
                        picture[y, x, k] = min(255.0, light * ((1 - s) * upper + s * lower))

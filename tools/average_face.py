"""Make the public face on which avatars are drawn: python tools/average_face.py LONDON

LONDON holds `photos.csv` and `photos/`: a neutral and a smiling photo of each person of the Face
Research Lab London Set (DeBruine and Jones 2017, CC BY 4.0). Each is also used mirrored.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

import limen.faces
from limen.faces._avatar.raster import draw_triangles
from limen.faces._average import PART_SCALE, SKIN_CORNER, SKIN_SCALE, STILL, fit_rigidly
from limen.faces._landmarks import (
    EYE_CORNERS,
    LOWER_LIDS,
    LOWER_LIP,
    MOUTH_CORNERS,
    N_POINTS,
    UPPER_LIDS,
    UPPER_LIP,
    actions_of,
    fit_landmarks,
)
from limen.io import read_image

SKIN = (408, 360)
N_SKIN = 468  # The other points are the irises'.
OVAL = [10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377,
        152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67,
        109]  # fmt: skip
# The rings of the lips on the picture's left, from the corner to the middle, inside first.
LOWER_RINGS = [[95, 88, 178, 87, 14], [96, 89, 179, 86, 15], [77, 90, 180, 85, 16],
               [146, 91, 181, 84, 17]]  # fmt: skip
UPPER_RINGS = [[191, 80, 81, 82, 13], [183, 42, 41, 38, 12], [184, 74, 73, 72, 11],
               [185, 40, 39, 37, 0]]  # fmt: skip
CORNER = [78, 62, 76, 61]
BROW = [[46, 70], [53, 63], [52, 105], [65, 66], [55, 107]]  # From the outside in.
SMILES = [44, 45]  # Among the network's actions.
GREY = 205


def smooth_step(values, low, high):
    share = np.clip((values - low) / (high - low), 0, 1)
    return share * share * (3 - 2 * share)


def read(folder):
    table = pd.read_csv(folder / "photos.csv")
    photos = [read_image(folder / "photos" / name, mode="colour") for name in table["image"]]
    meshes = [fit_landmarks(photo, np.array([200, 215, 250, 0]), passes=3) for photo in photos]
    points = np.array([mesh.points for mesh in meshes])
    smiles = np.array([actions_of(mesh)[SMILES].mean() for mesh in meshes])
    return photos, points, smiles, (table["smile"] == "yes").to_numpy()


def mean_shapes(points, smiling):
    """Return every face set against the symmetrical mean at rest, that mean, and the mirror map."""
    centred = points - points[:, [33, 263]].mean(axis=1, keepdims=True)
    rest = centred[~smiling].mean(axis=0)
    rest /= np.linalg.norm(rest[263] - rest[33])
    shapes = np.array([fit_rigidly(face, rest)[0] for face in points])
    parted = shapes[smiling].mean(axis=0)
    mirror = linear_sum_assignment(cdist(parted, parted * [-1, 1, 1], "sqeuclidean"))[1]
    rest = shapes[~smiling].mean(axis=0)
    rest = (rest + rest[mirror] * [-1, 1, 1]) / 2
    return np.array([fit_rigidly(face, rest)[0] for face in points]), rest, mirror


def jaw_of(rest, mirror):
    """Return the movement that parts the lips by one eye span."""
    x, y, _ = rest.T
    line = rest[13, 1]
    width = 0.03 + 1.1 * np.clip(np.abs(x) - 0.2, 0, None)
    share = smooth_step((y - line) / width, -0.8, 1) * (1 - 0.6 * smooth_step(np.abs(x), 0.3, 0.85))
    for ring in LOWER_RINGS:
        share[ring] = share[mirror[ring]] = [0.76, 0.88, 0.95, 0.99, 1]
    for ring in UPPER_RINGS:
        share[ring] = share[mirror[ring]] = [0.22, 0.07, 0.01, 0, 0]
    share[CORNER] = share[mirror[CORNER]] = 0.5
    # The upper lip rises a little, and the corners draw in.
    lip = np.exp(-np.square(x / 0.3) - np.square((y - line) / 0.16)) * (1 - share)
    near = np.exp(-np.square((np.abs(x) - 0.3) / 0.2) - np.square((y - line) / 0.2))
    return np.column_stack([-0.25 * x * near, 0.88 * share - 0.12 * lip, 0.25 * share])


def spread(rest, mirror, moves, reach):
    """Return the movement in which the given points move so, and the skin near them follows."""
    moves |= {mirror[point]: (-x, y, z) for point, (x, y, z) in moves.items()}
    held = [*STILL, *OVAL, *UPPER_LIDS.ravel(), *LOWER_LIDS.ravel(), *range(N_SKIN, N_POINTS)]
    moves = dict.fromkeys(held, (0, 0, 0)) | moves
    at = list(moves)
    weights = np.exp(-np.square(cdist(rest[:, :2], rest[at, :2]) / reach))
    weights /= cdist(rest[:, :2], rest[at, :2], "sqeuclidean") + 1e-9
    return weights @ np.array(list(moves.values())) / (weights.sum(axis=1, keepdims=True) + 8)


def rig_of(shapes, smiles, rest, mirror):
    """Return each named movement, at its full strength."""
    jaw = jaw_of(rest, mirror)
    change = shapes - rest
    smile = np.tensordot(smiles, change, 1) / (smiles @ smiles)
    smile = (smile + smile[mirror] * [-1, 1, 1]) / 2
    smile -= jaw * (smile[14, 1] - smile[13, 1])

    def brows(across, down):
        moves = zip(BROW, across, down, strict=True)
        return spread(rest, mirror, {p: (x, y, 0) for pair, x, y in moves for p in pair}, 0.25)

    def lips(across, down):
        moves = dict.fromkeys(CORNER, (across[0], down[0], 0))
        for ring in (*UPPER_RINGS, *LOWER_RINGS):
            moves |= {p: (x, y, 0) for p, x, y in zip(ring, across[1:], down[1:], strict=True)}
        return spread(rest, mirror, moves, 0.22)

    return {
        "mouth_open": jaw,
        "smile": smile,
        "brow_raise": brows([0] * 5, [-0.06, -0.085, -0.1, -0.1, -0.09]),
        "brow_knit": brows([0, 0.005, 0.015, 0.025, 0.03], [0, 0.02, 0.05, 0.08, 0.095]),
        "pucker": lips([0.08, 0.07, 0.055, 0.04, 0.02, 0], [0] * 6),
        "mouth_down": lips([0] * 6, [0.05, 0.035, 0.015, 0, -0.01, -0.012]),
    }


def head_of(opened):
    """Return the head's corners, how the added ones follow the points, and the triangles."""
    unit = np.eye(N_POINTS)
    lashes = UPPER_LIDS.ravel()
    corners, follow = [opened[lashes] - [0, 0.016, 0.002]], [unit[lashes]]
    centre, oval = np.array([0, 0.2, 0]), opened[OVAL]
    # Hair and ears curve away behind the face's outline. Below the ears, the rings only fade it.
    high = 1 - smooth_step(oval[:, 1], 0.55, 0.9)
    crown = 1 + 1.1 * (1 - smooth_step(oval[:, 1], -0.6, 0.1))
    for step, pull in ((0.1, 0.9), (0.22, 0.6), (0.36, 0.3), (0.55, 0)):
        ring = centre + (oval - centre) * (1 + step * crown * (0.15 + 0.85 * high))[:, None]
        behind = 0.85 - oval[:, 2]
        ring[:, 2] = oval[:, 2] + high * behind * min(1, step / 0.42) ** 1.4 + (1 - high) * step / 4
        corners.append(ring)
        follow.append(unit[OVAL] * np.maximum(pull, 1 - high)[:, None])
    layout = np.vstack([opened, *corners])
    used = np.r_[:N_SKIN, N_POINTS : len(layout)]
    # From the front, the cheeks' sides are seen edge on. They are spread out to be joined up.
    depth = np.r_[opened[:, 2], opened[lashes, 2], np.tile(oval[:, 2], 4)]
    unfolded = (layout - centre)[:, :2] * (1 + 0.8 * np.clip(depth - 0.15, 0, None))[:, None]
    triangles = used[Delaunay(unfolded[used]).simplices]
    holes = [[*UPPER_LIP, *LOWER_LIP, *MOUTH_CORNERS]]
    holes += list(np.hstack([UPPER_LIDS, LOWER_LIDS, EYE_CORNERS]))
    for hole in holes:
        inside = np.isin(triangles, hole).all(axis=1)
        if inside.sum() != len(hole) - 2:
            raise SystemExit(f"Skin crosses the opening at point {hole[0]}.")
        triangles = triangles[~inside]
    return layout, np.vstack(follow), triangles.astype(np.int32)


def laid_out(photo, points, rest, layout, follow, triangles):
    """Return a photo with its points moved to the layout's, and the same with only a rigid move."""
    shape, rotation, size = fit_rigidly(points, rest)
    added = layout[N_POINTS:] + follow @ (shape - layout[:N_POINTS])
    seen = (np.vstack([shape, added]) - rest[STILL].mean(axis=0)) @ rotation * size
    seen = (seen + points[STILL].mean(axis=0))[:, :2] - 0.5
    on_skin = (layout[:, :2] - SKIN_CORNER) * SKIN_SCALE - 0.5
    to_photo = cv2.estimateAffinePartial2D(on_skin[:N_SKIN], seen[:N_SKIN], method=cv2.LMEDS)[0]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    whole = cv2.warpAffine(photo, to_photo, SKIN[::-1], None, flags, cv2.BORDER_REPLICATE)
    large = cv2.resize(photo, None, fx=2, fy=2, interpolation=cv2.INTER_LANCZOS4)
    corners = np.column_stack([on_skin, 2 * seen + 0.5, np.ones(len(seen))])
    skin = whole.copy()
    draw_triangles(skin, corners, triangles, cv2.cvtColor(large, cv2.COLOR_RGB2RGBA))
    return skin, whole


def mirrored_mean(pictures, weights):
    weights = np.broadcast_to(weights, pictures.shape[:3])[..., None].astype(np.float32)
    total, count = (pictures * weights).sum(axis=0), weights.sum(axis=0) + 1e-6
    return (total + total[:, ::-1]) / (count + count[:, ::-1])


def filled(layout, triangles):
    """Return which pixels of the skin's picture the triangles cover."""
    mask = np.zeros(SKIN, np.uint8)
    for triangle in (layout[triangles, :2] - SKIN_CORNER) * SKIN_SCALE - 0.5:
        cv2.fillConvexPoly(mask, np.rint(triangle * 16).astype(np.int32), 1, shift=4)
    return mask > 0


def skin_of(skins, smiles, smiling, layout, triangles):
    """Return the head as RGBA, with a clear outline, and the log of its change in a smile."""
    _, y = np.meshgrid(*(np.arange(n) / SKIN_SCALE for n in SKIN[::-1]))
    y += SKIN_CORNER[1]
    face = np.zeros(SKIN, np.uint8)
    outline = np.rint((layout[OVAL, :2] - SKIN_CORNER) * SKIN_SCALE * 16 - 8).astype(np.int32)
    cv2.fillPoly(face, [outline], 1, shift=4)
    # The wall is a light grey.
    person = (skins.min(axis=3) < 150) | (np.ptp(skins, axis=3) > 22)
    person |= cv2.erode(face, np.ones((15, 15), np.uint8)) > 0
    share = person.mean(axis=0)
    cover = smooth_step(cv2.GaussianBlur(share + share[:, ::-1], (0, 0), 1.5) / 2, 0.46, 0.6)
    cover *= 1 - smooth_step(y, 0.55, 0.68)
    cover = np.maximum(cover, smooth_step(cv2.GaussianBlur(face * 1.0, (0, 0), 1.5), 0.1, 0.7))
    neutral = mirrored_mean(skins[~smiling], person[~smiling] + 0.002)
    smile = mirrored_mean(skins[smiling], (smiles[smiling] ** 2)[:, None, None])
    change = np.log((smile + 8) / (neutral + 8)) / np.average(smiles, weights=smiles**2)
    change -= np.median(change[face > 0], axis=0)
    inner = smooth_step(cv2.GaussianBlur(face * 1.0, (0, 0), 8), 0.6, 1)
    near_hole = cv2.GaussianBlur((face & ~filled(layout, triangles)) * 1.0, (0, 0), 2)
    change *= (inner * (1 - smooth_step(near_hole, 0, 0.2)))[..., None]
    # Averaging blurs, and the pixels in the openings must not tint their rims.
    openings = (face & ~filled(layout, triangles)).astype(np.uint8)
    neutral = cv2.inpaint(neutral.clip(0, 255).astype(np.uint8), openings, 2, cv2.INPAINT_NS) * 1.0
    for strength, radius in ((0.9, 2), (0.25, 8)):
        neutral += strength * (neutral - cv2.GaussianBlur(neutral, (0, 0), radius))
    rgba = np.dstack([neutral * 1.06, 255 * cover]).clip(0, 255).astype(np.uint8)
    return rgba, (np.round(change * 128) / 128).astype(np.float16)


def body_of(wholes):
    """Return the wall, shoulders and neck, which goes on up behind the head."""
    mean = mirrored_mean(wholes, np.ones((1, 1, 1))) * 1.06
    x, y = np.meshgrid(*(np.arange(n) / SKIN_SCALE for n in SKIN[::-1]))
    x, y = x + SKIN_CORNER[0], y + SKIN_CORNER[1]
    under_chin = round((1.45 - SKIN_CORNER[1]) * SKIN_SCALE)
    neck = np.where((y < 1.45)[..., None], mean[under_chin], mean)
    narrow = cv2.resize(neck[:, 130:230], (160, SKIN[0]))
    neck = cv2.copyMakeBorder(narrow, 0, 0, 100, 100, cv2.BORDER_REPLICATE)
    neck *= (0.72 + 0.28 * smooth_step(y + 0.7 * x**2, 1.15, 1.75))[..., None]
    half_width = 0.58 + 0.3 * np.clip(y - 1.2, 0, None) ** 2
    cover = (1 - smooth_step(np.abs(x) - half_width, -0.02, 0.02)) * (y > 0.2)
    wall = np.full_like(mean, GREY)
    shirt = smooth_step(y - 1.42 - 0.33 * np.abs(x), -0.02, 0.02)[..., None]
    wall += shirt * (238 - GREY)
    return (wall + cover[..., None] * (neck - wall)).clip(0, 255).astype(np.uint8)


def part_grid(height, width):
    across = (np.arange(width) - (width - 1) / 2) / PART_SCALE
    return np.meshgrid(across, (np.arange(height) - (height - 1) / 2) / PART_SCALE)


def mix(under, over, share):
    return under + share[..., None] * (np.asarray(over) - under)


def opaque(colours, cover=1):
    return np.dstack([colours, np.full(colours.shape[:2], 255.0) * cover]).astype(np.uint8)


def eyeball():
    """The photos are too small to show an iris or a tooth, so those are painted."""
    x, y = part_grid(96, 128)
    radius = np.hypot(x, y)
    white = mix(
        np.full((*x.shape, 3), [212.0, 198, 192]), (178, 140, 132), smooth_step(radius, 0.1, 0.22)
    )
    iris = mix(np.full_like(white, [96, 74, 58]), (44, 38, 38), smooth_step(radius, 0.04, 0.064))
    colours = mix(white, iris, 1 - smooth_step(radius, 0.06, 0.073))
    colours = mix(colours, (16, 14, 14), 1 - smooth_step(radius, 0.02, 0.031))
    glint = 0.8 * (1 - smooth_step(np.hypot(x + 0.016, y + 0.014), 0.003, 0.014))
    return opaque(mix(colours, (245, 245, 245), glint))


def teeth(edges, height):
    """Return a row whose biting edge lies on the middle line, how much is tooth, and the grid."""
    x, y = part_grid(200, 200)
    gap = np.abs(np.abs(x)[..., None] - edges).min(axis=2)
    y = y + 0.25 * x**2
    tooth = 1 - smooth_step(y + 0.008 * (1 - smooth_step(gap, 0, 0.018)), -0.006, 0.004)
    shade = (1 - 0.62 * smooth_step(np.abs(x), 0.08, 0.34)) * (
        0.84 + 0.16 * smooth_step(gap, 0, 0.009)
    )
    colours = mix(
        np.full((*x.shape, 3), [228.0, 214, 198]),
        (186, 108, 108),
        1 - smooth_step(y, -height - 0.015, -height + 0.01),
    )
    return colours * shade[..., None], tooth, x, y


def upper_teeth():
    colours, tooth, _, _ = teeth([0, 0.082, 0.145, 0.2, 0.245, 0.28, 0.31], 0.11)
    return opaque(colours, tooth)


def lower_teeth():
    """With the tongue and the dark of the mouth above them."""
    colours, tooth, x, y = teeth([0, 0.052, 0.106, 0.16, 0.21, 0.25, 0.29], 0.09)
    tongue = 1 - smooth_step(np.hypot(x / 0.22, (y - 0.02) / 0.17), 0.3, 1.1)
    inside = mix(np.full_like(colours, [38, 18, 20]), (124, 60, 62), tongue)
    return opaque(mix(inside, 0.8 * colours, tooth)[::-1])


def main(folder):
    photos, points, smiles, smiling = read(folder)
    shapes, rest, mirror = mean_shapes(points, smiling)
    rig = rig_of(shapes, smiles, rest, mirror)
    layout, follow, triangles = head_of(rest + 0.1 * rig["mouth_open"])
    pairs = zip(photos, points, strict=True)
    laid = np.array([laid_out(*pair, rest, layout, follow, triangles) for pair in pairs])
    skin, smile = skin_of(laid[:, 0], smiles, smiling, layout, triangles)
    np.savez_compressed(
        Path(limen.faces.__file__).with_name("average_face.npz"),
        rest=rest,
        mirror=mirror.astype(np.int32),
        layout=layout,
        follow=follow,
        triangles=triangles,
        rig=np.array(list(rig.values())),
        rig_names=np.array(list(rig)),
        skin=skin,
        smile=smile,
        body=body_of(laid[:, 1]),
        eyeball=eyeball(),
        upper_teeth=upper_teeth(),
        lower_teeth=lower_teeth(),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Simulated people: the avatar's face, stretched and tinted."""

import cv2
import numpy as np

from limen.faces import STATES, Look, draw_face
from limen.io import write_clip

WORDS = {"lid": ("left_lid", "right_lid"), "mouth": ("smile",), "gap": ("mouth_open",)}


def controls(**named):
    """Return a face's states, by their names or by the shorter `WORDS`."""
    values = np.zeros(len(STATES))
    for word, value in named.items():
        values[np.isin(STATES, WORDS.get(word, word))] = value
    return values


def portrait(person, values, side=160):
    """Draw person number `person` with these states."""
    rng = np.random.default_rng(person)
    warp = cv2.resize(
        rng.normal(0, side / 100, (6, 6, 2)), (side, side), interpolation=cv2.INTER_CUBIC
    )
    grid = np.dstack(np.indices((side, side))[::-1]) + warp
    inner = round(0.8 * side)
    drawn = np.full((side, side, 3), 205, np.uint8)
    if not np.isnan(values).all():
        left = (side - inner) // 2
        drawn[-inner:, left : left + inner] = draw_face(Look(values), inner)
    face = cv2.remap(drawn, grid.astype("f4"), None, cv2.INTER_LINEAR, None, 1)
    light = cv2.resize(rng.uniform(0.7, 1.1, (12, 12)), (side, side))[..., None]
    return (face * light * rng.uniform(0.85, 1, 3)).clip(0, 255).astype(np.uint8)


def film(path, person, frames, rate):
    """Write a video of one person going through (frames, 13) states."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_clip(path) as clip:
        for index, values in enumerate(frames):
            clip.add(portrait(person, np.round(values, 1)), index / rate, 1 / rate)

"""Videos made from still photos: a face that moves, smiles briefly, turns away and leaves."""

from fractions import Fraction

import av
import cv2
import numpy as np

RATE = Fraction(30_000, 1001)
# Frames, in each cycle of 90.
SMILING, TURNED, GONE = range(20, 23), range(42, 52), range(84, 90)


def scene(neutral, smiling, index, size=(720, 1280)):
    """Return an RGB frame. `neutral` and `smiling` are square RGB portraits."""
    step, side = index % 90, len(neutral)
    photo = smiling if step in SMILING else neutral
    if step in TURNED:  # The back of a head, as near as a frontal photo allows.
        photo = cv2.ellipse(
            photo.copy(),
            (side // 2, side // 2),
            (side // 4, side // 3),
            0,
            0,
            360,
            (50, 40, 30),
            -1,
        )
    zoom = size[0] / side * (0.9 + 0.05 * np.sin(step / 9))
    matrix = cv2.getRotationMatrix2D((side / 2, side / 2), 8 * np.sin(step / 7), zoom)
    leaving = max(0, step - 68) / 15 * size[1] * 0.8
    matrix[0, 2] += (size[1] - side) / 2 + size[1] / 12 * np.sin(step / 10) + leaving
    matrix[1, 2] += (size[0] - side) / 2 + size[0] / 30 * np.cos(step / 5)
    return cv2.warpAffine(photo, matrix, size[::-1], borderValue=(200, 205, 205))


def dimmed(frame, rng):
    """Return a frame as a night camera sees it: grey, dark and noisy."""
    grey = frame.mean(axis=2) * 0.18 + 6 + rng.normal(0, 1.5, frame.shape[:2])
    return np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3)


def write_video(path, frames, *, times=None, sound=False, options=None):
    """Encode RGB frames at 29.97 a second, or at the given times in seconds."""
    with av.open(str(path), "w", options=options or {}) as container:
        container.metadata["title"] = "a private title"
        stream = container.add_stream("libx264", RATE, {"preset": "ultrafast", "crf": "20"})
        tick = stream.codec_context.time_base = Fraction(1, 30_000)
        audio = container.add_stream("aac", 8000) if sound else None
        for index, pixels in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts = round((index / RATE if times is None else times[index]) / tick)
            frame.time_base = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            write_sound(container, audio)


def write_sound(container, stream):
    samples = av.AudioFrame.from_ndarray(np.zeros((1, 4000), np.float32), "fltp", "mono")
    samples.sample_rate, samples.pts = 8000, 0
    container.mux([*stream.encode(samples), *stream.encode()])

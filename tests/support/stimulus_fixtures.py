import cv2
import numpy as np
import pandas as pd
import pytest

from limen.io import write_image


def _draw_face(seed, side=96):
    rng = np.random.default_rng(seed)
    image = np.full((side, side), rng.uniform(60, 110), np.float32)
    cv2.ellipse(image, (48, 48), (30, 40), 0, 0, 360, (rng.uniform(150, 190),), -1)
    for x, y, width in ((35, 38, 6), (61, 38, 6), (48, 70, 12)):
        cv2.ellipse(image, (x + int(rng.integers(-2, 3)), y), (width, 3), 0, 0, 360, (50,), -1)
    image = cv2.GaussianBlur(image, (0, 0), 1) + rng.normal(0, 4, image.shape)
    return image.clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="session")
def face():
    return _draw_face(0)


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    """A folder of twelve drawn faces, with labels.csv beside it."""
    folder = tmp_path_factory.mktemp("drawn") / "images"
    names = [f"{number:02d}.png" for number in range(12)]
    for seed, name in enumerate(names):
        write_image(folder / name, _draw_face(seed))
    labels = pd.DataFrame({"image": names, "label": ["a", "b"] * 6})
    labels.to_csv(folder.parent / "labels.csv", index=False)
    return folder

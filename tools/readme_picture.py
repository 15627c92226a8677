"""Draw the README's picture from the shipped sample: python tools/readme_picture.py"""

import tempfile
from pathlib import Path

import pandas as pd
from PIL import Image, ImageDraw

from limen.faces import sample_folder
from limen.protect import release_sample

SMALL, GAP = 96, 56


def panel(members, file):
    picture = Image.new("RGB", (6 * SMALL + GAP, 2 * SMALL), "white")
    for place, member in enumerate(members[:8]):
        picture.paste(
            Image.open(member).resize((SMALL, SMALL)), (place % 4 * SMALL, place // 4 * SMALL)
        )
    picture.paste(Image.open(file).resize((2 * SMALL, 2 * SMALL)), (4 * SMALL + GAP, 0))
    tip = 4 * SMALL + GAP - 16
    arrow = [(tip - 24, SMALL - 14), (tip, SMALL), (tip - 24, SMALL + 14)]
    ImageDraw.Draw(picture).polygon(arrow, fill="grey")
    return picture


with tempfile.TemporaryDirectory() as work:
    files = release_sample(sample_folder(), Path(work) / "out", seed=0).images
    groups = pd.read_csv(files.parent / "key.csv").groupby("released")["image"].agg(list)
    groups = groups[groups.map(len) == 8]
    smiles = groups.map(lambda names: sum("smiling" in name for name in names)).sort_values()
    whole = Image.new("RGB", (6 * SMALL + GAP, 4 * SMALL + 12), "white")
    for row, name in enumerate(smiles.index[[0, -1]]):
        members = [sample_folder() / member for member in groups[name]]
        whole.paste(panel(members, files / name), (0, row * (2 * SMALL + 12)))
    whole.save(Path(__file__).parents[1] / "docs" / "london.jpg", quality=92)

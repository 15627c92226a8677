"""Make the sample that ships with Limen: python tools/sample.py LONDON

LONDON is as for `average_face.py`. Without it, only the readings are made again.
"""

import sys
from pathlib import Path

import pandas as pd
from PIL import Image

from limen.detect import choose_finder
from limen.faces import Surveyor, sample_folder
from limen.faces._sample import reading_path

PEOPLE, CROP, SIDE = 20, (50, 50, 350, 350), 256


def copy_photos(london):
    table = pd.read_csv(london / "photos.csv", dtype=str)
    chosen = table[table["person"].isin(table["person"].unique()[::5][:PEOPLE])]
    for row in chosen.itertuples():
        name = "smiling.jpg" if row.smile == "yes" else "neutral.jpg"
        (sample_folder() / row.person).mkdir(parents=True, exist_ok=True)
        photo = Image.open(london / "photos" / row.image).resize((SIDE, SIDE), box=CROP)
        photo.save(sample_folder() / row.person / name, quality=88, optimize=True)


def save_readings():
    surveyor = Surveyor(sample_folder(), choose_finder(), reads=True)
    for path in sample_folder().glob("*/*.jpg"):
        name = path.relative_to(sample_folder()).as_posix()
        surveyor.photo(name).save(reading_path(name))


if __name__ == "__main__":
    if sys.argv[1:]:
        copy_photos(Path(sys.argv[1]))
    save_readings()

"""Photos of twenty people that ship with Limen, and their readings, which need no network.

They are from the Face Research Lab London Set (DeBruine and Jones 2017, CC BY 4.0), cropped and
resized. `tools/sample.py` makes them.
"""

from pathlib import Path

from limen.faces._survey.tracks import Survey

_FOLDER = Path(__file__).with_name("london")


def sample_folder() -> Path:
    """Return the folder that has a subfolder of two photos for each person."""
    return _FOLDER / "photos"


def sample_reading(name: str) -> Survey:
    """Return what YuNet and the Face Landmarker find in one of the photos."""
    return Survey.load(reading_path(name))


def reading_path(name: str) -> Path:
    return (_FOLDER / "readings" / name.replace("/", "-")).with_suffix(".npz")

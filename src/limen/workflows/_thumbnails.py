"""Small pictures for the reports that name images in a table."""

from collections.abc import Callable
from pathlib import Path

from limen.errors import InputError
from limen.io import list_images, match_images, read_image
from limen.io._images import resize
from limen.report import image_uri

_SIDE = 160


def thumbnails(folder: Path | None) -> Callable[[str], str | None]:
    """Return a function from a name to a data URI, or to None if `folder` lacks that image.

    A table may give a longer path than the folder does, such as `img/a.png` for `a.png`.
    """
    names = [] if folder is None else list_images(folder)

    def thumbnail(cell: str) -> str | None:
        try:
            name = next(filter(None, match_images([cell, cell.rpartition("/")[2]], names)), None)
            if folder is None or name is None:
                return None
            pixels = read_image(folder / name, mode="native")
        except InputError:
            return None
        scale = min(1.0, _SIDE / max(pixels.shape[:2]))
        height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
        return image_uri(resize(pixels, (height, width)))

    return thumbnail

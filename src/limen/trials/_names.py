"""One name for each observer and each file, however tools and typists spell them."""

import base64
import logging
import re
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import parse_qsl, unquote

import pandas as pd

from limen.io import IMAGE_SUFFIXES, VIDEO_SUFFIXES, class_column

_log = logging.getLogger(__name__)

_MEDIA = IMAGE_SUFFIXES | VIDEO_SUFFIXES | {".svg"}
_ADDRESS = re.compile(r"/(data|tasks|storage-data)/|/?upload/|\w{2,}://")
# Label Studio puts a prefix before an uploaded file's name, and CVAT numbers a repeated one.
_UPLOADED = re.compile(r"^(?:.*/)?upload/(?:\d+/)?[0-9a-f]{8}-")
RELEASED = re.compile(r"(?:^|[-/\\=])([0-9a-f]{20})(?:_\d+)?(\.png|\.mp4)$", re.I)


def observer_names(cells: pd.Series, source: str) -> pd.Series:
    """Return one spelling for names that differ only in spacing or letter case."""
    table = cells.to_frame("observer")
    table.attrs = {"source": source}
    names = pd.Series(class_column(table, "observer", identifiers=True), cells.index, str)
    for cell, name in pd.DataFrame({"cell": cells, "name": names}).drop_duplicates().to_numpy():
        if cell != name and cell.casefold() == name.casefold():
            _log.warning("%s: '%s' and '%s' are read as one observer.", source, cell, name)
    return names


def is_media(cell: str) -> bool:
    """Tell whether a cell names a picture or a clip, or is the address of one."""
    return _has_media_suffix(stored_path(cell).partition("?")[0])


def _has_media_suffix(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _MEDIA


def stored_path(cell: str) -> str:
    """Return the file that an address serves. One that names none is kept with its query."""
    name = cell.strip()
    if not _ADDRESS.match(name):
        return name
    path, _, query = re.sub(r"^\w+://[^/]*", "", name).partition("?")
    if _has_media_suffix(path := unquote(path)) or not query:
        return path.lstrip("/")
    for key, value in parse_qsl(query.replace("+", "%2B")):
        if key == "fileuri" and "://" not in value:  # Label Studio's link into a private bucket.
            with suppress(ValueError):
                value = base64.urlsafe_b64decode(value + "==").decode()
        if _has_media_suffix(inner := stored_path(value)):
            return inner
    return f"{path}?{query}".lstrip("/")


def file_name(cell: str) -> str:
    """Return a file's own name, without what a labelling tool or a web address adds to it."""
    name = _UPLOADED.sub("", stored_path(cell))
    released = RELEASED.search(name)
    return (released[1] + released[2]).lower() if released else name


def image_names(cells: pd.Series) -> pd.Series:
    """Return paths with forward slashes, and without a signature that varies from view to view."""

    def plain(name: str) -> str:
        path = name.partition("?")[0]
        return (path if _has_media_suffix(path) else name).replace("\\", "/").removeprefix("./")

    odd = [name for name in cells.unique() if "\\" in name or "?" in name or name[:2] == "./"]
    return cells.map({name: plain(name) for name in odd}).fillna(cells) if odd else cells

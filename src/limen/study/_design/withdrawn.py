"""The list of a study's withdrawn files, which a running server follows.

The design keeps their rows and their hashes, so that it is still the design that was answered.
"""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import pandas as pd

from limen.io import read_table, staged_file, write_table

WITHDRAWN_FILE = "withdrawn.csv"


def read_withdrawn(folder: Path) -> Mapping[str, str]:
    """Return the SHA-256 of each withdrawn file, by the name of its copy."""
    path = folder / WITHDRAWN_FILE
    try:
        status = path.stat()
    except FileNotFoundError:
        return {}
    return _read(path, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=8)
def _read(path: Path, _edition: tuple[int, int]) -> dict[str, str]:
    table = read_table(path, required=["file", "sha256"])
    return dict(zip(table["file"], table["sha256"], strict=True))


def add_withdrawn(folder: Path, hashes: Mapping[str, str]) -> None:
    table = pd.DataFrame({**hashes, **read_withdrawn(folder)}.items(), columns=["file", "sha256"])
    with staged_file(folder / WITHDRAWN_FILE, force=True) as stage:
        write_table(stage, table)

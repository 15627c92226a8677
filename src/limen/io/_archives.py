"""Saved filters and models: a ZIP file of NumPy arrays and one JSON document, never a pickle."""

import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limen.errors import InputError
from limen.io._files import PathLike, existing_file

MAX_ARCHIVE_BYTES = 2 << 30
_DOCUMENT = "limen.json"


def save_archive(
    path: PathLike,
    *,
    kind: str,
    version: int,
    meta: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    """Write an archive. The same content gives the same bytes.

    `kind` is what it holds, such as "filter", and `version` the format of that kind. `meta` is
    whatever JSON can hold. The arrays take 2 GiB at most in all.
    """
    if sum(array.nbytes for array in arrays.values()) > MAX_ARCHIVE_BYTES:
        raise InputError(f"This {kind} is larger than the limit of {MAX_ARCHIVE_BYTES >> 30} GiB.")
    document = {"kind": kind, "format_version": version, "meta": meta}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, indent=1))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_archive(
    path: PathLike, *, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Read what `save_archive` wrote.

    It must hold this `kind`, in a format no newer than `version`. The `meta` that is returned gains
    the file's `format_version`.
    """
    file = existing_file(path, max_bytes=MAX_ARCHIVE_BYTES + 2**20)
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_ARCHIVE_BYTES + 2**20:
                raise InputError(f"{file}: unpacks to more than {MAX_ARCHIVE_BYTES >> 30} GiB.")
            document = json.loads(archive.read(_DOCUMENT))
            if document["kind"] != kind:
                raise InputError(f"{file}: this is a {document['kind']}, and a {kind} is needed.")
            if document["format_version"] > version:
                raise InputError(
                    f"{file}: saved in format {document['format_version']} by a newer Limen. "
                    "Upgrade Limen to open it."
                )
            arrays = {
                member.filename.removesuffix(".npy"): _read_array(archive, member)
                for member in archive.infolist()
                if member.filename.endswith(".npy")
            }
            return {**document["meta"], "format_version": document["format_version"]}, arrays
    except InputError:
        raise
    except Exception as error:  # ZIP, JSON and NumPy's headers each fail in ways of their own.
        raise InputError(f"{file}: not a Limen {kind}, or a damaged one ({error}).") from error


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    data = archive.open(member)
    with data:
        np.lib.format.read_magic(data)
        shape, _, dtype = np.lib.format.read_array_header_1_0(data)
        if math.prod(shape) * dtype.itemsize > member.file_size:
            raise ValueError(f"{member.filename} is shorter than its header says")
        data.seek(0)
        return np.lib.format.read_array(data, allow_pickle=False)

"""Picking the known networks out of a file, a folder or an archive, by their hashes."""

import hashlib
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from limen.errors import InputError
from limen.weights._folder import store
from limen.weights._known import NETWORKS, Network

# What the readers raise for a cut, encrypted or oddly compressed archive.
_DAMAGE = (
    zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError,
    OSError, ValueError,
)  # fmt: skip


def add_known_files(path: Path) -> tuple[list[Network], dict[str, str]]:
    """Copy the known networks at `path` into the models folder, whatever they are called there.

    Returns them, and the cause for each file that could not be read. Nothing is unpacked to
    disk, and only a file or member that has a network's length is read at all.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    by_hash = {network.sha256: network for network in NETWORKS.values()}
    sizes = {network.size for network in NETWORKS.values()}
    found: dict[Network, bytes] = {}
    unreadable = {}
    for file in filter(Path.is_file, sorted(path.rglob("*")) if path.is_dir() else [path]):
        try:
            for content in _contents(file, sizes):
                if network := by_hash.get(hashlib.sha256(content).hexdigest()):
                    found[network] = content
        except _DAMAGE as error:
            unreadable[str(file)] = f"{file}: cannot be read ({error})."
    if not found:
        raise InputError(
            next(iter(unreadable.values()), None)
            or f"{path}: holds none of the networks that Limen knows. They are recognised by "
            "SHA-256, so another version, or a cut download, does not count. See: limen models list"
        )
    for network, content in found.items():
        store(network, content)
    return [network for network in NETWORKS.values() if network in found], unreadable


def _contents(file: Path, sizes: Collection[int]) -> Iterator[bytes]:
    if file.stat().st_size in sizes:
        yield file.read_bytes()
    # A tar file that ends with a wheel would pass for a ZIP file too, so it is tried first.
    if tarfile.is_tarfile(file):
        with tarfile.open(file) as tar:
            for entry in tar:
                if entry.isfile() and entry.size in sizes and (data := tar.extractfile(entry)):
                    yield data.read()
    elif zipfile.is_zipfile(file) or file.suffix.lower() in (".zip", ".whl"):
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                if member.file_size in sizes:
                    with archive.open(member) as opened:
                        yield opened.read(member.file_size)

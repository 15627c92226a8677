"""Opening a file that the user named."""

import hashlib
import os
import posixpath
from collections.abc import Collection
from pathlib import Path

from limen.errors import InputError
from limen.io._accounts import open_account, use_only

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 1 << 30


def existing_file(path: PathLike, *, max_bytes: int | None = None) -> Path:
    """Return `path` if it is a file within the size limit."""
    file = Path(path)
    if file.is_dir():
        raise InputError(f"{file}: this is a folder, and a file is needed.")
    if not file.is_file():
        raise InputError(f"{file}: no such file.")
    if max_bytes is not None and file.stat().st_size > max_bytes:
        raise InputError(f"{file}: larger than the limit of {max_bytes / 2**20:,.0f} MiB.")
    return file


def list_files(folder: PathLike, suffixes: Collection[str]) -> list[str]:
    """Return the sorted relative names of the files under `folder` that have such a suffix.

    Hidden files and folders, such as macOS's `._a.jpg`, are ignored. All other files are
    counted in the folder's account.
    """
    root = Path(folder)
    if not root.is_dir():
        cause = "this is a file, and a folder is needed" if root.exists() else "no such folder"
        raise InputError(f"{root}: {cause}.")

    def refuse(error: OSError) -> None:
        raise error

    names: list[str] = []
    for parent, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(parent)
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".")
            and name != "__MACOSX"
            and not here.resolve().is_relative_to((here / name).resolve())
        ]
        prefix = "" if here == root else here.relative_to(root).as_posix() + "/"
        names += [prefix + name for name in files if not name.startswith(".")]
    wanted = sorted(name for name in names if posixpath.splitext(name)[1].lower() in suffixes)
    open_account(root, "file", names)
    if len(wanted) < len(names):
        kinds = sorted(
            {Path(name).suffix.lower() or "no extension" for name in {*names} - {*wanted}}
        )
        listed = ", ".join(kinds if len(kinds) <= 5 else [*kinds[:5], "..."])
        use_only(root, wanted, f"other kinds of file, {listed}")
    return wanted


def read_text(path: PathLike, *, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return a UTF-8 file's text, without its byte-order mark and with plain line ends.

    A file over `max_bytes` is refused unread.
    """
    file = existing_file(path, max_bytes=max_bytes)
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{file}: not UTF-8 text (at byte {error.start}). Save it as UTF-8."
        ) from error


def sha256_file(path: PathLike) -> str:
    """Return the SHA-256 of a file's bytes, in hexadecimal."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

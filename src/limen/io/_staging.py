"""Output that appears whole or not at all, and that one run owns at a time."""

import errno
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from limen.errors import InputError
from limen.io._files import PathLike
from limen.io._private import (
    is_project,
    make_private,
    refuse_inside_project,
    refuse_replacing_project,
)

#: The folder, inside an output, in which it is made.
STAGE = ".limen-partial"
_LOCK = ".limen-lock"


@contextmanager
def staged_folder(
    out: PathLike,
    *,
    force: bool = False,
    inputs: Sequence[PathLike] = (),
    replaces: Sequence[str] = (),
    private: bool = False,
) -> Iterator[Path]:
    """Yield a hidden folder whose entries move into `out` if the block succeeds.

    Parameters
    ----------
    out : path-like
        The folder to write. Another run that writes there meanwhile is refused.
    force : bool
        Allow a folder that is not empty. Entries with the same names give way; others stay.
    inputs : sequence of path-like
        Paths that are never replaced, and never have `out` put inside them.
    replaces : sequence of str
        Further entries of `out` that give way, even if the block writes none of that name.
    private : bool
        Whether only their owner may read the results.

    Yields
    ------
    Path
        The folder to fill. Entries whose names start with a dot are scratch, and are not moved.

    Examples
    --------
    >>> import os
    >>> with staged_folder("results") as stage:
    ...     (stage / "done.txt").touch()
    >>> os.listdir("results")
    ['done.txt']
    """
    folder = Path(out)
    check_output_folder(folder, inputs)
    if is_project(folder):
        raise InputError(f"{folder}: holds a project's key and report. Choose another --out.")
    _spare_inputs([folder / name for name in replaces], inputs)
    existed = folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with owning(folder):
            if not force and any(not path.name.startswith(".") for path in folder.iterdir()):
                raise InputError(f"{folder}: not empty. Choose another --out, or add --force.")
            with _stage(folder / STAGE) as stage:
                if private:
                    stage.chmod(0o700)
                yield stage
                if private:
                    make_private(stage)
                _publish(stage, folder, inputs, replaces)
    except BaseException as error:
        if not existed:
            with suppress(OSError):
                folder.rmdir()
        name_output(error, folder)
        raise


def check_output_folder(folder: Path, inputs: Sequence[PathLike]) -> None:
    """Refuse a file, and a place inside an input or inside a project's own folders."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file, and the output is a folder.")
    for source in inputs:
        if folder.resolve().is_relative_to(Path(source).resolve()):
            raise InputError(f"{folder}: the output cannot go inside the input folder {source}.")
    refuse_inside_project(folder)


@contextmanager
def owning(out: PathLike) -> Iterator[None]:
    """Hold an existing folder, or a file's name, for this run alone, and refuse any other run.

    The lock is the operating system's, so a process that is killed gives it up.
    """
    from filelock import FileLock, Timeout

    path = Path(out)
    marker = path / _LOCK if path.is_dir() else path.with_name(f"{_LOCK}-{path.name}")
    lock = FileLock(marker, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{path}: another run is writing here. Wait for it to end, or stop it."
        ) from None
    except OSError as error:
        error.filename = str(path)
        raise
    try:
        yield
    finally:
        # While it is still held: a run that has just opened it will see that it is gone.
        with suppress(OSError):
            marker.unlink()
        lock.release()


@contextmanager
def _stage(stage: Path) -> Iterator[Path]:
    shutil.rmtree(stage, ignore_errors=True)  # Of a run that was killed.
    stage.mkdir()
    try:
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _spare_inputs(replaced: Sequence[Path], inputs: Sequence[PathLike]) -> None:
    for path in filter(Path.exists, replaced):
        if any(Path(source).resolve().is_relative_to(path.resolve()) for source in inputs):
            raise InputError(f"{path}: this is an input, and would be replaced. Change --out.")


def _publish(
    stage: Path, folder: Path, inputs: Sequence[PathLike], replaces: Sequence[str]
) -> None:
    names = sorted(path.name for path in stage.iterdir() if not path.name.startswith("."))
    old = [folder / name for name in {*names, *replaces} if (folder / name).exists()]
    _spare_inputs(old, inputs)
    for entry in filter(Path.is_dir, old):
        refuse_replacing_project(entry)
    replaced = stage / ".replaced"
    shutil.rmtree(replaced, ignore_errors=True)  # From a run that was killed just here.
    replaced.mkdir()
    moves = [(path, replaced / path.name) for path in old]
    moves += [(stage / name, folder / name) for name in names]
    done = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise


@contextmanager
def staged_file(
    out: PathLike, *, force: bool = False, inputs: Sequence[PathLike] = (), private: bool = False
) -> Iterator[Path]:
    """Yield a hidden path that becomes `out` if the block succeeds.

    Parameters
    ----------
    out : path-like
        The file to write. Another run that writes it meanwhile is refused.
    force : bool
        Whether to replace an earlier file.
    inputs : sequence of path-like
        Files that are never replaced.
    private : bool
        Whether only its owner may read it.

    Yields
    ------
    Path
        An empty file with the same suffix as `out`.
    """
    file = Path(out)
    if file.is_dir():
        raise InputError(f"{file}: this is a folder, and the output is a file.")
    refuse_inside_project(file)
    if any(file.resolve() == Path(source).resolve() for source in inputs):
        raise InputError(f"{file}: this is an input, and would be replaced. Change --out.")
    file.parent.mkdir(parents=True, exist_ok=True)
    stage = file.with_name(f"{STAGE}-{file.name}")
    with owning(file):
        if file.exists() and not force:
            raise InputError(f"{file}: exists already. Choose another --out, or add --force.")
        try:
            stage.write_bytes(b"")  # A folder that cannot be written fails now, before the work.
            if private:
                make_private(stage)
            yield stage
            stage.replace(file)
        except OSError as error:
            name_output(error, file)
            raise
        finally:
            with suppress(OSError):
                stage.unlink()


def write_whole(path: Path, content: bytes, *, private: bool = False) -> None:
    """Write a file that other workers may be reading or writing too: it appears whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.touch(mode=0o600 if private else 0o666)
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def name_output(error: BaseException, out: Path) -> None:
    """Make a failed write name the output. By itself it names a hidden file, or none."""
    if isinstance(error, OSError):
        no_room = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if STAGE in str(error.filename) or (no_room and error.filename is None):
            error.filename = str(out)

"""Changing many files of a project as one step, which a kill cannot leave half done."""

import json
import os
import shutil
from pathlib import Path

from limen.io import make_private, write_whole

WORK = ".limen-work"
_FILE_TIME = 946_684_800  # The start of 2000: old enough to be plainly false, and valid in ZIP.


class Changes:
    """New files wait in `stage`, under the names that they will have in the project."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._pending = folder, folder / WORK / "pending"
        self.stage = self._pending / "new"
        self._deleted: list[Path] = []
        self._moved: list[tuple[Path, Path]] = []
        finish_changes(folder)
        (folder / WORK).mkdir(mode=0o700, exist_ok=True)
        (self.stage / "records").mkdir(parents=True)

    def scratch(self, name: str) -> Path:
        """Return an empty folder that lasts until the changes are made."""
        shutil.rmtree(self._pending / name, ignore_errors=True)
        (self._pending / name).mkdir()
        return self._pending / name

    def delete(self, *names: str | Path) -> None:
        """Delete these files or folders, before anything new arrives."""
        self._deleted += [self._folder / name for name in names]

    def move(self, source: Path, name: str) -> None:
        """Move a file to that name in the project, after all that is staged has arrived."""
        self._moved.append((source, self._folder / name))

    def commit(self) -> None:
        """Write the steps down, and take them. From then on, the next command would finish them."""
        make_private(self.stage)
        trash = self.scratch("trash")
        gone = [path for path in dict.fromkeys(self._deleted) if path.exists()]
        staged = sorted(path for path in self.stage.rglob("*") if path.is_file())
        steps = [(path, trash / str(number)) for number, path in enumerate(gone)]
        steps += [(path, self._folder / path.relative_to(self.stage)) for path in staged]
        plan = [
            [os.path.relpath(path, self._folder) for path in step] for step in steps + self._moved
        ]
        write_whole(self._pending / "steps.json", json.dumps(plan).encode())
        finish_changes(self._folder)


def is_half_changed(folder: Path) -> bool:
    return (folder / WORK / "pending" / "steps.json").exists()


def finish_changes(folder: Path) -> None:
    """Take the steps that remain of committed changes, and forget any that were not committed."""
    pending = folder / WORK / "pending"
    if is_half_changed(folder):
        for step in json.loads((pending / "steps.json").read_text()):
            source, target = (folder / name for name in step)
            is_deleted = target.parent == pending / "trash" and target.exists()
            if source.exists() and not is_deleted:
                is_shared = target.parent == folder / "release"
                target.parent.mkdir(mode=0o777 if is_shared else 0o700, exist_ok=True)
                source.replace(target)
        for files in filter(Path.is_dir, (folder / "release", folder / "withheld")):
            hide_time(files)
        (pending / "steps.json").unlink()
    shutil.rmtree(pending, ignore_errors=True)


def hide_time(path: Path) -> None:
    os.utime(path, (_FILE_TIME, _FILE_TIME))

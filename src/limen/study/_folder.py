"""Making a study's folder appear whole and never over answers, and taking files out of it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.io import PathLike, read_table, sha256_file, staged_folder
from limen.study._design.create import write_study
from limen.study._design.settings import read_document
from limen.study._design.stimuli import read_stimuli
from limen.study._design.study import STUDY_FILE, warn_if_cut_short
from limen.study._design.withdrawn import WITHDRAWN_FILE, add_withdrawn, read_withdrawn
from limen.study._server.serve import TOKEN_FILE, has_own_answers
from limen.study._storage.database import ELSEWHERE_FILE, SQLITE_FILE

# Stands for the hash of a file that was gone before it was withdrawn.
_LOST = "lost"


@dataclass(frozen=True)
class NewStudy:
    """A study that is ready to serve.

    Parameters
    ----------
    folder : Path
        Where it is.
    paradigm, question : str
        What it asks; several questions are joined.
    stimuli : int
        Its images and clips.
    items : int
        The images or pairs that need judgments.
    main_trials : int
        How many of them one participant is shown.
    left_out : mapping of str to str
        The files that could not be used, each with its cause.
    """

    folder: Path
    paradigm: str
    question: str
    stimuli: int
    items: int
    main_trials: int
    left_out: Mapping[str, str]


def new_study_from_table(
    paradigm: str,
    table: pd.DataFrame,
    files: Mapping[str, PathLike],
    *,
    out: PathLike,
    settings: Mapping[str, Any] | None = None,
    force: bool = False,
    jobs: int | None = None,
) -> NewStudy:
    """Make a study from images or clips that lie anywhere.

    `table` has `image`, the name that the export will use, and `files` gives each name's path.
    It may have `truth` (in a line-up, the person), `role` (main, practice, catch or control,
    gallery, example), `pair` (two rows with the same value are shown together) and any conditions.
    """
    if "image" not in table or table.empty:
        raise InputError("The table of stimuli needs a column named 'image', and some rows.")
    if unknown := [name for name in table["image"] if name not in files]:
        raise InputError(f"No file is given for '{unknown[0]}'.")
    paths = {str(name): Path(files[name]) for name in table["image"]}
    with staged_study(out, force=force, inputs=list(paths.values())) as stage:
        return fill_study(stage, out, paradigm, table, paths, settings, "truth", jobs)


@contextmanager
def staged_study(out: PathLike, *, force: bool, inputs: list[PathLike]) -> Iterator[Path]:
    """Like `staged_folder`, but not even `force` replaces a study that has answers."""
    folder = Path(out)
    has_file = (folder / SQLITE_FILE).is_file()
    # In the first release, serving with --database left a token and nothing else.
    if force and (
        (folder / ELSEWHERE_FILE).exists() or ((folder / TOKEN_FILE).exists() and not has_file)
    ):
        raise InputError(
            f"{out}: this study was served with --database, and its answers there need this "
            "design. Choose another --out."
        )
    if force and has_own_answers(folder):
        raise InputError(f"{out}: this study has answers. Choose another --out.")
    database = [SQLITE_FILE + suffix for suffix in ("", "-wal", "-shm")]
    leftovers = [TOKEN_FILE, WITHDRAWN_FILE, *database]
    with staged_folder(out, force=force, inputs=inputs, replaces=leftovers) as stage:
        yield stage


def fill_study(
    stage: Path,
    out: PathLike,
    paradigm: str,
    table: pd.DataFrame,
    files: Mapping[str, Path],
    settings: Mapping[str, Any] | None,
    target: str,
    jobs: int | None,
) -> NewStudy:
    study, left_out = write_study(
        stage, paradigm, table, files, settings=settings, target=target, jobs=jobs
    )
    warn_if_cut_short(study)
    sizes = len(study.stimuli), len(study.by_role["main"]), study.main_trials
    asked = " ".join(question.text for question in study.settings.questions)
    return NewStudy(Path(out), paradigm, asked or study.settings.question, *sizes, left_out)


def withdraw_from_study(study: PathLike, images: Sequence[str]) -> list[str]:
    """Delete files from a study, which may be running. Every answer that was given stays.

    Parameters
    ----------
    study : folder
        The study's folder.
    images : sequence of str
        The files, by their names in the export. Those that the study does not hold are ignored.

    Returns
    -------
    list of str
        Those of them that it held, now or before an earlier withdrawal.
    """
    folder, names = Path(study), set(images)
    earlier = read_withdrawn(folder)
    # A row that was withdrawn is checked by its name alone, so none of these need exist.
    table = read_table(folder / "stimuli.csv", required=["image", "file"])
    held = [
        row for row in read_stimuli(folder / "stimuli.csv", {*table["file"]}) if row.image in names
    ]
    if not held:
        return []
    if read_document(folder / STUDY_FILE).get("staircases"):
        raise InputError(f"{study}: a staircase cannot skip a trial. Make the study again.")
    paths = [folder / "stimuli" / row.file for row in held]
    # The list comes first, so that a server never misses a file without knowing why.
    add_withdrawn(
        folder,
        {p.name: sha256_file(p) if p.exists() else _LOST for p in paths if p.name not in earlier},
    )
    for path in paths:
        path.unlink(missing_ok=True)
    return [row.image for row in held]

"""`limen choose`."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from limen.classify import MAX_CHOSEN, Predictor, Shortlist, load_model, votes_file
from limen.errors import InputError
from limen.io import PathLike, leave_all_but, read_table, staged_folder, write_table
from limen.options import FEATURES, shares


@dataclass(frozen=True)
class ChooseResult:
    """What was chosen.

    Attributes
    ----------
    folder : Path
        The folder that was written.
    table : DataFrame
        `image`, the model's `guess`, and the `margin` between its two likeliest classes.
    classes : list of str
        The model's classes.
    left_out : dict
        The cause for each image that could not be read.
    """

    folder: Path
    table: pd.DataFrame
    classes: list[str]
    left_out: dict[str, str]


@shares(FEATURES)
def choose(
    model: PathLike,
    images: PathLike,
    *,
    budget: int,
    out: PathLike,
    votes_each: int = 1,
    judged: PathLike | None = None,
    features: PathLike | None = None,
    cache: PathLike | None = None,
    seed: int = 0,
    jobs: int | None = None,
    force: bool = False,
) -> ChooseResult:
    """Choose the photos whose votes should help a model most: doubtful ones, and unlike each other.

    Parameters
    ----------
    model : file
        A model of photos from `train`.
    images : path
        A folder of photos to choose from, or a file of their features.
    budget : int
        How many judgments can be collected.
    out : folder
        The folder for `chosen.csv` and, from a folder of photos, their copies in `images/`.
    votes_each : int
        The judgments that each photo is to get, so `budget // votes_each` are chosen.
    judged : table, optional
        A table with `image`, or the folder that `annotate` wrote. Those photos are passed over.
    features : path, optional
        The model's network, if its file or folder has moved.

    Returns
    -------
    ChooseResult
    """
    if votes_each < 1 or not 1 <= (count := budget // votes_each) <= MAX_CHOSEN:
        raise InputError(f"--budget over --votes-each must give from 1 to {MAX_CHOSEN:,} images.")
    saved, judged = load_model(model), votes_file(judged)
    known = [] if judged is None else list(read_table(judged, required=["image"])["image"])
    inputs = [path for path in (model, images, judged) if path]
    with staged_folder(out, force=force, inputs=inputs, replaces=["images"]) as stage:
        shortlist = Shortlist(saved, count, seed)
        predictor = Predictor(model, saved, features, cache=cache)
        table = shortlist.choose(predictor.rows(images, but=known, jobs=jobs))
        if table.empty:
            cause = next(iter(shortlist.left_out.values()), "All have been judged.")
            raise InputError(f"{images}: no image can be chosen. {cause}")
        leave_all_but([*table["image"], *shortlist.left_out], "not chosen")
        write_table(stage / "chosen.csv", table.round(4))
        for name in table["image"] if Path(images).is_dir() else ():
            (stage / "images" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(Path(images, name), stage / "images" / name)
    return ChooseResult(Path(out), table, saved.classes, shortlist.left_out)

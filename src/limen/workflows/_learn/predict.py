"""`limen predict`."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from limen.classify import Predictor, load_model
from limen.errors import InputError
from limen.io import PathLike, numeric_column, read_table, staged_file, write_table
from limen.options import FACES, FEATURES, shares
from limen.parallel import cluster
from limen.report import notebook_html
from limen.workflows._memory import Held, Images, hold_images, output


@dataclass(frozen=True, kw_only=True)
class PredictResult:
    """What was predicted.

    Attributes
    ----------
    table : Path
        The file that was written.
    counts : dict
        How many images or windows were given each label.
    left_out : dict
        The cause for each image that was not used.
    windows : int
        How many rows are windows of video, with a label or without.
    """

    table: Path
    counts: dict[str, int]
    left_out: dict[str, str]
    windows: int
    _is_numbered: bool = field(repr=False)

    @property
    def predictions(self) -> pd.DataFrame:
        """The table. Images that were given as arrays are in their order."""
        table = read_table(self.table)
        if self._is_numbered:
            table["image"] = table["image"].str.removesuffix(".png")
            table = table.sort_values("image", key=pd.to_numeric)
        numbers = {
            name: numeric_column(table, name) for name in table.columns.drop(["image", "label"])
        }
        table = table.assign(**numbers).reset_index(drop=True)
        # A table's reader gives its columns in lower case.
        return table.rename(columns={f"p_{name}".lower(): f"p_{name}" for name in self.counts})

    @property
    def sentences(self) -> list[str]:
        """How many got each label, in words."""
        counts = ", ".join(f"{count:,} {label}" for label, count in self.counts.items())
        total = sum(self.counts.values())
        rows = "images" if not self.windows else "windows" if total <= self.windows else "rows"
        return [f"Labelled {total:,} {rows}: {counts}."]

    def _repr_html_(self) -> str:
        return notebook_html(self.sentences, self.predictions)


@shares(FACES, FEATURES)
def predict(
    model: PathLike,
    images: Images,
    *,
    out: PathLike | None = None,
    probabilities: bool = False,
    features: PathLike | None = None,
    already_filtered: bool = False,
    find_faces: bool | None = None,
    finder: str | None = None,
    window: float | None = None,
    who: PathLike | None = None,
    cache: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> PredictResult:
    """Label photos, videos or a file of features, and write `image`, `label` and `score`.

    With two classes, the score is positive for the later class in sorted order. With more, it is
    the winning class's score.

    A video gives a row a window, with `start_s`, `end_s`, and the share of it in which the face
    is seen, `face_seen`. Where that is under a half, the row has no label.

    Parameters
    ----------
    model : file
        A model from `train`.
    images : path
        A photo, a video or a folder of them, or features as .csv, .npz, .npy or svmlight.
    out : table, optional
        The table to write. By default a temporary one, which lasts until Python ends.
    probabilities : bool
        Add `p_CLASS` for each class: calibrated probabilities or, for a model trained on votes,
        the share of people expected to choose it.
    features : path, optional
        The model's network, if its file or folder has moved.
    already_filtered : bool
        Skip the filter that the model holds.
    find_faces : bool, optional
        Find and align the face in each photo or frame. By default, as in training.
    window : seconds, optional
        The seconds of video that a row covers. By default the length of the training clips, or 1
        for a model of photos.
    who : table, optional
        Says whose the unclear faces in videos are, as a project's `who.csv` does. A video's person
        is its subfolder's name, or else its own.

    Returns
    -------
    PredictResult
    """
    saved, images, path = load_model(model), hold_images(images), output(out, "predictions.csv")
    predictor = Predictor(
        model, saved, features, already_filtered, cache, find_faces, finder, window, who
    )
    windows = 0
    counts = Counter(dict.fromkeys(saved.classes, 0))
    left_out: dict[str, str] = {}
    with (
        staged_file(path, force=force, inputs=[model, images]) as stage,
        stage.open("w", encoding="utf-8", newline="", errors="backslashreplace") as file,
        cluster(scheduler),
    ):
        parts = predictor.tables(images, probabilities=probabilities, jobs=jobs)
        for number, (table, causes) in enumerate(parts):
            write_table(file, table, header=number == 0)
            counts.update(table["label"].dropna())
            windows += int(table["start_s"].count()) if "start_s" in table else 0
            left_out |= causes
        if counts.total() == 0:
            raise InputError(f"No image could be read. {next(iter(left_out.values()))}")
    return PredictResult(
        table=path,
        counts=dict(counts),
        left_out=left_out,
        windows=windows,
        _is_numbered=isinstance(images, Held) and Path(images).is_dir(),
    )

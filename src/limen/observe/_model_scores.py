"""Whatever can be a model in `limen observe`, and its scores for images."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limen.arrays import Pixels
from limen.classify import Predictor, load_model
from limen.detect import (
    CascadeProposer,
    Detections,
    FaceDetector,
    SecondStage,
    read_faces,
    viola_jones,
)
from limen.errors import InputError
from limen.features import names_a_network
from limen.io import (
    FUNCTION,
    PathLike,
    class_column,
    named_function,
    numeric_column,
    read_image,
    read_table,
    use_only,
)
from limen.learn import by_class
from limen.parallel import parallel_map
from limen.report import locate

Model = PathLike | Callable[[Pixels], Any] | FaceDetector

#: The only column of a model that scores the target, and of one that finds it or does not.
SCORE, FOUND = "(score)", "(found)"

_CORNERS = {"x", "left", "xmin", "x1"}


@dataclass(frozen=True)
class Shown:
    """The images to score. `names` are relative to `folder`, and are among `listed`."""

    folder: Path
    names: list[str]
    listed: list[str]


def model_name(model: Model) -> str:
    """Return the name that a model has in tables, unless the user gives one."""
    if not isinstance(model, str | Path):
        return getattr(model, "__name__", type(model).__name__)
    function = FUNCTION.fullmatch(str(model))
    if function:
        return function["name"]
    return Path(model).name if names_a_network(model) else Path(model).stem


def score_images(model: Model, shown: Shown, jobs: int | None) -> pd.DataFrame:
    """Return scores by image and class, with −inf where the model makes no claim."""
    if isinstance(model, FaceDetector):
        return _ask(model.detect, shown, jobs)
    if callable(model):
        return _ask(model, shown, 1)
    text, path = str(model), Path(model)
    if text == "viola-jones":
        return _ask(viola_jones, shown, jobs)
    if text in ("detector", "yunet"):
        return _ask(FaceDetector().detect, shown, jobs)
    if text == "cascade":
        return _ask(FaceDetector(proposer=CascadeProposer()).detect, shown, jobs)
    if function := named_function(text):
        return _ask(function, shown, 1)
    if not path.exists():
        raise InputError(
            f"{path}: no such file. A model is viola-jones, cascade, yunet, a Limen model's file, "
            "a pretrained network's OWNER/NAME, an ONNX file, a CSV file of scores, "
            "or FILE.py:FUNCTION."
        )
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        return _read_scores(path, shown)
    return _run_saved(path, shown, jobs)


def _ask(function: Callable[[Pixels], Any], shown: Shown, jobs: int | None) -> pd.DataFrame:
    work = partial(_claims, function, shown.folder.resolve())
    rows = list(parallel_map(work, shown.names, jobs=jobs, description="Showing images"))
    scores = pd.DataFrame(rows, index=shown.names, dtype=float).fillna(-np.inf)
    if scores.shape[1] > 1 and {SCORE, FOUND} & set(scores):
        raise InputError("it returned a single score for some images, and classes for others.")
    return scores if scores.shape[1] else scores.assign(**{FOUND: -np.inf})


def _claims(function: Callable[[Pixels], Any], folder: Path, name: str) -> dict[str, float]:
    """Return what a function says of one image, as a score for each class that it names."""
    image = read_image(folder / name, mode="native")
    try:
        said = function(image)
    except Exception as error:
        raise InputError(f"it failed on {name}: {error!r}.") from error
    if isinstance(said, Detections):
        return {FOUND: float(said.scores.max())} if len(said) else {}
    if said is None or isinstance(said, str):
        return {} if said is None else {str(said): 1.0}
    if isinstance(said, bool | np.bool_):
        return {FOUND: 1.0} if said else {}
    try:
        if not isinstance(said, Mapping):
            values = np.asarray(said, dtype=float).squeeze()
            said = dict(enumerate(values)) if values.ndim else {SCORE: values}
        claims = {str(key): float(value) for key, value in said.items()}
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"for {name} it returned neither a score, a class, nor scores by class ({error})."
        ) from error
    if not all(value < np.inf for value in claims.values()):
        raise InputError(f"its score for {name} is NaN or infinite. Return None for no answer.")
    return claims


def _run_saved(path: Path, shown: Shown, jobs: int | None) -> pd.DataFrame:
    try:
        saved = load_model(path)
    except InputError as not_a_classifier:
        try:
            stage = SecondStage.load(path)
        except InputError:
            raise not_a_classifier from None
        return _ask(FaceDetector(stage).detect, shown, jobs)
    parts = list(Predictor(path, saved).scores(shown.folder, shown.names, "Showing images", jobs))
    if causes := [cause for part in parts for cause in part.left_out.values()]:
        raise InputError(causes[0])
    rows = by_class(np.vstack([part.rows for part in parts]))
    return pd.DataFrame(rows, index=shown.names, columns=saved.classes)


def _read_scores(path: Path, shown: Shown) -> pd.DataFrame:
    table = read_table(path, required=["image"])
    if "score" in table and _CORNERS & set(table):
        found = read_faces(path, scored=True).regions
        best = [faces.scores.max(initial=-np.inf) for faces in found.values()]
        claims = pd.Series(best, index=locate(list(found), shown.listed))
        if claims.index.isna().all():
            raise InputError(f"{path}: it names none of the images, such as '{shown.names[0]}'.")
        return (
            claims.groupby(level=0).max().reindex(shown.names, fill_value=-np.inf).to_frame(FOUND)
        )
    table["image"] = locate(list(table["image"]), shown.listed)
    if lacking := sorted(set(shown.names) - set(table["image"])):
        raise InputError(
            f"{path}: no row for {lacking[0]} ({len(lacking):,} of the {len(shown.names):,} images "
            "have none). Leave a cell empty for no answer, or choose images with --labels."
        )
    table = table[table["image"].isin(shown.names)]
    use_only(path, len(table), "an image in no trial")
    table = table.drop_duplicates()
    use_only(path, len(table), "the same as an earlier row")
    unit = ["image", "label"] if {"label", "score"} <= set(table) else ["image"]
    if (repeated := table.duplicated(unit)).any():
        line = repeated.idxmax()
        raise InputError(f"{path}, line {line}: {table['image'][line]} has two rows that disagree.")
    return _by_class(table).reindex(shown.names).fillna(-np.inf)


def _by_class(table: pd.DataFrame) -> pd.DataFrame:
    """Read one of three layouts: a label and its score; a score alone; a column for each class."""
    shares = [name for name in table if name.startswith("p_")]
    if len(shares) > 1 and "label" in table and table["image"].is_unique:  # From `limen predict`.
        values = {name.removeprefix("p_"): numeric_column(table, name) for name in shares}
        return pd.DataFrame(values, index=table["image"])
    if "label" in table:
        score = numeric_column(table, "score") if "score" in table else np.ones(len(table))
        # `limen predict` gives the first of two classes a negative score.
        score = np.abs(score) if table["image"].is_unique else score
        labels = class_column(table, "label", identifiers=True)
        claims = pd.Series(score).groupby([table["image"].to_numpy(), labels]).max()
        return claims.unstack().drop(columns="", errors="ignore")
    columns = ["score"] if "score" in table else [name for name in table if name != "image"]
    if not columns:
        raise InputError(f"{table.attrs['source']}: add a label, a score, or a column a class.")
    values = {SCORE if name == "score" else name: numeric_column(table, name) for name in columns}
    return pd.DataFrame(values, index=table["image"])

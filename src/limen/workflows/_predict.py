"""`limen predict`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.features import from_config
from limen.io import list_images, staged_file, write_table
from limen.io._files import PathLike
from limen.parallel import cluster
from limen.workflows._model_file import SavedModel, load_model
from limen.workflows._samples import Described, Describer, map_batches, read_feature_file

_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class PredictResult:
    """The table that was written, and how many images were given each label."""

    table: Path
    counts: dict[str, int]
    left_out: dict[str, str]


def predict(
    model: PathLike,
    images: PathLike,
    *,
    out: PathLike,
    features: PathLike | None = None,
    already_filtered: bool = False,
    cache: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> PredictResult:
    """Label a folder of images or a file of features, and write `image`, `label` and `score`.

    With two classes, the score is positive for the later class in sorted order. With more, it is
    the winning class's score. `features` says where the model's ONNX file is, if it has moved.
    """
    saved = load_model(model)
    counts = Counter(dict.fromkeys(saved.classes, 0))
    left_out: dict[str, str] = {}
    with (
        staged_file(out, force=force, inputs=[model, images]) as stage,
        stage.open("w", encoding="utf-8", newline="", errors="backslashreplace") as file,
        cluster(scheduler),
    ):
        if Path(images).is_dir():
            describer = _describer(model, saved, features, already_filtered, cache)
            work = partial(_score_images, saved, describer, Path(images).resolve())
            parts = map_batches(work, list_images(images), "Classifying", jobs)
        else:
            parts = _score_file(saved, images)
        for number, part in enumerate(parts):
            scores = part.rows.max(axis=1)
            codes = (scores > 0).astype(int) if len(saved.classes) == 2 else part.rows.argmax(1)
            labels = np.array(saved.classes)[codes].tolist()
            table = pd.DataFrame({"image": part.names, "label": labels, "score": scores})
            write_table(file, table, header=number == 0)
            counts.update(labels)
            left_out |= part.left_out
        if counts.total() == 0:
            raise InputError(f"No image could be read. {next(iter(left_out.values()))}")
    return PredictResult(Path(out), dict(counts), left_out)


def _describer(
    path: PathLike,
    saved: SavedModel,
    network: PathLike | None,
    already_filtered: bool,
    cache: PathLike | None,
) -> Describer:
    if saved.features is None:
        raise InputError(f"{path} was trained on a file of features, so it cannot take images.")
    config = dict(saved.features)
    if config.get("name") == "onnx":
        config["path"] = str(Path(network or str(config.get("path"))).resolve())
        if not Path(config["path"]).is_file():
            raise InputError(
                f"{path} needs the network {config['path']}, which is not there. "
                "Say where it is with --features."
            )
    elif network is not None:
        raise InputError(f"--features is for ONNX models, and {path} has its features built in.")
    features = from_config(config)
    if features.transform([]).shape[1] != len(saved.scaling.factor):
        raise InputError(f"{path}: a damaged model (its features do not fit its classifier).")
    return Describer(features, None if already_filtered else saved.filter).ready(cache)


def _score_images(
    saved: SavedModel, describer: Describer, folder: Path, names: list[str]
) -> Described:
    part = describer.describe_batch(folder, names)
    return replace(part, rows=saved.score(part.rows) if part.names else np.zeros((0, 1)))


def _score_file(saved: SavedModel, path: PathLike) -> Iterator[Described]:
    file = read_feature_file(path)
    rows, width = file.rows, len(saved.scaling.factor)
    if file.labels is not None and saved.features is None:
        rows.resize(rows.shape[0], width)  # A svmlight file does not state its width.
    elif file.columns is not None and saved.columns is not None:
        order = pd.Index(file.columns).get_indexer(pd.Index(saved.columns))
        if order.min() < 0:
            raise InputError(f"{path}: the model needs a column '{saved.columns[order.argmin()]}'.")
        rows = rows[:, order]
    if rows.shape[1] != width:
        raise InputError(f"{path}: {rows.shape[1]} features a row, and the model takes {width}.")
    names = file.names or [str(row + 1) for row in range(rows.shape[0])]
    for start in range(0, len(names), _ROWS_AT_ONCE):
        batch = slice(start, start + _ROWS_AT_ONCE)
        yield Described(names[batch], saved.score(rows[batch]), {})

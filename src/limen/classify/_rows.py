"""The rows that `train`, `predict` and `compare` work on: images, or a file of features."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from limen.arrays import Floats
from limen.errors import InputError
from limen.features import (
    BATCH_SIZE,
    FEATURE_NAMES,
    ImageFeatures,
    from_config,
    make_features,
    names_a_network,
    to_config,
)
from limen.filters import SavedFilter, load_filter
from limen.io import (
    PathLike,
    conform,
    existing_file,
    name_rows,
    numeric_column,
    open_account,
    read_image,
    read_table,
    to_pixels,
)
from limen.learn import read_svmlight
from limen.parallel import batched, parallel_map

SVMLIGHT_SUFFIXES = (".svm", ".svmlight", ".libsvm", ".dat", ".txt")


@dataclass(frozen=True)
class FeatureFile:
    """Rows from a file. `names` is None where the format has none, and likewise the others."""

    rows: Any
    names: list[str] | None = None
    columns: list[str] | None = None
    labels: NDArray[np.str_] | None = None
    slack_weight: Floats | None = None


@dataclass(frozen=True)
class Described:
    """The features of the images that could be read, and the cause for each that could not."""

    names: list[str]
    rows: Any
    left_out: dict[str, str]


@dataclass(frozen=True)
class Describer:
    """The steps from an image file to a vector: a saved filter, if any, and then features."""

    features: ImageFeatures
    filter: SavedFilter | None = None

    @classmethod
    def choose(
        cls, features: PathLike, size: int | None, filter: PathLike | None, cache: PathLike | None
    ) -> "Describer":
        """Build the steps from a command's options. `features` is a name or a network."""
        settings: dict[str, Any] = {} if size is None else {"size": size}
        name = str(features)
        names = [known for known in FEATURE_NAMES if known not in ("onnx", "network")]
        if name.lower().endswith(".onnx"):
            name, settings["path"] = "onnx", Path(name).resolve()
        elif name not in names and names_a_network(name):
            name, settings["model"] = "network", name
        elif name not in names:
            raise InputError(
                f"Unknown features '{name}'. Choose from {', '.join(names)}, or give a .onnx file, "
                "or a pretrained network's folder or name, such as facebook/dinov2-small."
            )
        pinned = from_config(to_config(make_features(name, **settings)))
        steps = cls(pinned, load_filter(filter) if filter else None)
        return steps.ready(cache)

    def ready(self, cache: PathLike | None) -> "Describer":
        """Return these steps with a cache that workers in any folder can find."""
        return replace(self, features=clone(self.features).set_params(cache=cache_folder(cache)))

    def workers(self, jobs: int | None) -> int | None:
        """Return how many of `jobs` workers to describe images with."""
        return self.features._workers(jobs)

    def describe_batch(self, folder: Path, names: list[str]) -> Described:
        """Read and describe a few images, in this process."""
        self.features.fit([])  # So that a fault of the network is not put down to an image.
        images, left_out = {}, {}
        for name in names:
            try:
                images[name] = self._read(folder / name)
            except InputError as error:
                left_out[name] = str(error)
        # One BLAS thread: sums then round the same way with any number of workers.
        with threadpool_limits(1):
            if not images:
                return Described([], self.features.transform([]), left_out)
            rows = self.features._transform_prepared(np.stack(list(images.values())))
        return Described(list(images), rows, left_out)

    def describe_arrays(self, images: Sequence[NDArray[Any]]) -> Any:
        """Describe images that are already in memory, as if they had been read from files."""
        if self.filter is not None:
            images = [self._filtered(to_pixels(np.asarray(image))) for image in images]
        return self.features.transform(images)

    def prepared(self, image: NDArray[np.uint8]) -> NDArray[Any]:
        """Return one picture filtered, and at the features' size, so that a batch of them fits."""
        return self.features._prepare([image if self.filter is None else self._filtered(image)])[0]

    def _read(self, path: Path) -> NDArray[Any]:
        if self.filter is None:
            image = read_image(path, mode="native")
        else:
            image = read_image(path, mode=self.filter.mode, size=self.filter.size)
        try:
            return self.prepared(image)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def _filtered(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        assert self.filter is not None
        size = self.filter.size
        image = conform(image, (*size, 3) if self.filter.mode == "colour" else size)
        # Seeded by its pixels, an image's noise does not depend on the batch that it is in.
        return self.filter.transform(image[None], seed=zlib.crc32(image.tobytes()))[0]


def cache_folder(cache: PathLike | None) -> Path | None:
    """Return the cache's folder by a path that workers in any folder can follow."""
    if cache is not None and Path(cache).is_file():
        raise InputError(f"{cache}: this is a file, and the cache is a folder.")
    return None if cache is None else Path(cache).resolve()


def describe_images(
    describer: Describer, folder: PathLike, names: list[str], *, jobs: int | None
) -> Described:
    """Return the features of the named images."""
    read: list[str] = []
    left_out: dict[str, str] = {}
    rows = None
    work = partial(describer.describe_batch, Path(folder).resolve())
    batches, workers = list(batched(names, BATCH_SIZE)), describer.workers(jobs)
    for part in parallel_map(work, batches, jobs=workers, description="Extracting features"):
        if rows is None:
            rows = np.empty((len(names), part.rows.shape[1]), np.float32)
        rows[len(read) : len(read) + len(part.names)] = part.rows
        read += part.names
        left_out |= part.left_out
    if rows is None or not read:
        raise InputError(f"No image could be read. {next(iter(left_out.values()), '')}")
    return Described(read, rows[: len(read)], left_out)


def read_feature_file(path: PathLike, *, weights: PathLike | None = None) -> FeatureFile:
    """Read a CSV, NumPy or svmlight file of features."""
    if not Path(path).exists():
        raise InputError(f"{path}: no such folder or file.")
    suffix = Path(path).suffix.lower()
    if suffix in SVMLIGHT_SUFFIXES:
        rows, labels, slack_weight = read_svmlight(path, weights)
        classes = np.array([f"{label:z.15g}" for label in labels])
        open_account(path, "row", [str(row + 1) for row in range(len(labels))])
        return FeatureFile(rows, labels=classes, slack_weight=slack_weight)
    if suffix in (".npy", ".npz"):
        found = _read_numpy(existing_file(path))
    elif suffix in (".csv", ".tsv", ".xlsx"):
        found = _read_feature_table(path)
    else:
        raise InputError(
            f"{path}: give a folder of images, or features as .csv, .npz, .npy or svmlight (.svm)."
        )
    finite = np.isfinite(found.rows).all(axis=1)
    if not finite.all():
        row = int(np.argmin(finite))
        place = f"row {row + 1}" if found.names is None else f"'{found.names[row]}'"
        raise InputError(f"{path}: {place} has a missing or infinite feature.")
    if found.names is not None:
        names, counts = np.unique(found.names, return_counts=True)
        if counts.max() > 1:
            raise InputError(f"{path}: '{names[counts.argmax()]}' has more than one row.")
    open_account(path, "row", len(found.rows))
    name_rows(path, found.names or ())
    return found


def _read_feature_table(path: PathLike) -> FeatureFile:
    table = read_table(path, required=["image"])
    columns = [column for column in table if column != "image"]
    if not columns:
        raise InputError(f"{path}: the table has no feature columns beside 'image'.")
    rows = np.column_stack([numeric_column(table, column) for column in columns])
    return FeatureFile(rows, list(table["image"]), columns)


def _read_numpy(path: Path) -> FeatureFile:
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            rows, names, columns = content, None, None
            if not isinstance(content, np.ndarray):
                rows, names = content["features"], content.get("image")
                columns = content.get("columns")
    except KeyError as error:
        raise InputError(f"{path}: there is no array called 'features'.") from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path}: not a NumPy file of plain arrays ({error}). Save names with dtype=str."
        ) from error
    if rows.ndim != 2 or rows.size == 0 or rows.dtype.kind not in "biuf":
        raise InputError(
            f"{path}: features must be numbers with one row an image, "
            f"not {rows.dtype} of shape {rows.shape}."
        )
    if names is not None and names.shape != (len(rows),):
        raise InputError(f"{path}: 'image' must hold one name for each of the {len(rows)} rows.")
    if columns is not None and columns.shape != rows.shape[1:]:
        raise InputError(f"{path}: 'columns' must hold one name for each feature.")
    rows = np.ascontiguousarray(rows, np.float32 if rows.dtype == np.float32 else np.float64)
    return FeatureFile(
        rows, *(x if x is None else x.astype(str).tolist() for x in (names, columns))
    )

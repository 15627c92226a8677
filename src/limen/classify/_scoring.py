"""Running a saved model on photos and videos, or on a file of features."""

import logging
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limen.classify._extraction import Extractor, Request
from limen.classify._face_features import restore_features
from limen.classify._model_file import SavedModel
from limen.classify._picture_kind import looks_released
from limen.classify._places import TIMES, Place, is_media, list_media
from limen.classify._rows import read_feature_file
from limen.classify._splits import probability_columns
from limen.classify._visibility import Read, Visibility, tell_of
from limen.errors import InputError
from limen.faces import LEAST_SEEN, read_answers
from limen.io import PathLike, is_video, leave_out, list_images, match_images
from limen.learn import by_class
from limen.parallel import batched

_log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 1024
_WINDOW_S = 1.0  # For a model of photos.
_SHORTEST_WINDOW_S = 0.01
_KIND_SAMPLE = 64


@dataclass(frozen=True)
class Predictor:
    """A saved model, which is at `path`, and the changes asked for in how it takes pictures."""

    path: PathLike
    saved: SavedModel
    network: PathLike | None = None
    already_filtered: bool = False
    cache: PathLike | None = None
    find_faces: bool | None = None
    finder: str | None = None
    window_s: float | None = None
    who: PathLike | None = None

    def tables(
        self, images: PathLike, *, probabilities: bool, jobs: int | None
    ) -> Iterator[tuple[pd.DataFrame, dict[str, str]]]:
        """Yield the table of predictions in parts, each with the causes of what it left out."""
        if probabilities:
            _require_probabilities(self.path, self.saved)
        timed, shares = False, []
        if is_media(images):
            wants_videos = (self.window_s or self.saved.pictures.window_s) is not None
            folder, names = list_media(images, videos=wants_videos)
            timed, parts = (
                any(map(is_video, names)),
                self.scores(folder, names, "Classifying", jobs),
            )
        elif self.find_faces or self.finder or self.window_s is not None:
            raise InputError(f"{images}: faces and windows are for photos and videos.")
        else:
            parts = (_scored(self.saved, part) for part in _file_rows(self.saved, images))
        for part in parts:
            shares += part.visibility
            table = _scores_table(self.saved, part, probabilities=probabilities)
            yield _with_times(table, part.visibility) if timed else table, part.left_out
        tell_of(shares)

    def scores(
        self, folder: Path, names: list[str], doing: str, jobs: int | None
    ) -> Iterator[Read]:
        """Yield the scores of the named photos, and of the windows of the named videos."""
        steps, kind = self._extractor(), self.saved.pictures
        people = {name: posixpath.dirname(name) or name for name in names}
        answers = read_answers(self.who, names, {*people.values()}) if self.who else []
        of_clips = kind.window_s is not None
        request = Request(folder, names, of_clips, self._window_s(), people, answers)
        if kind.reach is not None and not self.already_filtered and not looks_released(names):
            sample = names[:: max(1, len(names) // _KIND_SAMPLE)]
            sample = [name for name in sample if is_video(name) == of_clips] or names
            sample = sample[:1] if any(map(is_video, sample)) else sample
            rows = [
                part.rows[[share.seen >= LEAST_SEEN for share in part.visibility] or slice(None)]
                for part in steps.parts(replace(request, names=sample), None, 1)
            ]
            kind.check_kind(self.path, self.saved.scaling, np.concatenate(rows))
        return steps.parts(request, doing, jobs, partial(_scored, self.saved))

    def rows(self, images: PathLike, *, but: list[str], jobs: int | None) -> Iterator[Read]:
        """Yield the features of a folder's photos or a file's rows, less those that `but` names."""
        if self.saved.pictures.window_s is not None:
            raise InputError(f"{self.path} is a model of clips. Only photos can be chosen.")
        if not is_media(images):
            return _file_rows(self.saved, images, but)
        steps, names = self._extractor(), list_images(images)
        names = [names[index] for index in _others(names, but)]
        return steps.parts(Request(Path(images), names), "Extracting features", jobs)

    def _window_s(self) -> float:
        trained_s = self.saved.pictures.window_s
        window_s = (trained_s or _WINDOW_S) if self.window_s is None else self.window_s
        if not _SHORTEST_WINDOW_S <= window_s < np.inf:
            raise InputError(f"--window must be {_SHORTEST_WINDOW_S} seconds or more.")
        if trained_s and not 0.5 <= window_s / trained_s <= 2:
            _log.warning("The model learned from clips of about %g s.", trained_s)
        return window_s

    def _extractor(self) -> Extractor:
        saved, kind = self.saved, self.saved.pictures
        config = _located(self.path, saved, self.network)
        features = restore_features(
            config, None if self.already_filtered else saved.filter, self.cache
        )
        # What a filter gives is cut to the face already.
        own = None if self.already_filtered and saved.filter else kind.finder
        finds = bool(self.finder or own) if self.find_faces is None else self.find_faces
        finder = self.finder or (own if finds else None)
        steps = Extractor.finding(features, finds, finder, self.cache)
        if features.width(kind.window_s is not None) != len(saved.scaling.factor):
            raise InputError(
                f"{self.path}: a damaged model (its features do not fit its classifier). "
                "Train it again."
            )
        return steps


def _located(path: PathLike, saved: SavedModel, network: PathLike | None) -> dict[str, Any]:
    """Return the features' settings, with the place where their network is now."""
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
    elif config.get("name") == "network":
        config["model"] = str(network or config.get("model"))
        if Path(config["model"]).is_absolute() and not Path(config["model"]).is_dir():
            raise InputError(
                f"{path} needs the network {config['model']}, which is not there. "
                "Say where it is with --features."
            )
    elif network is not None:
        raise InputError(f"--features says where a network is, and {path} uses none.")
    return config


def _scored(saved: SavedModel, part: Read) -> Read:
    return replace(
        part, rows=saved._scores(part.rows) if part.names else np.zeros((0, len(saved.classes)))
    )


def _others(names: list[str], judged: Sequence[str]) -> list[int]:
    """Return the places of the names that `judged` does not mean."""
    meant = match_images(judged, names) if judged else []
    if lacking := meant.count(None):
        _log.warning("Judged images that are not among these: %d.", lacking)
    leave_out(known := set(filter(None, meant)), "already judged")
    return [index for index, name in enumerate(names) if name not in known]


def _file_rows(saved: SavedModel, path: PathLike, but: Sequence[str] = ()) -> Iterator[Read]:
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
    for batch in batched(_others(names, but), _ROWS_AT_ONCE):
        yield Read([names[index] for index in batch], rows[batch], {})


def _require_probabilities(path: PathLike, saved: SavedModel) -> None:
    """Refuse a model that was never calibrated."""
    try:
        saved._calibrated()
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _scores_table(saved: SavedModel, part: Read, *, probabilities: bool) -> pd.DataFrame:
    """Return `image`, `label` and `score` for scored rows, and `p_CLASS` if asked."""
    columns = {"label": saved._labels(part.rows), "score": part.rows.max(axis=1)}
    if probabilities:
        columns |= probability_columns(
            saved._calibrated().apply(by_class(part.rows)), saved.classes
        )
    return pd.DataFrame({"image": part.names, **columns})


def _with_times(table: pd.DataFrame, shares: list[Visibility]) -> pd.DataFrame:
    """Give windows their times and `face_seen`, and no answer where the face is mostly gone."""
    places = [Place.parse(name) for name in table["image"]]
    times = np.array([place.span for place in places], float).reshape(-1, 2)
    times[np.isinf(times[:, 1])] = np.nan
    seen = pd.Series([share.seen for share in shares] or np.nan, table.index, float)
    answers = table.drop(columns="image").mask(seen < LEAST_SEEN, axis=0)
    where = pd.DataFrame(times, columns=TIMES)
    where.insert(0, "image", [place.file for place in places])
    return where.join(answers).assign(face_seen=seen.round(3))

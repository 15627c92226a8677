"""What is made of a face that has been found: features of its pixels, or of its controls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from limen.arrays import Floats, Pixels
from limen.classify._controls import CURRENT, FIRST, NAME, Channels
from limen.classify._rows import Describer
from limen.errors import InputError
from limen.faces import ClipReader, Poses, Track, cut_face
from limen.features import from_config, to_config
from limen.filters import SavedFilter
from limen.io import PathLike
from limen.weights import model_path

#: Takes a frame and the face's pose in it, or None for the whole picture.
FrameReader = Callable[[Pixels, Poses | None], Any]

_FACE = (256, 256)


@dataclass(frozen=True)
class PixelFeatures:
    """Features of the face's picture. A clip has the mean and spread of a few frames' features."""

    describer: Describer
    frames_a_clip: ClassVar[int | None] = 8

    @property
    def filter(self) -> SavedFilter | None:
        return self.describer.filter

    @property
    def config(self) -> dict[str, Any]:
        return to_config(self.describer.features)

    def width(self, of_clips: bool) -> int:
        return int(self.describer.features.transform([]).shape[1]) * (2 if of_clips else 1)

    def workers(self, jobs: int | None) -> int | None:
        return self.describer.workers(jobs)

    def load(self) -> None:
        self.describer.features.fit([])

    def frame_reader(self) -> FrameReader | None:
        return self._prepared

    def is_whole(self, value: Any) -> bool:
        return True

    def of_moments(self, values: Sequence[Any]) -> Floats:
        return np.asarray(self.describer.features._transform_prepared(np.stack(values)))

    def of_clip(self, values: Sequence[Any], frames: Track) -> Floats:
        moments = self.of_moments([value for value in values if value is not None])
        return np.hstack([moments.mean(axis=0), moments.std(axis=0)])

    def _prepared(self, picture: Pixels, pose: Poses | None) -> Any:
        size = _FACE if self.filter is None else self.filter.size
        return self.describer.prepared(picture if pose is None else cut_face(picture, pose, size))


@dataclass(frozen=True)
class ControlFeatures:
    """Features of what the eyes, brows, mouth and head do, in every frame."""

    channels: Channels = CURRENT
    filter: ClassVar[None] = None
    frames_a_clip: ClassVar[int | None] = None

    @property
    def config(self) -> dict[str, Any]:
        return self.channels.config

    def width(self, of_clips: bool) -> int:
        return self.channels.width(of_clips)

    def workers(self, jobs: int | None) -> int | None:
        return jobs

    def load(self) -> None:
        for network in self.channels.networks:
            model_path(network)

    def frame_reader(self) -> FrameReader | None:
        """Return the reader of a model from Limen 0.1. Others take what the survey has read."""
        return ClipReader().read if self.channels == FIRST else None

    def is_whole(self, value: Floats) -> bool:
        return not np.isnan(value).any()

    def of_moments(self, values: Sequence[Floats]) -> Floats:
        return self.channels.of_moments(np.array(values))

    def of_clip(self, values: Sequence[Floats | None], frames: Track) -> Floats:
        unread = np.full(len(self.channels.names), np.nan)
        controls = np.array([unread if value is None else value for value in values])
        return self.channels.of_clip(controls, frames.times, frames.ends - frames.times)


FaceFeatures = PixelFeatures | ControlFeatures


def choose_features(
    features: PathLike, size: int | None, filter: PathLike | None, cache: PathLike | None
) -> FaceFeatures:
    """Return the features that a command's options name."""
    if str(features) != NAME:
        return PixelFeatures(Describer.choose(features, size, filter, cache))
    if size is not None or filter is not None:
        raise InputError("Controls come from the clear face. Leave out --size and --filter.")
    return ControlFeatures()


def restore_features(
    config: dict[str, Any], filter: SavedFilter | None, cache: PathLike | None = None
) -> FaceFeatures:
    """Return the features that a model records."""
    if config.get("name") != NAME:
        return PixelFeatures(Describer(from_config(config), filter).ready(cache))
    for channels in (CURRENT, FIRST):
        if config == channels.config:
            return ControlFeatures(channels)
    raise InputError("The model's controls were read by another Limen. Train it again.")


def unless_unread(value: Any) -> Any:
    """Return None in place of controls of which none could be read."""
    return None if value.ndim == 1 and np.isnan(value).all() else value

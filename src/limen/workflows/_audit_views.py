"""Turning the originals and the delivered files into the views that the matchers take."""

from dataclasses import dataclass, field

import numpy as np

from limen.audit._views import View, view_of_images
from limen.errors import InputError
from limen.filters._labels import Floats
from limen.io._images import Pixels
from limen.io._video import is_video
from limen.workflows import _recogniser
from limen.workflows._evidence import (
    Delivered,
    Reader,
    original_faces,
    original_pictures,
    read_sample,
)
from limen.workflows._sample import Labelled

_SCENE = (48, 48)


@dataclass
class Viewer:
    """Describes versions of a sample's faces, with the scene, file size and recogniser if any."""

    sample: Labelled
    delivered: Delivered
    recogniser: _recogniser.Recogniser | None
    jobs: int | None
    _clear: View | None = None
    _beside: dict[str, Floats] = field(default_factory=dict)

    def read(self, reader: Reader, description: str = "Reading the release") -> Pixels:
        """Read pictures that were readable a moment ago."""
        images, failed = read_sample(self.sample.places, reader, description, self.jobs)
        if failed:
            raise InputError(next(iter(failed.values())))
        return images

    def clear(self, images: Pixels) -> View:
        """Describe the originals. Call this first."""
        material, extras = self.delivered.material, {}
        if self.delivered.shows_scene:
            extras = self._as_scene(original_pictures(material, _SCENE))
            self._beside = self._as_scene(self.delivered.reader(_SCENE, "colour", "picture"))
        files = [self.delivered.key[name][0][1] for name in self.sample.places["image"]]
        sizes = np.log([[(self.delivered.folder / file).stat().st_size] for file in files])
        if not any(map(is_video, files)) and np.ptp(sizes) > 0:
            self._beside["file size"] = sizes
        if self.recogniser is not None:
            faces = self.read(original_faces(material, _recogniser.SIZE, "colour"), "Reading faces")
            extras["recogniser"] = _recogniser.embed(self.recogniser, faces)
        self._clear = view_of_images(images, extras=extras)
        return self._clear

    def filtered(self, images: Pixels, replica: Pixels | None = None) -> View:
        extras = dict(self._beside)
        if self.recogniser is not None:
            extras["recogniser"] = _recogniser.embed(self.recogniser, images)
        return view_of_images(images, clear=self._clear, replica=replica, extras=extras)

    def _as_scene(self, reader: Reader) -> dict[str, Floats]:
        pictures = self.read(reader, "Reading whole pictures")
        return {"whole picture": pictures.reshape(len(pictures), -1).astype(np.float32)}

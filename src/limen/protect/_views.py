"""Turning the originals and the delivered files into the views that the matchers take."""

from dataclasses import dataclass, field, replace

import numpy as np

from limen.arrays import Floats, Mask, Pixels
from limen.audit import ALL_CLIPS, Evidence, Matcher, View, view_of_images
from limen.errors import InputError
from limen.io import is_video
from limen.protect._clips import Series, describe_clips
from limen.protect._evidence import (
    Delivered,
    Reader,
    original_faces,
    original_pictures,
    read_sample,
)
from limen.protect._labelled import Labelled

_SCENE = (48, 48)
_MOVING = (12, 12)
# Compression alone moves a cell of the picture by about this many grey levels.
_FLICKER = 0.5


@dataclass
class Viewer:
    """Describes versions of a sample's faces, and whatever else the delivered files hold."""

    sample: Labelled
    delivered: Delivered
    matchers: list[Matcher]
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
        """Describe the originals. Call this before `filtered`."""
        sources, extras = self.delivered.sources, {}
        if self.delivered.shows_scene:
            extras = self._as_scene(original_pictures(sources, _SCENE))
            self._beside |= self._as_scene(self.delivered.reader(_SCENE, "colour", "picture"))
        sized = {
            size: self.read(original_faces(sources, size, "colour"), "Reading faces")
            for size in {matcher.size for matcher in self.matchers if matcher.size}
        }
        self._clear = view_of_images(images, self.matchers, extras=extras, sized=sized)
        return self._clear

    def filtered(self, images: Pixels, replica: Pixels | None = None) -> View:
        return view_of_images(
            images, self.matchers, clear=self._clear, replica=replica, extras=self._beside
        )

    def complete(self, evidence: Evidence) -> Evidence:
        """Add what only whole files show: the sizes of still pictures, and the motion in clips.

        A release of both kinds is also tested kind by kind, so that neither passes for the other.
        """
        moving = self.sample.places["image"].map(is_video).to_numpy(dtype=bool)
        kinds = {is_video(name) for name in self.delivered.key}
        if len(kinds) == 1:
            return self._with_motion(evidence, moving) if True in kinds else self._sized(evidence)
        stills = replace(self, sample=self.sample.take(np.flatnonzero(~moving)))
        parts = {
            "still pictures": stills._sized(evidence.only(~moving)),
            "clips": self._with_motion(evidence.only(moving), moving),
        }
        return replace(evidence, parts=parts)

    def _sized(self, evidence: Evidence) -> Evidence:
        files = [self.delivered.key[name][0][1] for name in self.sample.places["image"]]
        sizes = np.log([[(self.delivered.folder / file).stat().st_size] for file in files])
        varies = len(np.unique(sizes)) > 1
        return evidence.with_extras({"file size": sizes}, visible=False) if varies else evidence

    def _with_motion(self, evidence: Evidence, rows: Mask) -> Evidence:
        if not rows.any():
            return evidence
        delivered, places = self.delivered, self.sample.places[rows]
        pictures = {
            "motion": (
                original_faces(delivered.sources, _MOVING, "grey"),
                delivered.reader(_MOVING, "grey"),
            )
        }
        if delivered.shows_scene:
            pictures["head motion"] = (
                original_pictures(delivered.sources, _MOVING),
                delivered.reader(_MOVING, "colour", "picture"),
            )
        before = {name: Series(pair[0], _FLICKER) for name, pair in pictures.items()}
        after = {name: Series(pair[1], _FLICKER) for name, pair in pictures.items()}
        clear, shown = (
            {
                name: describe_clips(series, places, evidence.subjects, delivered, self.jobs)
                for name, series in version.items()
            }
            for version in (before, after)
        )
        for index, scope in enumerate(("in a clip", ALL_CLIPS)):
            originals, extras = (
                {f"{name} {scope}": both[index] for name, both in version.items()}
                for version in (clear, shown)
            )
            evidence = evidence.with_extras(extras, originals, visible=index == 0)
        return evidence

    def _as_scene(self, reader: Reader) -> dict[str, Floats]:
        pictures = self.read(reader, "Reading whole pictures")
        return {"whole picture": pictures.reshape(len(pictures), -1).astype(np.float32)}

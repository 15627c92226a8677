"""From photos and videos to rows: finding the face, and reading it at a moment or over a clip."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from limen.arrays import Floats, Pixels
from limen.classify import _controls
from limen.classify._clips import Stretch, read_stretches, windows, with_short_end_joined
from limen.classify._places import Place, is_clip
from limen.classify._rows import Describer, cache_folder, describe_images
from limen.classify._sights import LEAST_SEEN, Read, Sight, remembered, tell_of
from limen.detect import choose_finder
from limen.errors import InputError, MissingExtraError
from limen.faces import NETWORKS, ClipReader, Finder, Poses, controls_at, cut_face
from limen.features import BATCH_SIZE, from_config, to_config
from limen.filters import SavedFilter
from limen.io import PathLike, conform, read_image, to_pixels
from limen.parallel import batched, parallel_map
from limen.weights import model_path

_log = logging.getLogger(__name__)

_FACE = (256, 256)
_FRAMES_A_CLIP = 8
_FACES_A_BATCH = 32
_CUT = " If it is cut to the face already, use --no-find-faces."
_UNCUT = " If it is not cut to the face, add --find-faces."


@dataclass(frozen=True)
class Extractor:
    """Takes faces from `finder`, or whole pictures, to `pixels`; or with none, to their controls.

    `of_clips` says that a row describes the course of a stretch, and not its mean moment. With
    `window_s`, videos are cut into windows, and each has a row whether or not its face is seen.
    `cache` is for controls, since `pixels` has its own.
    """

    pixels: Describer | None
    finder: Finder | None = None
    of_clips: bool = False
    window_s: float | None = None
    cache: Path | None = None

    @classmethod
    def choose(
        cls,
        features: PathLike,
        size: int | None,
        filter: PathLike | None,
        cache: PathLike | None,
        find_faces: bool | None = False,
        finder: str | None = None,
    ) -> "Extractor":
        """Build the steps from a command's options. By default, faces are found as for `filter`."""
        if str(features) != _controls.NAME:
            return cls(Describer.choose(features, size, filter, cache)).finding(find_faces, finder)
        if size is not None or filter is not None:
            raise InputError("Controls come from the clear face. Leave out --size and --filter.")
        return cls(None, cache=cache_folder(cache)).finding(find_faces, finder)

    @classmethod
    def restore(
        cls, config: dict[str, Any], filter: SavedFilter | None, cache: PathLike | None = None
    ) -> "Extractor":
        """Return the steps that a model records, with no finder yet."""
        if config.get("name") != _controls.NAME:
            return cls(Describer(from_config(config), filter).ready(cache))
        if config != _controls.CONFIG:
            raise InputError("The model's controls were read by another Limen. Train it again.")
        return cls(None, cache=cache_folder(cache))

    def finding(self, wanted: bool | None, name: str | None) -> "Extractor":
        """Return these steps with their finder, and with every network fetched."""
        own = None if self.filter is None else self.filter.finder
        if wanted is False and name is not None:
            raise InputError("--finder cannot go with --no-find-faces.")
        if own is not None and name not in (None, own):
            raise InputError(f"The filter takes faces from the {own} finder. Leave out --finder.")
        for network in NETWORKS if self.pixels is None else ():
            model_path(network)
        finds = bool(name or own) if wanted is None else wanted
        if own is not None and not finds:
            _log.warning(
                "The filter was fitted on aligned faces, and here it takes each image whole. "
                "Give it aligned faces too, or add --find-faces."
            )
        return replace(self, finder=choose_finder(name or own) if finds else None)

    @property
    def filter(self) -> SavedFilter | None:
        return None if self.pixels is None else self.pixels.filter

    @property
    def is_plain(self) -> bool:
        """Whether it takes pictures as they are, and never looks for a face."""
        return self.pixels is not None and self.finder is None

    @property
    def config(self) -> dict[str, Any]:
        """What a model records of its features."""
        return _controls.CONFIG if self.pixels is None else to_config(self.pixels.features)

    @property
    def width(self) -> int:
        """The number of features in a row."""
        if self.pixels is None:
            return _controls.WIDTHS[self.of_clips]
        return int(self.pixels.features.transform([]).shape[1]) * (1 + self.of_clips)

    def workers(self, jobs: int | None) -> int | None:
        return jobs if self.pixels is None else self.pixels.workers(jobs)

    def describe(self, folder: PathLike, names: list[str], *, jobs: int | None) -> Read:
        """Return the rows of the named photos, faces or stretches, in any order."""
        if self.pixels is not None and self.finder is None and not any(map(is_clip, names)):
            return Read(**vars(describe_images(self.pixels, folder, names, jobs=jobs)))
        if self.finder is not None and any((Place.parse(name).face or 1) > 1 for name in names):
            order = f"Faces are numbered as the {self.finder.name} finder finds them."
            _log.warning(f"{order} If another made the release, name it with --finder.")
        work = partial(self.describe_batch, Path(folder).resolve())
        parts = list(self.map(work, names, "Extracting features", jobs))
        left_out = {name: cause for part in parts for name, cause in part.left_out.items()}
        if not any(part.names for part in parts):
            raise InputError(f"No image could be read. {next(iter(left_out.values()), '')}")
        sights = [sight for part in parts for sight in part.sights]
        tell_of(sights)
        read = [name for part in parts for name in part.names]
        return Read(read, np.concatenate([part.rows for part in parts]), left_out, sights)

    def map(
        self, work: Callable[[list[str]], Read], names: list[str], doing: str, jobs: int | None
    ) -> Iterator[Read]:
        """Yield `work` of each batch: some photos, or the stretches of one video."""
        photos = [name for name in names if not is_clip(name)]
        clips = sorted(filter(is_clip, names), key=Place.parse)
        batches = list(batched(photos, BATCH_SIZE if self.is_plain else _FACES_A_BATCH))
        batches += [list(same) for _, same in groupby(clips, key=lambda n: Place.parse(n).file)]
        return parallel_map(work, batches, jobs=self.workers(jobs), description=doing)

    def describe_batch(self, folder: Path, names: list[str]) -> Read:
        """Read and describe one batch, in this process."""
        if self.cache is None:
            return self._describe_batch(folder, names)
        how = [self.config, self.finder and self.finder.name, self.of_clips, self.window_s]
        return remembered(self._describe_batch, folder, names, how, self.cache)

    def _describe_batch(self, folder: Path, names: list[str]) -> Read:
        of_video = is_clip(names[0])
        if self.of_clips and not of_video:
            causes = {name: f"{name}: a photo, and this is a model of clips." for name in names}
            return self._read({}, causes)
        if self.pixels is not None and self.finder is None and not of_video:
            return Read(**vars(self.pixels.describe_batch(folder, names)))
        if self.pixels is not None:
            self.pixels.features.fit([])  # So that a network's fault is not put down to a file.
        with threadpool_limits(1):
            return self._video(folder, names) if of_video else self._photos(folder, names)

    def describe_arrays(self, images: Any) -> Floats:
        """Describe photos that are already in memory."""
        if self.of_clips:
            raise InputError("This is a model of clips. Give videos to limen predict.")
        if self.pixels is not None and self.finder is None:
            return self.pixels.describe_arrays(images)
        pictures = (to_pixels(np.asarray(image)) for image in images)
        faces = [self._face(each, None, f"Image {n}")[0] for n, each in enumerate(pictures, 1)]
        return self._moments(faces)

    def _read(self, found: dict[str, tuple[Floats, Sight]], left_out: dict[str, str]) -> Read:
        rows = np.array([row for row, _ in found.values()], np.float32).reshape(-1, self.width)
        return Read(list(found), rows, left_out, [sight for _, sight in found.values()])

    def _photos(self, folder: Path, names: list[str]) -> Read:
        faces, left_out = {}, {}
        for name in names:
            place = Place.parse(name)
            try:
                image = read_image(folder / place.file, mode="native")
                faces[name] = self._face(image, place.face, str(folder / place.file))
            except InputError as error:
                left_out[name] = str(error)
        rows: Any = self._moments([value for value, _ in faces.values()]) if faces else []
        return self._read(
            {n: (row, faces[n][1]) for n, row in zip(faces, rows, strict=True)}, left_out
        )

    def _face(self, image: Pixels, number: int | None, source: str) -> tuple[Any, Sight]:
        """Read the face with this number, or else the largest."""
        pose, count = None, 1
        is_cut = self.filter is not None and image.shape[:2] == self.filter.size
        if self.finder is not None and not (is_cut and self.filter and self.filter.find_faces):
            poses = self.finder.find(
                image if self.finder.colour else conform(image, image.shape[:2])
            )
            if len(poses) < (number or 1):
                which = f"face {number}" if len(poses) else "face"
                raise InputError(f"{source}: no {which} was found.{_CUT * (not len(poses))}")
            pose = poses[number - 1 if number else poses[:, 2].argmax()]
            count = 1 if number else len(poses)
        if (value := self._value(controls_at, image, pose)) is None:
            hint = _UNCUT * (self.finder is None)
            raise InputError(f"{source}: the face could not be read.{hint}")
        return value, Sight(readable=float(self._is_whole(value)), faces=count)

    def _value(self, read: Callable[..., Floats], image: Pixels, pose: Poses | None) -> Any:
        """Return a face's controls, or None if it has none; or else its prepared picture."""
        if self.pixels is None:
            controls = read(image, pose)
            return None if np.isnan(controls).all() else controls
        size = _FACE if self.filter is None else self.filter.size
        return self.pixels.prepared(image if pose is None else cut_face(image, pose, size))

    def _is_whole(self, value: Any) -> bool:
        return value is not None and (self.pixels is not None or not np.isnan(value).any())

    def _moments(self, values: list[Any]) -> Floats:
        if self.pixels is None:
            return _controls.moment_features(np.array(values))
        return np.asarray(self.pixels.features._transform_prepared(np.stack(values)))

    def _video(self, folder: Path, names: list[str]) -> Read:
        places = {Place.parse(name): name for name in names}
        file = next(iter(places)).file
        stretches = read_stretches(
            folder / file,
            places if self.window_s is None else windows(file, self.window_s),
            partial(self._value, ClipReader().read),
            finder=self.finder,
            samples=None if self.pixels is None else _FRAMES_A_CLIP,
        )
        if self.window_s is not None:
            stretches = with_short_end_joined(stretches)
        try:
            found = {places.get(s.place, str(s.place)): self._stretch(s) for s in stretches}
        except MissingExtraError:
            raise
        except InputError as error:
            return self._read({}, dict.fromkeys(names, str(error)))
        unseen = {name for name, (_, sight) in found.items() if sight.seen < LEAST_SEEN}
        if self.window_s is not None and len(unseen) < len(found):
            return self._read(found, {})
        faceless = "no face is seen for most of the time." + _UNCUT * (self.finder is None)
        left_out = {}
        for place, name in places.items():
            lasts = found[name][1].seconds if name in found else 0.0
            if self.window_s is not None or name in unseen:
                left_out[name] = f"{folder / name}: {faceless}"
            elif not lasts or 2 * lasts < place.end_s - place.start_s < math.inf:
                left_out[name] = f"{folder / name}: the video has no frames for most of that time."
        return self._read({n: found[n] for n in names if n not in left_out}, left_out)

    def _stretch(self, stretch: Stretch) -> tuple[Floats, Sight]:
        values, durations = stretch.values, np.array(stretch.durations)
        seen = [value for value in values if value is not None]
        shares = [[value is not None, self._is_whole(value)] for value in values]
        length = min(stretch.reached, stretch.place.end_s) - stretch.place.start_s
        visible, whole = np.average(shares, axis=0, weights=durations).tolist()
        sight = Sight(visible, whole, length)
        if sight.seen < LEAST_SEEN:
            return np.zeros(self.width), sight
        if self.of_clips and self.pixels is None:
            frames = np.array([seen[0] * math.nan if v is None else v for v in values])
            return _controls.course_features(frames, np.array(stretch.times), durations), sight
        moments = self._moments(seen)
        return np.hstack([moments.mean(axis=0), moments.std(axis=0)][: 1 + self.of_clips]), sight

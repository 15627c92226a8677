"""From photos and videos to rows, on many workers."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from limen.arrays import Floats
from limen.classify._face_features import FaceFeatures, PixelFeatures, choose_features
from limen.classify._photos import PhotoRows
from limen.classify._places import Place, is_clip
from limen.classify._rows import Describer, cache_folder, describe_images
from limen.classify._videos import VideoRows
from limen.classify._visibility import Read, tell_of
from limen.detect import choose_finder
from limen.errors import InputError
from limen.faces import Answer, Finder, Surveyor, merged, survey
from limen.features import BATCH_SIZE
from limen.io import PathLike
from limen.parallel import batched, parallel_map

_log = logging.getLogger(__name__)

_FACES_A_BATCH = 32


@dataclass(frozen=True)
class Request:
    """The photos, faces and stretches to describe. `people` and `answers` say whose videos are.

    With `of_clips`, a row has the course of a stretch, and not its mean moment. With `window_s`,
    a video gives a row for each of its windows.
    """

    folder: Path
    names: Sequence[str]
    of_clips: bool = False
    window_s: float | None = None
    people: Mapping[str, str] = field(default_factory=dict)
    answers: Sequence[Answer] = ()


@dataclass(frozen=True)
class Extractor:
    """Takes the faces that `finder` finds, or else whole pictures, to `features`.

    What is found is kept in `cache`.
    """

    features: FaceFeatures
    finder: Finder | None = None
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
    ) -> Self:
        """Build the steps from a command's options."""
        return cls.finding(
            choose_features(features, size, filter, cache), find_faces, finder, cache
        )

    @classmethod
    def finding(
        cls,
        features: FaceFeatures,
        wanted: bool | None,
        name: str | None,
        cache: PathLike | None = None,
    ) -> Self:
        """Add a finder. By default there is one for controls, and if the filter has one."""
        own = None if features.filter is None else features.filter.finder
        if wanted is False and name is not None:
            raise InputError("--finder cannot go with --no-find-faces.")
        if own is not None and name not in (None, own):
            raise InputError(f"The filter takes faces from the {own} finder. Leave out --finder.")
        finds = wanted
        if not isinstance(features, PixelFeatures):
            features.load()
            finds = wanted is not False
        elif wanted is None:
            finds = bool(name or own)
        if own is not None and not finds:
            _log.warning(
                "The filter was fitted on aligned faces, and here it takes each image whole. "
                "Give it aligned faces too, or add --find-faces."
            )
        return cls(features, choose_finder(name or own) if finds else None, cache_folder(cache))

    def describe(self, request: Request, jobs: int | None) -> Read:
        """Return all the rows at once, in any order."""
        if self._plain is not None and not any(map(is_clip, request.names)):
            described = describe_images(self._plain, request.folder, [*request.names], jobs=jobs)
            return Read(**vars(described))
        if self.finder is not None and any((Place.parse(n).face or 1) > 1 for n in request.names):
            order = f"Faces are numbered as the {self.finder.name} finder finds them."
            _log.warning(f"{order} If another made the release, name it with --finder.")
        parts = list(self.parts(request, "Extracting features", jobs))
        left_out = {name: cause for part in parts for name, cause in part.left_out.items()}
        if not any(part.names for part in parts):
            raise InputError(f"No image could be read. {next(iter(left_out.values()), '')}")
        shares = [each for part in parts for each in part.visibility]
        tell_of(shares)
        read = [name for part in parts for name in part.names]
        return Read(read, np.concatenate([part.rows for part in parts]), left_out, shares)

    def parts(
        self,
        request: Request,
        doing: str | None,
        jobs: int | None,
        then: Callable[[Read], Read] | None = None,
    ) -> Iterator[Read]:
        """Yield the rows of some photos or one video at a time, after `then`, on the workers."""
        surveyor = self._surveyor(request.folder.resolve())
        photos = [name for name in request.names if not is_clip(name)]
        if request.of_clips and photos:
            causes = {name: f"{name}: a photo, and this is a model of clips." for name in photos}
            none = partial(Read.of, [], [], self.features.width(True), causes, [])
            tasks: list[Callable[[], Read]] = [none]
        elif self._plain is not None:
            describe = partial(_plain_rows, self._plain, surveyor.folder)
            tasks = [partial(describe, batch) for batch in batched(photos, BATCH_SIZE)]
        else:
            rows = PhotoRows(self.features, surveyor)
            tasks = [partial(rows.of_files, batch) for batch in batched(photos, _FACES_A_BATCH)]
        videos: dict[str, list[str]] = {}
        for name in sorted(filter(is_clip, request.names)):
            videos.setdefault(Place.parse(name).file, []).append(name)
        return parallel_map(
            partial(_run, self.features, then),
            chain(tasks, self._video_tasks(surveyor, request, videos, jobs)),
            jobs=self.features.workers(jobs),
            description=doing,
            total=len(tasks) + len(videos),
        )

    def describe_arrays(self, images: Any) -> Floats:
        """Describe photos that are already in memory."""
        if self._plain is not None:
            return self._plain.describe_arrays(images)
        return PhotoRows(self.features, self._surveyor(Path())).of_arrays(images)

    @property
    def _plain(self) -> Describer | None:
        """The steps for a photo that is taken as it is, with no face looked for."""
        is_plain = isinstance(self.features, PixelFeatures) and self.finder is None
        return self.features.describer if is_plain else None  # type: ignore[union-attr]

    def _surveyor(self, folder: Path) -> Surveyor:
        cache = self.cache and self.cache / "faces"
        if self.features.frame_reader() is None:
            return Surveyor(folder, self.finder, reads=True, cache=cache)
        # A finder's poses depend a little on where it began, and a model's answers must not.
        return Surveyor(folder, self.finder, cache=cache, part_s=math.inf)

    def _video_tasks(
        self,
        surveyor: Surveyor,
        request: Request,
        videos: Mapping[str, list[str]],
        jobs: int | None,
    ) -> Iterator[Callable[[], Read]]:
        rows, spans = VideoRows(self.features, surveyor, request.of_clips), None
        if request.window_s is None:
            spans = {file: merged(Place.parse(n).span for n in videos[file]) for file in videos}
        people, answers = request.people, request.answers
        for video in survey(
            surveyor, list(videos), people=people, answers=answers, spans=spans, jobs=jobs
        ):
            if request.window_s is None:
                yield partial(rows.of_stretches, video, videos[video.image])
            else:
                yield partial(rows.of_windows, video, request.window_s)


def _plain_rows(describer: Describer, folder: Path, names: list[str]) -> Read:
    return Read(**vars(describer.describe_batch(folder, names)))


def _run(
    features: FaceFeatures, then: Callable[[Read], Read] | None, task: Callable[[], Read]
) -> Read:
    features.load()  # So that a network's fault is not put down to a file.
    with threadpool_limits(1):
        read = task()
    return read if then is None else then(read)

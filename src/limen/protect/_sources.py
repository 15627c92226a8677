"""The photos and videos to be protected, and where the faces are in them."""

import hashlib
import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from limen.arrays import Floats, Pixels
from limen.detect import choose_finder
from limen.errors import InputError
from limen.faces import (
    ClipReader,
    Finder,
    controls_at,
    cut_face,
    poses_of_boxes,
    poses_of_eyes,
    steadied,
)
from limen.io import (
    IMAGE_SUFFIXES,
    SOUND_SUFFIXES,
    VIDEO_SUFFIXES,
    Mode,
    PathLike,
    conform,
    find_column,
    is_video,
    list_files,
    numeric_column,
    open_account,
    read_frames,
    read_image,
    read_labels,
    resize,
    write_whole,
)
from limen.parallel import read_ahead

_log = logging.getLogger(__name__)

_BOX = ("x", "y", "w", "h")
_EYES = ("left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y")


@dataclass(frozen=True)
class Layout:
    """Where the faces are in a file whose pictures have `shape`.

    For a photo, `poses` has a row for each face. For a video it has a row for each frame, NaN
    where no face was found, and `times` has each frame's start and then the video's end.
    `poses` is None if faces are not being looked for. `controls`, if read, has the same rows.
    """

    shape: tuple[int, ...]
    poses: Floats | None = None
    times: Floats | None = None
    controls: Floats | None = None

    def windows(self, length_s: float) -> dict[int, tuple[int, int]]:
        """Return the first frame of each of a video's windows, and the one after its last."""
        times = np.asarray(self.times)
        # A last window under a fifth of the length joins the one before it.
        last = max(0, np.ceil(times[-1] / length_s - 1.2))
        windows = np.minimum(np.floor(times[:-1] / length_s + 1e-6), last).astype(int)
        numbers, firsts = np.unique(windows, return_index=True)
        return dict(zip(numbers.tolist(), pairwise([*firsts.tolist(), len(windows)]), strict=True))

    @property
    def blank(self) -> NDArray[np.bool_]:
        """Which frames of a video have no face."""
        count = 0 if self.times is None else len(self.times) - 1
        return np.zeros(count, dtype=bool) if self.poses is None else np.isnan(self.poses[:, 0])


@dataclass(frozen=True)
class Sources:
    """A folder of photos and videos. What is found in each is remembered in `scratch`, if any.

    `given` maps a name to rows of frame and pose, and then takes the finder's place.
    """

    folder: Path
    scratch: Path | None = None
    finder: Finder | None = None
    given: Mapping[str, Floats] | None = None
    reads_controls: bool = False
    elsewhere: Mapping[str, Path] = field(default_factory=dict)

    def path(self, name: str) -> Path:
        """Return where an original is: in `folder`, unless an earlier batch had it `elsewhere`."""
        return self.elsewhere.get(name, self.folder / name)

    def staged(self, stage: Path) -> "Sources":
        return replace(self, scratch=stage.resolve() / ".faces")

    @property
    def find_faces(self) -> bool:
        return self.finder is not None

    @property
    def searches(self) -> bool:
        """Whether the finder runs."""
        return self.find_faces and self.given is None

    def suit_threads(self, names: Sequence[str]) -> bool:
        """Say whether threads will get through these files sooner than processes.

        A finder often holds the GIL, but processes take seconds to start.
        """
        if self.finder is None or not self.searches:
            return True
        return len(names) <= self.finder.photos_for_threads and not any(map(is_video, names))

    def layout(
        self, name: str, image: Pixels | None = None, *, require_face: bool = True
    ) -> Layout:
        """Survey a file; raise if it is damaged or shows no face. `image` saves a second read."""
        scratch = self.scratch
        layout = self._recall(scratch, name, image) if scratch else self._survey(name, image)
        if require_face and layout.poses is not None and np.isnan(layout.poses).all():
            raise InputError(f"{self.path(name)}: no face was found.")
        return layout

    def _recall(self, scratch: Path, name: str, image: Pixels | None) -> Layout:
        digest = hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest()
        memo = scratch / f"{digest}{'-controls' * self.reads_controls}.npz"
        if not memo.exists():
            found, content = self._survey(name, image), io.BytesIO()
            np.savez(content, **{k: v for k, v in vars(found).items() if v is not None})
            write_whole(memo, content.getvalue())
        with np.load(memo) as saved:
            return Layout(**{**saved, "shape": tuple(saved["shape"].tolist())})

    def _survey(self, name: str, image: Pixels | None) -> Layout:
        return self._survey_video(name) if is_video(name) else self._survey_photo(name, image)

    @property
    def _in_colour(self) -> bool:
        return self.reads_controls or (self.finder is not None and self.finder.colour)

    def _for_finder(self, picture: Pixels) -> Pixels:
        in_colour = self.finder is not None and self.finder.colour
        return picture if in_colour or picture.ndim == 2 else conform(picture, picture.shape[:2])

    def _given(self, name: str) -> Floats | None:
        return None if self.given is None else self.given.get(name, np.empty((0, 5)))

    def _survey_photo(self, name: str, image: Pixels | None) -> Layout:
        if image is None or (image.ndim == 3) != self._in_colour:
            image = read_image(self.path(name), mode="colour" if self._in_colour else "grey")
        poses = controls = None
        if (given := self._given(name)) is not None:
            poses = given[:, 1:]
        elif self.finder is not None:
            poses = self.finder.find(self._for_finder(image))
        if self.reads_controls:
            faces = [None] if poses is None else list(poses)
            controls = np.array([controls_at(image, pose) for pose in faces])
        return Layout(image.shape[:2], poses, controls=controls)

    def _survey_video(self, name: str) -> Layout:
        times: list[float] = []
        picture = np.empty(0, np.uint8)

        def frames() -> Iterator[Pixels]:
            nonlocal picture
            for frame in read_frames(self.path(name)):
                times[-1:] = frame.time, frame.time + frame.duration
                if self.searches or self.reads_controls or not picture.size:
                    picture = frame.pixels(colour=self._in_colour)
                yield self._for_finder(picture) if self.searches else picture

        if self.finder is not None and self.searches:
            followed = self.finder.follow_all(frames())
        else:
            rows = () if (given := self._given(name)) is None else given
            by_frame = {int(row[0]): row[1:] for row in rows}
            followed = (by_frame.get(index) for index, _ in enumerate(frames()))
        reader, poses, controls = ClipReader(), [], []
        seen = ((picture, pose) for pose in followed)
        for shown, pose in read_ahead(seen) if self.reads_controls else seen:
            poses.append(np.full(4, np.nan) if pose is None else pose)
            if self.reads_controls:
                controls.append(reader.read(shown, poses[-1] if self.find_faces else None))
        found = steadied(np.array(poses)) if self.searches else np.array(poses)
        return Layout(
            picture.shape[:2],
            found if self.find_faces else None,
            np.array(times),
            np.array(controls) if controls else None,
        )

    def faces(
        self, name: str, frames: Sequence[int], size: tuple[int, int], mode: Mode
    ) -> list[Pixels]:
        """Return the face, or else the whole picture, in the given frames (0 for a photo)."""
        whole = pictures(self.path(name), frames, mode)
        poses = self.layout(name).poses if self.find_faces else None
        return [
            framed(p, None if poses is None else poses[f], size)
            for f, p in zip(frames, whole, strict=True)
        ]


@dataclass(frozen=True)
class FaceSearch:
    """Whether faces are looked for, and by which finder, unless a `table` says where they are."""

    wanted: bool = False
    finder: str | None = None
    table: PathLike | None = None

    def open(self, images: PathLike) -> tuple[Sources, list[str]]:
        """Return the sources at `images`, and their names."""
        folder, names = list_sources(images)
        given = None if self.table is None else read_poses(self.table, names)
        finds = self.wanted or self.finder is not None or given is not None
        finder = choose_finder(self.finder, needed=given is None) if finds else None
        if finder and given is None:
            _log.warning(f"Faces are found by the {finder.name} finder.")
        return Sources(folder, finder=finder, given=given), names


def framed(picture: Pixels, pose: Floats | None, size: tuple[int, int]) -> Pixels:
    """Return what a filter takes: the face at `pose`, or the whole picture."""
    if pose is None:
        return resize(picture, size)
    return cut_face(picture, pose, size)


def pictures(path: Path, frames: Sequence[int], mode: Mode) -> Iterator[Pixels]:
    """Yield a photo once for each of `frames`, or those frames, in rising order, of a video."""
    if not is_video(path.name):
        yield from [read_image(path, mode=mode)] * len(frames)
        return
    wanted = list(frames)[::-1]
    for index, frame in enumerate(read_frames(path)):
        while wanted and wanted[-1] == index:
            wanted.pop()
            yield frame.pixels(colour=mode != "grey")
        if not wanted:
            return
    raise InputError(f"{path}: has fewer frames than the original.")


def list_sources(path: PathLike) -> tuple[Path, list[str]]:
    """Return a folder and the photos and videos in it, or a single file and its folder."""
    source = Path(path)
    if source.is_file():
        open_account(source, "file", [source.resolve().name])
        return source.resolve().parent, [source.resolve().name]
    names = list_files(source, IMAGE_SUFFIXES | VIDEO_SUFFIXES | SOUND_SUFFIXES)
    if not names:
        raise InputError(f"{source}: no images or videos here.")
    return source.resolve(), names


def read_poses(path: PathLike, names: Sequence[str]) -> dict[str, Floats]:
    """Read the user's own boxes or eye positions, a row for each face, as frames and poses."""
    table = read_labels(path, names, within=("frame", *_BOX, *_EYES))
    try:
        columns = [find_column(table, name) for name in _EYES]
    except InputError:
        columns = list(_BOX)
    numbers = np.column_stack([numeric_column(table, column) for column in columns])
    has_video = table["image"].map(is_video).any()
    frames = numeric_column(table, "frame") if has_video else np.zeros(len(table))
    with np.errstate(invalid="ignore"):
        poses = poses_of_boxes(numbers) if columns == list(_BOX) else poses_of_eyes(numbers)
    sound = (poses[:, 2] >= 4) & (np.abs(poses) < 1e5).all(axis=1)
    if columns == list(_BOX):
        sound &= (numbers[:, 2:] > 0).all(axis=1)
    if not sound.all():
        raise InputError(
            f"{path}, line {table.index[sound.argmin()]}: {', '.join(columns)} must all be given, "
            "in pixels, for a face at least 4 pixels wide."
        )
    rows = np.column_stack([np.nan_to_num(frames), poses])
    return {str(name): rows[at] for name, at in table.groupby("image").indices.items()}

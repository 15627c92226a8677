"""Reading the labelled pictures for an audit: the originals, and the files that were delivered."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from limen.arrays import Pixels
from limen.errors import InputError, MissingExtraError
from limen.io import Mode, is_video, resize
from limen.parallel import batched, parallel_map
from limen.protect._labelled import Labelled
from limen.protect._sources import Layout, Sources, framed, pictures

_log = logging.getLogger(__name__)

_FRAMES_PER_ROW = 8
Size = tuple[int, int]
# Reads the given frames of one input file.
Reader = Callable[[str, list[int]], Sequence[Pixels]]


def _attempt(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
    results = []
    for arguments in calls:
        try:
            results.append(function(*arguments))
        except MissingExtraError:
            raise
        except InputError as error:
            results.append(error)
    return results


def for_each_file(
    function: Callable[..., Any],
    calls: list[tuple[Any, ...]],
    description: str,
    jobs: int | None,
    threads: bool = True,
) -> dict[str, Any]:
    """Map each call's first argument, a name, to its result or to the error that it raised."""
    batches = list(batched(calls, max(1, min(128, len(calls) // 32))))
    results = parallel_map(
        partial(_attempt, function), batches, jobs=jobs, description=description, threads=threads
    )
    flat = [result for batch in results for result in batch]
    return {call[0]: result for call, result in zip(calls, flat, strict=True)}


def usual_size(sources: Sources, names: Sequence[str], side: int) -> Size:
    """Return the files' median shape, scaled down so that its longer side is at most `side`."""
    if sources.find_faces:
        return side, side

    def shape(name: str) -> tuple[int, ...]:
        (picture,) = pictures(sources.path(name), [0], "grey")
        return picture.shape

    shapes = _attempt(shape, [(name,) for name in names[:: len(names) // 25 + 1]])
    if not (read := [found for found in shapes if not isinstance(found, InputError)]):
        raise InputError(f"No image could be read. {shapes[0]}")
    median = np.median(read, axis=0)
    height, width = np.maximum(1, np.rint(median * min(1, side / median.max()))).astype(int)
    return int(height), int(width)


def draw_sample(
    labelled: Labelled, sources: Sources, size: Size, mode: Mode, seed: int, jobs: int | None
) -> tuple[Labelled, Pixels, dict[str, str]]:
    """Return the rows to work on, their clear pictures, and the files that could not be used."""
    n_values = size[0] * size[1] * (3 if mode == "colour" else 1)
    sample, unusable = _choose_frames(labelled.at_most(n_values, seed), sources, jobs)
    sample = sample.at_most(n_values, seed)
    reader = original_faces(sources, size, mode)
    clear, unreadable = read_sample(sample.places, reader, "Reading images", jobs)
    return sample.without(list(unreadable)), clear, unusable | unreadable


def _choose_frames(
    labelled: Labelled, sources: Sources, jobs: int | None
) -> tuple[Labelled, dict[str, str]]:
    """Give each row a `frame`: a video's row becomes several, and a photo of several faces none."""
    places = labelled.places
    surveyed = [name for name in places["image"].unique() if sources.find_faces or is_video(name)]
    calls = [(name,) for name in surveyed]
    threads = sources.suit_threads(surveyed)
    layouts = for_each_file(sources.layout, calls, "Finding faces", jobs, threads)
    rows, frames, crowded = [], [], []
    for row, (name, start, end) in enumerate(places[["image", "start_s", "end_s"]].to_numpy()):
        layout, chosen = layouts.get(name), [0]
        if isinstance(layout, InputError):
            continue
        if layout is not None and layout.times is not None:
            inside = _within(layout, start, end)
            if not inside.any() and name not in sources.spans:
                raise InputError(
                    f"{labelled.path}: '{name}' has no frame from {start:g} to {end:g} s. "
                    f"It lasts {layout.times[-1]:.1f} s."
                )
            usable = np.flatnonzero(inside & ~layout.blank)
            chosen = usable[:: len(usable) // _FRAMES_PER_ROW + 1].tolist()
        elif layout is not None and len(layout.poses) > 1:
            crowded.append(name)
            continue
        rows += [row] * len(chosen)
        frames += chosen
    if crowded:
        _log.warning(
            "%d photos, such as %s, show several faces but have one label. They are filtered, "
            "and set aside from training and from the audit.",
            *(len(crowded), crowded[0]),
        )
    failed = {name: str(e) for name, e in layouts.items() if isinstance(e, InputError)}
    if not rows:
        raise InputError(f"No labelled file can be used. {next(iter(failed.values()), '')}")
    taken = labelled.take(rows)
    taken = replace(taken, places=taken.places.assign(frame=frames))
    order = np.lexsort((frames, pd.factorize(taken.places["image"])[0]))
    return taken.take(order), failed


def _within(layout: Layout, start: float, end: float) -> np.ndarray:
    times = np.asarray(layout.times)[:-1] + 1e-5
    return np.asarray(~(times < start) & ~(times >= end))


def read_sample(
    places: pd.DataFrame, reader: Reader, description: str, jobs: int | None
) -> tuple[Pixels, dict[str, str]]:
    """Read each row's picture. Files that fail are left out, and their causes returned."""
    frames = places["frame"].to_numpy()
    rows = places.groupby("image", sort=False).indices
    calls = [(name, frames[rows[name]].tolist()) for name in places["image"].unique()]
    results = for_each_file(reader, calls, description, jobs)
    failed = {name: str(e) for name, e in results.items() if isinstance(e, InputError)}
    if len(failed) == len(results):
        raise InputError(f"No image could be read. {next(iter(failed.values()))}")
    read = [picture for name, found in results.items() if name not in failed for picture in found]
    return np.array(read), failed


def original_faces(sources: Sources, size: Size, mode: Mode) -> Reader:
    return lambda name, frames: sources.faces(name, frames, size, mode)


def original_pictures(sources: Sources, size: Size) -> Reader:
    return lambda name, frames: [
        _boxed(picture, size) for picture in sources.pictures(name, frames, "colour")
    ]


def _boxed(picture: Pixels, size: Size) -> Pixels:
    from limen.faces import letterbox

    return letterbox(picture, size)


@dataclass(frozen=True)
class Delivered:
    """The filtered files in `folder`. `key` maps an original to its (start in seconds, file) pairs.

    `are_crops` says that they show faces alone, and not the originals' whole pictures.
    """

    sources: Sources
    folder: Path
    key: Mapping[str, list[tuple[float, str]]]
    are_crops: bool

    @classmethod
    def of(cls, sources: Sources, folder: Path, key: pd.DataFrame) -> "Delivered":
        starts = key["start_s"].fillna(0) if "start_s" in key else np.zeros(len(key))
        files: dict[str, list[tuple[float, str]]] = {}
        for image, start, released in sorted(
            zip(key["image"], starts, key["released"], strict=True)
        ):
            files.setdefault(image, []).append((start, released))
        return cls(sources, folder, files, "face" in key)

    @property
    def shows_scene(self) -> bool:
        return self.sources.find_faces and not self.are_crops

    def reader(self, size: Size, mode: Mode, part: Literal["face", "picture"] = "face") -> Reader:
        return partial(self._read, size, mode, part)

    def _read(
        self, size: Size, mode: Mode, part: str, name: str, frames: list[int]
    ) -> list[Pixels]:
        layout = self.sources.layout(name) if self.shows_scene or is_video(name) else None
        starts, files = zip(*self.key[name], strict=True)
        firsts = np.zeros(1, dtype=int)
        if layout is not None and layout.times is not None:
            firsts = np.searchsorted(layout.times, np.array(starts) - 1e-5)
        owner = np.searchsorted(firsts, frames, side="right") - 1
        read: list[Pixels] = []
        for window in np.unique(owner):
            own = np.array(frames)[owner == window]
            found = pictures(self.folder / files[window], (own - firsts[window]).tolist(), mode)
            read += [self._part(p, layout, f, size, part) for f, p in zip(own, found, strict=True)]
        return read

    def _part(
        self, picture: Pixels, layout: Layout | None, frame: int, size: Size, part: str
    ) -> Pixels:
        if part == "picture":
            return _boxed(picture, size)
        if not self.shows_scene or layout is None or layout.poses is None:
            return resize(picture, size)
        from limen.faces import letterboxed_poses

        # A filter may defeat the detector, so the face is cut from where the original had it.
        return framed(
            picture, letterboxed_poses(layout.poses[frame], layout.shape, picture.shape), size
        )


def blanked_shares(labelled: Labelled, sources: Sources) -> list[dict[str, Any]]:
    """Return the share of blanked frames for each person and for each class of each label."""
    counts = np.zeros((len(labelled.places), 2))
    for row, (name, start, end) in enumerate(
        labelled.places[["image", "start_s", "end_s"]].to_numpy()
    ):
        if sources.find_faces and is_video(name):
            (layout,) = _attempt(partial(sources.layout, require_face=False), [(name,)])
            if not isinstance(layout, InputError):
                inside = _within(layout, start, end)
                counts[row] = inside.sum(), (inside & layout.blank).sum()
    columns = pd.concat([labelled.person, labelled.keep, labelled.hide], axis=1)
    shares = []
    for column, values in columns.loc[:, ~columns.columns.duplicated()].items():
        if pd.api.types.is_float_dtype(values):
            values = pd.qcut(values, 4, duplicates="drop")
        for value, (frames, blank) in pd.DataFrame(counts).groupby(values).sum().iterrows():
            if frames and value != "":
                shares.append(
                    {
                        "column": column,
                        "value": str(value),
                        "frames": int(frames),
                        "share": blank / frames,
                    }
                )
    return shares

"""Passing photos and videos through a filter, a file for each face or stretch."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from limen.arrays import Floats, Pixels
from limen.errors import InputError, MissingExtraError
from limen.faces import Span, letterbox, letterboxed_poses, overlaps, paste_faces
from limen.filters import SavedFilter
from limen.io import (
    frames_at,
    is_video,
    read_image,
    write_clip,
    write_image,
    write_whole,
)
from limen.parallel import batched, parallel_map
from limen.protect._method import Batch, Delivery, fingerprint, token
from limen.protect._originals import state_of
from limen.protect._presentation import Presentation
from limen.protect._sources import Layout, Sources, framed

CANVAS = (512, 512)
_BLANK = 128
_TABLES = ("key", "left_out", "blanked")


def filter_files(saved: SavedFilter, batch: Batch) -> Delivery:
    """Filter a batch's originals, but for those that a stopped run's journal has as done."""
    sources = batch.sources
    released = {
        str(name): rows[["start_s", "end_s"]].fillna(0).to_numpy().tolist()
        for name, rows in batch.done.groupby("image")
    }
    names = [name for name in batch.names if name not in released or is_video(name)]
    names = [name for name in names if sources.spans.get(name) != []]
    version = token(batch.secret, fingerprint(saved), batch.presentation, len(batch.done))
    journal = batch.work / f"journal-{version}"
    for other in set(batch.work.glob("journal-*/*.json")) - set(journal.glob("*.json")):
        other.unlink()  # Its files are about to be written over.
    done = _read_journal(journal, sources, names)
    waiting = [name for name in names if name not in done]
    photos = [name for name in waiting if not is_video(name)]
    parts = list(batched(photos, 8 if sources.find_faces else 128))
    parts += [[name] for name in waiting if is_video(name)]
    worker = _Worker(
        saved, sources, batch.presentation, batch.secret, batch.work, journal, released
    )
    threads = sources.suit_threads(waiting)
    for made in parallel_map(
        worker, parts, jobs=batch.jobs, description="Filtering", threads=threads
    ):
        done |= made
    in_order = sorted(names, key=is_video)
    key, left_out, blanked = ([r for n in in_order for r in done[n][table]] for table in _TABLES)
    return Delivery(saved, key, left_out, blanked)


def _state(sources: Sources, name: str) -> str:
    """Return a text that changes with an original, and with the faces that are taken from it."""
    given = None if sources.given is None else sources.given.get(name, np.empty(0)).sum()
    return repr(
        (state_of(sources.path(name)), sources.own.get(name), sources.spans.get(name), given)
    )


def _read_journal(journal: Path, sources: Sources, names: Sequence[str]) -> dict[str, Any]:
    states = {name: _state(sources, name) for name in names}
    return {
        name: made
        for entry in journal.glob("*.json")
        for name, made in json.loads(entry.read_text()).items()
        if made["state"] == states.get(name)
    }


def blank_runs(name: str, layout: Layout) -> list[dict[str, Any]]:
    """Return a row for each run of a video's frames that has no face."""
    if (times := layout.times) is None:
        return []
    is_whole = len(layout.runs(np.ones_like(layout.blank))) == 1 and not times[0]
    return [
        {"image": name, "first_frame": first if is_whole else None, "frames": stop - first}
        | {"start_s": round(times[first], 6), "end_s": round(layout.ends[stop - 1], 6)}
        for first, stop in layout.runs(layout.blank)
    ]


@dataclass(frozen=True)
class _Worker:
    """Filters some photos, or one video, and notes that in the journal."""

    saved: SavedFilter
    sources: Sources
    presentation: Presentation
    secret: bytes
    work: Path
    journal: Path
    released: Mapping[str, Sequence[Span]]

    def __call__(self, names: list[str]) -> dict[str, Any]:
        done: dict[str, Any] = {table: [] for table in _TABLES}
        states = {name: _state(self.sources, name) for name in names}
        (self._video if is_video(names[0]) else self._photos)(names, done)
        made: dict[str, Any] = {name: {table: [] for table in _TABLES} for name in names}
        for table, rows in done.items():
            for row in rows:
                made[row["image"]][table].append(row)
        for name, state in states.items():
            made[name]["state"] = state if state == _state(self.sources, name) else "changed"
        entry = self.journal / f"{token(self.secret, names, states)}.json"
        write_whole(entry, json.dumps(made).encode())
        return made

    def _name(self, original: str, part: float) -> str:
        return token(self.secret, "name", original, part)[:20]

    def _photos(self, names: list[str], done: dict[str, Any]) -> None:
        rng = np.random.default_rng(int(token(self.secret, "noise", names[0]), 16))
        crops, owners = [], []
        for name in names:
            try:
                image = read_image(self.sources.path(name), mode=self.saved.mode)
                layout = self.sources.layout(name, image) if self.sources.find_faces else None
            except InputError as error:
                done["left_out"].append({"image": name, "cause": str(error)})
                continue
            poses = [None] if layout is None or layout.poses is None else layout.poses
            crops += [framed(image, pose, self.saved.size) for pose in poses]
            owners.append((name, layout, len(poses)))
        filtered = self.saved.transform(np.array(crops), seed=rng) if crops else np.empty(0, "u1")
        for name, layout, count in owners:
            faces, filtered = filtered[:count], filtered[count:]
            shown, as_crops = list(faces), True
            if layout and layout.poses is not None and self.presentation.background != "none":
                shown, as_crops = [self._in_place(name, faces, layout, layout.poses)], False
            for index, picture in enumerate(shown):
                released = f"{self._name(name, index)}.png"
                write_image(self.work / released, picture, compression=0)
                row: dict[str, Any] = {"image": name, "released": released}
                if layout and layout.poses is not None and as_crops:
                    x, y = np.rint(layout.poses[index, :2]).tolist()
                    row |= {"face": index + 1, "face_x": x, "face_y": y}
                if len(shown) > 1:  # Nothing says which of them is the photo's person.
                    row["person"] = ""
                done["key"].append(row)

    def _in_place(self, name: str, faces: Pixels, layout: Layout, poses: Floats) -> Pixels:
        canvas = np.full((*CANVAS, 3), _BLANK, dtype=np.uint8)
        if self.presentation.background == "kept":
            canvas = letterbox(read_image(self.sources.path(name), mode="colour"), CANVAS)
        return paste_faces(canvas, faces, letterboxed_poses(poses, layout.shape, CANVAS))

    def _video(self, names: list[str], done: dict[str, Any]) -> None:
        (name,) = names
        try:
            layout = self.sources.layout(name)
        except MissingExtraError:
            raise
        except InputError as error:
            done["left_out"].append({"image": name, "cause": str(error)})
            return
        times, state = np.asarray(layout.times), _state(self.sources, name)
        face = 1 if layout.poses is not None and self.presentation.background == "none" else None
        waiting = []
        for window, (first, stop) in layout.windows(self.presentation.window_s).items():
            span = round(float(times[first]), 6), round(float(layout.ends[stop - 1]), 6)
            if not overlaps(span, self.released.get(name, ())):
                released = f"{self._name(name, window)}.mp4"
                place = {"image": name, "face": face, "start_s": span[0], "end_s": span[1]}
                done["key"].append(place | {"released": released})
                entry = self.journal / f"{token(self.secret, released, state)}.json"
                if not entry.exists():
                    waiting.append((released, range(first, stop), entry))
        frames = frames_at(
            self.sources.path(name), (times[n] for _, own, _ in waiting for n in own)
        )
        for released, own, entry in waiting:
            rng = np.random.default_rng(int(token(self.secret, "noise", released), 16))
            with write_clip(self.work / released) as clip:
                for index, frame in zip(own, frames, strict=False):
                    pixels = frame.pixels(colour=self.saved.mode == "colour")
                    shown = self._frame(name, pixels, layout, index, rng)
                    clip.add(shown, frame.time - times[own.start], frame.duration)
            write_whole(entry, b"{}")
        done["blanked"] += blank_runs(name, layout)

    def _frame(
        self, name: str, pixels: Pixels, layout: Layout, index: int, rng: np.random.Generator
    ) -> Pixels:
        pose = None if layout.poses is None else layout.poses[index]
        in_place = self.presentation.background != "none"
        if pose is not None and np.isnan(pose[0]):
            shape = (*CANVAS, 3) if in_place else self.saved.output_shape
            return np.full(shape, _BLANK, dtype=np.uint8)
        faces = self.saved.transform(framed(pixels, pose, self.saved.size)[None], seed=rng)
        if pose is not None and in_place:
            return self._in_place(name, faces, layout, pose[None])
        return np.asarray(faces[0])

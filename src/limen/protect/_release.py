"""Writing a release: filtered files that give nothing away by name, order, time or size."""

import hashlib
import hmac
import json
import os
import secrets
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limen.arrays import Floats, Pixels
from limen.errors import InputError, MissingExtraError
from limen.filters import Audited, Avatar, SavedFilter
from limen.io import (
    is_video,
    pad_clip,
    read_frames,
    read_image,
    write_clip,
    write_image,
    write_table,
    write_whole,
)
from limen.parallel import batched, parallel_map, progress
from limen.protect._avatars import drawing
from limen.protect._avatars.evidence import AvatarEvidence
from limen.protect._seal import Seal
from limen.protect._sources import Layout, Sources, framed

BACKGROUNDS = ("none", "removed", "kept")
# All that a release's folder can hold beside its key. None of it may outlast the files it is about.
RESULTS = (
    *("release", "withheld", "left_out.csv", "blanked.csv", "filter.limen"),
    *("report.html", "report.json", "summary.html", "history.json", drawing.CONTROLS_FILE),
)
CANVAS = (512, 512)
_FILE_TIME = 946_684_800  # The start of 2000: old enough to be plainly false, and valid in ZIP.
_BLANK = 128


@dataclass(frozen=True)
class Presentation:
    """How filtered faces are shown: alone, or in place over a removed or kept background."""

    background: str = "none"
    window_s: float = 10.0

    def check(self, names: Sequence[str], find_faces: bool) -> None:
        if self.background not in BACKGROUNDS:
            raise InputError(f"--background must be one of: {', '.join(BACKGROUNDS)}.")
        if self.background != "none" and not find_faces:
            raise InputError("--background needs --find-faces.")
        if self.background == "kept" and any(map(is_video, names)):
            raise InputError(
                "A video's background cannot be kept: one face is tracked, and any other would "
                "pass unfiltered. --background removed keeps the head's motion."
            )
        if not self.window_s >= 0.1:
            raise InputError(f"--window must be at least 0.1 seconds, not {self.window_s}.")

    def cautions(self, names: Sequence[str]) -> list[str]:
        """Say what this presentation shows that the audit cannot judge."""
        said = []
        if self.background == "kept":
            said.append(
                "The background is kept. Hair, clothes and rooms identify people, and a face that "
                "the detector missed is not filtered. Look at every picture."
            )
        if self.background == "removed" and any(map(is_video, names)):
            said.append("Head motion is kept, and the way that a person moves can identify them.")
        return said

    def unaudited(self, names: Sequence[str], audits: Sequence[Audited]) -> str | None:
        """Name the kind of output that none of `audits` covers. Shorter clips show no more."""
        alike = [each for each in audits if each.background == self.background]
        if self.background == "kept":
            return "these backgrounds"
        if not alike:
            return f"output with --background {self.background}"
        if not all(map(is_video, names)) and not any(each.stills for each in alike):
            return "still pictures"
        longest = max(each.window_s or 0 for each in alike)
        if any(map(is_video, names)) and self.window_s > longest:
            return f"clips longer than {longest:g} s" if longest else "clips"
        return None


@dataclass(frozen=True)
class Delivery:
    """`key` has a row for each file in `folder`, and `blanked` one for each run of blank frames."""

    folder: Path
    key: pd.DataFrame
    blanked: pd.DataFrame
    left_out: dict[str, str]
    avatars: AvatarEvidence | None = None

    def seal(self) -> Seal:
        """Record the files' bytes, before anything tests them."""
        return Seal.of(self.folder, list(self.key["released"]))


def resume_key(folder: Path, names: Sequence[str], *settings: object) -> str:
    """Fingerprint a run, so that work is resumed only for the same files and settings."""
    digest = hashlib.sha256(repr((folder, settings)).encode())
    for name in names:
        path = folder / name
        state = (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None
        digest.update(repr((name, state)).encode())
    return digest.hexdigest()


def deliver(
    saved: SavedFilter,
    sources: Sources,
    names: Sequence[str],
    stage: Path,
    presentation: Presentation,
    jobs: int | None,
    people: Mapping[str, str] | None = None,
) -> Delivery:
    """Filter every file into a scratch folder of `stage`, beside the key and the secret.

    `people` says who each file shows, for avatars to be read against their own resting face.
    """
    arrays = saved.to_data()[1].values()
    version = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]
    work = stage.resolve() / f".work-{version}"
    work.mkdir(exist_ok=True)
    worker, avatars = _Worker(saved, sources, presentation, _secret(stage), work), None
    if isinstance(avatar := saved.transformer, Avatar):
        layouts, left_out = drawing.read_all(sources, names, jobs)
        window_s = presentation.window_s
        files = list(drawing.plan_files(avatar, layouts, people or {}, window_s, worker.name_of))
        drawing.draw_files(files, avatar.size, work, jobs)
        key = [file.key_row(sources.find_faces) for file in files]
        blanked = [run for name, layout in layouts.items() for run in _blank_runs(name, layout)]
        if files:
            avatars = AvatarEvidence(avatar, drawing.controls_table(files))
            write_table(stage / drawing.CONTROLS_FILE, avatars.controls)
    else:
        key, blanked, left_out = worker.filter_all(names, jobs)
    if not key:
        raise InputError(f"Nothing could be released. {next(iter(left_out.values()))}")
    table = pd.DataFrame(key, columns=["image", "released", "face", "start_s", "end_s"])
    table = table.astype({"face": "Int64"}).dropna(axis=1, how="all")
    write_table(stage / "key.csv", table)
    runs = pd.DataFrame(blanked, columns=["image", "first_frame", "frames", "start_s", "end_s"])
    if blanked:
        write_table(stage / "blanked.csv", runs)
    folder = stage / ".delivered"
    shutil.rmtree(folder, ignore_errors=True)
    _assemble(work, sorted(table["released"]), folder)
    return Delivery(folder, table, runs, left_out, avatars)


def publish(delivery: Delivery, seal: Seal | None, *, passed: bool) -> str:
    """Name the delivered folder `release`, or `withheld`, if it is as `seal` found it."""
    if seal is not None:
        seal.check([path.name for path in delivery.folder.iterdir()])
    name = "release" if passed else "withheld"
    for earlier in ("release", "withheld"):  # From a run that was interrupted at its very end.
        shutil.rmtree(delivery.folder.with_name(earlier), ignore_errors=True)
    hide_time(delivery.folder.rename(delivery.folder.with_name(name)))
    return name


def hide_time(path: Path) -> None:
    os.utime(path, (_FILE_TIME, _FILE_TIME))


def _secret(stage: Path) -> bytes:
    file = stage / "secret.txt"
    if not file.exists() or file.stat().st_size != 64:
        file.touch(mode=0o600)
        file.write_text(secrets.token_hex(32))
    return bytes.fromhex(file.read_text())


def _assemble(work: Path, released: list[str], folder: Path) -> None:
    """Create the files afresh in the order of their random names, with all clips of one length."""
    folder.mkdir()
    longest = max(((work / name).stat().st_size for name in released if is_video(name)), default=0)
    for name in progress(released, "Writing the release"):
        shutil.copyfile(work / name, folder / name)
        if is_video(name):
            pad_clip(folder / name, longest + 8)
        hide_time(folder / name)


def _blank_runs(name: str, layout: Layout) -> list[list[Any]]:
    if (times := layout.times) is None:
        return []
    edges = np.flatnonzero(np.diff(layout.blank, prepend=False, append=False)).reshape(-1, 2)
    return [[name, a, b - a, *times[[a, b]].round(6)] for a, b in edges.tolist()]


@dataclass(frozen=True)
class _Worker:
    """Filters a batch of photos, or one video, unless a journal entry says that it is done."""

    saved: SavedFilter
    sources: Sources
    presentation: Presentation
    secret: bytes
    work: Path

    def filter_all(self, names: Sequence[str], jobs: int | None) -> tuple[list, list, dict]:
        """Return the rows of the key and of blanked frames, and what was left out."""
        photos = [name for name in names if not is_video(name)]
        batches = list(batched(photos, 8 if self.sources.find_faces else 128))
        batches += [[name] for name in names if is_video(name)]
        key, blanked, left_out = [], [], {}
        threads = self.sources.suit_threads(names)
        for done in parallel_map(
            self, batches, jobs=jobs, description="Filtering", threads=threads
        ):
            key += done["key"]
            blanked += done["blanked"]
            left_out.update(done["left_out"])
        return key, blanked, left_out

    def name_of(self, original: str, part: int) -> str:
        """Return the random name of one face or window of an original."""
        return self._token("name", original, part)[:20]

    def __call__(self, names: list[str]) -> dict[str, Any]:
        journal = self.work / f"{self._token('journal', names[0])}.json"
        if not journal.exists():
            done: dict[str, Any] = {"key": [], "blanked": [], "left_out": {}}
            rng = np.random.default_rng(int(self._token("noise", names[0]), 16))
            (self._video if is_video(names[0]) else self._photos)(names, rng, done)
            write_whole(journal, json.dumps(done).encode())
        return dict(json.loads(journal.read_text()))

    def _token(self, *parts: object) -> str:
        return hmac.new(self.secret, ascii(parts).encode(), "sha256").hexdigest()[:32]

    def _photos(self, names: list[str], rng: np.random.Generator, done: dict[str, Any]) -> None:
        crops, owners = [], []
        for name in names:
            try:
                image = read_image(self.sources.path(name), mode=self.saved.mode)
                layout = self.sources.layout(name, image) if self.sources.find_faces else None
            except InputError as error:
                done["left_out"][name] = str(error)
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
                released = f"{self.name_of(name, index)}.png"
                write_image(self.work / released, picture, compression=0)
                face = index + 1 if layout and as_crops else None
                done["key"].append([name, released, face, None, None])

    def _in_place(self, name: str, faces: Pixels, layout: Layout, poses: Floats) -> Pixels:
        from limen.faces import letterbox, letterboxed_poses, paste_faces

        canvas = np.full((*CANVAS, 3), _BLANK, dtype=np.uint8)
        if self.presentation.background == "kept":
            canvas = letterbox(read_image(self.sources.path(name), mode="colour"), CANVAS)
        return paste_faces(canvas, faces, letterboxed_poses(poses, layout.shape, CANVAS))

    def _video(self, names: list[str], rng: np.random.Generator, done: dict[str, Any]) -> None:
        (name,) = names
        try:
            layout = self.sources.layout(name)
        except MissingExtraError:
            raise
        except InputError as error:
            done["left_out"][name] = str(error)
            return
        times = np.asarray(layout.times)
        face = 1 if layout.poses is not None and self.presentation.background == "none" else None
        frames = enumerate(read_frames(self.sources.path(name)))
        for window, (first, stop) in layout.windows(self.presentation.window_s).items():
            released = f"{self.name_of(name, window)}.mp4"
            with write_clip(self.work / released) as clip:
                for index, frame in islice(frames, stop - first):
                    pixels = frame.pixels(colour=self.saved.mode == "colour")
                    shown = self._frame(name, pixels, layout, index, rng)
                    clip.add(shown, times[index] - times[first], times[index + 1] - times[index])
            done["key"].append([name, released, face, *times[[first, stop]].round(6)])
        done["blanked"] += _blank_runs(name, layout)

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

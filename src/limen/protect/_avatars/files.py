"""Writing each blend's picture or clip."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from limen.arrays import Floats
from limen.faces import Blend, Code, Course, Stretch, blend_courses, course_of, draw_face, look_of
from limen.io import write_clip, write_image
from limen.parallel import parallel_map
from limen.protect._method import Batch

_FRAMES_FOR_THREADS = 600  # Processes take seconds to start.


def write_blends(
    batch: Batch,
    stretches: Sequence[Stretch],
    code: Code,
    blends: Sequence[Blend],
    k: int,
    size: int,
) -> list[dict[str, Any]]:
    """Write the files into the batch's work, and return a row of the key for each member."""
    key: list[dict[str, Any]] = []
    drawing = hashlib.sha256(code.reconstruction.tobytes()).hexdigest(), size

    def courses() -> Iterator[tuple[Path, Course]]:
        for blend in blends:
            members = [stretches[index] for index in blend.members]
            course, times = blend_courses([course_of(member, code, k) for member in members])
            places = [member.row() for member in members]
            # A name stands for the content too, so a file that a stopped run wrote can be kept.
            content = hashlib.sha256(course.codes.tobytes()).hexdigest()
            name = batch.name_of(sorted(map(ascii, places)), content, drawing)
            name += ".mp4" if course.rate else ".png"
            for place, fit, own in zip(places, blend.fits, times, strict=True):
                row = {"released": name, "fit": round(float(fit), 3)}
                key.append(place | row | {"times": own if course.rate and k > 1 else None})
            yield batch.work / name, course

    n_frames = sum(len(stretches[blend.members[0]].times) for blend in blends)
    written = parallel_map(
        partial(_write, code.reconstruction, size),
        courses(),
        jobs=batch.jobs,
        description="Drawing avatars",
        total=len(blends),
        threads=n_frames < _FRAMES_FOR_THREADS,
    )
    list(written)
    return sorted(key, key=lambda row: (row["image"], row["face"], row.get("start_s", 0)))


def _write(reconstruction: Floats, size: int, file: tuple[Path, Course]) -> None:
    path, course = file
    if path.exists():
        return
    pictures = (draw_face(look_of(row, reconstruction), size) for row in course.codes)
    partial_path = path.with_stem(f"{path.stem}-partial")
    if course.rate:
        with write_clip(partial_path) as clip:
            for picture, start, end in zip(pictures, course.times, course.times[1:], strict=False):
                clip.add(picture, start, end - start)
    else:
        # Without compression, every file has the same length.
        write_image(partial_path, next(pictures), compression=0)
    partial_path.replace(path)

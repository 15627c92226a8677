"""From the sources to avatar files: read every face, find rests, hide, and draw."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from limen.arrays import Floats
from limen.errors import InputError
from limen.faces import CONTROLS, NETWORKS, draw_avatar
from limen.filters import REST_SECONDS, REST_STILLS, Avatar, hiding_of
from limen.io import is_video, write_clip, write_image
from limen.parallel import parallel_map
from limen.protect._evidence import for_each_file
from limen.protect._sources import Layout, Sources
from limen.weights import model_path

CONTROLS_FILE = "controls.csv"


@dataclass(frozen=True)
class Drawn:
    """One released file: its original, and a row of `controls` for each frame.

    A photo has the number of its `face`. A clip has its `first` frame in the recording, and the
    `times` of its frames there, followed by its end.
    """

    image: str
    released: str
    controls: Floats
    rested: bool
    face: int = 1
    first: int = 0
    times: Floats | None = None

    def key_row(self, found: bool) -> dict[str, object]:
        span = [None, None] if self.times is None else self.times[[0, -1]].round(6).tolist()
        row = {"image": self.image, "released": self.released, "face": self.face if found else None}
        return row | {"start_s": span[0], "end_s": span[1]}


def with_controls(sources: Sources) -> Sources:
    """Return sources that read each face's controls as they find it, and get the networks."""
    for network in NETWORKS:
        model_path(network)
    return replace(sources, reads_controls=True)


def read_all(
    sources: Sources, names: Sequence[str], jobs: int | None
) -> tuple[dict[str, Layout], dict[str, str]]:
    """Return the layouts, with their controls, and the cause for each file that has none."""
    calls = [(name,) for name in names]
    found = for_each_file(with_controls(sources).layout, calls, "Reading faces", jobs)
    failed = {name: str(each) for name, each in found.items() if isinstance(each, InputError)}
    return {name: each for name, each in found.items() if name not in failed}, failed


def plan_files(
    avatar: Avatar,
    layouts: Mapping[str, Layout],
    people: Mapping[str, str],
    window_s: float,
    name_of: Callable[[str, int], str],
) -> Iterator[Drawn]:
    """Yield what each file is to be drawn from. `people` says who is shown, where known."""
    zones, none = hiding_of(avatar), np.full(len(CONTROLS), np.nan)
    read = {name: np.asarray(layout.controls) for name, layout in layouts.items()}
    portraits: dict[str, list[str]] = {}
    for name, controls in read.items():
        if people.get(name) and not is_video(name) and len(controls) == 1:
            portraits.setdefault(people[name], []).append(name)
    rests: dict[str, Floats] = {}
    for own in portraits.values() if avatar.rest else ():
        rest = zones.rest(np.vstack([read[name] for name in own]), REST_STILLS)
        rests |= dict.fromkeys(own, rest)
    for name, layout in layouts.items():
        if (times := layout.times) is None:
            rest = rests.get(name, none)
            for index, row in enumerate(zones.hide(read[name], rest)):
                file = f"{name_of(name, index)}.png"
                yield Drawn(name, file, row[None], not np.isnan(rest).all(), face=index + 1)
            continue
        rate = 1 / float(np.median(np.diff(times)))
        rest = zones.rest(read[name], REST_SECONDS * rate) if avatar.rest else none
        sent = zones.hide_clip(read[name], rate, rest)
        for window, (first, stop) in layout.windows(window_s).items():
            file, rested = f"{name_of(name, window)}.mp4", not np.isnan(rest).all()
            yield Drawn(name, file, sent[first:stop], rested, 1, first, times[first : stop + 1])


def draw_files(files: Sequence[Drawn], size: int, folder: Path, jobs: int | None) -> None:
    draw = partial(_draw, size, folder)
    list(parallel_map(draw, files, jobs=jobs, description="Drawing avatars", threads=True))


def _draw(size: int, folder: Path, file: Drawn) -> None:
    if (times := file.times) is None:
        write_image(folder / file.released, draw_avatar(file.controls[0], size), compression=0)
        return
    with write_clip(folder / file.released) as clip:
        for row, start, end in zip(file.controls, times, times[1:], strict=False):
            clip.add(draw_avatar(row, size), start - times[0], end - start)


def controls_table(files: Sequence[Drawn]) -> pd.DataFrame:
    """Return a row for each picture. `frame` counts through the recording, and is 0 for a photo."""
    counts = [len(file.controls) for file in files]
    table = pd.DataFrame(
        {
            "image": np.repeat([file.image for file in files], counts),
            "released": np.repeat([file.released for file in files], counts),
            "frame": np.concatenate([f.first + np.arange(len(f.controls)) for f in files]),
            "rest": np.repeat(["yes" if file.rested else "no" for file in files], counts),
        }
    )
    table[list(CONTROLS)] = np.vstack([file.controls for file in files])
    return table

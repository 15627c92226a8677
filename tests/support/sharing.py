"""A small method whose files are shared, for tests of a project: means of four people."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from limen.audit import Audit, Context, counting_bound
from limen.filters import Blur, SavedFilter
from limen.io import is_video, read_image, resize, write_clip, write_image
from limen.protect import (
    AuditSettings,
    FaceSearch,
    Output,
    Presentation,
    ReleaseRequest,
    Task,
    release,
)
from limen.protect._method import Delivery, Method

FRAMES, RATE = 10, 10


@dataclass(frozen=True)
class Means(Method):
    """Each member of a clip runs through it at their own pace: by a power of the clip's time."""

    name = "means"
    takes_folders = True
    k: int = 4

    def lasting_settings(self):
        return {}

    def deliver(self, batch):
        stretches, left_out = batch.stretches()
        by_person = groupby(sorted(stretches, key=lambda s: s.person), lambda s: s.person)
        queues, key = [list(own) for _, own in by_person], []
        while len(queues := [each for each in queues if each]) >= (
            self.k if key or not batch.is_first else 1
        ):
            members = [queue.pop(0) for queue in queues]
            for group in np.array_split(np.arange(len(members)), max(1, len(members) // self.k)):
                key += _draw([members[index] for index in group], batch)
        left_out += [
            s.row() | {"cause": "too few others", "waiting": True} for q in queues for s in q
        ]
        saved = SavedFilter(Blur(sigma=1).fit(np.zeros((1, 8, 8))), self.name, hide=("person",))
        return Delivery(saved, key, left_out)

    def audit(self, batch, delivery, released):
        bound = max(
            counting_bound(rows["person"].nunique(), rows.groupby("released").size())
            for _, rows in released.key.groupby("batch")
        )
        verdict = "pass" if bound <= 0.2501 else "inconclusive"
        return Audit(verdict, True, {}, {}), Context("Counted.", [], {}, {})

    def fallback(self, delivery, audit):
        n_people = len({row["person"] for row in delivery.key})
        return replace(self, k=self.k + 1) if self.k < n_people else None


def _draw(members, batch):
    rows = [member.row() for member in members]
    name = batch.name_of(sorted((row["image"], row.get("start_s")) for row in rows))
    if not is_video(rows[0]["image"]):
        mean = np.mean(
            [resize(read_image(batch.sources.path(row["image"])), (8, 8)) for row in rows], axis=0
        )
        write_image(batch.work / f"{name}.png", mean.astype(np.uint8), compression=0)
        return [row | {"released": f"{name}.png", "fit": 0.5} for row in rows]
    with write_clip(batch.work / f"{name}.mp4") as clip:
        for frame in range(FRAMES):
            clip.add(np.full((16, 16), frame, np.uint8), frame / RATE, 1 / RATE)
    for power, row in enumerate(rows, start=1):
        pace = np.linspace(0, 1, FRAMES + 1) ** power
        times = row["start_s"] + pace * (row["end_s"] - row["start_s"])
        row |= {"released": f"{name}.mp4", "times": times, "fit": 1 / power}
    return rows


def share(images, out, *, force=False, sample=None, find_faces=False):
    """Run `protect` with that method."""
    task, output = Task.of((), "person", "person"), Output(out, force, 1)
    shown = Presentation(window_s=2)
    return release(
        ReleaseRequest(
            images,
            None,
            task,
            Means(),
            shown,
            FaceSearch(find_faces),
            AuditSettings(),
            output,
            sample,
        )
    )


def add_photos(folder, people, count=2, first=0):
    """Give each person some photos that no one else has."""
    for person in people:
        for take in range(first, first + count):
            rng = np.random.default_rng([*person.encode(), take])
            write_image(folder / person / f"{take}.png", rng.integers(0, 256, (8, 8), np.uint8))
    return folder


def add_recordings(folder, people, seconds):
    for number, person in enumerate(people):
        (folder / person).mkdir(parents=True)
        with write_clip(folder / person / "a.mp4") as clip:
            for frame in range(seconds * 5):
                clip.add(np.full((16, 16), 40 + 9 * number, np.uint8), frame / 5, 1 / 5)
    return folder


def mentions(folder, person):
    """Return the files under `folder` whose name or content names a person."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if person in str(path) or person.encode() in path.read_bytes()]

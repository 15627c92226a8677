"""The images of an audit, as the matchers see them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from limen.filters._contrast import local_contrast, shrink
from limen.filters._labels import Floats, Label
from limen.io._images import Pixels
from limen.stats import bootstrap_weights

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

_COMPONENTS = 128
_RESAMPLES = 400


@dataclass(frozen=True)
class Subjects:
    """Who and what each image shows. `people` and `sources` number the persons and the files."""

    keep: list[Label]
    hide: list[Label]
    people: Rows
    sources: Rows
    identity: str | None = None
    seed: int = 0

    def subset(self, rows: Mask) -> "Subjects":
        keep, hide = (
            [replace(label, values=label.values[rows]) for label in labels]
            for labels in (self.keep, self.hide)
        )
        people = np.unique(self.people[rows], return_inverse=True)[1]
        return replace(self, keep=keep, hide=hide, people=people, sources=self.sources[rows])

    @cached_property
    def weights(self) -> Floats:
        """How often each person is drawn: once in row 0, and then in each bootstrap resample."""
        count = int(self.people.max()) + 1
        drawn = bootstrap_weights(count, resamples=_RESAMPLES, seed=self.seed)
        return np.vstack([np.ones(count), drawn]).astype(np.float32)


@dataclass(frozen=True)
class Space:
    """Leading principal components, whitened down to the level of the noise."""

    mean: Floats
    axes: Floats

    @classmethod
    def of(cls, rows: Floats, *, rounded: bool) -> "Space":
        mean = rows.mean(axis=0)
        _, singular, axes = randomized_svd(
            rows - mean, min(_COMPONENTS, *rows.shape), n_iter=2, random_state=0
        )
        variances = singular**2 / len(rows)
        # The largest variance that rounding to whole grey levels can give a component.
        rounding = (1 + (rows.shape[1] / len(rows)) ** 0.5) ** 2 / 12
        noise = rounding if rounded else 1e-4 * variances[0] + 1e-12
        count = max(1, int(np.sum(variances > 1.5 * noise)))
        return cls(mean, axes[:count].T / np.sqrt(variances[:count] + 4 * noise))

    def project(self, rows: Floats) -> Floats:
        return np.asarray(rows @ self.axes - self.mean @ self.axes)


@dataclass(frozen=True)
class View:
    """One version of every image, in several descriptions such as "pixels" and "edges".

    `unseen` marks the images that the filter was not fitted on. `own` holds each description in
    the version's own space, and `as_clear` in the space of the clear images. `replica` is what
    someone who holds the filter and the originals can compute: the same, without the noise.
    """

    unseen: Mask
    own: dict[str, Floats]
    as_clear: dict[str, Floats] = field(default_factory=dict)
    replica: dict[str, Floats] = field(default_factory=dict)
    spaces: dict[str, Space] = field(default_factory=dict)
    pixels: Pixels | None = None

    def on(self, unseen: Mask) -> "View":
        return replace(self, unseen=unseen)


def _descriptions(images: Pixels, extras: Mapping[str, Floats]) -> Iterator[tuple[str, Floats]]:
    yield "pixels", images.reshape(len(images), -1).astype(np.float32)
    stacks = np.array_split(images.reshape(*images.shape[:3], -1), len(images) // 512 + 1)
    edges = [local_contrast(shrink(stack.astype(np.float32), 32), 4.0) for stack in stacks]
    yield "edges", np.concatenate(edges).reshape(len(images), -1)
    yield from extras.items()


def view_of_images(
    images: Pixels,
    *,
    clear: View | None = None,
    replica: Pixels | None = None,
    extras: Mapping[str, Floats] | None = None,
) -> View:
    """Describe uint8 images. `extras` are further descriptions, such as a recogniser's."""
    view = View(np.ones(len(images), dtype=bool), {}, pixels=images)
    for name, rows in _descriptions(images, extras or {}):
        space = view.spaces[name] = Space.of(rows, rounded=name == "pixels")
        view.own[name] = space.project(rows)
        if clear is not None and name in clear.spaces:
            view.as_clear[name] = clear.spaces[name].project(rows)
        if name == "recogniser":  # A trained embedding has a metric of its own: keep it too.
            view.own["embedding"] = view.as_clear["embedding"] = rows
    if replica is not None:
        for name, rows in _descriptions(replica, {}):
            view.replica[name] = view.spaces[name].project(rows)
    return view


def view_of_codes(codes: Floats, unseen: Mask) -> View:
    """Describe a bottleneck's numbers, which hold all that its pictures do."""
    return View(unseen, {"pixels": Space.of(codes, rounded=False).project(codes)})


def blank_view(subjects: Subjects, unseen: Mask) -> View:
    """Describe images that hold only noise. A matcher that reads them shows a faulty test."""
    noise = np.random.default_rng(subjects.seed).standard_normal((len(unseen), 8))
    return view_of_codes(noise, unseen)

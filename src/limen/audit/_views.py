"""The images of an audit, as the matchers see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from limen.arrays import Floats, Mask, Pixels, Rows
from limen.audit._matchers import MATCHERS, PIXELS, Matcher
from limen.audit._pairing import Pairing
from limen.filters import Label
from limen.stats import bootstrap_weights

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
    def pairing(self) -> Pairing:
        return Pairing.of(self.people, self.sources, self.keep)

    def line_up(self, views: Sequence["View"]) -> int:
        """Return how many people a line-up can have in every one of `views`."""
        return self.pairing.line_up(view.unseen for view in views)

    @cached_property
    def weights(self) -> Floats:
        return resamples(self.people, self.seed)


def resamples(people: Rows, seed: int) -> Floats:
    """Return how often each person is drawn: once in row 0, and then in each bootstrap resample."""
    count = int(people.max()) + 1
    drawn = bootstrap_weights(count, resamples=_RESAMPLES, seed=seed)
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
    `embeddings` are descriptions that have a metric of their own, as they came.
    """

    unseen: Mask
    own: dict[str, Floats]
    as_clear: dict[str, Floats] = field(default_factory=dict)
    replica: dict[str, Floats] = field(default_factory=dict)
    spaces: dict[str, Space] = field(default_factory=dict)
    embeddings: dict[str, Floats] = field(default_factory=dict)
    pixels: Pixels | None = None

    def on(self, unseen: Mask) -> "View":
        return replace(self, unseen=unseen)

    def subset(self, rows: Mask) -> "View":
        own, as_clear, replica, embeddings = (
            {name: values[rows] for name, values in described.items()}
            for described in (self.own, self.as_clear, self.replica, self.embeddings)
        )
        pixels = None if self.pixels is None else self.pixels[rows]
        return View(self.unseen[rows], own, as_clear, replica, self.spaces, embeddings, pixels)

    def joined(self, other: "View") -> "View":
        """Return this view with the descriptions of another as well."""
        return replace(
            self,
            own=self.own | other.own,
            as_clear=self.as_clear | other.as_clear,
            spaces=self.spaces | other.spaces,
        )


def view_of_images(
    images: Pixels,
    matchers: Sequence[Matcher] = MATCHERS,
    *,
    clear: View | None = None,
    replica: Pixels | None = None,
    extras: Mapping[str, Floats] | None = None,
    sized: Mapping[Any, Pixels] | None = None,
) -> View:
    """Describe uint8 images by each matcher, and add `extras`, which are described already.

    `sized` holds the same images at the sizes that matchers ask for, if there are better copies.
    """
    view = View(np.ones(len(images), dtype=bool), {}, pixels=images)
    for matcher in matchers:
        rows = matcher.rows((sized or {}).get(matcher.size, images))
        view = view.joined(view_of_rows({matcher.name: rows}, clear))
        if matcher.has_metric:
            view.embeddings[matcher.name] = rows
        elif replica is not None:
            view.replica[matcher.name] = view.spaces[matcher.name].project(matcher.rows(replica))
    return view.joined(view_of_rows(extras or {}, clear))


def view_of_rows(described: Mapping[str, Floats], clear: View | None = None) -> View:
    """Hold descriptions, (n, d) each, to be joined to a view. `clear` has the originals'."""
    view = View(np.empty(0, dtype=bool), {})
    for name, rows in described.items():
        space = view.spaces[name] = Space.of(rows, rounded=name == PIXELS.name)
        view.own[name] = space.project(rows)
        if clear is not None and name in clear.spaces:
            view.as_clear[name] = clear.spaces[name].project(rows)
    return view


def view_of_codes(codes: Floats, unseen: Mask) -> View:
    """Describe a bottleneck's numbers, which hold all that its pictures do."""
    return View(unseen, {"pixels": Space.of(codes, rounded=False).project(codes)})


def blank_view(subjects: Subjects, unseen: Mask) -> View:
    """Describe images that hold only noise. A matcher that reads them shows a faulty test."""
    noise = np.random.default_rng(subjects.seed).standard_normal((len(unseen), 8))
    return view_of_codes(noise, unseen)

"""The `filter.limen` file: a fitted filter, what it was fitted for, and its audit's verdict."""

import copy
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from limen.arrays import Pixels
from limen.errors import InputError
from limen.filters._avatar import avatar_for_crops
from limen.filters._base import ImageTransformer
from limen.filters._cartoon import Cartoon
from limen.filters._saved import from_data, to_data
from limen.io import PathLike, load_archive, save_archive, to_pixels
from limen.weights import check_hash, hash_of

FORMAT_VERSION = 3


@dataclass(frozen=True)
class Audited:
    """What an audit of a filter's output covered, and how it was asked for.

    `stills` says that it had still pictures. `window_s` is its clips' length, if it had clips.
    """

    rules: int
    stills: bool
    window_s: float | None
    background: str
    person: str | None = None
    categorical: tuple[str, ...] = ()
    tolerance: float | None = None


@dataclass(frozen=True)
class SavedFilter:
    """A fitted filter for uint8 images of `size` (height, width), read in `mode`.

    Attributes
    ----------
    transformer : transformer
        The fitted steps, from image to picture.
    method : str
        The `--method` that made it.
    keep, hide : tuple of str
        The labels that it was made to keep and to hide.
    verdict : {"pass", "leak", "inconclusive"}
        That of its audit. `apply` withholds its output unless this is "pass".
    finder : str or None
        What cut out and aligned its faces. None if it takes whole images.
    audited : tuple
        For each audit, what that covered: stills or clips, their length, and the background. Empty
        for a filter from before this was recorded.
    """

    transformer: ImageTransformer
    method: str
    keep: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    verdict: str = "inconclusive"
    finder: str | None = None
    audited: tuple[Audited, ...] = ()

    @property
    def find_faces(self) -> bool:
        """Whether it takes faces that `finder` has cut out and aligned."""
        return self.finder is not None

    @cached_property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of one filtered picture."""
        return self.transformer._output_shape()

    @property
    def size(self) -> tuple[int, int]:
        return self.transformer.image_shape_[0], self.transformer.image_shape_[1]

    @property
    def mode(self) -> Literal["grey", "colour"]:
        return "colour" if len(self.transformer.image_shape_) == 3 else "grey"

    def without_noise(self) -> "SavedFilter":
        """Return what anyone who holds this filter can compute, lacking the release's secret."""
        return replace(self, transformer=self._coarsening(noise=0.0))

    def _coarsening(self, **settings: Any) -> ImageTransformer:
        if getattr(self.transformer, "coarsen_", None) is None:
            return self.transformer
        changed = copy.copy(self.transformer)
        changed.coarsen_ = copy.copy(changed.coarsen_).set_params(**settings)
        return changed

    def transform(self, images: Pixels, *, seed: int | np.random.Generator | None = None) -> Pixels:
        """Filter a stack of images. `seed` sets the noise, if the filter adds any."""
        transformer = self._coarsening(random_state=np.random.default_rng(seed))
        filtered = np.empty((len(images), *self.output_shape), dtype=np.uint8)
        for start in range(0, len(images), 512):
            batch = slice(start, start + 512)
            filtered[batch] = to_pixels(transformer.transform(images[batch]))
        return filtered

    def to_data(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return JSON and arrays (named `filter-N`), for this file or for one that embeds it."""
        arrays: dict[str, NDArray[Any]] = {}
        meta = {field.name: getattr(self, field.name) for field in fields(self)}
        meta["audited"] = [asdict(each) for each in self.audited]
        meta["finder_sha256"] = hash_of(self.finder)
        meta["networks"] = {name: hash_of(name) for name in self.transformer.networks}
        return {**meta, "transformer": to_data(self.transformer, arrays)}, arrays

    @classmethod
    def from_data(
        cls, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> "SavedFilter":
        """Rebuild what `to_data` returned."""
        return cls(
            from_data(meta["transformer"], arrays),
            meta["method"],
            tuple(meta["keep"]),
            tuple(meta["hide"]),
            meta["verdict"],
            # Format 1 knew of one finder.
            meta["finder"] if "finder" in meta else "cascade" if meta["find_faces"] else None,
            tuple(
                Audited(**{**each, "categorical": tuple(each["categorical"])})
                for each in meta.get("audited", ())
            ),
        )


def save_filter(path: PathLike, saved: SavedFilter) -> None:
    """Write a filter file."""
    meta, arrays = saved.to_data()
    save_archive(path, kind="filter", version=FORMAT_VERSION, meta=meta, arrays=arrays)


def load_filter(path: PathLike) -> SavedFilter:
    """Open a filter that `protect` wrote. The file holds no code, and none is run.

    Parameters
    ----------
    path : path
        A `filter.limen` file.

    Returns
    -------
    SavedFilter

    Examples
    --------
    >>> from limen.io import list_images, read_images
    >>> saved, folder = load_filter("demo/protect/filter.limen"), "demo/faces/images"
    >>> saved.keep, saved.hide, saved.verdict
    (('smile',), ('person',), 'pass')
    >>> images = read_images(folder, list_images(folder)[:3], size=saved.size, mode=saved.mode)
    >>> saved.transform(images.pixels).shape == (3, *saved.output_shape)
    True
    """
    meta, arrays = load_archive(path, kind="filter", version=FORMAT_VERSION)
    try:
        saved = SavedFilter.from_data(meta, arrays)
        if isinstance(cartoon := saved.transformer, Cartoon):  # Its audit was of other pictures.
            avatar, meta["networks"] = avatar_for_crops(size=cartoon.size), {}
            saved = replace(saved, transformer=avatar, verdict="inconclusive", audited=())
        saved.transformer._output_shape()  # Which tries the filter, or checks its settings.
        networks = {saved.finder: meta.get("finder_sha256"), **meta.get("networks", {})}
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path}: a damaged filter ({error!r}).") from error
    for name, recorded in networks.items():
        check_hash(name, recorded, path)
    return saved

"""Releasing the photos that ship with Limen, from their shipped readings and so with no network."""

from dataclasses import dataclass, replace
from pathlib import Path

from limen.arrays import Pixels
from limen.detect import choose_finder
from limen.faces import Survey, sample_reading
from limen.protect._avatars.method import Avatars
from limen.protect._pipeline import ReleaseResult, release
from limen.protect._request import FOLDERS_AS_PEOPLE, ReleaseRequest
from limen.protect._settings import AuditSettings, Output
from limen.protect._sources import FaceSearch, Sources


@dataclass(frozen=True)
class _AlreadyRead(Sources):
    def fetch_networks(self) -> None:
        pass

    def photo(self, name: str, image: Pixels | None = None) -> Survey:
        return sample_reading(name)


@dataclass(frozen=True)
class _SampleAvatars(Avatars):
    def search(self, asked: FaceSearch) -> FaceSearch:
        return asked

    def reading(self, sources: Sources) -> Sources:
        read = replace(super().reading(sources), finder=choose_finder(needed=False))
        return _AlreadyRead(**vars(read))


def release_sample(photos: Path, out: Path, seed: int) -> ReleaseResult:
    """Do what `limen protect photos --out out` does, for a copy of the sample's photos."""
    method, settings = _SampleAvatars(), AuditSettings(seed=seed, networks=False)
    presentation, output = method.presentation("none", None), Output(out, jobs=1)
    task, search = FOLDERS_AS_PEOPLE, FaceSearch()
    return release(
        ReleaseRequest(photos, None, task, method, presentation, search, settings, output)
    )

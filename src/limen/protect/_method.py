"""What the release pipeline asks of a method, and what it hands to one."""

import hashlib
import hmac
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from limen.audit import Audit, Context, Matcher
from limen.faces import Stretch, Surveyed
from limen.filters import SavedFilter
from limen.io import is_video
from limen.protect._evidence import Delivered
from limen.protect._grouping import Grouping
from limen.protect._labelled import Labelled, Task
from limen.protect._presentation import Presentation
from limen.protect._settings import AuditSettings
from limen.protect._sources import FaceSearch, Sources

PLACE = ["image", "face", "start_s", "end_s", "person"]


@dataclass(frozen=True)
class Batch:
    """The work of one run.

    Attributes
    ----------
    sources
        Every original of the project, earlier ones too.
    names
        The originals that may hold something new. `stretches` says what.
    earlier
        The project's other originals.
    people
        Who each original shows, where that is known.
    labelled
        The labels of every original. None if there are none, and then there is no audit.
    grouping
        The subfolders, if they were taken for people.
    saved
        The filter that made the project's earlier files, or that `apply` was given.
    done
        The faces and stretches that earlier runs dealt with for good, in the columns `PLACE`.
    work
        Where to write the files. It outlasts a run that is stopped.
    private
        A folder for what the method fits or caches. It outlasts the run, but no withdrawal.
    sample
        The most stretches to release of each person, earlier ones included.
    """

    sources: Sources
    names: Sequence[str]
    people: Mapping[str, str]
    labelled: Labelled | None
    grouping: Grouping | None
    task: Task
    presentation: Presentation
    settings: AuditSettings
    matchers: list[Matcher]
    saved: SavedFilter | None
    done: pd.DataFrame
    secret: bytes
    work: Path
    private: Path
    jobs: int | None = None
    sample: int | None = None
    earlier: Sequence[str] = ()

    @property
    def is_first(self) -> bool:
        """Whether the project has released nothing yet."""
        return self.done.empty

    @cached_property
    def _done(self) -> dict[Any, pd.DataFrame]:
        """The done rows of each original in which there may be more."""
        images = self.done["image"]
        is_open = images.isin(self.names) | (
            images.map(is_video).astype(bool) & (self.sample is not None)
        )
        return dict(iter(self.done[is_open].groupby("image")))

    def stretches(self) -> tuple[list[Stretch], list[dict[str, Any]]]:
        """Return the new faces and stretches, and the rows of all else in `names`."""
        stretches, left_out, open_names = [], [], set(self.names)
        for found in self.survey(self.with_own_files(self.names)):
            if found.image in open_names:
                cut, unused = found.cut(self.presentation.window_s)
                stretches += [each for each in cut if self._is_new(each)]
                left_out += [each._asdict() for each in unused]
        return stretches, left_out

    def with_own_files(self, names: Sequence[str]) -> list[str]:
        """Add the earlier originals of the people in these, which tell whose a face is."""
        people = {self.people[name] for name in names if name in self.people}
        return [*names, *(name for name in self.earlier if self.people.get(name) in people)]

    def survey(self, names: Sequence[str]) -> Iterator[Surveyed]:
        """Survey originals, or their part in the `sample`."""
        taken = {
            name: [(start, end) for start, end in rows[["start_s", "end_s"]].dropna().to_numpy()]
            for name, rows in self._done.items()
            if self.sample is not None
        }
        window_s = self.presentation.window_s
        return self.sources.survey(
            names, self.people, window_s, sample=self.sample, taken=taken, jobs=self.jobs
        )

    def _is_new(self, stretch: Stretch) -> bool:
        span = (stretch.start_s, stretch.end_s) if is_video(stretch.image) else None
        return self.is_new(stretch.image, stretch.face, span, stretch.person)

    def is_new(
        self, image: str, face: int = 1, span: Sequence[float] | None = None, person: str = ""
    ) -> bool:
        """Tell whether a photo's face, or a video's `span` in seconds, is yet to be dealt with."""
        if (rows := self._done.get(image)) is None:
            return True
        same = rows["face"].fillna(face) == face
        if span is not None and person and person != self.people.get(image):
            same &= rows["person"] == person  # A guest in someone else's recording.
        if span is not None:
            same &= (rows["start_s"] < span[1] - 1e-4) & (rows["end_s"] > span[0] + 1e-4)
        return not same.any()

    def name_of(self, *parts: object) -> str:
        """Return a file's random name, less its suffix, from what it is made of."""
        return token(self.secret, "name", *parts)[:20]


def token(secret: bytes, *parts: object) -> str:
    """Return hexadecimal digits that only the secret's holder can tie to `parts`."""
    return hmac.new(secret, ascii(parts).encode(), "sha256").hexdigest()[:32]


def fingerprint(saved: SavedFilter) -> str:
    """Return a text that is the same for two filters that draw the same pictures."""
    meta, arrays = saved.to_data()
    digest = hashlib.sha256(
        json.dumps([meta["transformer"], saved.finder], sort_keys=True).encode()
    )
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Delivery:
    """What a method made of a batch. Each table is a list of rows, which may lack a column.

    Attributes
    ----------
    saved
        The filter to store.
    key
        A row for each released face or stretch: `PLACE`, and the `released` file in the batch's
        `work`, which several rows may share. Optional: `face_x` and `face_y`; `fit`, how well the
        file shows that face; and `times`, that face's own time in seconds at each of the clip's
        evenly spaced frames and at its end. Without `times`, a clip runs as its original did.
    left_out
        A row for each file, face or stretch that no file shows: `PLACE` and `cause`. Later runs
        try it again, unless it is `final`. `waiting` marks those that only lack others to share a
        file with.
    blanked
        A row for each run of blank frames: `image`, `first_frame`, `frames`, `start_s`, `end_s`.
    notes
        Sentences for the user.
    evidence
        Whatever the method's own `audit` needs.
    """

    saved: SavedFilter
    key: Sequence[Mapping[str, Any]]
    left_out: Sequence[Mapping[str, Any]] = ()
    blanked: Sequence[Mapping[str, Any]] = ()
    notes: Sequence[str] = ()
    evidence: Any = None


@dataclass(frozen=True)
class Released:
    """All that a verdict must cover: the project's earlier files, and the new ones.

    `key` has the columns of a delivery's, all present, and `batch`, a number for each run, which
    is highest for the new rows. `file` is each file's absolute path. `left_out` is the new batch's.
    `labelled` has rows for the key's originals alone.
    """

    sources: Sources
    key: pd.DataFrame
    labelled: Labelled
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)

    def delivered(self) -> Delivered:
        """Return the files for an audit that pairs each with one original."""
        key = self.key.assign(released=self.key["file"]).dropna(axis=1, how="all")
        return Delivered.of(self.sources, self.sources.folder, key)


class Method(ABC):
    """Reads faces, groups them, draws the files, and gives the audit its evidence."""

    name: str
    # Whether it can do with no table, by taking each subfolder for a person.
    takes_folders: ClassVar[bool] = False
    # What its files show and do not, for whoever is about to have them labelled.
    shows: ClassVar[str] = ""

    @property
    def learns(self) -> bool:
        """Whether it is fitted to labels, so that an audit on the same people flatters it."""
        return False

    @abstractmethod
    def lasting_settings(self) -> dict[str, Any]:
        """Return, by option, the settings that all batches of a project must share."""

    def check(self, task: Task) -> None:  # noqa: B027
        """Refuse settings, or a task, that it cannot work with."""

    def presentation(self, background: str, window_s: float | None) -> Presentation:
        """Return how its pictures are shown. None stands for its usual length of clip."""
        return Presentation(background) if window_s is None else Presentation(background, window_s)

    def search(self, asked: FaceSearch) -> FaceSearch:
        """Return how faces are to be found."""
        return asked

    def reading(self, sources: Sources) -> Sources:
        """Return sources that read of each face what it needs."""
        return sources

    @abstractmethod
    def deliver(self, batch: Batch) -> Delivery:
        """Write the files for what is new in a batch."""

    @abstractmethod
    def audit(self, batch: Batch, delivery: Delivery, released: Released) -> tuple[Audit, Context]:
        """Judge everything that is released. The pipeline adds the hashes and what was left out."""

    def fallback(self, delivery: Delivery, audit: Audit) -> "Method | None":
        """Return a stricter method to try on the same batch, after an audit that did not pass."""
        return None

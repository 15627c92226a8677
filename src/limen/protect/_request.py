"""What `protect` or `apply` is asked to release, and how."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from limen.errors import InputError
from limen.filters import SavedFilter, load_filter
from limen.io import PathLike, find_column, is_project, read_table
from limen.protect._labelled import Task
from limen.protect._method import Method
from limen.protect._methods import method_of
from limen.protect._presentation import Presentation
from limen.protect._project import FILTER, Project
from limen.protect._settings import AuditSettings, Output
from limen.protect._sources import FaceSearch

FOLDERS_AS_PEOPLE = Task.of((), "person", "person")


@dataclass(frozen=True)
class ReleaseRequest:
    """`saved` is a filter to use as it is, which may come from another project, its `parent`."""

    images: PathLike
    labels: PathLike | None
    task: Task
    method: Method
    presentation: Presentation
    search: FaceSearch
    settings: AuditSettings
    output: Output
    sample: int | None = None
    saved: SavedFilter | None = None
    parent: Project | None = None

    def __post_init__(self) -> None:
        if self.labels is None and self.saved is None and not self.takes_folders:
            raise InputError("Give --labels. Without a table, Limen can only make avatars.")

    @property
    def is_audited(self) -> bool:
        return self.labels is not None or self.takes_folders

    @property
    def takes_folders(self) -> bool:
        """Whether each subfolder is taken for a person."""
        return self.labels is None and self.method.takes_folders and self.task == FOLDERS_AS_PEOPLE


def request_to_apply(
    filter: PathLike,
    images: PathLike,
    labels: PathLike | None,
    person: str | None,
    search: FaceSearch,
    background: str,
    window: float | None,
    settings: AuditSettings,
    output: Output,
) -> ReleaseRequest:
    """Ask for more files like those that a saved filter made, with faces found as they were."""
    saved, home = load_filter(filter), Path(filter).resolve().parent
    method = method_of(saved)
    if saved.finder and search.finder not in (None, saved.finder):
        raise InputError(
            f"{filter}: fitted and audited on faces that the {saved.finder} finder cut out. "
            f"Use --find-faces alone, or protect again with --finder {search.finder}."
        )
    if saved.find_faces and method.search(search) == FaceSearch():
        raise InputError(f"{filter}: fitted on faces found in photos. Add --find-faces or --faces.")
    if labels is not None and (
        saved.verdict == "leak" or (saved.verdict != "pass" and method.learns)
    ):
        # These may be the people whom it was fitted on, and they would flatter it.
        raise InputError(
            f"This filter's own audit did not pass ({saved.verdict}), and --labels cannot make up "
            "for that. Run limen protect on these files instead."
        )
    if saved.audited:
        settings = replace(settings, tolerance=saved.audited[0].tolerance)
    is_elsewhere = home != Path(output.folder).resolve()
    request = ReleaseRequest(
        images,
        labels,
        _task(saved, labels, person),
        method,
        method.presentation(background, window),
        replace(search, finder=saved.finder or search.finder),
        settings,
        output,
        saved=saved,
        parent=Project(home) if is_elsewhere and _is_projects(filter) else None,
    )
    if not request.is_audited and (person or settings.recogniser):
        raise InputError("--person and --recogniser are for an audit, which needs --labels.")
    return request


def _is_projects(filter: PathLike) -> bool:
    path = Path(filter).resolve()
    return path.name == FILTER and is_project(path.parent)


def _task(saved: SavedFilter, labels: PathLike | None, person: str | None) -> Task:
    """Return the filter's own task, less the kept labels that the table does not have."""
    first = saved.audited[0] if saved.audited else None
    who = person or (first.person if first else None) or person_column(labels, saved.keep)
    hide = [who if who and first and name == first.person else name for name in saved.hide]
    keep, coded = (
        _present(labels, each) for each in (saved.keep, first.categorical if first else ())
    )
    return Task.of(keep, hide, who, coded) if labels else Task((), tuple(hide), who)


def person_column(labels: PathLike | None, keep: tuple[str, ...]) -> str | None:
    """Return "person" if the table has such a column, which then says who is shown."""
    is_kept = "person" in map(str.casefold, keep)
    return "person" if not is_kept and _present(labels, ("person",)) else None


def _present(labels: PathLike | None, names: tuple[str, ...]) -> list[str]:
    found: list[str] = []
    if labels is None or not names:
        return found
    table = read_table(labels, required=["image"])
    for name in names:
        with suppress(InputError):
            find_column(table, name)
            found.append(name)
    return found

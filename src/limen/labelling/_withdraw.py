"""`withdraw`: take a person out of a project, and out of all that was made from it."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from limen.errors import InputError
from limen.io import STAGE, PathLike
from limen.labelling._export import withdraw_from_export
from limen.labelling._sample_folder import (
    PAGE_FILE,
    SAMPLE_FILE,
    is_sample,
    read_sample,
    withdraw_from_sample,
)
from limen.protect import Project, Removal, amending, clear_audit, find_removals, holding_all
from limen.study import STUDY_FILE, withdraw_from_study

_ALWAYS_OUT_OF_REACH = (
    "Copies of the release or the report that were sent, backed up or seen cannot be recalled. "
    "Ask whoever holds one to delete these files. If they learn which files went together, they "
    "know that those share a person.",
    "If a filter was fitted on their pictures, it still reflects them faintly, and so do the "
    "remaining files and the audit's figures.",
    "The originals, tables that limen label map or you wrote, samples not listed above, and "
    "anything trained on them, with its cache, are untouched. Delete the person there.",
)


@dataclass(frozen=True)
class Withdrawal:
    """What a withdrawal deleted, or would.

    Attributes
    ----------
    images, files : tuple of str
        The originals concerned, and the released files that held them.
    remaining : int
        How many released files are left.
    others, lost : int
        How many faces or stretches of other people were in those files, and how many of these had
        no label yet. They are never released again.
    reached : tuple of Path
        The other batches, audits, studies, exports and samples that were cleared.
    not_undone : tuple of str
        What is out of reach.
    """

    images: tuple[str, ...]
    files: tuple[str, ...]
    remaining: int
    others: int
    lost: int
    reached: tuple[Path, ...]
    not_undone: tuple[str, ...]


@dataclass(frozen=True)
class _Place:
    """A folder that a project made, and how to clear it. It must still hold its `marker`."""

    folder: Path
    marker: str
    clear: Callable[[], object]


def withdraw(
    release: PathLike,
    who: str | None = None,
    *,
    labels: PathLike | None = None,
    person: str = "person",
    images: Sequence[str] = (),
    audits: Sequence[PathLike] = (),
    dry_run: bool = False,
) -> Withdrawal:
    """Delete all that came from one person, or from some originals, and keep it out of later runs.

    Every file that holds them goes, and so does each of their photos or recordings, even if it
    shows others too. The reports lose their pictures of faces. If cut short, it can be run again.

    Parameters
    ----------
    release : folder
        The project: what `protect` or `apply` wrote.
    who : str, optional
        The person, as their subfolder or the project's labels name them.
    labels : table, optional
        A table with `image` and `person`, if the project was never told who is who.
    person : column
        Its column that says who is shown.
    images : sequence of name
        Originals to withdraw by name, beside or instead of a person's.
    audits : sequence of folder
        Audits of a copy of the files, which the project knows nothing of, to clear as well.
    dry_run : bool
        Only say what would be deleted.

    Returns
    -------
    Withdrawal
    """
    if (who is None and not images) or (who is not None and not who.strip()):
        raise InputError("Name a person, or name originals with --image.")
    project = Project.open(release, stopped=True)
    folders = [member.folder for member in project.family()]
    with nullcontext() if dry_run else holding_all([*folders, *audits]):
        family = Project(project.folder).family()
        removals, n_nameless = find_removals(family, who, labels, person, images)
        removals = [removal for removal in removals if removal]
        places = [place for removal in removals for place in _places(removal, audits)]
        reachable = [place for place in places if (place.folder / place.marker).exists()]
        for removal in removals:
            removal.check()
        n_files = sum(member.key["released"].nunique() for member in family)
        outcome = _outcome(removals, n_files, project, places, reachable, n_nameless)
        if not dry_run:
            # The projects go last: while they name the person, this can be run again.
            with amending("The withdrawal is not complete: run it again."):
                for place in places:
                    shutil.rmtree(place.folder / STAGE, ignore_errors=True)
                for place in reachable:
                    place.clear()
                for removal in reversed(removals):
                    removal.carry_out()
    return outcome


def _places(removal: Removal, audits: Sequence[PathLike]) -> Iterator[_Place]:
    history, files = removal.project.history(whole=True), removal.event.files
    made = {(event.kind, Path(event.folder)) for event in history if event.folder}
    made |= {("audit", Path(event.audit)) for event in history if event.audit}
    made |= {("audit", Path(folder).resolve()) for folder in audits}
    for kind, folder in sorted(made):
        if kind == "study":
            yield _Place(folder, STUDY_FILE, partial(withdraw_from_study, folder, files))
        elif kind == "export":
            yield _Place(folder, ".", partial(withdraw_from_export, folder, set(files)))
        elif kind == "audit" and not (folder / "key.csv").exists():
            yield _Place(folder, "report.json", partial(clear_audit, folder, removal))
    for folder, names in _samples(removal, {f for kind, f in made if kind == "sample"}).items():
        clear = partial(withdraw_from_sample, folder, images=names, person=removal.who)
        yield _Place(folder, PAGE_FILE, clear)
    for study, names in removal.shown_in_proofs.items():
        yield _Place(Path(study), STUDY_FILE, partial(withdraw_from_study, study, names))


def _samples(removal: Removal, recorded: set[Path]) -> dict[Path, list[str]]:
    """Return each sample with its names for their originals.

    Samples that were drawn straight from the originals are found if they lie beside the project.
    """
    samples = dict.fromkeys(sorted(recorded), sorted(removal.images))
    home, paths = removal.project.folder.resolve(), [Path(each.path) for each in removal.originals]
    for record in (*home.glob(f"*/{SAMPLE_FILE}"), *home.parent.glob(f"*/{SAMPLE_FILE}")):
        with suppress(InputError, OSError):  # Another program's file, or another user's.
            drawn_from = is_sample(record.parent) and read_sample(record.parent).originals
            within = [path for path in paths if drawn_from and path.is_relative_to(drawn_from)]
            if within and drawn_from:
                samples[record.parent] = [
                    each.relative_to(drawn_from).as_posix() for each in within
                ]
    return samples


def _outcome(
    removals: Sequence[Removal],
    n_files: int,
    project: Project,
    places: Sequence[_Place],
    reachable: Sequence[_Place],
    n_nameless: int,
) -> Withdrawal:
    files = sorted(name for removal in removals for name in removal.files)
    batches = [removal.project.folder for removal in removals]
    reached = dict.fromkeys([*batches, *(place.folder for place in reachable)])
    said = []
    if n_nameless:
        said.append(
            f"Nothing says who is in {n_nameless:,} of the originals. If any shows this person, "
            "withdraw it with --image."
        )
    for folder in dict.fromkeys(place.folder for place in places if place.folder not in reached):
        said.append(f"{folder} is no longer there. If it was moved, it may still hold them.")
    said += [line for removal in removals for line in _copies(removal)]
    return Withdrawal(
        images=tuple(sorted({name for removal in removals for name in removal.images})),
        files=tuple(files),
        remaining=n_files - len(files),
        others=sum(len(removal.others) for removal in removals),
        lost=sum(
            int((~removal.others["released"].isin(removal.project.labelled())).sum())
            for removal in removals
        ),
        reached=tuple(folder for folder in reached if folder != project.folder.resolve()),
        not_undone=tuple(dict.fromkeys([*said, *_ALWAYS_OUT_OF_REACH])),
    )


def _copies(removal: Removal) -> Iterator[str]:
    """Name what went to other machines, or is not on record well enough to be cleared."""
    for event in removal.project.history(whole=True):
        if event.kind == "study":
            yield (
                f"A copy of the study {event.folder} on a server still shows them. There, run "
                "limen study withdraw with its folder and the files above."
            )
        elif event.kind == "export":
            yield (
                f"Each Label Studio or CVAT server that imported {event.folder}, made on "
                f"{event.date}, may hold these files. Have them and their tasks deleted there."
            )
        elif event.kind == "proof" and not removal.project.can_grow:
            yield f"The proof {event.folder} may hold their clear face. Delete it."
        elif event.kind == "batch" and event.folder and not Path(event.folder).is_dir():
            yield f"{event.folder} is no longer there. If it was moved, withdraw them there too."

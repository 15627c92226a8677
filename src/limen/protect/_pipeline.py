"""The one way from originals to a release, for `protect` and `apply`, and for every method."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from limen.audit import Audit, next_steps, sentences
from limen.errors import InputError
from limen.io import check_output_folder, is_project, is_video, name_output, read_text
from limen.protect._attempt import Attempt, attempt_batch
from limen.protect._changes import WORK, Changes, finish_changes
from limen.protect._earlier import Earlier
from limen.protect._gate import check_files
from limen.protect._method import fingerprint
from limen.protect._preparing import PreparedBatch, prepare_batch
from limen.protect._project import (
    AUDIT,
    DRAWN,
    FACES,
    KEY,
    WAITS,
    WITHHELD_AUDIT,
    Project,
    holding_all,
)
from limen.protect._publish import RESULTS, publish
from limen.protect._records import HISTORY
from limen.protect._request import ReleaseRequest
from limen.protect._sources import Sources
from limen.protect._who import WHO_PAGE, WHO_TABLE, write_who
from limen.report import plain_data

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReleaseResult:
    """What one run of `protect` or `apply` did to its project.

    Attributes
    ----------
    images : Path
        The folder that the new files went to: `release`, or `withheld`.
    withheld_because : str or None
        None if they may be shared.
    n_files : int
        How many files are new.
    n_waiting : int
        How many faces or stretches wait for others to share a file with.
    n_blanked_frames : int
        How many of the new clips' frames have no face.
    audit : Audit or None
        The verdict and figures, for all of the project's files. None if no audit covers the new.
    sentences, advice : tuple of str
        The same in words, and what to try next.
    commands : tuple of str
        The next steps with files that may be shared.
    report : Path
        The audit's page, if there is an `audit`.
    left_out : mapping of str to str
        Each file, face or stretch that this run did not release, with the cause.
    """

    images: Path
    withheld_because: str | None
    n_files: int
    n_waiting: int
    n_blanked_frames: int
    audit: Audit | None
    sentences: tuple[str, ...]
    advice: tuple[str, ...]
    commands: tuple[str, ...]
    report: Path
    left_out: Mapping[str, str]


def release(request: ReleaseRequest) -> ReleaseResult:
    """Add what is new among the originals to the project, if the verdict on it all allows."""
    method, folder = request.method, Path(request.output.folder)
    sources, names = method.search(request.search).open(request.images)
    request.presentation.check(names, sources.find_faces)
    sources = method.reading(sources)
    settings = _lasting_settings(request, sources, names)
    with _working_in(folder, request), ExitStack() as locks:
        earlier = Earlier.of(Project(folder), settings, force=request.output.force)
        _check_earlier(earlier, request)
        family = earlier.project.family()
        if request.parent is not None:
            family = list(dict.fromkeys([*request.parent.family(), *family]))
            family[0].note("batch", folder)
            if request.is_audited:  # Or two batches at once would each be judged without the other.
                locks.enter_context(family[0].held())
        prepared = prepare_batch(request, earlier, family, sources, names)
        changes = Changes(folder)
        made = _explained(attempt_batch(method, prepared, earlier, changes), prepared, request)
        sources, jobs = prepared.batch.sources, request.output.jobs
        n_unclear = write_who(folder, changes.stage, sources, made.left_out, jobs)
        publish(made, request, settings, prepared, earlier, changes)
        return _result(made, prepared, earlier, Project(folder), n_unclear)


def _lasting_settings(
    request: ReleaseRequest, sources: Sources, names: list[str]
) -> dict[str, Any]:
    """Return, by option, what this run shares with the project's others."""
    settings: dict[str, Any] = {
        "method": request.method.name,
        "finder": sources.finder.name if sources.finder else None,
        "faces": sources.given is not None,
        "background": request.presentation.background,
    }
    if any(map(is_video, names)):
        settings["window"] = request.presentation.window_s
    if request.saved is None:
        settings |= {"keep": sorted(request.task.keep), "hide": sorted(request.task.hide)}
        settings |= request.method.lasting_settings()
    return dict(plain_data(settings))


@contextmanager
def _working_in(folder: Path, request: ReleaseRequest) -> Iterator[None]:
    """Own the project's folder. Whatever stops the run, what it has read and drawn is kept."""
    inputs = [Path(path) for path in (request.images, request.labels, request.search.table) if path]
    check_output_folder(folder, inputs)
    for own in (folder / name for name in (*RESULTS, KEY, WORK)):
        if any(path.resolve().is_relative_to(own.resolve()) for path in inputs):
            raise InputError(f"{own}: this is an input, and would be replaced. Change --out.")
    existed = folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with holding_all([folder]):
            try:
                yield
            finally:
                _tidy(folder)
    except BaseException as error:
        if not existed:
            with suppress(OSError):
                folder.rmdir()
        name_output(error, folder)
        raise


def _tidy(folder: Path) -> None:
    """Leave no trace of a first run that ends before it has read or drawn anything."""
    finish_changes(folder)
    work = chain((folder / FACES).rglob("*.npz"), *map((folder / DRAWN).glob, ("*.png", "*.mp4")))
    if not is_project(folder) and not (folder / HISTORY).exists() and not any(work):
        shutil.rmtree(folder / WORK, ignore_errors=True)


def _check_earlier(earlier: Earlier, request: ReleaseRequest) -> None:
    if not earlier:
        return
    project, saved = earlier.project, earlier.saved()
    if request.output.force:
        _log.warning(
            "Files of %s have left, so nothing is replaced: this run adds.", project.folder
        )
    if request.saved and saved and fingerprint(request.saved) != fingerprint(saved):
        raise InputError(f"{project.folder}: another filter made its files. Choose another --out.")
    check_files(project)


def _explained(made: Attempt, prepared: PreparedBatch, request: ReleaseRequest) -> Attempt:
    """Add to the report what the method cannot know."""
    if made.context is None:
        return made
    cautions = [*made.context.cautions, *request.presentation.cautions(list(made.seal.files))]
    if prepared.missing:
        cautions.append(
            f"Earlier originals that are gone, and so not tested: {len(prepared.missing):,}."
        )
    if count := prepared.relatives.n_untested:
        cautions.append(
            f"Other outputs of this filter that could not be tested with these: {count}."
        )
    context = replace(made.context, cautions=cautions, left_out=_causes(made.left_out))
    return replace(made, context=context)


def _causes(left_out: pd.DataFrame) -> dict[str, str]:
    """Name each row's original, with its face or time if it has one."""
    causes = {}
    for name, face, start, cause in left_out[["image", "face", "start_s", "cause"]].to_numpy():
        place = f", face {face:g}" if face > 1 else ""
        place += "" if pd.isna(start) else f" at {start:g} s"
        causes[f"{name}{place}"] = cause
    return causes


def _result(
    made: Attempt, prepared: PreparedBatch, earlier: Earlier, project: Project, n_unclear: int
) -> ReleaseResult:
    folder, audit, because = project.folder, made.audit, made.objection
    grouping, presentation = prepared.batch.grouping, prepared.batch.presentation
    n_files = len(made.seal.files)
    said = [grouping.sentence()] if grouping else []
    if prepared.n_withdrawn:
        said.append(f"Originals that were withdrawn, and stay out: {prepared.n_withdrawn:,}.")
    if earlier:
        n_earlier = earlier.key["released"].nunique()
        said.append(f"New files: {n_files:,}. The {n_earlier:,} earlier ones are unchanged.")
    said += made.delivery.notes
    if n_unclear:
        said.append(
            f"Faces that are not clearly anyone's, and were left out: {n_unclear:,}. Open "
            f"{folder / WHO_PAGE}, say who they are in {WHO_TABLE}, and run this again."
        )
    if not n_files:
        if (folder / AUDIT).exists():
            audit = TypeAdapter(Audit).validate_json(read_text(folder / AUDIT))
        if project.files.name == "withheld":
            because = "The project's audit did not pass."
    if audit is not None:
        said += sentences(audit)
    if made.context is not None:
        said += made.context.cautions
    else:
        for caution in presentation.cautions(list(made.seal.files)):
            _log.warning(caution)
    is_apart = (folder / WITHHELD_AUDIT).is_dir()
    return ReleaseResult(
        images=folder / ("release" if because is None else "withheld"),
        withheld_because=because,
        n_files=n_files,
        n_waiting=int((made.left_out["next_run"] == WAITS).sum()),
        n_blanked_frames=sum(row["frames"] for row in made.delivery.blanked),
        audit=audit,
        sentences=tuple(said),
        advice=tuple(made.context.advice) if made.context else (),
        commands=() if because else tuple(step["command"] for step in next_steps(folder)),
        report=(folder / WITHHELD_AUDIT if is_apart else folder) / "report.html",
        left_out=_causes(made.left_out),
    )

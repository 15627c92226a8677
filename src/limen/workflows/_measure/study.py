"""Making, rehearsing, serving and exporting a browser study."""

import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from limen.errors import InputError
from limen.io import PathLike, staged_file, staged_folder
from limen.options import STUDY, shares
from limen.study import (
    SQLITE_FILE,
    STUDY_FILE,
    TOKEN_FILE,
    Database,
    DeletedParticipant,
    Links,
    NewStudy,
    PilotFinding,
    Rehearsal,
    choose_collected,
    delete_sessions,
    fill_study,
    gather_sources,
    list_collected,
    load_study,
    open_database,
    read_pilot,
    read_study_id,
    read_study_version,
    rehearse,
    serve,
    staged_study,
    warn_if_cut_short,
    write_trials,
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExportedTrials:
    """A trial table that was written.

    Parameters
    ----------
    path : Path
        The CSV file.
    trials, observers : int
        Its numbers of rows and of people.
    design_version : int
        The version of the design that they answered.
    """

    path: Path
    trials: int
    observers: int
    design_version: int


@shares()
def new_study(
    paradigm: str,
    images: PathLike,
    *,
    out: PathLike,
    labels: PathLike | None = None,
    target: str | None = None,
    clear: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    force: bool = False,
    jobs: int | None = None,
) -> NewStudy:
    """Make a study folder from a folder of images or clips.

    Parameters
    ----------
    paradigm : {"present-absent", "forced-choice", "pairs", "line-up", "label"}
        What participants are asked.
    images : folder
        A folder of images or clips.
    out : folder
        The study's folder.
    labels : table, optional
        A table with a row for each image. Its other columns become conditions.
    target : column, optional
        The column of `labels` that holds the right answers: by default `truth` or `label`, and for
        a line-up first `person`.
    clear : folder, optional
        The unfiltered pictures under the same names, for a line-up's gallery and for controls.
    settings : mapping, optional
        Keys of `study.toml` that replace the paradigm's defaults, such as
        `{"display.duration_ms": 100}`. `questions` and `staircases` are lists of dicts.
    force : bool
        Replace an existing folder, unless its study has answers.

    Returns
    -------
    NewStudy
        Its folder and sizes, and the files that were left out.

    Examples
    --------
    >>> from limen.workflows import new_study
    >>> study = new_study(
    ...     "present-absent",
    ...     "demo/patches/images",
    ...     labels="demo/patches/labels.csv",
    ...     target="truth",
    ...     settings={"staircases": [{"name": "glance", "trials": 30}]},
    ...     out="glance-study",
    ... )
    >>> study.main_trials
    30
    """
    table, files, meaning = gather_sources(paradigm, images, labels, target=target, clear=clear)
    folders = [path for path in (images, labels, clear) if path is not None]
    with staged_study(out, force=force, inputs=folders) as stage:
        return fill_study(stage, out, paradigm, table, files, settings, meaning, jobs)


@shares(STUDY)
def serve_study(
    study: PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    database: str | None = None,
    jobs: int = 1,
    pilot: bool = False,
    on_ready: Callable[[Links], None] = print,
) -> None:
    """Check a study, and serve it until interrupted.

    Parameters
    ----------
    host : address
        The address to listen on.
    port : int from 0 to 65535
        0 picks a free one.
    jobs : int from 1
        Worker processes. Several need PostgreSQL, and a system other than Windows.
    pilot : bool
        Try the durations of the study file's [pilot] section, and keep the answers apart.
    on_ready : callable
        Called with the `Links` once the port accepts connections.
    """
    loaded = load_study(study, pilot=pilot)
    warn_if_cut_short(loaded)
    serve(loaded, host=host, port=port, url=database, workers=jobs, on_ready=on_ready)


@shares(STUDY)
def export_study(
    study: PathLike,
    *,
    out: PathLike,
    database: str | None = None,
    design_version: int | None = None,
    pilot: bool = False,
    anonymous: bool = False,
    force: bool = False,
) -> ExportedTrials:
    """Write the trials of one version of the design. The server may be running meanwhile.

    Parameters
    ----------
    out : table
        The CSV file, with one row an answer.
    design_version : int, optional
        By default the newest that has answers.
    pilot : bool
        Export the pilot's answers instead.
    anonymous : bool
        Leave out the recruiter's ids.

    Returns
    -------
    ExportedTrials
        The file, its size and its version.
    """
    own = [Path(study) / name for name in (STUDY_FILE, "stimuli.csv", SQLITE_FILE, TOKEN_FILE)]
    with _answers_of(study, database) as opened:
        collected = list_collected(opened, pilot=pilot)
        chosen = choose_collected(collected, design_version)
        with staged_file(out, force=force, inputs=own) as stage:
            n_trials, n_observers = write_trials(
                opened, chosen.design_id, stage, anonymous=anonymous
            )
    if design_version is None and (current := read_study_version(study)) != chosen.version:
        _log.warning(
            "%s is at version %s; these are version %d's answers.", study, current, chosen.version
        )
    for other in collected:
        if other != chosen and design_version is None:
            _log.warning(
                "Version %d of the design has %d more trials. Export them with --design-version.",
                *(other.version, other.trials),
            )
    return ExportedTrials(Path(out), n_trials, n_observers, chosen.version)


@shares(STUDY)
def rehearse_study(
    study: PathLike,
    *,
    out: PathLike | None = None,
    observers: int = 10,
    pilot: bool = False,
    precision: float = 0.25,
    seed: int = 0,
    force: bool = False,
) -> Rehearsal:
    """Send simulated observers through a study's real routes; its own database is not touched.

    Parameters
    ----------
    out : folder, optional
        A folder for two reports and `trials.csv`, in which every row is marked simulated.
    observers : int from 1
        How many to simulate.
    pilot : bool
        Rehearse the pilot instead.
    precision : float
        For staircases, the wanted half-width of a threshold's 95% interval, as a share of it.

    Returns
    -------
    Rehearsal
        The participants, time and trials that the real study needs.

    Examples
    --------
    >>> from limen.workflows import new_study, rehearse_study
    >>> short = {"trials.per_block": 10}
    >>> _ = new_study("label", "demo/patches/images", settings=short, out="label-study")
    >>> rehearse_study("label-study", observers=2).trials
    20
    """
    if observers < 1:
        raise InputError("A rehearsal needs at least one observer.")
    if not 0 < precision <= 1:
        raise InputError(f"--precision is a share, such as 0.2 for ±20%, not {precision:g}.")
    loaded = load_study(study, pilot=pilot)
    warn_if_cut_short(loaded)
    with nullcontext() if out is None else staged_folder(out, force=force) as stage:
        return rehearse(loaded, stage, observers=observers, precision=precision, seed=seed)


@shares(STUDY)
def analyse_pilot(study: PathLike, *, database: str | None = None) -> PilotFinding:
    """Find where accuracy leaves its ceiling, from the people who took the newest pilot.

    Returns
    -------
    PilotFinding
        Accuracy by duration, and the duration at which it starts to fall.
    """
    with _answers_of(study, database) as opened:
        if not (collected := list_collected(opened, pilot=True)):
            raise InputError(f"{study}: no pilot answers yet. Run: limen study serve --pilot")
        return read_pilot(opened, collected[-1].design_id)


@shares(STUDY)
def delete_participant(
    study: PathLike, participant: str, *, database: str | None = None
) -> DeletedParticipant:
    """Erase one participant from every version of a study.

    Parameters
    ----------
    participant : str
        An observer id or a recruiter's id. Every session under the same recruiter's id goes too.

    Returns
    -------
    DeletedParticipant
        How much was erased, and whether the erasure is finished.
    """
    with open_database(Path(study), read_study_id(study), database, erase=True) as opened:
        deleted = delete_sessions(opened, participant.strip())
    if not deleted.finished:
        _log.warning(
            "The erasure is not finished: another program is reading the database, so its log "
            "still holds what was deleted. Close that program, and run this again."
        )
    elif not deleted.sessions:
        raise InputError(
            f"{study}: no participant has the id '{participant}'. "
            "Any earlier erasure is now finished."
        )
    return deleted


def _answers_of(study: PathLike, url: str | None) -> AbstractContextManager[Database]:
    return open_database(Path(study), read_study_id(study), url)

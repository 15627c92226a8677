"""Making, rehearsing, serving and exporting a browser study."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.io import PathLike, staged_file, staged_folder, write_table
from limen.options import STUDY, shares
from limen.study import (
    INVITATIONS_FILE,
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
    consent_table,
    delete_sessions,
    fill_study,
    gather_sources,
    invite,
    list_collected,
    load_study,
    open_database,
    payment_table,
    read_pilot,
    read_study_id,
    read_study_version,
    rehearse,
    serve,
    staged_study,
    warn_if_cut_short,
    write_trials,
)
from limen.study import withdraw_from_study as withdraw_from_study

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
    payment : Path or None
        The private table of recruiters' ids, if anyone came with one.
    consent : Path or None
        The texts that people agreed to, if there were several.
    """

    path: Path
    trials: int
    observers: int
    design_version: int
    payment: Path | None
    consent: Path | None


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

    The trials hold no recruiter's id. For `trials.csv`, those go to `trials-payment.csv`.

    Parameters
    ----------
    out : table
        The CSV file, with one row an answer.
    design_version : int, optional
        By default the newest that has answers.
    pilot : bool
        Export the pilot's answers instead.
    anonymous : bool
        Write no file of recruiters' ids.

    Returns
    -------
    ExportedTrials
        The file, its size and its version.
    """
    names = STUDY_FILE, "stimuli.csv", SQLITE_FILE, TOKEN_FILE, INVITATIONS_FILE
    own, path = [Path(study) / name for name in names], Path(out)
    with _answers_of(study, database) as opened, ExitStack() as stack:
        collected = list_collected(opened, pilot=pilot)
        chosen = choose_collected(collected, design_version)
        stage = stack.enter_context(staged_file(out, force=force, inputs=own))
        n_trials, n_observers = write_trials(opened, chosen.design_id, stage)

        def write_beside(suffix: str, table: pd.DataFrame) -> Path:
            target = path.with_name(f"{path.stem}-{suffix}.csv")
            staged = staged_file(target, force=force, inputs=own, private=True)
            write_table(stack.enter_context(staged), table)
            return target

        ids, texts = (
            payment_table(opened, chosen.design_id),
            consent_table(opened, chosen.design_id),
        )
        payment = write_beside("payment", ids) if len(ids) and not anonymous else None
        consent = write_beside("consent", texts) if len(texts) > 1 else None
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
    return ExportedTrials(Path(out), n_trials, n_observers, chosen.version, payment, consent)


def invite_to_study(
    study: PathLike, names: Sequence[str], *, url: str = "http://127.0.0.1:8000/"
) -> dict[str, str]:
    """Give people links of their own, which work in any browser. Nobody else can then start.

    Parameters
    ----------
    study : folder
        The study's folder. Its server may be running.
    names : sequence of str
        What to call each person. Someone who was invited before gets the same link again.
    url : address
        The study's address.

    Returns
    -------
    dict of str to str
        Each person's link.

    Examples
    --------
    >>> from limen.workflows import invite_to_study, new_study
    >>> _ = new_study("label", "demo/patches/images", out="team-study")
    >>> list(invite_to_study("team-study", ["first", "second"]))
    ['first', 'second']
    """
    if not url.lower().startswith(("http://", "https://")):
        raise InputError(f"--url is the study's address, which starts with https://, not '{url}'.")
    if recruiter := load_study(study).settings.recruitment.recruiter:
        raise InputError(f"{study}: its people come through '{recruiter}', and not by invitation.")
    keys = invite(Path(study), names)
    return {name: f"{url.rstrip('/')}/#{key}" for name, key in keys.items()}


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

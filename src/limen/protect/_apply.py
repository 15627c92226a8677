"""`apply`: stream more images and videos through a saved filter."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from limen.audit import Audit, sentences
from limen.errors import InputError
from limen.filters import Avatar, SavedFilter, load_filter, save_filter
from limen.io import PathLike, find_column, read_table, sha256_file, staged_folder
from limen.protect import _release
from limen.protect._avatars.drawing import with_controls
from limen.protect._evidence import Delivered
from limen.protect._examine import audit_delivered
from limen.protect._labelled import Task, read_labelled
from limen.protect._methods import METHODS, Method
from limen.protect._report import write_audit, write_left_out
from limen.protect._run import audited
from limen.protect._settings import AuditSettings, Output
from limen.protect._sources import FaceSearch

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ApplyResult:
    """`images` is the `release` folder, or `withheld` with the cause in `withheld_because`."""

    images: Path
    n_files: int
    n_blanked_frames: int
    withheld_because: str | None
    left_out: Mapping[str, str]
    audit: Audit | None = None
    sentences: tuple[str, ...] = ()


def apply_filter(
    filter: PathLike,
    images: PathLike,
    search: FaceSearch,
    background: str,
    window: float | None,
    output: Output,
    labels: PathLike | None = None,
    person: str | None = None,
    settings: AuditSettings | None = None,
) -> ApplyResult:
    """Filter a folder or one file, finding faces as the filter's own were found.

    With `labels`, the files are audited for what the filter was made to keep and hide.
    """
    saved, out = load_filter(filter), output.folder
    if saved.finder and search.finder not in (None, saved.finder):
        raise InputError(
            f"{filter}: fitted and audited on faces that the {saved.finder} finder cut out. "
            f"Use --find-faces alone, or protect again with --finder {search.finder}."
        )
    if saved.find_faces and not search.wanted and search.table is None and search.finder is None:
        raise InputError(f"{filter}: fitted on faces found in photos. Add --find-faces or --faces.")
    presentation = METHODS.get(saved.method, Method).presentation(background, window)
    sources, names = replace(search, finder=saved.finder or search.finder).open(images)
    if isinstance(saved.transformer, Avatar):
        sources = with_controls(sources)
    presentation.check(names, sources.find_faces)
    settings = settings or AuditSettings()
    if labels is None and (person is not None or settings.recogniser is not None):
        raise InputError("--person and --recogniser are for an audit, which needs --labels.")
    if labels is not None:
        task = _task(saved, labels, person)
        labelled, matchers = read_labelled(labels, names, task), settings.matchers(task)
        if saved.audited:
            settings = replace(settings, tolerance=saved.audited[0].tolerance)
    for caution in presentation.cautions(names):
        _log.warning(caution)
    files = [sha256_file(file) for file in (filter, search.table) if file is not None]
    run = _release.resume_key(sources.folder, names, files, sources.finder, presentation)
    inputs = [path for path in (images, filter, labels) if path is not None]
    with staged_folder(
        out, force=output.force, inputs=inputs, replaces=_release.RESULTS, resume_key=run
    ) as stage:
        for stale in ("filter.limen", "report.html", "report.json"):  # Of an interrupted audit.
            (stage / stale).unlink(missing_ok=True)
        sources = sources.staged(stage)
        people = None if labels is None else labelled.people()
        delivery = _release.deliver(saved, sources, names, stage, presentation, output.jobs, people)
        made = list(delivery.key["image"].unique())
        because, seal, audit = _objection(saved, presentation, made), None, None
        said: tuple[str, ...] = ()
        if labels is not None:
            seal, delivered = delivery.seal(), Delivered.of(sources, delivery.folder, delivery.key)
            labelled = labelled.without(list(delivery.left_out))
            audit, context = audit_delivered(
                labelled, delivered, matchers, settings, output.jobs, delivery.avatars
            )
            because = None if audit.verdict == "pass" else f"Their audit says {audit.verdict}."
            if audit.verdict == "pass":
                record = audited(made, presentation, task, settings.tolerance)
                earlier = saved.audited if saved.verdict == "pass" else ()
                saved = replace(saved, verdict="pass", audited=(*earlier, record))
            else:  # This copy lies beside these files, and must not vouch for them.
                saved = replace(saved, verdict=audit.verdict)
            save_filter(stage / "filter.limen", saved)
            context = replace(
                context,
                design="The filter was fitted earlier, and the audit reads the delivered files.",
                method=saved.method,
                hashes={"filter": sha256_file(stage / "filter.limen"), **seal.hashes},
                cautions=[*context.cautions, *presentation.cautions(names)],
                left_out=delivery.left_out,
            )
            write_audit(stage, audit, context)
            said = (*sentences(audit), *context.cautions)
        write_left_out(stage, delivery.left_out)
        name = _release.publish(delivery, seal, passed=because is None)
    blanked = int(delivery.blanked["frames"].sum())
    return ApplyResult(
        Path(out) / name, len(delivery.key), blanked, because, delivery.left_out, audit, said
    )


def _objection(
    saved: SavedFilter, presentation: _release.Presentation, names: list[str]
) -> str | None:
    """Say why the filter's own audit does not speak for this output."""
    if saved.verdict != "pass":
        return f"The filter's audit did not pass ({saved.verdict}). See its report for advice."
    if not saved.audited:
        return "This filter passed under older rules, and counts as not audited. Add --labels."
    if kind := presentation.unaudited(names, saved.audited):
        return f"No audit of this filter has covered {kind}. Add --labels to audit them."
    return None


def _task(saved: SavedFilter, labels: PathLike, person: str | None) -> Task:
    """Return the filter's own task, less the kept labels that the table does not have."""
    fitted = METHODS[saved.method].learns if saved.method in METHODS else True
    if saved.verdict == "leak" or (saved.verdict != "pass" and fitted):
        # These may be the people whom it was fitted on, and they would flatter it.
        raise InputError(
            f"This filter's own audit did not pass ({saved.verdict}), and --labels cannot make up "
            "for that. Run limen protect on these files instead."
        )
    table, first = read_table(labels), saved.audited[0] if saved.audited else None

    def present(names: tuple[str, ...]) -> list[str]:
        found = []
        for name in names:
            with suppress(InputError):
                find_column(table, name)
                found.append(name)
        return found

    who = person or (first.person if first else None)
    hide = [who if who and first and name == first.person else name for name in saved.hide]
    return Task.of(present(saved.keep), hide, who, present(first.categorical if first else ()))

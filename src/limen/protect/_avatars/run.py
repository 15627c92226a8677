"""`protect` with avatars, which need no fitting and no labels but who is shown."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from limen.audit import sentences
from limen.filters import SavedFilter, save_filter
from limen.io import PathLike, sha256_file, staged_folder, write_table
from limen.protect import _explanation, _release, _report
from limen.protect._avatars.drawing import with_controls
from limen.protect._avatars.grouping import PEOPLE_FILE, Grouping
from limen.protect._evidence import Delivered
from limen.protect._examine import audit_delivered
from limen.protect._labelled import Task, read_labelled
from limen.protect._report import AuditResult
from limen.protect._run import Recipe, audited
from limen.protect._settings import AuditSettings, Output
from limen.protect._sources import FaceSearch

_CROP = (192, 192, 3)
_DESIGN = "The avatar is fixed and learns nothing from these people. The audit reads its files."


def protect_avatars(
    images: PathLike,
    labels: PathLike | None,
    task: Task,
    recipe: Recipe,
    search: FaceSearch,
    settings: AuditSettings,
    output: Output,
) -> AuditResult:
    """Draw an avatar of every face, and audit the files. Without `labels`, folders are people."""
    method, presentation, out = recipe.method, recipe.presentation, output.folder
    avatar = method.reader(recipe.size or 256, settings.seed).fit(np.zeros((1, *_CROP), np.uint8))
    if search.wanted or search.table is not None:
        search = replace(search, finder=search.finder or "yunet")
    sources, names = search.open(images)
    presentation.check(names, sources.find_faces)
    grouping = Grouping.of(names) if labels is None else None
    labelled = read_labelled(labels, names, task) if labels else Grouping.of(names).labelled(images)
    sources = with_controls(sources)
    matchers, finder = settings.matchers(task), sources.finder.name if sources.finder else None
    saved = SavedFilter(avatar, method.name, task.keep, task.hide, finder=finder)
    tables = [path for path in (labels, search.table) if path is not None]
    run = _release.resume_key(sources.folder, names, list(map(sha256_file, tables)), finder)

    with staged_folder(
        out, force=output.force, inputs=[images, *tables], replaces=_release.RESULTS, resume_key=run
    ) as stage:
        sources = sources.staged(stage)
        (stage / PEOPLE_FILE).unlink(missing_ok=True)
        if grouping is not None:
            write_table(stage / PEOPLE_FILE, grouping.table)
        delivery = _release.deliver(
            saved, sources, names, stage, presentation, output.jobs, labelled.people()
        )
        seal, delivered = delivery.seal(), Delivered.of(sources, delivery.folder, delivery.key)
        labelled = labelled.without(list(delivery.left_out))
        audit, context = audit_delivered(
            labelled, delivered, matchers, settings, output.jobs, delivery.avatars, grouping
        )
        record = audited(list(delivered.key), presentation, task, settings.tolerance)
        saved = replace(saved, verdict=audit.verdict, audited=(record,))
        save_filter(stage / "filter.limen", saved)
        context = replace(
            context,
            design=_DESIGN,
            method=str(method),
            hashes={"filter": sha256_file(stage / "filter.limen"), **seal.hashes},
            advice=_explanation.advice(audit, method, found_faces=sources.find_faces),
            left_out={**context.left_out, **delivery.left_out},
        )
        _report.write_audit(stage, audit, context)
        name = _release.publish(delivery, seal, passed=audit.verdict == "pass")
    said = (*([grouping.sentence()] if grouping else []), *sentences(audit), *context.cautions)
    report, files = Path(out) / "report.html", Path(out) / name
    return AuditResult(audit, said, tuple(context.advice), report, files, context.left_out)

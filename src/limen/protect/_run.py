"""`protect`: learn a filter, release the images, audit the release."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from limen.arrays import Pixels
from limen.audit import (
    RULES,
    Context,
    Evidence,
    Subjects,
    View,
    run_audit,
    sentences,
)
from limen.errors import InputError
from limen.filters import Audited, SavedFilter, save_filter
from limen.io import Mode, PathLike, conform, is_video, sha256_file, staged_folder
from limen.protect import _evidence, _explanation, _release, _report
from limen.protect._fitting import Fit, Fitted, fit_filter
from limen.protect._labelled import Task, read_labelled
from limen.protect._methods import Method
from limen.protect._report import AuditResult
from limen.protect._settings import AuditSettings, Output
from limen.protect._sources import FaceSearch
from limen.protect._views import Viewer


@dataclass(frozen=True)
class Recipe:
    """What the released pictures are to be like."""

    method: Method
    size: int | None = None
    colour: bool = False
    presentation: _release.Presentation = field(default_factory=_release.Presentation)


def protect_folder(
    images: PathLike,
    labels: PathLike,
    task: Task,
    recipe: Recipe,
    search: FaceSearch,
    settings: AuditSettings,
    output: Output,
) -> AuditResult:
    """Fit a filter, filter every image and video, and audit the files."""
    method, presentation = recipe.method, recipe.presentation
    out, jobs, seed, tolerance = output.folder, output.jobs, settings.seed, settings.tolerance
    if method.needs_keep and not task.keep:
        raise InputError(
            f"The {method.name} method needs --keep: the label that must stay readable."
        )
    side = method.input_side(recipe.size, colour=recipe.colour)
    mode: Mode = "colour" if recipe.colour else "grey"
    sources, names = search.open(images)
    labelled = read_labelled(labels, names, task)
    presentation.check(names, sources.find_faces)
    matchers = settings.matchers(task)
    tables = [sha256_file(table) for table in (labels, search.table) if table is not None]
    finder = sources.finder.name if sources.finder else None
    run = _release.resume_key(sources.folder, names, tables, task, recipe, finder, seed)

    with staged_folder(
        out, force=output.force, inputs=[images, labels], replaces=_release.RESULTS, resume_key=run
    ) as stage:
        sources = sources.staged(stage)
        shape = _evidence.usual_size(sources, list(labelled.places["image"]), side)
        sample, clear, _ = _evidence.draw_sample(labelled, sources, shape, mode, seed, jobs)
        subjects = sample.subjects(seed)
        fit = fit_filter(clear, subjects, method, tolerance)
        saved = SavedFilter(fit.final.transformer, method.name, task.keep, task.hide, finder=finder)
        delivery = _release.deliver(saved, sources, names, stage, presentation, jobs)
        seal = delivery.seal()

        delivered = _evidence.Delivered.of(sources, delivery.folder, delivery.key)
        viewer = Viewer(sample, delivered, matchers, jobs)
        released = viewer.read(delivered.reader(shape, mode))
        evidence = viewer.complete(_gather(fit, saved, viewer, subjects, clear, released))
        audit = run_audit(evidence, tolerance)
        record = audited(list(delivered.key), presentation, task, tolerance)
        save_filter(
            stage / "filter.limen", replace(saved, verdict=audit.verdict, audited=(record,))
        )
        context = Context(
            design=fit.design,
            examples=_report.examples(clear if settings.originals else None, released, subjects),
            baselines=_report.baselines(clear, evidence),
            hashes={"filter": sha256_file(stage / "filter.limen"), **seal.hashes},
            method=str(fit.method),
            filter_pictures=_explanation.filter_pictures(saved.transformer),
            curves=fit.curves,
            rung=fit.candidate,
            advice=_explanation.advice(audit, fit.method, found_faces=sources.find_faces),
            cautions=_explanation.redraw_cautions(fit.method, subjects)
            + _explanation.same_photo_cautions(audit)
            + presentation.cautions(names),
            left_out=delivery.left_out,
            blanked=_evidence.blanked_shares(labelled, sources),
            data=sources.folder.name,
            out=out,
        )
        _report.write_audit(stage, audit, context)
        name = _release.publish(delivery, seal, passed=audit.verdict == "pass")
    return AuditResult(
        audit,
        (*sentences(audit), *context.cautions),
        tuple(context.advice),
        Path(out) / "report.html",
        Path(out) / name,
        delivery.left_out,
    )


def audited(
    names: list[str], presentation: _release.Presentation, task: Task, tolerance: float | None
) -> Audited:
    """Record, for a filter's file, what kind of output these originals gave its audit."""
    window = presentation.window_s if any(map(is_video, names)) else None
    stills, background = not all(map(is_video, names)), presentation.background
    return Audited(RULES, stills, window, background, task.person, task.categorical, tolerance)


def _gather(
    fit: Fit,
    saved: SavedFilter,
    viewer: Viewer,
    subjects: Subjects,
    clear: Pixels,
    released: Pixels,
) -> Evidence:
    """Describe the delivered files, and each cross-fitted filter's output."""

    def as_read(used: SavedFilter, seed: int | None = None) -> Pixels:
        return np.array(
            [conform(each, clear.shape[1:]) for each in used.transform(clear, seed=seed)]
        )

    def view(fitted: Fitted, images: Pixels | None = None) -> View:
        used = replace(saved, transformer=fitted.transformer)
        filtered = as_read(used, subjects.seed) if images is None else images
        replica = as_read(used.without_noise()) if subjects.identity else None
        return viewer.filtered(filtered, replica).on(fitted.unseen)

    before = viewer.clear(clear)
    delivered = view(fit.final, released)
    kept = [view(fitted) for fitted in fit.for_kept] or [delivered]
    trained_on = None if delivered.unseen.all() else delivered.on(~delivered.unseen)
    return Evidence(subjects, before, kept if fit.for_hidden else [delivered], kept, trained_on)

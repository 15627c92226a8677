"""`protect`: learn a filter, release the images, audit the release."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from limen.audit._audit import Evidence, run_audit
from limen.audit._page import Context
from limen.audit._views import Subjects, View
from limen.audit._wording import sentences
from limen.errors import InputError
from limen.io import sha256_file, staged_folder
from limen.io._files import PathLike
from limen.io._images import Mode, Pixels
from limen.workflows import _audit_report, _evidence, _filter_explanation, _release
from limen.workflows._audit_report import AuditResult
from limen.workflows._audit_views import Viewer
from limen.workflows._filter_file import SavedFilter, save_filter
from limen.workflows._filter_fitting import Fit, Fitted, fit_filter
from limen.workflows._filter_methods import RECONSTRUCTED, Method
from limen.workflows._material import Material, list_material, read_faces
from limen.workflows._recogniser import Recogniser, load_recogniser
from limen.workflows._sample import Task, read_labelled


def protect(
    images: PathLike,
    *,
    labels: PathLike,
    hide: str | Sequence[str],
    out: PathLike,
    keep: str | Sequence[str] = (),
    person: str | None = None,
    categorical: str | Sequence[str] = (),
    method: str = "bottleneck",
    rank: int | None = None,
    noise: float | None = None,
    levels: int | None = None,
    sigma: float | None = None,
    blocks: int | None = None,
    box: tuple[float, float, float, float] | None = None,
    size: int | None = None,
    colour: bool = False,
    find_faces: bool = False,
    faces: PathLike | None = None,
    background: str = "none",
    window: float = 10.0,
    recogniser: PathLike | Recogniser | None = None,
    tolerance: float | None = None,
    originals: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    force: bool = False,
) -> AuditResult:
    """Fit a filter, filter every image and video, and audit the files.

    `out` receives `filter.limen`, the reports, `key.csv`, `secret.txt`, and `release/` if the
    audit passes or `withheld/` if it does not. The options are those of `limen protect`.
    """
    task = Task.of(keep, hide, person, categorical)
    chosen = Method(method, rank, noise, levels, sigma, blocks, box)
    if method in RECONSTRUCTED and not task.keep:
        raise InputError(f"The {method} method needs --keep: the label that must stay readable.")
    side = chosen.image_side(size, colour=colour)
    mode: Mode = "colour" if colour else "grey"
    folder, names = list_material(images)
    labelled = read_labelled(labels, names, task)
    given = None if faces is None else read_faces(faces, names)
    find_faces = find_faces or given is not None
    presentation = _release.Presentation(background, window)
    presentation.check(names, find_faces)
    embedder = None if recogniser is None else load_recogniser(recogniser)
    tables = [sha256_file(table) for table in (labels, faces) if table is not None]
    run = _release.resume_key(
        folder, names, tables, task, chosen, side, mode, find_faces, presentation, seed
    )

    with staged_folder(
        out, force=force, inputs=[images, labels], replaces=_release.RESULTS, resume_key=run
    ) as stage:
        material = Material(folder, stage.resolve() / ".faces", find_faces, given)
        shape = _evidence.usual_size(material, list(labelled.places["image"]), side)
        sample, clear, _ = _evidence.draw_sample(labelled, material, shape, mode, seed, jobs)
        subjects = sample.subjects(seed)
        fit = fit_filter(clear, subjects, chosen, tolerance)
        saved = SavedFilter(
            fit.final.transformer, method, task.keep, task.hide, find_faces=find_faces
        )
        delivery = _release.deliver(saved, material, names, stage, presentation, jobs)

        delivered = _evidence.Delivered.of(material, delivery.folder, delivery.key)
        viewer = Viewer(sample, delivered, embedder, jobs)
        released = viewer.read(delivered.reader(shape, mode))
        evidence = _gather(fit, saved, viewer, subjects, clear, released)
        audit = run_audit(evidence, tolerance)
        save_filter(stage / "filter.limen", replace(saved, verdict=audit.verdict))
        hashes = _audit_report.hash_files(delivery.folder, list(delivery.key["released"]))
        context = Context(
            design=fit.design,
            examples=_audit_report.examples(clear if originals else None, released, subjects),
            baselines=_audit_report.baselines(clear, evidence),
            hashes={"filter": sha256_file(stage / "filter.limen"), **hashes},
            method=_filter_explanation.describe(fit.method),
            filter_pictures=_filter_explanation.filter_pictures(saved.transformer),
            curves=fit.curves,
            rung=fit.rung,
            advice=_filter_explanation.advice(audit, fit.method),
            cautions=_filter_explanation.same_photo_cautions(audit) + presentation.cautions(names),
            left_out=delivery.left_out,
            blanked=_evidence.blanked_shares(labelled, material),
        )
        _audit_report.write_audit(stage, audit, context)
        name = _release.publish(delivery, passed=audit.verdict == "pass")
    return AuditResult(
        audit,
        (*sentences(audit), *context.cautions),
        tuple(context.advice),
        Path(out) / "report.html",
        Path(out) / name,
        delivery.left_out,
    )


def _gather(
    fit: Fit,
    saved: SavedFilter,
    viewer: Viewer,
    subjects: Subjects,
    clear: Pixels,
    released: Pixels,
) -> Evidence:
    """Describe the delivered files, and each cross-fitted filter's output."""

    def view(fitted: Fitted, images: Pixels | None = None) -> View:
        used = replace(saved, transformer=fitted.transformer)
        filtered = used.transform(clear, seed=subjects.seed) if images is None else images
        replica = used.without_noise().transform(clear) if subjects.identity else None
        return viewer.filtered(filtered, replica).on(fitted.unseen)

    before = viewer.clear(clear)
    delivered = view(fit.final, released)
    kept = [view(fitted) for fitted in fit.for_kept] or [delivered]
    trained_on = None if delivered.unseen.all() else delivered.on(~delivered.unseen)
    return Evidence(subjects, before, kept if fit.for_hidden else [delivered], kept, trained_on)

"""Auditing delivered files, whatever made them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from limen.audit import Audit, Context, Evidence, Matcher, doubted, run_audit, worse_of
from limen.errors import InputError
from limen.io import Mode
from limen.protect import _evidence, _explanation, _report
from limen.protect._examples import delivered_clips
from limen.protect._grouping import Grouping
from limen.protect._labelled import MAX_SAMPLE_VALUES, Labelled
from limen.protect._settings import AuditSettings
from limen.protect._shared.run import SharedFiles, audit_own_faces, audit_shared_files
from limen.protect._sources import Sources, pictures
from limen.protect._views import Viewer

_DESIGN = (
    "The filter came from elsewhere. If it was fitted on these very images, the figures can be "
    "too kind: audit it on others."
)


def audit_release(
    release: SharedFiles,
    settings: AuditSettings,
    jobs: int | None,
    grouping: Grouping | None = None,
) -> tuple[Audit, Context]:
    """Audit the files of a key, whether people share them or not. The context lacks their hashes.

    Where only some are shared, the others must also pass by themselves.
    """
    key = release.key
    is_own = key.groupby("file")["person"].transform("nunique") == 1
    audit_own = _audit_others_files if release.tracks is None else audit_own_faces
    if is_own.all():
        return audit_own(release, settings, jobs, grouping)
    audit, context = audit_shared_files(release, settings, jobs, grouping)
    if is_own.any():
        own, _ = audit_own(replace(release, key=key[is_own]), settings, jobs, None)
        audit = worse_of(audit, own, among="files of one person")
    return audit, context


def _audit_others_files(
    release: SharedFiles, settings: AuditSettings, jobs: int | None, grouping: Grouping | None
) -> tuple[Audit, Context]:
    rows = release.key.assign(released=release.key["file"]).dropna(axis=1, how="all")
    labelled, delivered = release.labelled, _evidence.Delivered.of(release.sources, Path(), rows)
    labelled = labelled.without(list(set(labelled.places["image"]) - set(rows["image"])))
    matchers = settings.matchers(hides_identity=labelled.hides_identity)
    return audit_delivered(labelled, delivered, matchers, settings, jobs, grouping)


def audit_delivered(
    labelled: Labelled,
    delivered: _evidence.Delivered,
    matchers: list[Matcher],
    settings: AuditSettings,
    jobs: int | None,
    grouping: Grouping | None = None,
) -> tuple[Audit, Context]:
    """Audit files whose filter was fitted elsewhere. The context lacks their hashes.

    A `grouping` is a guess at who is who, which the clear pictures must bear out.
    """
    sources, seed = delivered.sources, settings.seed
    files = [file for clips in delivered.key.values() for _, file in clips]
    shape, mode = _working_shape(delivered, files, len(labelled.places))
    sample, clear, left_out = _evidence.draw_sample(labelled, sources, shape, mode, seed, jobs)
    reader = delivered.reader(shape, mode)
    after, failed = _evidence.read_sample(sample.places, reader, "Reading the release", jobs)
    clear = clear[~sample.places["image"].isin(list(failed)).to_numpy()]
    sample = sample.without(list(failed))
    subjects, viewer = sample.subjects(seed), Viewer(sample, delivered, matchers, jobs)
    before, views = viewer.clear(clear), [viewer.filtered(after)]
    evidence = viewer.complete(Evidence(subjects, before, views, views))
    found = run_audit(evidence, settings.tolerance)
    if grouping and (doubt := grouping.doubt(subjects, before)):
        found = doubted(found, doubt)
    return found, Context(
        design=_DESIGN,
        examples=[
            *_report.examples(clear if settings.originals else None, after, subjects),
            *delivered_clips(delivered, settings),
        ],
        baselines=_report.baselines(clear, evidence),
        hashes={},
        advice=_explanation.advice(found, None, found_faces=sources.find_faces),
        cautions=settings.cautions + _explanation.same_photo_cautions(found),
        left_out=left_out | failed,
        blanked=_evidence.blanked_shares(labelled, sources),
        data=sources.folder.name,
    )


def _working_shape(
    delivered: _evidence.Delivered, files: Sequence[str], n_rows: int
) -> tuple[tuple[int, int], Mode]:
    """Work in colour if the files have any, and as large as they and the memory budget allow."""

    def has_colour(name: str) -> bool:
        try:
            (picture,) = pictures(delivered.folder / name, [0], "colour")
        except InputError:
            return False
        return bool(np.ptp(picture, axis=2).max() > 3)

    colour = any(map(has_colour, files[:: len(files) // 25 + 1]))
    side = int(np.clip((MAX_SAMPLE_VALUES / n_rows / (3 if colour else 1) / 4) ** 0.5, 64, 128))
    release = Sources(
        delivered.folder, finder=delivered.sources.finder if delivered.shows_scene else None
    )
    return _evidence.usual_size(release, files, side), "colour" if colour else "grey"

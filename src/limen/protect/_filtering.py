"""Releasing through a filter: fitted to the first batch's labels, and kept for later ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from limen.arrays import Pixels
from limen.audit import Audit, Context, Evidence, Subjects, View, run_audit
from limen.errors import InputError
from limen.filters import SavedFilter
from limen.io import Mode, conform, is_video
from limen.protect import _evidence, _explanation, _report
from limen.protect._examine import audit_delivered
from limen.protect._examples import delivered_clips
from limen.protect._filter_files import filter_files
from limen.protect._filters import Filter
from limen.protect._fitting import Fit, Fitted, fit_filter
from limen.protect._labelled import Labelled, Task
from limen.protect._method import Batch, Delivery, Method, Released
from limen.protect._views import Viewer

_FITTED_EARLIER = "The filter was fitted earlier, and the audit reads all the delivered files."


@dataclass(frozen=True)
class _Training:
    """A fit, and the sample that it was made on."""

    fit: Fit
    sample: Labelled
    subjects: Subjects
    clear: Pixels


@dataclass(frozen=True)
class Filtering(Method):
    """Gives each face or stretch a file of its own. `size` is the longer side that is read."""

    filter: Filter
    size: int | None = None
    colour: bool = False

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.filter.name

    @property
    def learns(self) -> bool:
        return self.filter.learns

    def lasting_settings(self) -> dict[str, Any]:
        return {**vars(self.filter), "size": self.size, "colour": self.colour}

    def check(self, task: Task) -> None:
        if self.filter.needs_keep and not task.keep:
            raise InputError(
                f"The {self.name} method needs --keep: the label that must stay readable."
            )
        self.filter.input_side(self.size, colour=self.colour)

    def deliver(self, batch: Batch) -> Delivery:
        batch, strangers = _following_their_people(batch)
        saved, training = batch.saved, None
        if saved is None:
            training, task, finder = self._train(batch), batch.task, batch.sources.finder
            transformer, found_by = training.fit.final.transformer, finder.name if finder else None
            saved = SavedFilter(transformer, self.name, task.keep, task.hide, finder=found_by)
        made = filter_files(saved, batch)
        left_out = [*made.left_out, *strangers]
        return replace(made, left_out=left_out, evidence=(batch.sources, training))

    def _train(self, batch: Batch) -> _Training:
        if batch.labelled is None:
            raise InputError("No labelled file can be used.")
        labelled, sources, seed = batch.labelled, batch.sources, batch.settings.seed
        side = self.filter.input_side(self.size, colour=self.colour)
        mode: Mode = "colour" if self.colour else "grey"
        shape = _evidence.usual_size(sources, list(labelled.places["image"]), side)
        sample, clear, _ = _evidence.draw_sample(labelled, sources, shape, mode, seed, batch.jobs)
        subjects = sample.subjects(seed)
        fit = fit_filter(clear, subjects, self.filter, batch.settings.tolerance)
        return _Training(fit, sample, subjects, clear)

    def audit(self, batch: Batch, delivery: Delivery, released: Released) -> tuple[Audit, Context]:
        (sources, training), saved, settings = delivery.evidence, delivery.saved, batch.settings
        delivered = replace(released, sources=sources).delivered()
        if training is None:
            audit, context = audit_delivered(
                released.labelled, delivered, batch.matchers, settings, batch.jobs
            )
            return audit, replace(context, design=_FITTED_EARLIER, method=self.name)
        fit, subjects, clear = training.fit, training.subjects, training.clear
        viewer = Viewer(training.sample, delivered, batch.matchers, batch.jobs)
        shown = viewer.read(delivered.reader(saved.size, saved.mode))
        evidence = viewer.complete(_gather(fit, saved, viewer, subjects, clear, shown))
        audit = run_audit(evidence, settings.tolerance)
        return audit, Context(
            design=fit.design,
            examples=[
                *_report.examples(clear if settings.originals else None, shown, subjects),
                *delivered_clips(delivered, settings),
            ],
            baselines=_report.baselines(clear, evidence),
            hashes={},
            method=str(fit.method),
            filter_pictures=_explanation.filter_pictures(saved.transformer),
            curves=fit.curves,
            rung=fit.candidate,
            advice=_explanation.advice(audit, fit.method, found_faces=saved.find_faces),
            cautions=_explanation.redraw_cautions(fit.method, subjects)
            + _explanation.same_photo_cautions(audit)
            + settings.cautions,
            blanked=_evidence.blanked_shares(batch.labelled or released.labelled, sources),
            data=batch.sources.folder.name,
        )


def _following_their_people(batch: Batch) -> tuple[Batch, list[dict[str, Any]]]:
    """Return a batch that takes only each video's own person, and the rows of all other faces."""
    videos = list(filter(is_video, [*batch.names, *batch.earlier]))
    if not videos:
        return batch, []
    found = list(batch.survey(videos))
    strangers = [
        row._asdict()
        for each in found
        for row in each.cut(batch.presentation.window_s)[1]
        if row.person is None
    ]
    return replace(batch, sources=batch.sources.knowing(found)), strangers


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

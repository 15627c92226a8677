"""Avatars as a method. They need no fitting, and no labels but who is shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from limen.audit import Audit, Context
from limen.errors import InputError
from limen.filters import Avatar, SavedFilter
from limen.io import write_table
from limen.protect import _explanation
from limen.protect._avatars import drawing
from limen.protect._avatars.evidence import NEVER_SHOWN, AvatarEvidence
from limen.protect._examine import audit_delivered
from limen.protect._filter_files import blank_runs
from limen.protect._labelled import Task
from limen.protect._method import Batch, Delivery, Method, Released
from limen.protect._presentation import Presentation
from limen.protect._sources import FaceSearch, Sources

_CROP = (192, 192, 3)
_WINDOW_S = 2.0
_DESIGN = "The avatar is fixed and learns nothing from these people. The audit reads its files."


@dataclass(frozen=True)
class Avatars(Method):
    name = "avatar"
    takes_folders = True
    shows = (
        "The release shows the eyelids, gaze, brows, mouth and head, as far as its report says "
        f"that each survives. {NEVER_SHOWN}"
    )

    size: int | None = None
    zones: float | None = None
    rest: bool | None = None
    drop: tuple[str, ...] | None = None
    favour: tuple[str, ...] | None = None

    @classmethod
    def of(cls, saved: SavedFilter) -> "Avatars":
        return cls(**saved.transformer.get_params())

    def lasting_settings(self) -> dict[str, Any]:
        return self._avatar().get_params()

    def check(self, task: Task) -> None:
        self._avatar()

    def _avatar(self) -> Avatar:
        given = {key: value for key, value in vars(self).items() if value is not None}
        return Avatar(**given).fit(np.zeros((1, *_CROP), np.uint8))

    def presentation(self, background: str, window_s: float | None) -> Presentation:
        if background != "none":
            raise InputError("An avatar shows the head's motion itself, and takes no --background.")
        return Presentation(background, _WINDOW_S if window_s is None else window_s)

    def search(self, asked: FaceSearch) -> FaceSearch:
        is_asked = asked.wanted or asked.table is not None
        return replace(asked, finder=asked.finder or "yunet") if is_asked else asked

    def reading(self, sources: Sources) -> Sources:
        return drawing.with_controls(sources)

    def deliver(self, batch: Batch) -> Delivery:
        avatar, sources, task = self._avatar(), batch.sources, batch.task
        layouts, failed = drawing.read_all(sources, batch.names, batch.jobs)
        files = self._planned(batch, layouts)
        drawing.draw_files(files, avatar.size, batch.work, batch.jobs)
        finder = sources.finder.name if sources.finder else None
        return Delivery(
            batch.saved or SavedFilter(avatar, self.name, task.keep, task.hide, finder=finder),
            [file.key_row(sources.find_faces) for file in files],
            [{"image": name, "cause": cause} for name, cause in failed.items()],
            [run for name, layout in layouts.items() for run in blank_runs(name, layout)],
        )

    def _planned(self, batch: Batch, layouts: Any) -> Sequence[drawing.Drawn]:
        window_s = batch.presentation.window_s
        return list(
            drawing.plan_files(self._avatar(), layouts, batch.people, window_s, batch.name_of)
        )

    def audit(self, batch: Batch, delivery: Delivery, released: Released) -> tuple[Audit, Context]:
        names = list(released.key["image"].unique())
        layouts, _ = drawing.read_all(released.sources, names, batch.jobs)
        controls = drawing.controls_table(self._planned(batch, layouts))
        write_table(batch.private / drawing.CONTROLS_FILE, controls)
        audit, context = audit_delivered(
            released.labelled,
            released.delivered(),
            batch.matchers,
            batch.settings,
            batch.jobs,
            AvatarEvidence(self._avatar(), controls),
            batch.grouping,
        )
        advice = _explanation.advice(audit, None, found_faces=batch.sources.find_faces)
        return audit, replace(context, design=_DESIGN, method=self.name, advice=advice)

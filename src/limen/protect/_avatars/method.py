"""Avatars as a method. They need no labels but who is shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from limen.audit import Audit, Context, smallest_blend
from limen.errors import InputError
from limen.faces import Stretch, fit_code, plan_blends
from limen.filters import Avatar, SavedFilter, avatar_for_crops
from limen.protect._avatars.audit import audit_avatars
from limen.protect._avatars.files import write_blends
from limen.protect._avatars.stretches import Waiting, left_out_row, new_stretches
from limen.protect._labelled import Task
from limen.protect._method import Batch, Delivery, Method, Released
from limen.protect._presentation import Presentation
from limen.protect._sources import FaceSearch, Sources

_WINDOW_S = 2.0
_USUAL_MOST = 10  # People to a file. More would blur what faces do, so they are a last resort.
_TOO_FEW = "it waits for like faces of enough other people"
_UNLIKE = "no blend shows what this face does: label it in-house"


@dataclass(frozen=True)
class Avatars(Method):
    """`blend` is the fewest people in a file, if the user chose it, and `why` says why it is so."""

    name = "avatar"
    takes_folders = True
    shows = (
        "The release shows eyelids, gaze, brows, mouth, creases and head, on a face that several "
        "people share. It never shows glasses, tears, blushing, the tongue, hands or the room."
    )

    size: int | None = None
    blend: int | None = None
    why: str = ""

    @classmethod
    def of(cls, saved: SavedFilter) -> "Avatars":
        return cls(**saved.transformer.get_params())

    def lasting_settings(self) -> dict[str, Any]:
        return {"size": self._avatar().size}

    def check(self, task: Task) -> None:
        self._avatar()

    def _avatar(self) -> Avatar:
        size = {} if self.size is None else {"size": self.size}
        return avatar_for_crops(blend=None if self.why else self.blend, **size)

    def presentation(self, background: str, window_s: float | None) -> Presentation:
        if background != "none":
            raise InputError("An avatar shows the head's motion itself, and takes no --background.")
        return Presentation(background, _WINDOW_S if window_s is None else window_s)

    def search(self, asked: FaceSearch) -> FaceSearch:
        return replace(asked, wanted=True)

    def reading(self, sources: Sources) -> Sources:
        return replace(sources, reads=True)

    def deliver(self, batch: Batch) -> Delivery:
        avatar, task, finder = self._avatar(), batch.task, batch.sources.finder
        saved = batch.saved or SavedFilter(
            avatar, self.name, task.keep, task.hide, finder=finder.name if finder else None
        )
        stretches, left_out = new_stretches(batch)
        waiting = Waiting(batch, self.blend)
        n_people = len({stretch.person for stretch in stretches})
        counted = smallest_blend(n_people, batch.settings.tolerance)
        k = self._people_to_a_file(n_people, counted, is_first=batch.is_first)
        if k is None or not self._are_enough(waiting.n_newcomers(stretches), batch):
            left_out += [left_out_row(each, _TOO_FEW, waiting=True) for each in stretches]
            return Delivery(saved, [], left_out)
        code = fit_code(stretches)
        plan = plan_blends(stretches, code, k)
        if batch.is_first and not plan.files:
            raise InputError(
                f"Nothing could be released: among {len(stretches):,} faces or stretches of video, "
                f"no {k} people do the same thing. Add people, or more pictures of each."
            )
        waiting.note([stretches[index] for index in plan.crowded_out] if plan.files else [])
        left_out += [left_out_row(stretches[i], _TOO_FEW, waiting=True) for i in plan.crowded_out]
        left_out += [left_out_row(stretches[i], _UNLIKE, final=True) for i in plan.unlike]
        key = write_blends(batch, stretches, code, plan.files, k, avatar.size)
        notes = [_summary(key, stretches, k), *filter(None, [self.why])]
        return Delivery(saved, key, left_out, notes=notes, evidence=counted)

    def _are_enough(self, n_people: int, batch: Batch) -> bool:
        """Tell whether so many people could be released by themselves."""
        if batch.is_first:
            return True
        if self.blend is not None and not self.why:
            return n_people >= self.blend
        return smallest_blend(n_people, batch.settings.tolerance) is not None

    def _people_to_a_file(
        self, n_people: int, counted: int | None, *, is_first: bool
    ) -> int | None:
        """Return k, or None if all must wait. A first batch of too few still gets a report."""
        if self.blend is not None and self.blend > n_people > 0 and is_first:
            raise InputError(
                f"--blend {self.blend} needs that many people, and there are {n_people}."
            )
        if self.blend is not None:
            return self.blend if self.blend <= n_people else None
        if counted is not None:
            return min(counted, _USUAL_MOST)
        return n_people if is_first and n_people else None

    def audit(self, batch: Batch, delivery: Delivery, released: Released) -> tuple[Audit, Context]:
        return audit_avatars(batch, released)

    def fallback(self, delivery: Delivery, audit: Audit) -> "Avatars | None":
        k = delivery.evidence
        if self.blend is not None or k is None or k <= _USUAL_MOST:
            return None
        why = f"With {_USUAL_MOST} people to a file, it did not pass, so {k} share each."
        return replace(self, blend=k, why=why)


def _summary(key: Sequence[dict[str, Any]], stretches: Sequence[Stretch], k: int) -> str:
    n_files = len({row["released"] for row in key})
    each = "a file each" if k == 1 else f"{n_files:,} files, each shared by {k} or more people"
    return f"Of {len(stretches):,} faces or stretches of video, {len(key):,} are shown, in {each}."

"""Choosing a method: by its name and settings, or as a saved filter was made."""

from dataclasses import fields
from typing import Any

from limen.errors import InputError
from limen.filters import SavedFilter
from limen.protect._avatars.method import Avatars
from limen.protect._filtering import Filtering
from limen.protect._filters import FILTERS, Filter
from limen.protect._labelled import Task
from limen.protect._method import Method


def method_kinds() -> dict[str, Any]:
    """Return the class that holds each method's settings, by the method's name."""
    return {Avatars.name: Avatars, **FILTERS}


def choose_method(
    name: str | None, task: Task, *, size: int | None = None, colour: bool = False, **settings: Any
) -> Method:
    """Return the named method, or the task's usual one. A setting that it lacks must be None."""
    kinds = method_kinds()
    name = name or (Avatars.name if task.hides_identity and not task.keep else "bottleneck")
    if name not in kinds:
        raise InputError(f"No method named '{name}'. Choose from: {', '.join(kinds)}.")
    given = {setting: value for setting, value in settings.items() if value is not None}
    for setting in given:
        owners = [key for key, kind in kinds.items() if setting in {f.name for f in fields(kind)}]
        if name not in owners:
            raise InputError(f"--{setting} is for --method {' or '.join(owners)}.")
    method: Method
    if name in FILTERS:
        method = Filtering(FILTERS[name](**given), size, colour)
    else:
        method = Avatars(size=size, **given)
    method.check(task)
    return method


class _Foreign(Filter):
    """A filter that was saved from Python, and may have been fitted to anything."""

    name, learns = "custom", True


def method_of(saved: SavedFilter) -> Method:
    """Return the method that releases more files as a saved filter's were."""
    if saved.method == Avatars.name:
        return Avatars.of(saved)
    return Filtering(FILTERS.get(saved.method, _Foreign)())

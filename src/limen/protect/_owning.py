"""Commands that change a finished output in place own it, as the run that made it did."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from limen.protect._project import Project, holding_all

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def owning_its_project(command: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Lock a command's `release`, which is its first argument, while it runs."""

    @wraps(command)
    def held(*placed: Arguments.args, **named: Arguments.kwargs) -> Result:
        given: dict[str, Any] = dict(zip(["release"], placed, strict=False)) | named
        folders = [Project.open(given["release"]).folder] if "release" in given else []
        with holding_all(folders):
            return command(*placed, **named)

    return held

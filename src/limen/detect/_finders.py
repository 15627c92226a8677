"""The face finders that commands offer, by name. Each gives boxes when called, and poses."""

from typing import Any

from limen.detect._cascade_proposer import CascadeProposer
from limen.detect._yunet_proposer import YuNetProposer
from limen.errors import InputError
from limen.faces import Finder

FINDERS: dict[str, type[Any]] = {kind.name: kind for kind in (YuNetProposer, CascadeProposer)}


def choose_finder(name: str | None = None, *, needed: bool = True) -> Finder:
    """Return the named finder, or YuNet. If it is sure to be `needed`, its network is got now."""
    finder: Finder = finder_named(name or YuNetProposer.name)()
    return finder.ready() if needed else finder


def finder_named(name: str) -> type[Any]:
    if name not in FINDERS:
        raise InputError(f"No finder named '{name}'. Choose from: {', '.join(FINDERS)}.")
    return FINDERS[name]

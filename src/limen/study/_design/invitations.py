"""Links of their own for the members of a team. A study that has any admits nobody else."""

import secrets
from collections.abc import Sequence
from io import StringIO
from pathlib import Path

import pandas as pd

from limen.errors import InputError
from limen.io import read_table, write_table, write_whole
from limen.study._design.values import check_one_line

INVITATIONS_FILE = "invitations.csv"
_LONGEST_NAME = 200


def read_invitations(folder: Path) -> dict[str, str]:
    """Return each invited person's secret key, by their name."""
    path = folder / INVITATIONS_FILE
    if not path.exists():
        return {}
    table = read_table(path, required=["name", "key"])
    return dict(zip(table["name"], table["key"], strict=True))


def invite(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """Return these people's keys. Someone who was invited before, in any case, keeps theirs."""
    known, keys = read_invitations(folder), {}
    for name in (" ".join(name.split()) for name in names):
        try:
            check_one_line(name)
        except ValueError as error:
            raise InputError(f"'{name}' cannot be a name: {error}.") from None
        if not 0 < len(name) <= _LONGEST_NAME:
            raise InputError(f"A name has 1 to {_LONGEST_NAME} characters.")
        spelt = next((other for other in known if other.casefold() == name.casefold()), name)
        keys[spelt] = known.setdefault(spelt, f"k{secrets.token_hex(16)}")
    write_invitations(folder, known)
    return keys


def write_invitations(folder: Path, keys: dict[str, str]) -> None:
    text = StringIO()
    write_table(text, pd.DataFrame(keys.items(), columns=["name", "key"]))
    write_whole(folder / INVITATIONS_FILE, text.getvalue().encode(), private=True)


def invited_as(invitations: dict[str, str], token: str) -> str | None:
    """Return whose link a token came from. The page adds the design's version to the link's key."""
    offered = token.partition("-")[0].encode(errors="replace")
    matching = (
        n for n, key in invitations.items() if secrets.compare_digest(key.encode(), offered)
    )
    return next(matching, None) if offered else None

"""How much of each input was read, used and set aside, and why.

The readers open an account for each folder and table. Code that then uses only a part says so:
by number with `use_only` and `use_rows`, and by the images' names with `leave_out` and
`leave_all_but`. Outside `accounting`, and in worker processes, nothing is recorded.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

Source = str | os.PathLike[str]

#: The unit of a labelling tool's export: one labeller's answers about one file.
SHEET = "submission"


@dataclass
class Account:
    """The files of a folder, or the rows of a table. What was read is used or else set aside.

    `names` counts what is still in use under each file's name, where that is known.
    """

    unit: str
    read: int
    names: Counter[str] = field(default_factory=Counter)
    set_aside: Counter[str] = field(default_factory=Counter)

    @property
    def used(self) -> int:
        return self.read - self.set_aside.total()

    def keep(self, kept: int, cause: str) -> None:
        """Set aside all but that many of what is still in use."""
        if (lost := self.used - max(0, kept)) > 0:
            self.set_aside[cause] += lost

    def drop(self, names: Iterable[str], cause: str) -> None:
        """Set aside what is still in use under these names."""
        self.keep(self.used - sum(self.names.pop(name, 0) for name in names), cause)

    def __str__(self) -> str:
        unit = self.unit if self.read == 1 else f"{self.unit}s"
        causes = "; ".join(f"{cause}: {count:,}" for cause, count in self.set_aside.items())
        return (
            f"{self.read:,} {unit} read, {self.used:,} used, "
            f"{self.set_aside.total():,} set aside" + (f" ({causes})." if causes else ".")
        )


Accounts = dict[tuple[str, str], Account]

_accounts: ContextVar[Accounts | None] = ContextVar("accounts", default=None)


@contextmanager
def accounting() -> Iterator[Accounts]:
    """Collect the accounts of what is read in this block, by real path and unit."""
    accounts: Accounts = {}
    token = _accounts.set(accounts)
    try:
        yield accounts
    finally:
        _accounts.reset(token)


def _find(source: Source, unit: str) -> Account | None:
    accounts = _accounts.get()
    return accounts.get((os.path.realpath(source), unit)) if accounts else None


def open_account(source: Source, unit: str, items: int | Collection[str]) -> None:
    """Record that `source` holds these items, or this many. Reading it again changes nothing."""
    if (accounts := _accounts.get()) is not None and _find(source, unit) is None:
        names = Counter[str]() if isinstance(items, int) else Counter(items)
        read = items if isinstance(items, int) else len(items)
        accounts[os.path.realpath(source), unit] = Account(unit, read, names)


def name_rows(source: Source, images: Collection[str]) -> None:
    """Record the image of each row in use, so that a row is set aside together with its image."""
    if (account := _find(source, "row")) and account.used == len(images):
        account.names = Counter(images)


def use_only(source: Source, kept: int | Collection[str], cause: str, *, unit: str = "row") -> None:
    """Record that of what is left of `source`, all but `kept` is set aside for `cause`.

    `kept` is a number of that `unit`, or the names of files as `list_files` gave them.
    """
    if isinstance(kept, int):
        if account := _find(source, unit):
            account.keep(kept, cause)
    elif account := _find(source, "file"):
        account.drop(account.names.keys() - {*kept}, cause)


def use_rows(source: Source, used: int, set_aside: Mapping[str, int]) -> None:
    """Record that `used` rows remain after these were set aside, by cause and in this order."""
    left = used + sum(set_aside.values())
    open_account(source, "row", left)
    for cause, count in set_aside.items():
        use_only(source, left := left - count, cause)


def leave_out(names: Collection[str], cause: str) -> None:
    """Set aside these files and their rows, in whichever folder or table has them."""
    for account in (_accounts.get() or {}).values():
        account.drop(names, cause)


def leave_all_but(names: Collection[str], cause: str) -> None:
    """Set aside all other files and their rows, in every folder and table that was read so far."""
    for account in (_accounts.get() or {}).values():
        account.drop(account.names.keys() - {*names}, cause)

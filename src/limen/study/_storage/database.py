"""Opening a study's database, on SQLite or PostgreSQL, and bringing its tables up to date."""

import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite

from limen.errors import InputError, import_extra
from limen.study._storage.schema import designs

SQLITE_FILE = "study.sqlite"
#: Left in a study's folder when its answers go elsewhere, so that nothing overwrites its design.
ELSEWHERE_FILE = "answers-elsewhere.txt"
_WAIT_FOR_READERS_MS = 3000
_MIGRATION_LOCK = 0x4C494D454E


class Database:
    """An engine, with the few things that differ between the two kinds of database."""

    def __init__(self, url: sa.URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.name = str(url.database) if self.is_sqlite else url.set(query={}).render_as_string()
        self.engine = sa.create_engine(
            url,
            connect_args={"timeout": 30} if self.is_sqlite else {"connect_timeout": 10},
            pool_pre_ping=not self.is_sqlite,
            max_overflow=5,
            hide_parameters=True,
        )
        # SQLite has one writer, and makes the others poll. Waiting on a lock is faster.
        self._turn = threading.Lock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Yield a transaction that is on disk when the block ends."""
        with self._turn, self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def reading(self) -> sa.Connection:
        return self.engine.connect()

    def insert_once(self, table: sa.Table) -> sa.Insert:
        """Return an INSERT that leaves a row alone if its key is there already."""
        if self.is_sqlite:
            return sqlite.insert(table).on_conflict_do_nothing()
        return postgresql.insert(table).on_conflict_do_nothing()

    def insert_newest(self, table: sa.Table, rank: str) -> sa.Insert:
        """Return an INSERT that replaces a row only by one with a greater value in `rank`."""
        insert = sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)
        return insert.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_={c.name: insert.excluded[c.name] for c in table.c if not c.primary_key},
            where=insert.excluded[rank] > table.c[rank],
        )

    def forget_deleted(self) -> bool:
        """Empty SQLite's log, in which deleted rows linger. Another reader can prevent that."""
        if not self.is_sqlite:
            return True
        with self._turn, self.reading() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={_WAIT_FOR_READERS_MS}")
            is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            connection.invalidate()  # Others keep the usual patience.
        return not is_busy


def _configure_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # Transactions begin only where `writing` says so.
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def database_url(folder: Path, stated: str | None) -> sa.URL:
    """Return the stated URL, with the driver that Limen uses, or else the folder's own SQLite."""
    if not stated:
        return sa.URL.create("sqlite", database=str(folder.resolve() / SQLITE_FILE))
    try:
        url = sa.make_url(stated)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        import_extra("psycopg", "postgres")
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError("--database takes postgresql://USER@HOST/NAME or sqlite:///FILE.")
    return url


@contextmanager
def open_database(
    folder: Path,
    study_id: str | None,
    url: str | None,
    *,
    create: bool = False,
    erase: bool = False,
) -> Iterator[Database]:
    """Yield a study's database, up to date. Its failures inside the block become messages.

    Unless it is opened to `create` or to `erase`, an older file that is read-only gives a copy.
    """
    database = Database(database_url(folder, url))
    if database.is_sqlite and not create and not Path(database.name).is_file():
        raise InputError(
            f"{folder}: this study has no answers yet. "
            "If it was served with --database, give that here too."
        )
    stack = ExitStack()
    try:
        try:
            _migrate(database)
        except sa.exc.OperationalError as error:
            if create or erase or "readonly database" not in str(error.orig):
                raise
            database = _upgraded_copy(database, stack.enter_context(tempfile.TemporaryDirectory()))
        with database.reading() as connection:
            owner = connection.scalar(sa.select(designs.c.study).limit(1))
        if study_id is not None and owner not in (None, study_id):
            raise InputError(
                f"{database.name} holds the study with id '{owner}', and this one's id is "
                f"'{study_id}'. Give each study a database of its own."
            )
        yield database
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise InputError(f"{database.name}: the database cannot be used ({cause}).") from error
    finally:
        database.engine.dispose()
        stack.close()


def _upgraded_copy(database: Database, folder: str) -> Database:
    copy = Database(database_url(Path(folder), None))
    database.engine.dispose()
    # Not through the engine, whose connections begin by setting the journal's mode.
    with closing(sqlite3.connect(database.name)) as old, closing(sqlite3.connect(copy.name)) as new:
        old.backup(new)
    _migrate(copy)
    return copy


def _migrate(database: Database) -> None:
    config = Config()
    scripts = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    with database.writing() as connection:
        if not database.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise InputError(
                f"{database.name}: written by a newer Limen, or by another program ({error})."
            ) from error

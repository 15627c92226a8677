"""Running the application under uvicorn."""

import json
import os
import secrets
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI

from limen.errors import InputError
from limen.io import read_text
from limen.study._design.recruiters import link_query
from limen.study._design.study import Study, load_study
from limen.study._server.app import build_app
from limen.study._storage.database import (
    ELSEWHERE_FILE,
    SQLITE_FILE,
    Database,
    database_url,
    open_database,
)
from limen.study._storage.store import Store
from limen.study._storage.versions import has_answers, register_design

TOKEN_FILE = "researcher-token.txt"
_WORKER_SETUP = "LIMEN_STUDY_WORKER"
_BACKLOG = 2048
# There is no access log, since it would hold addresses and the ids in links.
UVICORN_OPTIONS: dict[str, Any] = {
    "access_log": False,
    "log_level": "warning",
    "server_header": False,
    "lifespan": "off",
    "ws": "none",
    "backlog": _BACKLOG,
    "timeout_keep_alive": 30,
    "timeout_graceful_shutdown": 5,
}


@dataclass(frozen=True)
class Links:
    """Where a running study is found.

    Parameters
    ----------
    participant : str
        The study's address.
    researcher : str
        The private page, with its token.
    recruiter : str
        The study's address with the recruiter's placeholders; empty if it has none.
    """

    participant: str
    researcher: str
    recruiter: str = ""


@contextmanager
def open_store(study: Study, url: str | None) -> Iterator[Store]:
    """Yield the store for real participants, after checking the design against earlier answers."""
    note, own = study.folder / ELSEWHERE_FILE, database_url(study.folder, None)
    is_elsewhere = database_url(study.folder, url).database != own.database
    if note.exists() and not is_elsewhere:
        raise InputError(
            f"{study.folder}: was served with --database, so give that again. "
            f"{read_text(note).strip()}. To start afresh here, delete {ELSEWHERE_FILE}."
        )
    if is_elsewhere and not note.exists() and has_own_answers(study.folder):
        raise InputError(
            f"{study.folder}: its answers are in {SQLITE_FILE}, and a second database would know "
            "nothing of them. Serve it without --database."
        )
    with open_database(study.folder, study.settings.id, url, create=True) as database:
        design_id = register_design(database, study)
        if is_elsewhere and not note.exists():
            with suppress(OSError):  # Nobody can overwrite the design in such a folder either.
                note.write_text(f"This study's answers are in {database.name}\n", encoding="utf-8")
        yield Store(database, study, design_id)


def has_own_answers(folder: Path) -> bool:
    """Tell whether the SQLite file in a study's folder holds any answer."""
    if not (folder / SQLITE_FILE).is_file():
        return False
    with open_database(folder, None, None) as database, database.reading() as connection:
        return has_answers(connection)


def serve(
    study: Study,
    *,
    host: str,
    port: int,
    url: str | None,
    workers: int,
    on_ready: Callable[[Links], None],
) -> None:
    """Serve until interrupted. `on_ready` is called once the port accepts connections."""
    if workers > 1 and sys.platform == "win32":
        raise InputError("On Windows a study is served by one process: leave out --jobs.")
    if workers > 1 and database_url(study.folder, url).get_backend_name() == "sqlite":
        raise InputError("Several workers need PostgreSQL: give --database.")
    with listen(host, port) as listener, open_store(study, url) as store:
        token = _researcher_token(study.folder)
        name = f"[{host}]" if ":" in host else host
        address = f"http://{name}:{listener.getsockname()[1]}/"
        query = link_query(study.settings.recruitment)
        with suppress(KeyboardInterrupt):
            on_ready(
                Links(address, f"{address}researcher?token={token}", query and address + query)
            )
            if workers == 1:
                run_app(store, token, listener)
                return
            setup = [str(study.folder), study.pilot, url, store.design_id]
            os.environ[_WORKER_SETUP] = json.dumps(setup)
            try:
                factory = f"{__name__}:{worker_app.__name__}"
                uvicorn.run(
                    factory, factory=True, fd=listener.fileno(), workers=workers, **UVICORN_OPTIONS
                )
            finally:
                del os.environ[_WORKER_SETUP]


def run_app(store: Store, researcher_token: str, listener: socket.socket) -> None:
    """Serve in this process until interrupted."""
    config = uvicorn.Config(build_app(store, researcher_token=researcher_token), **UVICORN_OPTIONS)
    uvicorn.Server(config).run([listener])


def worker_app() -> FastAPI:
    """Build the application in one of several worker processes."""
    folder, pilot, url, design_id = json.loads(os.environ[_WORKER_SETUP])
    study = load_study(folder, pilot=pilot)
    database = Database(database_url(study.folder, url))
    if register_design(database, study) != design_id:
        raise InputError(f"{folder}: the design changed while it was being served. Start again.")
    token = _researcher_token(study.folder)
    return build_app(Store(database, study, design_id), researcher_token=token)


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket; port 0 picks a free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(
            f"Cannot listen on {host}, port {port} ({cause}). Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _researcher_token(folder: Path) -> str:
    path = folder / TOKEN_FILE
    if not path.is_file() or not path.stat().st_size:
        path.touch(mode=0o600)
        path.write_text(secrets.token_urlsafe(24) + "\n")
    token = read_text(path).strip()
    if len(token) < 16 or not token.replace("-", "").replace("_", "").isalnum():
        raise InputError(
            f"{path}: a token is 16 or more letters and digits. Delete it for a new one."
        )
    return token

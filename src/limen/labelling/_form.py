"""`label sample --serve`: the in-house sample as a form in the browser, on this machine only."""

import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from limen.errors import InputError
from limen.io import PathLike, class_column, read_table, staged_file, write_table
from limen.protect import read_record
from limen.report import render_page
from limen.trials import join_alternatives, split_alternatives

if TYPE_CHECKING:
    from fastapi import FastAPI

SAMPLE_FILE = "sample.json"
_LOOPBACK = "127.0.0.1"
_LONGEST_TEXT = 200


@dataclass(frozen=True)
class Field:
    """A column to fill in. A `text` field takes anything, and its `choices` are suggestions."""

    name: str
    text: str
    kind: Literal["single", "several", "scale", "text"]
    choices: list[str]


@dataclass(frozen=True)
class Sample:
    """What a sample's pages show. `stated` says that the user gave the fields' choices."""

    id: str
    files: list[str]
    fields: list[Field]
    stated: bool
    commands: list[str]


@dataclass(frozen=True)
class _Answer:
    sample: str
    column: str
    answer: list[str]


def serve_sample(sample: PathLike, *, on_ready: Callable[[str], None] = print) -> tuple[str, ...]:
    """Serve a sample on this machine until interrupted, and save each answer to its table.

    Parameters
    ----------
    sample : path
        The folder that `sample_for_labelling` wrote.
    on_ready : callable
        Is given the address to open, which holds a secret, once it accepts connections.

    Returns
    -------
    tuple of str
        The commands to run next.
    """
    import uvicorn

    folder, secret = Path(sample), secrets.token_urlsafe(16)
    app = form_app(folder, secret)
    with socket.create_server((_LOOPBACK, 0)) as listener, suppress(KeyboardInterrupt):
        on_ready(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{secret}/")
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])
    return tuple(_open(folder)[0].commands)


def _open(folder: Path) -> tuple[Sample, pd.DataFrame, pd.Index]:
    """Return the sample, its table as it is now, and the line of each of its files."""
    sample = read_record(folder / SAMPLE_FILE, Sample)[0]
    columns = ["sample", "image", *(field.name for field in sample.fields)]
    table = read_table(folder / "labels.csv", required=columns)
    lines = pd.Series(table.index, class_column(table, "sample", identifiers=True))
    numbers = [str(number + 1) for number in range(len(sample.files))]
    if sorted(lines.index[lines.index != ""]) != sorted(numbers):
        raise InputError(f"{folder / 'labels.csv'}: 'sample' must run from 1 to {len(numbers)}.")
    return sample, table, pd.Index(lines[numbers])


def form_app(folder: Path, secret: str) -> "FastAPI":
    """Return the application. The table is read afresh each time: a spreadsheet may edit it."""
    from fastapi import FastAPI, HTTPException, Request
    from fastapi.middleware.trustedhost import TrustedHostMiddleware
    from fastapi.responses import FileResponse, HTMLResponse, JSONResponse

    app, lock, served = FastAPI(openapi_url=None), threading.Lock(), _open(folder)[0]
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[_LOOPBACK, "localhost"])
    private = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}

    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    def explain(request: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 409)

    def current() -> tuple[pd.DataFrame, pd.Index]:
        sample, table, lines = _open(folder)
        if sample.id != served.id:
            raise InputError(f"{folder}: another sample was drawn here. Serve it again.")
        return table, lines

    @app.get(f"/{secret}/")
    def page() -> HTMLResponse:
        table, lines = current()
        rows = [
            {field.name: _parts(field, table[field.name][line]) for field in served.fields}
            for line in lines
        ]
        fields = [vars(field) for field in served.fields]
        state = {"files": served.files, "fields": fields, "rows": rows, "known": served.id}
        html = render_page("limen.labelling", "sample_form.html", sample=served, state=state)
        return HTMLResponse(html.encode(errors="backslashreplace"), headers=private)

    @app.get(f"/{secret}/images/{{number}}")
    def image(number: int) -> FileResponse:
        name = Path(served.files[number - 1]).name if 0 < number <= len(served.files) else ""
        if not (folder / "images" / name).is_file():
            raise HTTPException(404)
        return FileResponse(folder / "images" / name, headers=private)

    @app.put(f"/{secret}/rows/{{number}}", status_code=204)
    def save(number: int, given: _Answer) -> None:
        field = next((each for each in served.fields if each.name == given.column), None)
        if field is None or given.sample != served.id or not 0 < number <= len(served.files):
            raise HTTPException(404, "This sample has no such cell.")
        with lock:
            table, lines = current()
            table.loc[lines[number - 1], field.name] = _cell(field, given.answer)
            with staged_file(folder / "labels.csv", force=True) as stage:
                write_table(stage, table)

    return app


def _parts(field: Field, cell: str) -> list[str]:
    spelling = {choice.casefold(): choice for choice in field.choices}
    parts = split_alternatives(cell) if field.kind == "several" else filter(None, [cell])
    return [spelling.get(part.casefold(), part) for part in parts]


def _cell(field: Field, answer: list[str]) -> str:
    if field.kind == "text":
        fits = all(len(text) <= _LONGEST_TEXT and text.isprintable() for text in answer)
    else:
        fits = set(answer) <= set(field.choices)
    if not fits or (len(answer) > 1 and field.kind != "several"):
        raise InputError(f"That is not an answer for '{field.name}'.")
    if field.kind == "several":
        return join_alternatives(choice for choice in field.choices if choice in answer)
    return "".join(answer)

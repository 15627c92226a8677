"""`label sample --serve`: the in-house sample as a private study, saved to its table."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from limen.errors import InputError
from limen.io import PathLike, make_private
from limen.labelling._sample_folder import (
    IMAGES,
    TABLE_FILE,
    Sample,
    read_rows,
    read_sample,
    save_record,
    save_rows,
)
from limen.study import Cells, Worksheet, serve_worksheet
from limen.trials import CANNOT_TELL

_log = logging.getLogger(__name__)


def serve_sample(
    sample: PathLike, *, port: int | None = None, on_ready: Callable[[str], None] = print
) -> tuple[str, ...]:
    """Serve a sample on this machine until interrupted, and save each answer to its table.

    Parameters
    ----------
    sample : folder
        The folder that `sample_for_labelling` wrote.
    port : int, optional
        By default one that is the same each time, so that an open page goes on after a restart.
    on_ready : callable
        Is given the address to open, which holds a secret, once it accepts connections.

    Returns
    -------
    tuple of str
        The commands to run next.
    """
    folder = Path(sample)
    record = read_sample(folder)
    if not (record.files and record.fields):
        raise InputError(f"{folder}: nothing is left to label. To draw another, add --force.")
    make_private(folder)
    sheet = Worksheet(
        folder / IMAGES,
        record.files,
        record.fields,
        _given(folder, record),
        partial(_write, folder, record.id),
        record.id,
        instructions="These are the originals, and they stay on this machine.\n\n"
        f"Each answer is saved to {TABLE_FILE} at once. “Cannot tell” leaves its cell empty.",
        farewell=f"The labels are in {TABLE_FILE}. Now stop the server with Ctrl-C.",
    )
    serve_worksheet(sheet, port=port, on_ready=on_ready)
    return tuple(record.commands)


def _given(folder: Path, sample: Sample) -> Cells:
    """Return the answers so far, from the browser or from a spreadsheet."""
    (table, lines), given = read_rows(folder, sample), {}
    for column, question in enumerate(sample.fields):
        for row, (line, cell) in enumerate(table.loc[lines, question.name].items()):
            if not cell and question.name in sample.skipped.get(sample.files[row], ()):
                given[row, column] = CANNOT_TELL
            elif cell:
                try:
                    given[row, column] = cell if question.kind == "text" else question.spelt(cell)
                except InputError as error:
                    _log.warning("%s, line %s: %s It is asked again.", TABLE_FILE, line, error)
    return given


def _write(folder: Path, served_id: str, cells: Cells) -> None:
    """Change these cells alone. The table is read afresh, since a spreadsheet may edit it too."""
    sample = read_sample(folder)
    if sample.id != served_id:
        raise InputError(f"{folder}: the sample has changed. Serve it again.")
    table, lines = read_rows(folder, sample)
    skipped = {file: set(names) for file, names in sample.skipped.items()}
    for (row, column), response in cells.items():
        name, own = sample.fields[column].name, skipped.setdefault(sample.files[row], set())
        table.loc[lines[row], name] = "" if response == CANNOT_TELL else response
        if response == CANNOT_TELL:
            own.add(name)
        else:
            own.discard(name)
    save_rows(folder, table)
    listed = {file: sorted(names) for file, names in skipped.items() if names}
    if listed != sample.skipped:
        save_record(folder, replace(sample, skipped=listed))

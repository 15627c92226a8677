"""Running MediaPipe's networks with LiteRT, which each thread loads once."""

import os
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from limen.arrays import Floats
from limen.errors import MissingExtraError
from limen.weights import model_path

_loaded, _silencing = threading.local(), threading.Lock()


def run_network(name: str, values: Floats, member: str | None = None) -> list[Floats]:
    """Return the flattened outputs for one input. `member` names a network inside a bundle."""
    key = f"{name}/{member}"
    if key not in vars(_loaded):
        vars(_loaded)[key] = _load(name, member)
    network, source, results = vars(_loaded)[key]
    network.set_tensor(source, values[None])
    network.invoke()
    return [network.get_tensor(index).ravel() for index in results]


def _load(name: str, member: str | None) -> Any:
    """Return an interpreter, and the indices of its input and outputs."""
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError as error:
        raise MissingExtraError(
            f"Reading faces needs ai-edge-litert ({error}). Use Python 3.11 to 3.14, on Linux, "
            "Windows or a Mac with Apple silicon."
        ) from error

    if member is None:
        content = model_path(name).read_bytes()
    else:
        with zipfile.ZipFile(model_path(name)) as bundle:
            content = bundle.read(member)
    network = Interpreter(model_content=content, num_threads=1)
    with _no_error_output():  # LiteRT announces its back end, and has no setting for that.
        network.allocate_tensors()
    results = [output["index"] for output in network.get_output_details()]
    return network, network.get_input_details()[0]["index"], results


@contextmanager
def _no_error_output() -> Iterator[None]:
    with _silencing, Path(os.devnull).open("w") as nowhere:
        before = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(before, 2)
            os.close(before)

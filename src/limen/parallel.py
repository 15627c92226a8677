"""Workers and progress. All parallel work goes through here: to joblib, or to a Dask cluster."""

import copy
import signal
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from datetime import timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from limen.errors import InputError, import_extra

if TYPE_CHECKING:
    from rich.progress import Progress, Task

__all__: list[str] = []

Item = TypeVar("Item")
Result = TypeVar("Result")

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)
_client: ContextVar[Any] = ContextVar("client", default=None)

# Results held at once, for each worker: enough to keep it busy, few enough for flat memory.
_WINDOW = 64
# Seconds between the lines that stand for a progress bar in a log.
_LOG_EVERY_S = 30.0


@contextmanager
def showing_progress(display: "Progress") -> Iterator[None]:
    """Draw the progress of long steps on `display`. Outside this block nothing is drawn."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def progress(
    items: Iterable[Item], description: str | None, *, total: int | None = None
) -> Iterator[Item]:
    """Pass items on, with counts and the time left if the command line asked for them.

    Parameters
    ----------
    items : iterable
    description : str or None
        What the bar says. With None there is no bar.
    total : int, optional
        How many items there are, if `items` has no length.

    Yields
    ------
    Each of `items`.
    """
    display = _display.get()
    if total is None and isinstance(items, Sized):
        total = len(items)
    if display is None or description is None or total == 0:
        yield from items
        return
    if display.console.is_terminal:
        display.start()
    else:
        display.console.print(f"{description}...", markup=False, highlight=False)
    task = display.add_task(description, total=total)
    logged = time.monotonic()
    try:
        for item in items:
            yield item
            display.advance(task)
            if not display.console.is_terminal and time.monotonic() - logged >= _LOG_EVERY_S:
                logged = time.monotonic()
                line = _log_line(next(each for each in display.tasks if each.id == task))
                display.console.print(line, markup=False, highlight=False)
    finally:
        display.remove_task(task)
        if not display.tasks and display.console.is_terminal:
            display.stop()


def _log_line(task: "Task") -> str:
    line = f"{task.description}: {task.completed:,.0f}"
    if task.total is not None:
        line += f" of {task.total:,.0f}"
    if task.time_remaining:
        line += f", {timedelta(seconds=task.time_remaining)} left"
    return f"{line}..."


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield lists of `size` consecutive items; the last may be shorter."""
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def read_ahead(items: Iterator[Item], count: int = 4) -> Iterator[Item]:
    """Yield `items`, while another thread makes the next few. None of them may be None."""
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Send every `parallel_map` in a `with` block to a Dask cluster.

    Parameters
    ----------
    scheduler : str or None
        The address of a scheduler that has workers. With None, the work stays on this machine.

    Yields
    ------
    None
    """
    if scheduler is None:
        yield
        return
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        if not client.nthreads():
            raise InputError(f"The Dask scheduler at {scheduler} has no workers.")
        token = _client.set(client)
        try:
            yield
        finally:
            _client.reset(token)


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    description: str | None = None,
    total: int | None = None,
    threads: bool = False,
) -> Iterator[Result]:
    """Apply a function to each item on several workers, holding few results at once.

    Parameters
    ----------
    function : callable
        Of one item. It and the items must pickle, unless they run on threads.
    items : iterable
        Read only a little ahead of the results.
    jobs : int, optional
        The number of workers; None or -1 means every core. Inside `cluster`, Dask's do the work.
    description : str, optional
        What the progress bar says.
    total : int, optional
        How many items there are, if `items` has no length.
    threads : bool
        Use threads and not processes, for work that releases the GIL or shares large arrays.

    Returns
    -------
    iterator
        `function(item)` for each item, in order.
    """
    if total is None and isinstance(items, Sized):
        total = len(items)
    return progress(_mapped(function, items, jobs, threads, total), description, total=total)


def _mapped(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None,
    threads: bool,
    total: int | None,
) -> Iterator[Result]:
    import joblib

    if jobs == 0:
        raise InputError("The number of jobs cannot be 0. Leave it out to use every core.")
    client = _client.get()
    if client is not None:
        yield from _on_cluster(client, function, items)
        return
    workers = joblib.effective_n_jobs(jobs or -1)
    if workers == 1 or total == 1:
        yield from map(function, items)
        return
    prefer = "threads" if threads else "processes"
    with joblib.Parallel(n_jobs=workers, prefer=prefer, return_as="generator") as pool:
        for window in batched(items, _WINDOW * workers):
            with nullcontext() if threads else _workers_deaf_to_ctrl_c():
                results = pool(joblib.delayed(function)(item) for item in window)
            try:
                yield from islice(results, None)  # So that they are closed below, not here.
            finally:
                # joblib warns of unused work, though a caller who stops early has its own reason.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    results.close()


@contextmanager
def _workers_deaf_to_ctrl_c() -> Iterator[None]:
    """Hold back SIGINT, which workers started meanwhile then do for life.

    A terminal sends it to them all, and each would print a traceback. joblib stops them instead.
    """
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # If it started with the first worker, it would unblock.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _on_cluster(
    client: Any, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Run on Dask, so that the work of a worker that dies is done again by another.

    joblib's own Dask backend scatters large arguments, and those die with their worker. Here the
    scheduler keeps every input, and the function, which may hold large arrays, is sent once.
    """
    from distributed import KilledWorker

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(copy.copy, _Opaque(function), pure=False)
    window = _WINDOW * max(1, sum(client.nthreads().values()))
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(client.submit(_Opaque.call, shared, _Opaque(item), pure=False))
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except KilledWorker as error:
        raise InputError(
            f"One task killed several workers; do they lack memory? {error}"
        ) from error
    except CancelledError as error:
        raise ConnectionError("The connection to the Dask scheduler was lost") from error


class _Opaque:
    """Keeps Dask from reading a list or tuple as part of its task graph."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def call(self, argument: "_Opaque") -> Any:
        return self.value(argument.value)

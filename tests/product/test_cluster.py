"""A real Dask scheduler and two worker processes, on loopback."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from _actors import controls, film

from limen import workflows
from limen.errors import InputError
from limen.parallel import cluster, parallel_map

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow
FILTER = Path(__file__).parents[1] / "fixtures" / "filter-v1-bottleneck.limen"


@contextmanager
def dask(*arguments):
    command = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1"]
    quiet = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with subprocess.Popen([*command, *quiet], stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(address):
    return dask("worker", address, "--nthreads", 1, "--no-nanny")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    file = tmp_path_factory.mktemp("dask") / "scheduler.json"
    with (
        dask("scheduler", "--port", 0, "--scheduler-file", file),
        distributed.Client(scheduler_file=str(file), set_as_default=False, timeout=60) as client,
        worker(json.loads(file.read_text())["address"]),
    ):
        yield client


@pytest.fixture
def doomed(client):
    """Add a second worker, kill it while it holds tasks, and check that this happened."""
    client.wait_for_workers(1, timeout=60)
    first, killed, over = set(client.nthreads()), threading.Event(), threading.Event()
    # Dask may give all of a short job to one worker, so the first is kept busy until the kill.
    free = distributed.Event(client=client)
    busy = client.submit(free.wait, 60, workers=first, pure=False)

    def kill_when_busy(process):
        while not over.is_set():
            if any(tasks for name, tasks in client.processing().items() if name not in first):
                process.kill()
                free.set()
                return killed.set()
            time.sleep(0.005)

    with ExitStack() as stack:
        process = stack.enter_context(worker(client.scheduler.address))
        client.wait_for_workers(2, timeout=60)
        watcher = threading.Thread(target=kill_when_busy, args=[process])
        watcher.start()
        stack.callback(busy.result)
        stack.callback(free.set)
        stack.callback(watcher.join)
        stack.callback(over.set)
        yield client.scheduler.address
    assert killed.is_set()


def test_results_keep_their_order_when_a_worker_dies_with_finished_ones(client):
    client.wait_for_workers(1, timeout=60)
    with worker(client.scheduler.address) as second, cluster(client.scheduler.address):
        client.wait_for_workers(2, timeout=60)
        results = parallel_map(lambda n: (n * n, os.getpid()), range(400))
        before = [next(results) for _ in range(100)]
        second.kill()
        after = list(results)
    assert [square for square, _ in before + after] == [n * n for n in range(400)]
    assert len({process for _, process in before}) == 2


def test_apply_gives_the_same_release(doomed, drawn_faces, tmp_path, monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda _: "ab" * 32)
    for copy in "abcd":
        shutil.copytree(drawn_faces / "images", tmp_path / "in" / copy)
    alone, spread = (
        workflows.apply(FILTER, tmp_path / "in", out=tmp_path / name, **where).images
        for name, where in (("alone", {"jobs": 1}), ("spread", {"scheduler": doomed}))
    )
    files = {file.name: file.read_bytes() for file in alone.iterdir()}
    assert len(files) == 960
    assert files == {file.name: file.read_bytes() for file in spread.iterdir()}


@pytest.mark.usefixtures("networks")
def test_protect_gives_the_same_release(doomed, tmp_path, monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda _: "ab" * 32)
    for person in range(4):
        film(tmp_path / f"in/p{person}/a.mp4", person, [controls(mouth=0.8)] * 12, 3)
    alone, spread = (
        workflows.protect(tmp_path / "in", size=64, out=tmp_path / name, **where).images
        for name, where in (("alone", {"jobs": 1}), ("spread", {"scheduler": doomed}))
    )
    files = {file.name: file.read_bytes() for file in alone.iterdir()}
    assert files
    assert files == {file.name: file.read_bytes() for file in spread.iterdir()}
    assert (alone.parent / "key.csv").read_text() == (spread.parent / "key.csv").read_text()


def test_detect_gives_the_same_boxes(doomed, drawn_faces, tmp_path):
    shutil.copytree(drawn_faces / "images", tmp_path / "in", ignore=lambda _, names: names[60:])
    for name, where in (("alone.csv", {"jobs": 1}), ("spread.csv", {"scheduler": doomed})):
        found = workflows.detect(tmp_path / "in", out=tmp_path / name, finder="cascade", **where)
        assert found.faces > 0
    assert (tmp_path / "alone.csv").read_bytes() == (tmp_path / "spread.csv").read_bytes()


def test_features_and_compare_give_the_same_predictions(doomed, patches, tmp_path):
    options = {"labels": patches / "labels.csv", "splits": 4, "size": 16, "methods": ["human"]}
    for name, where in (("alone", {"jobs": 1}), ("spread", {"scheduler": doomed})):
        workflows.compare(patches / "images", out=tmp_path / name, **options, **where)
    alone, spread = (tmp_path / name / "predictions.csv" for name in ("alone", "spread"))
    assert alone.read_bytes() == spread.read_bytes()


def test_an_address_that_is_none_is_named():
    with pytest.raises(InputError, match="No Dask scheduler answers at nonsense://"):
        cluster("nonsense://").__enter__()

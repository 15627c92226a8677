"""The study server on SQLite: under load, beside a bare route, and at the paper's size.

    python benchmarks/study_speed.py

The participants are simulated, and speak HTTP over loopback from this process.
"""

import asyncio
import itertools
import json
import random
import secrets
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import uvicorn
import uvloop
from _common import LIMEN, report, report_ratio, run_measured
from fastapi import FastAPI, Request

from limen.io import write_image
from limen.study._design.study import load_study
from limen.study._server.answers import SentAnswer, trial_row
from limen.study._server.serve import UVICORN_OPTIONS, listen, open_store
from limen.trials import SimulatedObserver, simulated_ease
from limen.workflows._measure.study import new_study

PARTICIPANTS, LOAD_SECONDS, SATURATION_SECONDS = 500, 20, 3
# The largest study of Scheirer et al. (2014) had 337,932 judgments of 4,255 images.
IMAGES, TRIALS = 4255, 340_000
TIMING = {"shown_ms": 50.0, "frames_shown": 3, "refresh_hz": 60.0}
ANSWER = json.dumps({"choice": 0, "rt_ms": 512.3, "input": "key", **TIMING}).encode()


@contextmanager
def running(*command):
    """Run a server, and yield the address at the end of its first line."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def served(study):
    return running(*LIMEN, "study", "serve", study, "--port", "0")


def serve_bare(path):
    """The yardstick: no checks and no threads, and a commit as durable as Limen's."""
    app, database = FastAPI(), sqlite3.connect(path)
    database.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE trials (answer BLOB)"
    )

    @app.put("/api/trials/{number}")
    async def answer(request: Request):
        database.execute("INSERT INTO trials VALUES (?)", [await request.body()])
        database.commit()
        return {"stored": True}

    listener = listen("127.0.0.1", 0)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(uvicorn.Config(app, **UVICORN_OPTIONS)).run([listener])


class Client:
    """One participant's connection. An HTTP library would cost more than the server does."""

    def __init__(self, address):
        self._url, self._token, self._streams = urlsplit(address), secrets.token_hex(24), None
        self.answered = self.errors = 0

    async def send(self, method, path, body=b""):
        """Return the seconds that a request took."""
        start = time.perf_counter()
        self._streams = self._streams or await asyncio.open_connection(
            self._url.hostname, self._url.port
        )
        reader, writer = self._streams
        writer.write(
            f"{method} {path} HTTP/1.1\r\nHost: {self._url.netloc}\r\nContent-Length: {len(body)}"
            f"\r\nAuthorization: Bearer {self._token}\r\n\r\n".encode()
            + body
        )
        head = await reader.readuntil(b"\r\n\r\n")
        if b"chunked" in head:
            while await reader.readexactly(int(await reader.readline(), 16) + 2) != b"\r\n":
                pass
        else:
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        self.errors += not head.startswith(b"HTTP/1.1 200")
        return time.perf_counter() - start

    def start(self):
        return self.send("PUT", "/api/session", b"{}")

    def answer(self):
        self.answered += 1
        return self.send("PUT", f"/api/trials/{self.answered}", ANSWER)

    def close(self):
        self._streams[1].close()
        self._streams = None


async def answer_each_second(client):
    await asyncio.sleep(random.random())
    start, waits = time.perf_counter(), []
    for second in range(1, LOAD_SECONDS + 1):
        await client.send("GET", f"/api/trials/{second}/stimuli/0")
        waits.append(await client.answer())
        await asyncio.sleep(start + second - time.perf_counter())
    return waits


async def saturate(clients):
    """Return the answers a second when every client sends as fast as it is served."""

    async def hurry(client):
        first = client.answered
        while time.perf_counter() < start + SATURATION_SECONDS:
            await client.answer()
        client.close()
        return client.answered - first

    start = time.perf_counter()
    return sum(await asyncio.gather(*map(hurry, clients))) / (time.perf_counter() - start)


async def measure_load(address, bare_address, database):
    ours, bare = ([Client(url) for _ in range(PARTICIPANTS)] for url in (address, bare_address))
    await asyncio.gather(*(client.start() for client in ours))
    start = time.perf_counter()
    waits = 1000 * np.ravel(await asyncio.gather(*map(answer_each_second, ours)))
    report(
        f"Errors with {PARTICIPANTS} participants, each fetching and answering once a second",
        sum(client.errors for client in ours),
        at_most=0,
        detail=f"{len(waits)} answers, acknowledged in {np.median(waits):.0f} ms at the median "
        f"and {np.percentile(waits, 99):.0f} ms at the 99th percentile",
    )
    # The participants begin at random within the first second.
    pace = LOAD_SECONDS / (time.perf_counter() - start - 1)
    report("Pace kept, answers a second for each participant", pace, at_least=0.95)
    rates = [(await saturate(ours), await saturate(bare)) for _ in range(3)]
    best = np.max(rates, axis=0)
    detail = f"{best[0]:.0f} answers/s against {best[1]:.0f}"
    report("Throughput over a bare route's", best[0] / best[1], at_least=0.5, detail=detail)
    (stored,) = sqlite3.connect(database).execute("SELECT count(*) FROM trials").fetchone()
    missing = sum(client.answered for client in ours) - stored
    report("Answers sent and not stored", missing, at_most=0, detail=f"{stored} stored")


def make_study(folder, name, n_images, side, settings):
    rng, images = np.random.default_rng(0), folder / f"{name}-images"
    names = [f"{number}.png" for number in range(n_images)]
    for image in names:
        write_image(images / image, rng.integers(256, size=(side, side), dtype=np.uint8))
    labels = ["nonface" if number % 3 else "face" for number in range(n_images)]
    pd.DataFrame({"image": names, "label": labels}).to_csv(images / "labels.csv", index=False)
    return new_study(
        "present-absent", images, labels=images / "labels.csv", out=folder / name, settings=settings
    ).folder


def fill(study):
    """Store whole sessions of simulated observers, through the server's own storage code."""
    rng = np.random.default_rng(0)
    with open_store(load_study(study), None) as store:
        ease = {row.image: simulated_ease(row.image) for row in store.study.stimuli}
        stored = 0
        while stored < TRIALS:
            session, observer = store.start(secrets.token_hex(), {}), SimulatedObserver.draw(rng)
            rows = []
            for number, trial in enumerate(session.plan, start=1):
                response, rt_ms = observer.answer(
                    trial.answers, trial.truth, rng, ease=ease[trial.image], duration_ms=50
                )
                answer = SentAnswer(choice=trial.answers.index(response), rt_ms=rt_ms, **TIMING)
                rows.append(trial_row(session, number, answer, time.time()))
            store.save(rows)
            store.finish(session, statistics.mean(row["correct"] for row in rows))
            stored += len(rows)
    return stored


async def time_starts(*addresses):
    """Return the median milliseconds to start a session at each address, taking turns."""
    times = {address: [] for address in addresses}
    for _, address in itertools.product(range(60), addresses):
        client = Client(address)
        times[address].append(1000 * await client.start())
        client.close()
        if client.errors:
            raise SystemExit("A session was refused.")
    return map(statistics.median, times.values())


def measure_size(folder):
    one_block = {"trials.blocks": 1, "trials.practice": 0, "trials.catch": 2}
    full, empty = (make_study(folder, name, IMAGES, 8, one_block) for name in ("full", "empty"))
    stored = fill(full)
    with served(full) as full_address, served(empty) as empty_address:
        times = uvloop.run(time_starts(full_address, empty_address))
    report_ratio(f"Starting a session, {stored} trials over none", *times, unit="ms", at_most=2)
    table = folder / "trials.csv"
    for name, arguments in {
        "study export": [full, "--out", table],
        "annotate": [table, "--out", folder / "annotated"],
    }.items():
        seconds, peak = run_measured(*LIMEN, *name.split(), *arguments)
        report(
            f"Peak of limen {name}, GB", peak * 2**20 / 1e9, at_most=1, detail=f"{seconds:.1f} s"
        )


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study = make_study(folder, "load", 900, 250, {"trials.blocks": 4})
        with served(study) as ours, running(sys.executable, __file__, folder / "bare.db") as bare:
            uvloop.run(measure_load(ours, bare, study / "study.sqlite"))
        measure_size(folder)


if __name__ == "__main__":
    serve_bare(sys.argv[1]) if sys.argv[1:] else main()

"""Kill a study's server again and again under load, and count the answers lost or doubled.

    python benchmarks/study_kills.py [--kills 90] [--database postgresql:///empty]

Eight simulated participants answer as fast as they can, over loopback. The kills are shared among a
study with a fixed plan, one with staircases, and a labelling study in which a third of the answers
correct an earlier one. Each server is forked from a process that has Limen loaded, and gets SIGKILL
a random moment after a random number of answers.
"""

import argparse
import http.client
import json
import multiprocessing
import random
import secrets
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from _common import report

from limen.io import write_image
from limen.workflows._measure.study import export_study, new_study, serve_study

STAIRCASES = [{"name": "a", "trials": 10}, {"name": "b", "trials": 10, "method": "up-down"}]
UNLIMITED = {"limits.requests_per_second": 1e6, "limits.new_sessions_per_minute": 1e6}


class Persistent:
    """Takes session after session, and like the runner repeats what was not acknowledged.

    It notes each answer with the duration and the picture that it was given to.
    """

    def __init__(self):
        self.acknowledged, self.in_doubt, self.corrections = {}, {}, 0
        self._token, self._session, self._number = secrets.token_hex(24), None, 1
        self._revision = 0

    def work(self, address, served):
        """Go on until the server is gone, and release `served` for each acknowledged answer."""
        connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
        with closing(connection), suppress(ConnectionError, http.client.HTTPException):
            while True:
                self._step(connection)
                served.release()

    def _send(self, connection, method, path, body=None):
        own = {"Authorization": f"Bearer {self._token}"}
        connection.request(method, f"/api/{path}", None if body is None else json.dumps(body), own)
        reply = connection.getresponse()
        content = reply.read()
        assert reply.status == 200, (path, reply.status, content)
        return content

    def _step(self, connection):
        self._session = self._session or json.loads(self._send(connection, "PUT", "session", {}))
        trials, observer = self._session["trials"], self._session["observer"]
        may_correct = "answers" in self._session
        if not self.in_doubt:
            is_correction = may_correct and self._number > 1 and random.random() < 1 / 3
            number = random.randrange(1, self._number) if is_correction else self._number
            picture = self._send(connection, "GET", f"trials/{number}/stimuli/0")
            shown = trials[number - 1]["duration_ms"], picture
            self.in_doubt = {(observer, number): (random.randrange(10**6), *shown)}
            self._revision += 1
        ((key, (rt_ms, duration, _)),) = self.in_doubt.items()
        answer = {"choice": rt_ms % 2, "rt_ms": rt_ms, "frames_shown": round(0.06 * duration)}
        answer |= {"refresh_hz": 60, "shown_ms": duration}
        if may_correct:
            answer["revision"] = self._revision
        reply = json.loads(self._send(connection, "PUT", f"trials/{key[1]}", answer))
        assert reply["stored"]
        if "next" in reply:
            trials[reply["next"]["number"] - 1] = reply["next"]
        self.acknowledged[key] = self.in_doubt.pop(key)
        if key[1] < self._number:
            self.corrections += 1
            return
        self._number += 1
        if self._number > len(trials):
            self._token, self._session, self._number = secrets.token_hex(24), None, 1


def kill_repeatedly(folder, database, kills, *, participants=8):
    """Return the numbers of answers acknowledged, corrected, lost or altered, and doubled."""
    people, rng = [Persistent() for _ in range(participants)], random.Random(0)
    processes = multiprocessing.get_context("forkserver")
    loaded = [serve_study.__module__, "psycopg", "uvicorn.protocols.http.auto", "uvloop"]
    processes.set_forkserver_preload(["__main__", *loaded])
    for _ in range(kills):
        links, announce = processes.Pipe(duplex=False)
        options = {"port": 0, "database": database, "on_ready": announce.send}
        server = processes.Process(target=serve_study, args=[folder], kwargs=options, daemon=True)
        server.start()
        announce.close()
        address, served = links.recv().participant, threading.Semaphore(0)
        with ThreadPoolExecutor(len(people)) as pool:
            try:
                working = [pool.submit(person.work, address, served) for person in people]
                is_served = all(served.acquire(timeout=60) for _ in range(rng.randint(5, 20)))
                time.sleep(rng.uniform(0, 0.02))
            finally:
                server.kill()
                server.join()
        for job in working:
            job.result()
        assert is_served

    table = pd.read_csv(export_study(folder, out=folder / "trials.csv", database=database).path)
    table["duration_ms"] = table["duration_ms"].fillna(0)
    files = pd.read_csv(folder / "stimuli.csv", index_col="image")["file"]
    pictures = {name: (folder / "stimuli" / file).read_bytes() for name, file in files.items()}
    stored = {
        ((row.observer, row.trial), (row.rt_ms, row.duration_ms, pictures[row.image]))
        for row in table.itertuples()
    }
    acknowledged = {item for person in people for item in person.acknowledged.items()}
    in_doubt = {item for person in people for item in person.in_doubt.items()}
    extra = table.duplicated(["observer", "trial"]).sum() + len(stored - acknowledged - in_doubt)
    # A correction that was on its way at the last kill may have replaced an acknowledged answer.
    replaced = {key for key, _ in stored & in_doubt}
    lost = [key for key, _ in acknowledged - stored if key not in replaced]
    return len(acknowledged), sum(person.corrections for person in people), len(lost), int(extra)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=90)
    parser.add_argument("--database", help="an empty one, for the labelling study")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, names = Path(name), [f"{n}.png" for n in range(60)]
        for grey, image in enumerate(names):
            write_image(folder / "images" / image, np.full((24, 24), grey, np.uint8))
        labels = pd.DataFrame({"image": names, "truth": ["face", "other"] * 30})
        labels.to_csv(folder / "labels.csv", index=False)
        for kind, paradigm, settings, database in (
            ("fixed plan", "present-absent", {}, None),
            ("staircases", "present-absent", {"staircases": STAIRCASES}, None),
            ("labelling", "label", {}, arguments.database),
        ):
            options = {"labels": folder / "labels.csv", "settings": UNLIMITED | settings, "jobs": 1}
            study = new_study(paradigm, folder / "images", out=folder / kind, **options)
            kills = arguments.kills // 3
            answers, corrections, lost, doubled = kill_repeatedly(study.folder, database, kills)
            detail = f"of {answers:,} acknowledged, {corrections:,} corrections, {kills} kills"
            report(f"{kind}: answers lost or altered", lost, at_most=0, detail=detail)
            report(f"{kind}: answers doubled", doubled, at_most=0)


if __name__ == "__main__":
    main()

"""Simulated observers, sent through the real routes of a private server with its own database."""

import dataclasses
import math
import secrets
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import uvicorn

from limen.parallel import progress
from limen.report import render_page, write_report
from limen.study._design.settings import Limits
from limen.study._design.study import Study
from limen.study._monitoring.pilot import PilotFinding
from limen.study._monitoring.precision import StaircaseNeeds, staircase_needs
from limen.study._monitoring.progress import summarise
from limen.study._monitoring.simulated import take_part
from limen.study._server.app import build_app
from limen.study._server.serve import UVICORN_OPTIONS, listen
from limen.study._storage.database import open_database
from limen.study._storage.export import write_trials
from limen.study._storage.store import Store
from limen.study._storage.versions import register_design

_MS_PER_WORD = 300
_MS_PER_BREAK = 20_000


@dataclass(frozen=True)
class Rehearsal:
    """What simulated observers did, and what the real study will need.

    Parameters
    ----------
    observers, trials : int
        How many were simulated.
    participants_needed : int
        Participants who finish. If the study stops early, the most that it can need.
    minutes_each, hours : float
        The time of one participant, and of them all.
    pilot : PilotFinding or None
        In a pilot, what the simulated answers suggest.
    fewest_participants : int
        If the study stops early, the participants that it needs when everyone agrees.
    staircases : list of StaircaseNeeds
        Each staircase's precision, by number of trials.
    """

    observers: int
    trials: int
    participants_needed: int
    minutes_each: float
    hours: float
    pilot: PilotFinding | None
    fewest_participants: int
    staircases: list[StaircaseNeeds]


@contextmanager
def rehearsal_store(study: Study, seed: int) -> Iterator[Store]:
    """Yield a store for simulated observers, in a database that vanishes afterwards."""
    unguarded = {
        "limits": Limits(requests_per_second=1e9, new_sessions_per_minute=1e9),
        "collection": study.settings.collection.model_copy(update={"close_when_done": False}),
    }
    study = dataclasses.replace(study, settings=study.settings.model_copy(update=unguarded))
    with (
        tempfile.TemporaryDirectory(prefix="limen-rehearsal-") as folder,
        open_database(Path(folder), None, None, create=True) as database,
    ):
        design_id = register_design(database, study, observer_kind="simulated")
        yield Store(database, study, design_id, seed=seed, admits_anyone=True)


@contextmanager
def serving_in_thread(store: Store, researcher_token: str) -> Iterator[str]:
    """Serve on a free loopback port for the length of the block, and yield the address."""
    app = build_app(store, researcher_token=researcher_token)
    server = uvicorn.Server(uvicorn.Config(app, **UVICORN_OPTIONS))
    listener = listen("127.0.0.1", 0)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join()
        listener.close()


def rehearse(
    study: Study, folder: Path | None, *, observers: int, precision: float, seed: int
) -> Rehearsal:
    """Have each observer take the whole study. `folder` receives their trials and the reports."""
    rng, collection = np.random.default_rng(seed), study.settings.collection
    with rehearsal_store(study, seed) as store:
        strata, minutes = _sessions(store, observers, rng)
        sizes = Counter(
            study.items[number].stratum
            for number in {*study.by_role["main"]} - study.withdrawn_items()
        )

        def needed_for(judgments: int) -> int:
            each = (math.ceil(round(judgments * sizes[key] / n, 6)) for key, n in strata.items())
            return collection.participants if study.staircases else max(each)

        most, fewest = map(
            needed_for, [collection.judgments, collection.lead or collection.judgments]
        )
        seen, needs = summarise(store), staircase_needs(study, precision, rng)
        result = Rehearsal(
            observers, seen.trials, most, minutes, most * minutes / 60, seen.pilot, fewest, needs
        )
        if folder is not None:
            write_trials(store.database, store.design_id, folder / "trials.csv")
            page = render_page(
                "limen.study", "rehearsal.html", study=study, progress=seen, budget=result
            )
            marks = {"format_version": 1, "observer_kind": "simulated"}
            write_report(folder, page, marks | vars(result) | {"coverage": seen.coverage})
    return result


def _sessions(
    store: Store, observers: int, rng: np.random.Generator
) -> tuple[dict[int, float], float]:
    """Return the items of each stratum that a whole session judges, and the minutes it takes."""
    study, settings = store.study, store.study.settings
    strata, total_ms = Counter[int](), 0.0
    with (
        serving_in_thread(store, secrets.token_hex()) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
    ):
        for number in progress(range(1, observers + 1), "Rehearsing"):
            plan, taken_ms = take_part(client, store, f"simulated-{number}", rng)
            judged = {trial.item for trial in plan if trial.phase == "main"}
            strata.update(study.items[item].stratum for item in judged)
            total_ms += taken_ms
    # Sessions shorten as images settle.
    whole = strata.total() / study.main_trials if settings.collection.lead else observers
    reading_ms = _MS_PER_WORD * len(f"{settings.consent} {settings.instructions}".split())
    minutes = (total_ms / whole + reading_ms + _MS_PER_BREAK * settings.trials.blocks) / 60_000
    return {stratum: count / whole for stratum, count in strata.items()}, minutes

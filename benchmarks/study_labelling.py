"""Time the labelling page from a key to the first frame of the next clip, on a slow network.

    python benchmarks/study_labelling.py [--clips 40]

Chromium delays every request by 200 ms. A simulated labeller presses one key a clip, as soon as
the page takes it. The peer is a plain page that asks for the next clip when the key is pressed.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
from _common import report
from playwright.sync_api import sync_playwright

from limen.io import write_clip
from limen.study._design.study import load_study
from limen.study._monitoring.rehearsal import serving_in_thread
from limen.study._server.serve import open_store
from limen.workflows import export_study, new_study

READY = """place => document.getElementById('place').textContent.startsWith(place + ' ')
    && document.getElementById('labelling').dataset.ready == 'true'"""
WATCH = """() => {
    window.delays = [];
    let pressed = 0;
    addEventListener('keydown', event => (pressed = event.timeStamp), true);
    document.addEventListener('playing', ({target}) => {
        const since = pressed;
        pressed = 0;  // A clip says so again each time that it loops.
        if (since) target.requestVideoFrameCallback(() => delays.push(performance.now() - since));
    }, true);
}"""
ON_DEMAND = """async count => {
    const {token} = JSON.parse(Object.values(localStorage)[0]), delays = [];
    const video = Object.assign(document.createElement('video'), {muted: true});
    document.body.prepend(video);
    for (let number = 1; number <= count; number++) {
        const start = performance.now(), headers = {Authorization: `Bearer ${token}`};
        const reply = await fetch(`api/trials/${number}/stimuli/0`, {headers});
        video.src = URL.createObjectURL(await reply.blob());
        await video.play();
        await new Promise(resolve => video.requestVideoFrameCallback(resolve));
        delays.push(performance.now() - start);
    }
    return delays;
}"""


def write_clips(folder, count):
    """Two seconds of a drifting pattern, at the size and rate of released clips."""
    folder.mkdir()
    pattern = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    pattern = pattern.repeat(8, axis=0).repeat(8, axis=1)
    with write_clip(folder / "0.mp4") as clip:
        for frame in range(50):
            clip.add(np.roll(pattern, frame, axis=1), frame / 25, 1 / 25)
    for number in range(1, count):
        shutil.copy(folder / "0.mp4", folder / f"{number}.mp4")


def label(address, count):
    """Return the page's delays, and the peer's, in milliseconds."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        network = page.context.new_cdp_session(page)
        network.send("Network.enable")
        line = {"offline": False, "latency": 200, "downloadThroughput": -1, "uploadThroughput": -1}
        network.send("Network.emulateNetworkConditions", line)
        page.evaluate(WATCH)
        page.click("#consent .primary")
        page.click("#instructions .primary")
        for place in range(1, count + 1):
            page.wait_for_function(READY, arg=place)
            page.keyboard.press("1")
        page.wait_for_selector("#end")
        return page.evaluate("delays"), page.evaluate(ON_DEMAND, 10)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clips", type=int, default=40)
    count = parser.parse_args().clips
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_clips(folder / "clips", count)
        study = new_study("label", folder / "clips", out=folder / "study").folder
        with open_store(load_study(study), None) as store, serving_in_thread(store, "t") as address:
            delays, peer = label(address, count)
        stored = export_study(study, out=folder / "trials.csv").trials
    assert len(delays) == count - 1, delays
    report("keys for each stored answer", count / stored, at_most=1)
    detail = f"median {np.median(delays):.0f} ms, longest {max(delays):.0f} ms"
    report(
        "ms to the next clip, 95th percentile",
        np.percentile(delays, 95),
        at_most=100,
        detail=detail,
    )
    ratio, detail = np.median(delays) / np.median(peer), f"which takes {np.median(peer):.0f} ms"
    report("the median, over fetching on demand", ratio, at_most=0.5, detail=detail)


if __name__ == "__main__":
    main()

"""The runner, driven in real Chromium. What was shown is read from the page's own pixels."""

import random

import pandas as pd
import pytest
from playwright.sync_api import expect

from limen.study._folder import new_study_from_table
from limen.study._monitoring.progress import summarise
from limen.trials import split_alternatives

from .taking_part import PHONE, QUICK, answer_all, begin, number_of, shown_in


def test_present_absent_runs_from_consent_to_score(make_study, run_study, open_page):
    sizes = {"trials__practice": 1, "trials__catch": 1, "trials__blocks": 2, "trials__per_block": 3}
    running = run_study(
        make_study(
            **QUICK | sizes,
            trials__catch_duration_ms=100,
            display__mask_ms=50,
            recruitment__completion_code="C0DE",
            title="<b>Bold</b>",
        )
    )
    page = open_page(running, "?PROLIFIC_PID=abc&STUDY_ID=s1&SESSION_ID=s2")
    page.wait_for_selector("#consent")
    assert page.inner_text("#consent h1") == "<b>Bold</b>"
    begin(page)
    seen = shown_in(page, "Practice 1")
    page.keyboard.press("0" if seen[0] % 3 == 0 else "1")
    page.wait_for_selector("#prompt[data-verdict=wrong]")
    pressed = ["nonface" if seen[0] % 3 == 0 else "face"]
    for counter, key in enumerate("1001101", start=1):
        if counter in (1, 5):
            page.click("#pause .primary")
        seen += shown_in(page, counter)
        page.keyboard.press("x")
        page.keyboard.press(key)
        pressed.append({"1": "face", "0": "nonface"}[key])
    page.wait_for_selector("#end")

    table = running.identified()
    assert list(table["response"]) == pressed
    assert list(table["image"].map(number_of)) == seen
    assert list(table["truth"]) == ["nonface" if n % 3 else "face" for n in seen]
    assert table["phase"].value_counts().to_dict() == {"main": 6, "practice": 1, "catch": 1}
    assert set(table["recruiter_id"] + table["recruiter_study"] + table["input"]) == {"abcs1key"}
    assert not page.is_visible("#result")  # Six answers are too few for a score.
    assert page.inner_text("#completion code") == "C0DE"


@pytest.mark.parametrize(
    ("paradigm", "way"), [("forced-choice", "key"), ("pairs", "mouse"), ("line-up", "touch")]
)
def test_the_export_names_the_picture_chosen(make_study, run_study, open_page, paradigm, way):
    running = run_study(make_study(paradigm, **QUICK, display__duration_ms=100 * (way == "key")))
    page = open_page(running, **PHONE if way == "touch" else {})
    begin(page)
    rng, options, chosen, probes = random.Random(0), [], [], []
    for counter in range(1, 5):
        shown = shown_in(page, counter)
        probes.append(shown[0])
        options.append(shown[paradigm == "line-up" :])
        choice = rng.randrange(len(options[-1]))
        chosen.append(options[-1][choice])
        if way == "key":
            page.keyboard.press(str(choice + 1))
        else:
            (page.tap if way == "touch" else page.click)(f"[data-choice='{choice}']")
    page.wait_for_selector("#end")

    table = running.export()
    assert list(table["response"].map(number_of)) == chosen
    assert [list(map(number_of, split_alternatives(c))) for c in table["alternatives"]] == options
    assert set(table["input"]) == {way}
    if paradigm == "line-up":
        assert list(table["image"].map(number_of)) == probes
        assert list(table["truth"].map(number_of)) == [probe ^ 1 for probe in probes]
    else:
        faces = [[n for n in shown if n % 3 == 0] for shown in options]
        assert [[number_of(name)] for name in table["truth"]] == faces


def test_clips_play_and_take_labels_on_a_scale(
    make_study, run_study, open_page, write_clip, tmp_path
):
    write_clip(tmp_path / "clips" / "secret_10.mp4", 40, "libx264")
    write_clip(tmp_path / "clips" / "secret_30.webm", 120, "libvpx-vp9")
    write_clip(tmp_path / "clips" / "secret_50.avi", 200, "mpeg4")
    scale = {
        "answers__choices": ["alert", "drowsy", "asleep"],
        "answers__ordinal": True,
        "display__fixation_ms": 1,
    }
    running = run_study(make_study("label", labelled=False, images=tmp_path / "clips", **scale))
    page = open_page(running)
    begin(page)
    seen = []
    for counter, key in enumerate(["3", "Space", "1"], start=1):
        seen += shown_in(page, counter)
        page.wait_for_function("() => document.querySelector('video').currentTime > 0")
        page.keyboard.press(key)
    page.wait_for_selector("#end")
    table = running.export()
    assert list(table["response"]) == ["asleep", "cannot tell", "alert"]
    assert list(table["image"].map(number_of)) == pytest.approx(seen, abs=1)
    assert set(table["truth"]) == {""}


def test_pairs_of_clips_play_together(run_study, open_page, write_clip, tmp_path):
    names = [f"secret_{n}.mp4" for n in (10, 20, 30, 40)]
    for name in names:
        write_clip(tmp_path / name, 4 * number_of(name), "libx264")
    table = pd.DataFrame({"image": names, "truth": [1, 5, 4, 2], "pair": list("aabb")})
    files = {name: tmp_path / name for name in names}
    running = run_study(new_study_from_table("pairs", table, files, out=tmp_path / "study").folder)
    page = open_page(running)
    begin(page)
    chosen = []
    for counter in (1, 2):
        chosen.append(shown_in(page, counter)[1])
        page.wait_for_function(
            "() => [...document.querySelectorAll('video')].filter(v => v.currentTime).length == 2"
        )
        page.keyboard.press("2")
    page.wait_for_selector("#end")
    trials = running.export()
    assert list(trials["response"].map(number_of)) == pytest.approx(chosen, abs=1)
    assert set(trials["truth"]) == {"secret_20.mp4", "secret_30.mp4"}


@pytest.mark.parametrize("size", [(360, 640), (667, 340)])
def test_every_answer_is_in_view_on_a_phone(make_study, run_study, open_page, size):
    classes = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship"]
    timed = {"answers__choices": [*classes, "truck"], "display__fixation_ms": 1}
    running = run_study(make_study("label", labelled=False, **timed))
    page = open_page(running, **PHONE | {"viewport": {"width": size[0], "height": size[1]}})
    begin(page)
    shown_in(page, 1)
    for selector in (".stimulus", *(f"[data-choice='{choice}']" for choice in range(11))):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)


def test_ten_ms_is_one_frame_and_the_real_duration_is_recorded(make_study, run_study, open_page):
    running = run_study(make_study(**QUICK | {"trials__per_block": 8}, display__duration_ms=10))
    page = open_page(running)
    begin(page)
    answer_all(page, range(1, 9))
    page.wait_for_selector("#end")
    table = running.export().astype({"shown_ms": float, "frames_shown": int, "refresh_hz": float})
    assert set(table["duration_ms"]) == {"10"}
    assert table["frames_shown"].min() == 1
    assert set(table["timing_ok"][(table["frames_shown"] > 1) | (table["shown_ms"] > 32)]) <= {
        "false"
    }
    in_frames = table["shown_ms"] * table["refresh_hz"] / 1000
    assert list(in_frames) == pytest.approx(list(table["frames_shown"]), abs=0.5)


def test_a_stall_and_a_loss_of_focus_are_flagged(make_study, run_study, open_page):
    running = run_study(make_study(**QUICK | {"trials__per_block": 2}))
    page = open_page(running)
    page.evaluate(
        """() => {
        const stage = document.getElementById('stage');
        const mishaps = [
            () => { for (const end = performance.now() + 150; performance.now() < end; ); },
            () => dispatchEvent(new Event('blur')),
        ];
        new MutationObserver(() => stage.dataset.phase == 'stimulus' && mishaps.shift()())
            .observe(stage, {attributes: true});
    }"""
    )
    begin(page)
    answer_all(page, (1, 2))
    page.wait_for_selector("#end")
    stalled, blurred = running.export().to_dict("records")
    assert int(stalled["frames_dropped"]) >= 5
    assert float(stalled["shown_ms"]) > 100
    assert (stalled["timing_ok"], stalled["focus_lost"]) == ("false", "false")
    assert (blurred["timing_ok"], blurred["focus_lost"]) == ("false", "true")


def test_a_frame_that_seems_to_lie_in_the_future_locks_nobody_out(make_study, run_study, open_page):
    running = run_study(make_study(**QUICK | {"trials__per_block": 2}))
    page = open_page(running)
    page.evaluate(
        "() => { const now = performance.now.bind(performance); "
        "performance.now = () => now() - 100 }"
    )
    begin(page)
    answer_all(page, (1, 2))
    page.wait_for_selector("#end")
    assert len(running.export()) == 2


def test_a_key_at_the_deadline_gives_exactly_one_record(make_study, run_study, open_page):
    running = run_study(make_study(**QUICK | {"trials__per_block": 5}, display__deadline_ms=200))
    page = open_page(running)
    sent = []
    page.on("request", lambda r: r.method == "PUT" and "trials" in r.url and sent.append(r.url))
    page.evaluate(
        """() => {
        const stage = document.getElementById('stage'), delays = [200, 0, 195, 0, 230];
        const press = key => dispatchEvent(new KeyboardEvent('keydown', {key}));
        new MutationObserver(() => {
            if (stage.dataset.phase != 'stimulus') return;
            setTimeout(() => { press('1'); press('0'); }, delays.shift());
        }).observe(stage, {attributes: true});
        setInterval(() => document.querySelector('#pause:not([hidden]) button')?.click(), 50);
    }"""
    )
    begin(page)
    page.wait_for_selector("#end")
    table = running.export()
    assert len(sent) == len(set(sent)) == 5
    assert list(table["trial"]) == list("12345")
    assert set(table["response"]) == {"face", ""}
    assert table["response"].iloc[-1] == ""
    assert list(table["rt_ms"] == "") == list(table["response"] == "")
    assert table["rt_ms"][table["rt_ms"] != ""].astype(float).max() <= 200


def test_a_trial_waits_for_a_slow_image(make_study, run_study, open_page):
    running = run_study(make_study(**QUICK | {"trials__per_block": 2}))
    page, held = open_page(running), []
    page.route("**/trials/2/stimuli/0", lambda route: held.append(route))
    begin(page)
    seen = shown_in(page, 1)
    page.keyboard.press("1")
    page.wait_for_selector("#stage[data-phase=waiting]")
    page.keyboard.press("1")
    held[0].continue_()
    seen += shown_in(page, 2)
    page.keyboard.press("0")
    page.wait_for_selector("#end")
    table = running.export()
    assert list(table["image"].map(number_of)) == seen
    assert list(table["response"]) == ["face", "nonface"]


@pytest.mark.slow
def test_thirty_seconds_offline_lose_nothing(make_study, run_study, open_page):
    running = run_study(make_study(**QUICK | {"trials__per_block": 8}))
    page = open_page(running)
    with page.expect_event("requestfinished", lambda sent: "trials/8/stimuli" in sent.url):
        page.click("#consent .primary")
    page.click("#instructions .primary")
    page.context.set_offline(True)
    seen = []
    for counter, key in enumerate("100101", start=1):
        seen += shown_in(page, counter)
        page.keyboard.press(key)
        page.wait_for_timeout(5000)
    assert page.is_visible("#connection")
    assert summarise(running.store).trials == 0

    page.context.set_offline(False)
    answer_all(page, (7, 8))
    page.wait_for_selector("#end")
    assert not page.is_visible("#connection")
    table = running.export()
    assert "".join(table["response"].map({"face": "1", "nonface": "0"})) == "10010111"
    assert list(table["image"].map(number_of))[:6] == seen


def test_answers_given_offline_survive_even_a_closed_tab(make_study, run_study, open_page):
    running = run_study(make_study(**QUICK))
    page = open_page(running)
    with page.expect_event("requestfinished", lambda sent: "trials/4/stimuli" in sent.url):
        page.click("#consent .primary")
    page.context.set_offline(True)
    page.click("#instructions .primary")
    answer_all(page, (1, 2))
    shown_in(page, 3)
    page.wait_for_selector("#connection")
    context = page.context
    page.close()

    context.set_offline(False)
    page = context.new_page()
    page.goto(running.address)
    page.click("#instructions .primary")
    answer_all(page, (3, 4), key="0")
    page.wait_for_selector("#end")
    table = running.export()
    assert list(table["response"]) == ["face", "face", "nonface", "nonface"]
    assert list(table["repeated"]) == ["false", "false", "true", "false"]
    assert table["observer"].nunique() == 1


def test_a_lost_reply_is_retried_and_the_end_redirects(make_study, run_study, open_page):
    running = run_study(make_study(**QUICK | {"trials__per_block": 2}))
    target = running.address + "api/study?cc=C0DE"
    settings = running.store.study.settings
    object.__setattr__(settings.recruitment, "redirect", target)
    page = open_page(running)
    page.route("**/api/trials/1", lambda route: (route.fetch(), route.abort()), times=1)
    begin(page)
    answer_all(page, (1, 2))
    page.click("#return a")
    page.wait_for_url(target)
    assert list(running.export()["trial"]) == ["1", "2"]


def test_declining_stores_nothing(make_study, run_study, open_page):
    running = run_study(make_study())
    page = open_page(running)
    page.click("[value=decline]")
    page.wait_for_selector("#notice")
    progress = running.client.get(f"researcher/progress.json?token={running.token}").json()
    assert progress["participants"] == []


def test_the_researchers_page_shows_ids_as_text(make_study, run_study, open_page):
    running, name = run_study(make_study(**QUICK)), "<img src=x onerror=alert(1)>"
    running.join(recruiter_id=name).finish()
    page = open_page(running, "researcher")
    page.fill("[name=token]", running.token)
    page.click("button")
    page.wait_for_url(running.address + "researcher")
    assert page.inner_text("bdi") == name
    with page.expect_download() as download:
        page.click(".button")
    assert download.value.path().read_text().count(",human,") == 4

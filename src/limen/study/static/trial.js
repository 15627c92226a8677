// One trial, from fixation to its single record.

import { keyAmong } from "./keys.js";

const ARROWS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

const tenths = (ms) => Math.round(10 * ms) / 10;

/** Notes the first key, click or tap between the onset and the deadline, and any loss of focus. */
class Listener {
  #stop = new AbortController();
  onset = Infinity;
  response = null;
  focusLost = !document.hasFocus();

  constructor(study, { question, buttons, done }) {
    const on = (target, type, handler) =>
      target.addEventListener(type, handler, { signal: this.#stop.signal });
    const respond = (button, time, input) => {
      const rt = time - this.onset;
      if (this.response || rt < 0 || (study.deadline_ms && rt > study.deadline_ms)) return;
      if (button.ariaPressed) {
        button.ariaPressed = String(button.ariaPressed === "false");
        return;
      }
      const ticked = buttons.flatMap((each, place) => (each.ariaPressed === "true" ? [place] : []));
      const answer = button === done ? { ticked } : { choice: buttons.indexOf(button) };
      this.response = { ...answer, rt_ms: tenths(rt), input };
    };
    const all = done ? [...buttons, done] : buttons;
    on(window, "keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || event.target.id === "play") return;
      // Tab and the arrows reach every answer, also where there are more answers than keys.
      const focused = all.indexOf(document.activeElement);
      let button = buttons[question.keys.indexOf(keyAmong(event, question.keys))];
      if (event.key === "Enter") button ??= all[focused] ?? done;
      const step = ARROWS[event.key];
      if (!button && !step) return;
      event.preventDefault();
      if (!button) all.at((focused < 0 ? Math.min(step, 0) : focused + step) % all.length).focus();
      else if (!event.repeat) respond(button, event.timeStamp, "key");
    });
    for (const button of all) {
      // A press is timed from its start, but counts only as a click, so that scrolling is no answer.
      let press = null;
      on(button, "pointerdown", (event) => (press = event));
      on(button, "click", (event) => {
        const input = ["touch", "pen"].includes(press?.pointerType) ? press.pointerType : "mouse";
        // The second half of a double click must not answer the question that follows.
        const isEcho = event.detail > 1 && study.questions.length > 1 && !button.ariaPressed;
        if (press && !isEcho) respond(button, press.timeStamp, input);
        button.blur();
      });
    }
    on(window, "blur", () => (this.focusLost = true));
    on(document, "visibilitychange", () => (this.focusLost = true));
  }

  close() {
    this.#stop.abort();
  }
}

/**
 * Show the loaded stimuli, and return the answer with what was really shown.
 * A brief stimulus and its mask run their course even if the answer comes sooner.
 */
export async function runTrial(study, trial, { stage, clock, loader, onShown }) {
  await clock.calibrate();
  const framesIn = (ms) => (ms ? Math.max(1, Math.round(ms / clock.period)) : 0);
  const exposure = framesIn(trial.duration_ms);
  const masked = exposure && exposure + framesIn(study.mask_ms);
  const listener = new Listener(study, stage);

  loader.paused = exposure > 0;
  const fixation = trial.follows ? 0 : study.fixation_ms;
  if (fixation) stage.phase = "fixation";
  await clock.settle(fixation);
  let onset = (listener.onset = clock.time);
  stage.phase = "stimulus";
  let dropped = exposure ? Math.floor(clock.lateness / clock.period) : 0;
  let offset = null;
  let playFailure = null;
  // A clip that waits for a tap takes no answer, and its time counts from the tap.
  stage
    .play(() => (onset = listener.onset = Infinity))
    .then(() => onset === Infinity && (onset = listener.onset = clock.time))
    .catch((error) => (playFailure = error.name === "AbortError" ? null : error));
  onShown();

  // The frame after the last change is watched too: if it is late, so was the change.
  for (let watching = exposure > 0, changing = true; ; ) {
    const elapsed = (await clock.next()) - onset;
    const frame = Math.round(elapsed / clock.period);
    if (watching) {
      dropped += clock.missed;
      watching = changing;
      changing = frame < masked;
      if (frame >= exposure) {
        offset ??= clock.time;
        stage.phase = changing ? "mask" : "response";
      }
      continue;
    }
    loader.paused = false;
    if (playFailure) throw playFailure;
    if (listener.response || (study.deadline_ms && elapsed > study.deadline_ms)) break;
  }

  listener.close();
  stage.phase = trial.stays ? "review" : "blank";
  const shown = (offset ?? clock.time) - onset;
  return {
    choice: null,
    ...listener.response,
    shown_ms: tenths(shown),
    frames_shown: Math.round(shown / clock.period),
    frames_dropped: dropped + stage.droppedVideoFrames,
    refresh_hz: tenths(1000 / clock.period),
    shown_px: stage.size,
    ...stage.angle,
    focus_lost: listener.focusLost,
  };
}

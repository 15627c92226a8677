// One trial, from fixation to its single record.

const tenths = (ms) => Math.round(10 * ms) / 10;

/** Notes the first key, click or tap between the onset and the deadline, and any loss of focus. */
class Listener {
  #stop = new AbortController();
  onset = Infinity;
  response = null;
  focusLost = !document.hasFocus();

  constructor(study, buttons) {
    const on = (target, type, handler) =>
      target.addEventListener(type, handler, { signal: this.#stop.signal });
    const respond = (choice, time, input) => {
      const rt = time - this.onset;
      if (this.response || rt < 0 || (study.deadline_ms && rt > study.deadline_ms)) return;
      this.response = { choice, rt_ms: tenths(rt), input };
    };
    on(window, "keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const choice = choiceOf(event, study.keys);
      if (choice < 0) return;
      event.preventDefault();
      if (!event.repeat) respond(choice, event.timeStamp, "key");
    });
    buttons.forEach((button, choice) => {
      // A press is timed from its start, but counts only as a click, so that scrolling is no answer.
      let press = null;
      on(button, "pointerdown", (event) => (press = event));
      on(button, "click", () => {
        const input = ["touch", "pen"].includes(press?.pointerType) ? press.pointerType : "mouse";
        if (press) respond(choice, press.timeStamp, input);
        button.blur();
      });
    });
    on(window, "blur", () => (this.focusLost = true));
    on(document, "visibilitychange", () => (this.focusLost = true));
  }

  close() {
    this.#stop.abort();
  }
}

/** Digits also count by their place on the keyboard, since some layouts need Shift for them. */
function choiceOf(event, keys) {
  const choice = keys.indexOf(event.key === " " ? "space" : event.key.toLowerCase());
  return choice >= 0 ? choice : keys.indexOf(/^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1]);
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
  const listener = new Listener(study, stage.buttons);

  loader.paused = exposure > 0;
  if (study.fixation_ms) stage.phase = "fixation";
  await clock.settle(study.fixation_ms);
  const onset = (listener.onset = clock.time);
  stage.phase = "stimulus";
  let dropped = exposure ? Math.floor(clock.lateness / clock.period) : 0;
  let offset = null;
  let playFailure = null;
  stage.play().catch((error) => (playFailure = error.name === "AbortError" ? null : error));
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
  stage.phase = "blank";
  const shown = (offset ?? clock.time) - onset;
  return {
    choice: null,
    ...listener.response,
    shown_ms: tenths(shown),
    frames_shown: Math.round(shown / clock.period),
    frames_dropped: dropped + stage.droppedVideoFrames,
    refresh_hz: tenths(1000 / clock.period),
    shown_px: stage.size,
    focus_lost: listener.focusLost,
  };
}

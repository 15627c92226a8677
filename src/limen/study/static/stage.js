// What a trial looks like: the stimuli's cells, the mask and the answer buttons.

import { byId, element, keyCap } from "./screens.js";

const GAP_PX = 12;
const MASK_CELLS = 32;

export class Stage {
  #study;
  #viewing;
  #frames = [];
  #videos = [];
  #cells = [];
  /** What is being asked: its text, kind, captions and keys. */
  question = null;
  /** One button for each answer, in the order of the question's keys. */
  buttons = [];
  /** The button that ends a question of several choices. */
  done = null;
  /** The longer side of a stimulus as last drawn, in CSS pixels. */
  size = 0;

  constructor(study, nStimuli, viewing) {
    this.#study = study;
    this.#viewing = viewing;
    const [red, green, blue] = study.background.match(/\w\w/g).map((hex) => parseInt(hex, 16));
    const isDark = 0.2126 * red + 0.7152 * green + 0.0722 * blue < 120;
    byId("trial").style.setProperty("--ground", study.background);
    byId("trial").style.setProperty("--text", isDark ? "#fff" : "#0c0f14");
    this.#addCells(nStimuli);
    addEventListener("resize", () => this.arrange());
  }

  #addCells(count) {
    const { paradigm, questions } = this.#study;
    const { captions, keys } = questions[0];
    for (let position = 0; position < count; position++) {
      const frame = element("div", "frame", element("canvas", "stimulus"));
      if (this.#study.mask_ms) frame.append(element("canvas", "mask"));
      this.#frames.push(frame);
      if (captions.length || (paradigm === "line-up" && position === 0)) {
        byId("cells").append(element("div", "cell probe", frame));
        continue;
      }
      const button = element("button", "cell", frame, keyCap(keys[this.#cells.length]));
      button.ariaLabel = `Picture ${this.#cells.push(button)}`;
      byId("cells").append(button);
    }
  }

  #addAnswers() {
    const { captions, keys, kind } = this.question;
    const [ordinal, several] = [kind === "scale", kind === "several"];
    this.buttons = [...this.#cells];
    const add = (caption, className) => {
      const cap = keyCap(keys[this.buttons.length]);
      const button = element("button", className, cap, element("span", "", caption));
      this.buttons.push(button);
      return button;
    };
    const classes = captions.map((caption) => add(caption));
    byId("answers").replaceChildren(...(ordinal ? [element("div", "scale", ...classes)] : classes));
    byId("answers").classList.toggle("many", classes.length > 4);
    if (several) for (const button of classes) button.ariaPressed = "false";
    this.done = several ? element("button", "", keyCap("enter"), element("span", "", "Done")) : null;
    if (this.done) byId("answers").append(Object.assign(this.done, { id: "done" }));
    if (this.#study.cannot_tell) byId("answers").append(add("Cannot tell", "unsure"));
    this.buttons.forEach((button, choice) => (button.dataset.choice = choice));
  }

  /** Choose the number of rows that makes the cells largest, and of those the fewest. */
  arrange() {
    const scale = byId("answers").querySelector(".scale");
    scale?.classList.remove("stacked");
    scale?.classList.toggle("stacked", scale.scrollWidth > byId("answers").clientWidth + 1);
    const { clientWidth: width, clientHeight: height } = byId("stage");
    if (!width) return;
    const probes = this.#study.paradigm === "line-up" ? 1 : 0;
    const count = this.#frames.length - probes;
    const label = (byId("cells").querySelector("kbd")?.offsetHeight ?? 0) + 4;
    const wanted = Math.round(this.#viewing?.pixels(this.#study.size_deg) ?? this.#study.size_px);
    let best = { size: Math.min(16, wanted), columns: count };
    for (let rows = 1; rows <= count; rows++) {
      const columns = Math.ceil(count / rows);
      const across = (width + GAP_PX) / columns - GAP_PX;
      const down = (height - rows * label) / (rows + probes) - GAP_PX;
      const size = Math.floor(Math.min(wanted, across, down));
      if (size > best.size * 1.05) best = { size, columns };
    }
    this.size = best.size;
    const layout = { size: `${best.size}px`, gap: `${GAP_PX}px`, columns: best.columns };
    for (const name in layout) byId("cells").style.setProperty(`--${name}`, layout[name]);
  }

  /** Put decoded stimuli in place, unseen, so that showing them costs next to nothing. */
  load(media) {
    this.arrange();
    this.#videos = media.filter((medium) => medium instanceof HTMLVideoElement);
    media.forEach((medium, position) => {
      const [old, mask] = this.#frames[position].children;
      const reusable = old instanceof HTMLCanvasElement ? old : element("canvas");
      const shown = medium instanceof ImageBitmap ? this.#draw(reusable, medium) : medium;
      shown.className = "stimulus";
      if (shown !== old) old.replaceWith(shown);
      if (mask) drawMask(mask, Math.round(this.size * devicePixelRatio));
    });
  }

  #draw(canvas, bitmap) {
    const scale = (this.size * devicePixelRatio) / Math.max(bitmap.width, bitmap.height);
    canvas.width = Math.max(1, Math.round(bitmap.width * scale));
    canvas.height = Math.max(1, Math.round(bitmap.height * scale));
    const context = canvas.getContext("2d", { alpha: false });
    context.imageSmoothingQuality = "high";
    context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    return canvas;
  }

  /** One of: blank, waiting, fixation, stimulus, mask, response, and review: shown, with no answer due. */
  set phase(phase) {
    if (byId("stage").dataset.phase !== phase) byId("stage").dataset.phase = phase;
  }

  get phase() {
    return byId("stage").dataset.phase;
  }

  /** The stimulus's size in degrees and the distance to it, if they were measured. */
  get angle() {
    if (!this.#viewing) return {};
    const degrees = Math.round(100 * this.#viewing.degrees(this.size)) / 100;
    return { shown_deg: degrees, distance_cm: this.#viewing.distanceCm };
  }

  /** Play the clips. A browser that saves power wants a tap first: `onRefused` is then called. */
  async play(onRefused) {
    const playAll = () => Promise.all(this.#videos.map((video) => video.play()));
    try {
      await playAll();
    } catch (error) {
      if (error.name !== "NotAllowedError") throw error;
      onRefused();
      byId("play").hidden = false;
      byId("play").focus();
      await new Promise((resolve) => (byId("play").onclick = () => resolve(playAll())));
      byId("play").hidden = true;
    }
  }

  get droppedVideoFrames() {
    const counts = this.#videos.map((video) => video.getVideoPlaybackQuality().droppedVideoFrames);
    return counts.reduce((a, b) => a + b, 0);
  }

  say(text, verdict = "") {
    byId("prompt").textContent = text;
    byId("prompt").dataset.verdict = verdict;
  }

  /** Clear the last answer away, put a question, and show how far the participant has come. */
  ask(number, counter, done, total) {
    this.question = this.#study.questions[number];
    for (const cell of this.#cells) cell.classList.remove("chosen", "right");
    this.#addAnswers();
    this.say(this.question.text + (this.question.kind === "several" ? " (Choose all that apply.)" : ""));
    byId("stage").dataset.question = number;
    byId("counter").textContent = counter;
    Object.assign(byId("trial").querySelector("progress"), { max: total, value: done });
  }
}

/** Fill a canvas with fresh squares of random grey. */
function drawMask(canvas, side) {
  canvas.width = canvas.height = side;
  const context = canvas.getContext("2d", { alpha: false });
  const step = Math.ceil(side / MASK_CELLS);
  for (let y = 0; y < side; y += step) {
    for (let x = 0; x < side; x += step) {
      context.fillStyle = `hsl(0 0% ${Math.floor(101 * Math.random())}%)`;
      context.fillRect(x, y, step, step);
    }
  }
}

// The labelling page: one file beside its questions, with a way back to every earlier one.

import { keyAmong } from "./keys.js";
import { byId, show } from "./screens.js";
import { unlessWithdrawn } from "./server.js";
import { Sheet, typed } from "./sheet.js";
import { Shelf } from "./shelf.js";
import { Viewer } from "./viewer.js";

// Whatever comes sooner after a new file appears was meant for the one before.
const UNSEEN_MS = { picture: 300, clip: 800 };
const PAGE_KEYS = ["enter", "arrowright", "arrowleft", "backspace", "arrowup", "arrowdown", "space", "r", "s", "i"];

export class Workbench {
  #study;
  #session;
  #guide;
  #sheet;
  #shelf;
  #viewer;
  /** Each has the `numbers` of its trials, one for each question. */
  #files = [];
  #known = 0;
  #place = 0;
  /** By trial: the answers as they now stand, and the server's replies to practice answers. */
  #answers = new Map();
  #replies = new Map();
  /** When the present file appeared, and from when it takes answers. */
  #onset = Infinity;
  #openAt = Infinity;
  #turn = 0;
  /** The beginning of a number that is being typed. */
  #prefix = "";
  #input = "key";
  #unsaved = 0;
  #outcome = null;

  constructor(study, session, plan, guide) {
    [this.#study, this.#session, this.#guide] = [study, session, guide];
    this.#shelf = new Shelf(session);
    this.#viewer = new Viewer(study);
    this.#sheet = new Sheet(study, plan.suggestions, (question, answer) => this.#answer(question, answer));
    this.extend(plan);
    const actions = { back: () => this.#back(), next: () => this.#next(), help: () => this.#help() };
    for (const [id, action] of Object.entries(actions)) {
      // The second half of a double click on Next would pass a file unseen.
      byId(id).onclick = (event) => (id !== "next" || event.detail < 2) && this.#attempt(action);
    }
    // Space and Enter would otherwise press a clicked button again.
    byId("labelling").addEventListener("click", ({ detail, target }) => {
      if (detail && target.closest("button")) this.#sheet.focus(this.#sheet.current);
    }, true);
    addEventListener("pointerdown", (event) => (this.#input = event.pointerType || "mouse"));
    addEventListener("keydown", (event) => this.#attempt(() => this.#onKey(event)));
  }

  /** Take in the trials of a plan that are new. */
  extend(plan) {
    for (const [number, answer] of Object.entries(plan.answers)) this.#answers.set(Number(number), answer);
    for (const trial of plan.trials.slice(this.#known)) {
      if (!trial.question) this.#files.push({ ...trial, numbers: [] });
      this.#files.at(-1).numbers.push(++this.#known);
    }
    this.#files = this.#files.filter((file) => !this.#isWithdrawn(file));
  }

  /** How many files lack an answer. */
  get left() {
    return this.#files.filter((file) => !this.#isDone(file)).length;
  }

  get #firstOpen() {
    const place = this.#files.findIndex((file) => !this.#isDone(file));
    return place < 0 ? this.#files.length - 1 : place;
  }

  /** Fetch the first files while the instructions are read. */
  prepare() {
    this.#shelf.take(this.#files, this.#firstOpen);
  }

  /** Show the first file that lacks an answer, or else the last. Resolves when all are passed. */
  work() {
    return new Promise((resolve, reject) => {
      this.#outcome = { resolve, reject };
      show("labelling");
      this.#attempt(() => this.#open(Math.max(0, this.#firstOpen)));
    });
  }

  async #attempt(action) {
    try {
      await action();
    } catch (error) {
      this.#viewer.clear();
      this.#outcome?.reject(error);
    }
  }

  get #file() {
    return this.#files[this.#place];
  }

  #answersOf(file) {
    return file.numbers.map((number) => this.#answers.get(number));
  }

  #isDone(file) {
    return this.#answersOf(file).every(Boolean);
  }

  #isWithdrawn(file) {
    return this.#session.withdrawn.has(file.numbers[0]);
  }

  /** Go to the file at `place`, or past any that have been withdrawn. */
  async #open(place, hint = "") {
    const turn = ++this.#turn;
    this.#place = this.#files.slice(0, place).filter((file) => !this.#isWithdrawn(file)).length;
    this.#files = this.#files.filter((file) => !this.#isWithdrawn(file));
    [this.#onset, this.#openAt, this.#prefix] = [Infinity, Infinity, ""];
    byId("labelling").dataset.ready = false;
    this.#viewer.clear();
    if (this.#place >= this.#files.length) return this.left ? this.#open(this.#firstOpen) : this.#outcome.resolve();

    const file = this.#file;
    const answers = this.#answersOf(file);
    this.#describe(hint);
    this.#sheet.show(answers);
    this.#sheet.remark();
    this.#sheet.focus(Math.max(0, answers.indexOf(undefined)), { typing: !answers[0] });
    const media = await this.#shelf.take(this.#files, this.#place).catch(unlessWithdrawn);
    if (turn !== this.#turn) return;
    if (!media) {
      this.#session.withdrawn.add(file.numbers[0]);
      return this.#open(this.#place, hint);
    }
    await this.#viewer.show(media);
    if (turn !== this.#turn) return;
    // Someone who has gone back knows what they are looking at. Someone who moved on may not.
    const wait = hint || !this.#isDone(file) ? UNSEEN_MS[this.#viewer.hasClips ? "clip" : "picture"] : 0;
    this.#onset = performance.now();
    this.#openAt = this.#onset + wait;
    setTimeout(() => turn === this.#turn && (byId("labelling").dataset.ready = true), wait + 2);
  }

  #describe(hint) {
    const practice = this.#files.filter((file) => file.block === 0).length;
    const [place, total] = [this.#place + 1, this.#files.length];
    byId("place").textContent = place <= practice ? `Practice ${place} of ${practice}` : `${place - practice} of ${total - practice}`;
    Object.assign(byId("labelling").querySelector("progress"), { max: total, value: total - this.left });
    byId("back").disabled = place === 1;
    byId("next").lastChild.textContent = place === total ? "Finish" : "Next";
    this.#say(hint);
  }

  #say(text, verdict = "") {
    byId("hint").textContent = text;
    byId("hint").dataset.verdict = verdict;
  }

  get #isOpen() {
    return performance.now() >= this.#openAt;
  }

  /** Keep and send an answer to the present file, unless it came too soon. Say whether it counts. */
  #answer(question, answer) {
    const [file, isOpen] = [this.#file, this.#isOpen];
    if (isOpen) this.#submit(file.numbers[question], answer);
    else this.#say(`Too soon for this ${this.#study.noun}. To change the last one, go back.`, "wrong");
    if (isOpen && byId("hint").dataset.verdict) this.#say("");
    this.#sheet.show(this.#answersOf(file));
    return isOpen;
  }

  #submit(number, answer) {
    const earlier = this.#answers.get(number);
    const newest = {
      ...answer,
      revision: (earlier?.revision ?? 0) + 1,
      rt_ms: earlier ? earlier.rt_ms : Math.round(performance.now() - this.#onset),
    };
    this.#answers.set(number, newest);
    const shown = byId("media").querySelector("img, video");
    const context = { input: this.#input, shown_px: Math.min(shown.clientWidth, shown.clientHeight) };
    this.#unsaved++;
    byId("saved").textContent = "Saving…";
    const sent = this.#session.submit(number, { ...newest, ...context });
    this.#attempt(async () => {
      const reply = await sent;
      if ("right_choice" in reply || "right_ticked" in reply) this.#replies.set(number, reply);
      if (!--this.#unsaved) byId("saved").textContent = "Saved";
      if (this.#file && this.#isWithdrawn(this.#file)) await this.#open(this.#place);
    });
  }

  #back() {
    const before = this.#files.slice(0, this.#place).findLastIndex((file) => !this.#isWithdrawn(file));
    return before < 0 ? null : this.#open(before);
  }

  /** Go to the first question that lacks an answer, or else to the next file. */
  async #next({ isAutomatic = false } = {}) {
    const [file, turn] = [this.#file, this.#turn];
    if (!file || (!this.#isDone(file) && !this.#isOpen)) return;
    this.#prefix = "";
    const { current } = this.#sheet;
    if (document.activeElement.type === "text" && !this.#answers.has(file.numbers[current])) this.#answer(current, typed(""));
    const missing = this.#answersOf(file).indexOf(undefined);
    if (missing >= 0) {
      this.#sheet.focus(missing, { typing: true });
      if (this.#study.questions[missing].kind !== "text") this.#say("This question needs an answer.", "wrong");
      return;
    }
    if (file.block === 0 && !file.hasFeedback) {
      this.#say("Checking…");
      await this.#session.sent;
      if (turn !== this.#turn) return;
      file.hasFeedback = true;
      if (this.#giveFeedback(file)) return;
    }
    const said = this.#sheet.inWords(0, this.#answersOf(file)[0]);
    await this.#open(this.#place + 1, isAutomatic ? `Last answer: ${said}` : "");
  }

  /** Say how a practice file should have been answered, if the server knows. */
  #giveFeedback(file) {
    const known = file.numbers.flatMap((number, question) => {
      const reply = this.#replies.get(number);
      if (!reply) return [];
      const right = this.#sheet.inWords(question, { choice: reply.right_choice, ticked: reply.right_ticked });
      return [{ question, right, isRight: right === this.#sheet.inWords(question, this.#answers.get(number)) }];
    });
    const wrong = known.filter((each) => !each.isRight);
    if (wrong.length) {
      this.#say(`✗ The answer is: ${wrong.map((each) => each.right).join("; ")}`, "wrong");
      this.#sheet.remark(Object.fromEntries(wrong.map((each) => [each.question, `The answer is: ${each.right}`])));
      this.#sheet.focus(wrong[0].question);
    } else if (known.length) {
      this.#say("✓ Correct", "right");
    }
    return known.length > 0;
  }

  async #help() {
    this.#turn++;
    this.#viewer.pause();
    await this.#guide("Instructions", "Back to the work");
    show("labelling");
    await this.#open(this.#place);
  }

  #onKey(event) {
    if (document.body.dataset.screen !== "labelling" || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.isComposing || leavesToForm(event)) return;
    this.#input = "key";
    const { keys } = this.#study.questions[this.#sheet.current];
    const letters = keys.flatMap((key) => (/^-?[\d.]+$/.test(key) ? [...key] : [key]));
    const answerKey = event.target.type === "text" ? undefined : keyAmong(event, letters);
    const key = answerKey ?? keyAmong(event, PAGE_KEYS);
    if (!key) return;
    event.preventDefault();
    if (answerKey) return event.repeat ? null : this.#type(answerKey, keys);
    const step = (by) => {
      this.#prefix = "";
      this.#sheet.focus(Math.min(Math.max(this.#sheet.current + by, 0), this.#study.questions.length - 1), { typing: true });
    };
    const actions = {
      enter: () => event.repeat || this.#next(),
      arrowright: () => this.#next(),
      arrowleft: () => this.#back(),
      backspace: () => this.#back(),
      arrowup: () => step(-1),
      arrowdown: () => step(+1),
      space: () => this.#viewer.toggle(),
      r: () => this.#viewer.replay(),
      s: () => this.#viewer.slow(),
      i: () => this.#help(),
    };
    return actions[key]();
  }

  /** Answer by key. A number that could go on, as 1 could to 10, waits for a digit or for Enter. */
  #type(letter, keys) {
    const number = this.#sheet.current;
    const { kind } = this.#study.questions[number];
    const begins = (text) => keys.some((key) => key.startsWith(text));
    const before = this.#prefix && begins(this.#prefix + letter) ? this.#prefix : "";
    const text = before + letter;
    const mayGoOn = /^[-\d]/.test(text) && keys.some((key) => key !== text && key.startsWith(text));
    // Among tick boxes, the first digit has ticked another one by mistake.
    if (kind === "several" && keys.includes(before)) this.#answer(number, this.#sheet.choosing(number, keys.indexOf(before)));
    const isTaken = keys.includes(text) && this.#answer(number, this.#sheet.choosing(number, keys.indexOf(text)));
    this.#prefix = mayGoOn && (isTaken || !keys.includes(text)) ? text : "";
    if (this.#prefix) return this.#say(`${text}… Type the rest of the number, or press Enter.`);
    if (before) this.#say("");
    if (!isTaken || kind === "several") return;
    if (this.#study.questions.length === 1) return this.#next({ isAutomatic: true });
    // The keys stay here if the next question takes text, so that a correction is not typed into it.
    if (![undefined, "text"].includes(this.#study.questions[number + 1]?.kind)) this.#sheet.focus(number + 1);
  }
}

/** Tell whether a key has its usual job on the control that has the focus. */
function leavesToForm({ key, target }) {
  if (target.type === "text") return key !== "Enter" && !(!target.value && ["ArrowLeft", "ArrowUp"].includes(key));
  if (target.tagName === "BUTTON") return key === " " || key === "Enter";
  if (target.type === "range") return /^(Arrow|Home|End|Page)/.test(key);
  if (target.type === "radio") return key === " " || key.startsWith("Arrow");
  return target.type === "checkbox" && key === " ";
}

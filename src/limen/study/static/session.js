// A participant's token and unsent answers, kept in the browser so that they survive a reload.

import { Refused, request } from "./server.js";

function randomHex() {
  const bytes = crypto.getRandomValues(new Uint8Array(24));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

const THIS_TAB = randomHex();

/** Whether this browser lets the page keep anything. If not, the study runs but cannot resume. */
export const canResume = (() => {
  try {
    localStorage.setItem("limen", THIS_TAB);
    localStorage.removeItem("limen");
    return true;
  } catch {
    return false;
  }
})();

const storedKeys = () => (canResume ? Object.keys(localStorage) : []);

/** The session has gone on in another tab, so this one must store nothing more. */
export class Displaced extends Error {}

/** Of the tabs that share a session, the last to resume it owns it. */
export class Session {
  #name;
  #invitation;
  #state = null;
  #sending = Promise.resolve();
  #giveWay;
  #isDisplaced = false;
  /** Rejects when another tab takes over. */
  displaced = new Promise((_, reject) => (this.#giveWay = reject));

  /** The numbers of the trials whose files have been withdrawn, as far as the server has said. */
  withdrawn = new Set();

  /** An `invitation` is the token from a person's own link, and finds their session in any browser. */
  constructor(studyId, participantId, invitation = null) {
    this.#name = `limen/${studyId}/${invitation ?? participantId ?? ""}`;
    this.#invitation = invitation;
    this.displaced.catch(() => (this.#isDisplaced = true));
    addEventListener("storage", () => this.#isOwner || this.#giveWay(new Displaced()));
  }

  /** Send whatever earlier participants at this computer left unsent. */
  static async sendLeftovers(studyId) {
    const prefix = `limen/${studyId}/`;
    for (const key of storedKeys().filter((key) => key.startsWith(prefix))) {
      const session = new Session(studyId, key.slice(prefix.length));
      if (Object.keys(session.#stored?.unsent ?? {}).length) await session.resume();
    }
  }

  /** As on the server, an id is the same in any case. */
  get #key() {
    return storedKeys().find((key) => key.toLowerCase() === this.#name.toLowerCase()) ?? this.#name;
  }

  get #stored() {
    return canResume ? JSON.parse(localStorage.getItem(this.#key)) : null;
  }

  get #isOwner() {
    return !this.#isDisplaced && (!this.#state || (this.#stored?.owner ?? THIS_TAB) === THIS_TAB);
  }

  #change(changes) {
    if (!this.#isOwner) throw new Displaced();
    this.#own({ ...this.#state, ...changes });
  }

  #own(state) {
    this.#state = { ...state, owner: THIS_TAB };
    if (canResume) localStorage.setItem(this.#key, JSON.stringify(this.#state));
  }

  get #fresh() {
    return { token: this.#invitation ?? randomHex(), unsent: {}, lastShown: 0 };
  }

  async call(method, path, options) {
    const reply = await request(method, path, { token: this.#state.token, ...options });
    for (const number of reply.withdrawn ?? []) this.withdrawn.add(number);
    return reply;
  }

  /** Send what an earlier visit left unsent. Return the plan, or null if there is none to resume. */
  async resume() {
    if (!this.#stored && !this.#invitation) return null;
    this.#own(this.#stored ?? this.#fresh);
    try {
      for (const number of Object.keys(this.#state.unsent)) await this.#send(number);
      return await this.call("GET", "api/session");
    } catch (error) {
      if (error.status !== 401 && error.status !== 410) throw error;
      // A token that the server does not know may be on its way there from another tab.
      if (error.status === 410) this.forget();
      else this.#change({ unsent: {}, lastShown: 0 });
      this.#state = null;
      return null;
    }
  }

  forget() {
    if (canResume) localStorage.removeItem(this.#key);
    this.#state = null;
  }

  start(arrival) {
    this.#own(this.#stored ?? this.#fresh);
    return this.call("PUT", "api/session", { body: arrival });
  }

  wasShown(number) {
    return this.#state.lastShown >= number;
  }

  markShown(number) {
    this.#change({ lastShown: number });
  }

  get hasUnsent() {
    return this.#isOwner && Object.keys(this.#state?.unsent ?? {}).length > 0;
  }

  /** Keep an answer until the server has committed it, and return the server's reply. */
  submit(number, answer) {
    this.#change({ unsent: { ...this.#state.unsent, [number]: answer } });
    this.#sending = this.#sending.then(async () => {
      const reply = await this.#send(number);
      if (reply.stored) return reply;
      this.#giveWay(new Displaced());
      return this.displaced;
    });
    return this.#sending;
  }

  async #send(number) {
    const body = this.#state.unsent[number];
    if (!body) return { stored: true }; // A correction that went out in its forerunner's turn.
    const reply = await this.call("PUT", `api/trials/${number}`, { body });
    const { [number]: newest, ...unsent } = this.#state.unsent;
    if (newest === body) this.#change({ unsent });
    return reply;
  }

  /** Resolves when the server has committed every answer given so far. */
  get sent() {
    return this.#sending;
  }

  async finish() {
    await this.#sending;
    return this.call("POST", "api/finish");
  }
}

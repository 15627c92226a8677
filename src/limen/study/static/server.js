// Talking to the server over a connection that may fail at any moment.

const FINAL_STATUSES = new Set([401, 409, 410, 413, 422]);

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A refusal that trying again would not change. */
export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Repeat a request until the server answers it. Every route is safe to repeat. */
export async function request(method, path, { token, body, media = false } = {}) {
  const banner = document.getElementById("connection");
  const headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  for (let attempt = 1; ; attempt++) {
    let status = 0;
    try {
      // Each attempt is given longer, so that a large clip gets through a slow line in the end.
      const signal = AbortSignal.timeout?.((media ? 60_000 : 15_000) * Math.min(attempt, 10));
      const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) });
      status = response.status;
      if (FINAL_STATUSES.has(status)) throw new Refused(status, (await response.json()).detail);
      const content = await (media ? response.blob() : response.json());
      // A hotel's login page also comes with status 200.
      if (response.ok && (!media || /^(image|video)\//.test(content.type))) {
        banner.hidden = true;
        return content;
      }
    } catch (error) {
      if (error instanceof Refused) throw error;
    }
    if (attempt >= 3 && status !== 429) banner.hidden = false;
    await sleep(Math.min(250 * attempt, 2000) * (0.5 + Math.random()));
  }
}

/** A participant's token and unsent answers, kept in the browser so that they survive a reload. */
export class Session {
  #key;
  #state;
  #sending = Promise.resolve();

  constructor(key) {
    this.#key = key;
    try {
      this.#state = JSON.parse(localStorage.getItem(key));
    } catch {
      // Without storage the study still runs, but cannot resume.
    }
  }

  #save() {
    try {
      localStorage.setItem(this.#key, JSON.stringify(this.#state));
    } catch {
      // As above.
    }
  }

  call(method, path, options) {
    return request(method, path, { token: this.#state.token, ...options });
  }

  /** Send what an earlier visit left unsent. Return the plan, or null if there is none to resume. */
  async resume() {
    if (!this.#state) return null;
    try {
      for (const number of Object.keys(this.#state.unsent)) await this.#send(number);
      return await this.call("GET", "api/session");
    } catch (error) {
      if (error.status !== 401 && error.status !== 410) throw error;
      this.#state = null;
      return null;
    }
  }

  start(arrival) {
    const bytes = crypto.getRandomValues(new Uint8Array(24));
    const token = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
    this.#state = { token, unsent: {}, lastShown: 0 };
    this.#save();
    return this.call("PUT", "api/session", { body: arrival });
  }

  wasShown(number) {
    return this.#state.lastShown >= number;
  }

  markShown(number) {
    this.#state.lastShown = number;
    this.#save();
  }

  get hasUnsent() {
    return Object.keys(this.#state?.unsent ?? {}).length > 0;
  }

  /** Keep an answer until the server has committed it, and return the server's reply. */
  submit(number, answer) {
    this.#state.unsent[number] = answer;
    this.#save();
    this.#sending = this.#sending.then(() => this.#send(number));
    return this.#sending;
  }

  async #send(number) {
    const reply = await this.call("PUT", `api/trials/${number}`, {
      body: this.#state.unsent[number],
    });
    delete this.#state.unsent[number];
    this.#save();
    return reply;
  }

  async finish() {
    await this.#sending;
    return this.call("POST", "api/finish");
  }
}

// Talking to the server over a connection that may fail at any moment.

const FINAL_STATUSES = new Set([401, 404, 409, 410, 412, 413, 422]);
const KEPT = "Your answers are kept here, and will be sent as soon as possible.";

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A refusal that trying again would not change. */
export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Turn the refusal of a file that has been withdrawn into null. */
export function unlessWithdrawn(error) {
  if (error.status !== 404) throw error;
  return null;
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
      if (FINAL_STATUSES.has(status)) {
        // A proxy whose server is away may give one of these too, but not as JSON.
        const { detail } = await response.json();
        banner.hidden = true;
        throw new Refused(status, detail);
      }
      const content = await (media ? response.blob() : response.json());
      // A hotel's login page also comes with status 200.
      if (response.ok && (!media || /^(image|video)\//.test(content.type))) {
        banner.hidden = true;
        return content;
      }
    } catch (error) {
      if (error instanceof Refused) throw error;
    }
    if (attempt >= 3 && status !== 429) {
      banner.textContent = `${status === 503 ? "The server cannot save just now." : "No connection."} ${KEPT}`;
      banner.hidden = false;
    }
    await sleep(Math.min(250 * attempt, 2000) * (0.5 + Math.random()));
  }
}

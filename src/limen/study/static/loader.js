// Fetching and decoding stimuli ahead of their trials.

// Enough to go on through a minute without a connection.
const TRIALS_AHEAD = 60;
const STIMULI_AHEAD = 150;
const BYTES_AHEAD = 64 << 20;

export class Loader {
  #session;
  #queue;
  #fetched = new Map();
  #decoded = new Map();
  #held = { stimuli: 0, bytes: 0 };
  #busy = false;
  #paused = false;

  constructor(session, trials) {
    this.#session = session;
    this.#queue = [...trials];
    this.fill();
  }

  /** Start no download while a brief stimulus is about to be shown, or is on the screen. */
  set paused(paused) {
    this.#paused = paused;
    this.fill();
  }

  /** Begin to decode a trial's stimuli; the result is bitmaps and videos, ready to be shown. */
  prepare(trial) {
    if (!this.#decoded.has(trial)) {
      const media = this.#fetch(trial).then((blobs) => Promise.all(blobs.map(decode)));
      media.catch(() => {}); // The failure is reported when its trial comes.
      this.#decoded.set(trial, media);
    }
    return this.#decoded.get(trial);
  }

  /** Forget a trial whose file has been withdrawn. */
  async drop(trial) {
    this.#queue = this.#queue.filter((other) => other !== trial);
    const media = await this.prepare(trial).catch(() => null);
    if (media) return this.release(trial);
    this.#held.stimuli -= trial.stimuli;
    this.#fetched.delete(trial);
  }

  async release(trial) {
    for (const blob of await this.#fetched.get(trial)) this.#held.bytes -= blob.size;
    this.#held.stimuli -= trial.stimuli;
    for (const medium of await this.#decoded.get(trial)) {
      if (medium instanceof ImageBitmap) medium.close();
      else dispose(medium);
    }
    this.#fetched.delete(trial);
    this.#decoded.delete(trial);
    this.fill();
  }

  #fetch(trial) {
    if (!this.#fetched.has(trial)) {
      this.#queue = this.#queue.filter((other) => other !== trial);
      this.#held.stimuli += trial.stimuli;
      const blobs = Array.from({ length: trial.stimuli }, async (_, position) => {
        const path = `api/trials/${trial.number}/stimuli/${position}`;
        const blob = await this.#session.call("GET", path, { media: true });
        this.#held.bytes += blob.size;
        return blob;
      });
      this.#fetched.set(trial, Promise.all(blobs));
    }
    return this.#fetched.get(trial);
  }

  get #hasRoom() {
    const { stimuli, bytes } = this.#held;
    return this.#fetched.size < TRIALS_AHEAD && stimuli < STIMULI_AHEAD && bytes < BYTES_AHEAD;
  }

  /** Download what there is room for, of the trials that the server has chosen. */
  async fill() {
    if (this.#busy) return;
    this.#busy = true;
    const next = () => this.#queue.find((trial) => !trial.open);
    while (next() && this.#hasRoom && !this.#paused) {
      await this.#fetch(next()).catch(() => {});
    }
    this.#busy = false;
  }
}

const decode = (blob) => (blob.type.startsWith("image/") ? createImageBitmap(blob) : decodeClip(blob));

/** Return a video that is ready to play. */
export function decodeClip(blob) {
  const video = document.createElement("video");
  Object.assign(video, { muted: true, loop: true, playsInline: true, preload: "auto" });
  video.disablePictureInPicture = true;
  return new Promise((resolve, reject) => {
    video.onloadeddata = () => resolve(video);
    video.onerror = () => reject(new Error("This browser cannot play the clips. Try another one."));
    video.src = URL.createObjectURL(blob);
    video.load();
  });
}

export function dispose(video) {
  URL.revokeObjectURL(video.src);
  video.removeAttribute("src");
  video.load();
}

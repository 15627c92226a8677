// The files around a labeller's place, fetched and decoded before they are wanted.

import { decodeClip, dispose } from "./loader.js";
import { sleep } from "./server.js";

// Enough to go on for a while without a connection, in either direction.
const FETCHED = { behind: 20, ahead: 40, bytes: 64 << 20 };
// Phones decode only a few clips at a time.
const DECODED = { behind: 1, ahead: 2 };
// The clip on the screen starts before any other takes the processor.
const HEAD_START_MS = 100;

export async function decode(blob) {
  if (!blob.type.startsWith("image/")) return decodeClip(blob);
  const image = Object.assign(new Image(), { src: URL.createObjectURL(blob) });
  await image.decode();
  return image;
}

export class Shelf {
  #session;
  #fetched = new Map();
  #decoded = new Map();
  #moves = 0;

  constructor(session) {
    this.#session = session;
  }

  /** Return the pictures or clips of `files[place]`, and get those around it ready. */
  take(files, place) {
    const media = this.#decode(files[place]);
    this.#restock(files, place, media);
    return media;
  }

  /** Fetch a few files at a time, so that a slow reply holds up nobody, until the labeller moves. */
  async #restock(files, place, present) {
    const move = ++this.#moves;
    await present.catch(() => {});
    await sleep(HEAD_START_MS);
    if (move !== this.#moves) return;
    const around = ({ behind, ahead }) => files.slice(Math.max(0, place - behind), place + ahead + 1);
    const [fetched, decoded] = [around(FETCHED), around(DECODED)];
    for (const file of this.#fetched.keys()) if (!fetched.includes(file)) this.#fetched.delete(file);
    for (const [file, media] of this.#decoded) {
      if (decoded.includes(file)) continue;
      this.#decoded.delete(file);
      media.then((each) => each.forEach(release), () => {});
    }
    decoded.forEach((file) => this.#decode(file));
    const justBehind = files.slice(Math.max(0, place - 3), place);
    const wanted = [...files.slice(place + 1, place + FETCHED.ahead + 1), ...justBehind];
    for (let bytes = 0; wanted.length && bytes < FETCHED.bytes && move === this.#moves; ) {
      const blobs = await Promise.all(wanted.splice(0, 3).map((file) => this.#fetch(file).catch(() => [])));
      for (const blob of blobs.flat()) bytes += blob.size;
    }
  }

  #fetch(file) {
    if (!this.#fetched.has(file)) {
      const paths = Array.from({ length: file.stimuli }, (_, n) => `api/trials/${file.numbers[0]}/stimuli/${n}`);
      this.#fetched.set(file, Promise.all(paths.map((path) => this.#session.call("GET", path, { media: true }))));
    }
    return this.#fetched.get(file);
  }

  #decode(file) {
    if (!this.#decoded.has(file)) {
      const media = this.#fetch(file).then((blobs) => Promise.all(blobs.map(decode)));
      media.catch(() => {}); // The failure is reported when its file comes.
      this.#decoded.set(file, media);
    }
    return this.#decoded.get(file);
  }
}

function release(medium) {
  if (medium instanceof HTMLVideoElement) dispose(medium);
  else URL.revokeObjectURL(medium.src);
}

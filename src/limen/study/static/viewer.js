// The file that is being labelled, and the controls of a clip.

import { byId, element } from "./screens.js";

const SPEEDS = [1, 0.5, 0.25];
const SPEED_NAMES = ["Speed 1×", "Speed ½×", "Speed ¼×"];

export class Viewer {
  #clips = [];
  #speed = 0;
  #noun;

  constructor(study) {
    this.#noun = study.noun;
    byId("media").style.setProperty("--size", `${study.size_px}px`);
    byId("media").style.setProperty("--ground", study.background);
    byId("player").hidden = study.noun !== "clip";
    byId("pause-clip").onclick = () => this.toggle();
    byId("replay").onclick = () => this.replay();
    byId("slow").onclick = () => this.slow();
    byId("seek").oninput = () => this.#seek(byId("seek").value / 100);
    this.#describe();
  }

  get hasClips() {
    return this.#clips.length > 0;
  }

  /** Take the last file off the screen, so that nobody answers about it by mistake. */
  clear() {
    this.pause();
    this.#clips = [];
    byId("media").replaceChildren(element("p", "waiting", "Loading…"));
  }

  /** Show a file, or the two of a pair. Resolves when they can be seen, and any clip is playing. */
  show(media) {
    this.#clips = media.filter((medium) => medium instanceof HTMLVideoElement);
    byId("player").hidden = !this.hasClips;
    const figures = media.map((medium, place) => {
      const letter = media.length > 1 ? "AB"[place] : "";
      const name = letter ? `${this.#noun} ${letter}` : `The ${this.#noun} to label`;
      medium.setAttribute(medium instanceof HTMLVideoElement ? "aria-label" : "alt", name);
      return element("figure", "", medium, letter && element("figcaption", "", letter));
    });
    byId("media").replaceChildren(...figures);
    for (const clip of this.#clips) {
      clip.onclick = () => this.toggle();
      clip.onplay = clip.onpause = clip.ontimeupdate = () => this.#describe();
      clip.playbackRate = SPEEDS[this.#speed];
    }
    return this.replay();
  }

  /** A browser that saves power plays nothing until it is asked to, so this may have to wait. */
  async #play() {
    const playing = this.#clips.map((clip) => {
      const started = new Promise((resolve) => clip.addEventListener("playing", resolve, { once: true }));
      return clip.play().catch(() => (this.#describe(), started));
    });
    await Promise.all(playing);
  }

  pause() {
    for (const clip of this.#clips) clip.pause();
  }

  toggle() {
    if (this.#clips[0]?.paused) this.#play();
    else this.pause();
  }

  replay() {
    for (const clip of this.#clips) if (clip.currentTime) clip.currentTime = 0;
    return this.#play();
  }

  /** The speed stays from clip to clip. */
  slow() {
    this.#speed = (this.#speed + 1) % SPEEDS.length;
    // WebKit on Linux can crash if the speed of a clip changes while it plays.
    const wasPlaying = this.#clips[0]?.paused === false;
    this.pause();
    for (const clip of this.#clips) clip.playbackRate = SPEEDS[this.#speed];
    if (wasPlaying) this.#play();
    this.#describe();
  }

  #seek(share) {
    this.pause();
    for (const clip of this.#clips) clip.currentTime = Math.min(share, 0.999) * clip.duration;
  }

  #describe() {
    const [clip] = this.#clips;
    byId("pause-clip").lastChild.textContent = clip?.paused ? "Play" : "Pause";
    byId("slow").lastChild.textContent = SPEED_NAMES[this.#speed];
    if (clip && !clip.paused) byId("seek").value = (100 * clip.currentTime) / clip.duration || 0;
  }
}

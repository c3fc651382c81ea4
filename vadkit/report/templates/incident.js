// The player, the curve and the stills, as the report and the review page share them.
const find = (selector) => document.querySelector(selector);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function clock(seconds) {
  const tenths = Math.round(seconds * 10), minutes = Math.floor(tenths / 600), hours = Math.floor(minutes / 60);
  const head = hours ? `${hours}:${String(minutes % 60).padStart(2, "0")}` : minutes;
  return `${head}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

const SEAM_SECONDS = 0.3; // by which one clip may end before the next starts
const LENGTH_SLACK_SECONDS = 2; // by which a browser may differ on a file's length

// Shows any second of its clock from the first clip that holds it. report/cards.py makes the playlist.
class IncidentPlayer extends HTMLElement {
  static observedAttributes = ["playlist"];
  #playlist = null;
  #loaded = null; // the clip, or the part of one, that the video element holds
  #lengths = new Map(); // by address, once the browser has told
  #faults = new Map(); // by address, why it does not play
  #wanted = null; // the second to show once the clip has loaded
  #isAtStop = false;
  isPlaying = false;
  now = 0;

  connectedCallback() {
    this.video = this.querySelector("video");
    this.slider = this.querySelector("[type=range]");
    this.video.onloadedmetadata = () => this.#opened();
    this.video.ontimeupdate = () => this.#follow();
    this.video.onended = () => this.#goOn();
    this.video.onerror = () => this.#failed();
    this.video.onclick = this.querySelector(".play").onclick = () => this.toggle();
    this.slider.oninput = () => this.seek(Number(this.slider.value));
    this.#read();
    this.now = this.#playlist.begin;
    this.#draw();
  }

  disconnectedCallback() {
    this.isPlaying = false;
    this.#unload(); // left alone, it would go on loading
  }

  // The incident has grown, or its files have changed.
  attributeChangedCallback() {
    if (!this.video) return;
    const { stop } = this.#playlist, isKept = () => this.#playlist.clips.some(({ src }) => src === this.#loaded?.src);
    this.#read();
    const hasMore = this.#isAtStop && (this.#playlist.stop > stop || !isKept());
    if (hasMore || !isKept()) this.seek(this.now, this.isPlaying || hasMore);
  }

  #read() {
    this.#playlist = JSON.parse(this.getAttribute("playlist"));
    Object.assign(this.slider, { min: this.#playlist.begin, max: this.#playlist.stop });
  }

  #unload() {
    this.#loaded = null;
    this.video.removeAttribute("src");
    this.video.load();
  }

  #usableClips() {
    const clips = this.#playlist.clips.filter((clip) => !this.#faults.has(clip.src));
    const endOf = ({ src, start, end }) => (this.#lengths.has(src) ? start + this.#lengths.get(src) : end ?? Infinity);
    return clips.map((clip) => ({ ...clip, end: endOf(clip) }));
  }

  #clipAt(seconds) {
    const clip = this.#usableClips().find(({ start, end }) => start - 0.01 <= seconds && seconds < end);
    if (!clip?.part_seconds) return clip && { ...clip, address: clip.src };
    const part = Math.max(0, Math.floor((seconds - clip.zero) / clip.part_seconds)), start = clip.zero + part * clip.part_seconds;
    return { ...clip, address: clip.src.replace("PART", part), start, end: Math.min(clip.end, start + clip.part_seconds) };
  }

  // Play from the start, or from as soon after it as there is anything to show.
  restart(isPlaying = true) {
    const { begin } = this.#playlist, starts = this.#usableClips().map(({ start }) => Math.max(start, begin));
    this.seek(starts.length ? Math.min(...starts) : begin, isPlaying);
  }

  seek(seconds, isPlaying = this.isPlaying) {
    const clip = this.#clipAt(seconds) ?? this.#clipAt(seconds - SEAM_SECONDS) ?? this.#clipAt(seconds + SEAM_SECONDS);
    this.now = seconds;
    this.#isAtStop = false;
    if (!clip) {
      this.#unload();
      this.#setPlaying(false);
      return this.#tell(this.#whyNothingAt(seconds));
    }
    this.#tell("");
    this.video.removeAttribute("poster");
    if (clip.address !== this.#loaded?.address) Object.assign(this.video, { preload: "auto", src: clip.address });
    this.#loaded = clip;
    this.#wanted = this.video.readyState ? null : seconds;
    if (this.#wanted === null) this.video.currentTime = Math.max(0, seconds - clip.start);
    this.#setPlaying(isPlaying);
    // Asking early has the server encode the next part while this one plays.
    const next = isPlaying && clip.part_seconds && this.#clipAt(clip.end);
    if (next?.part_seconds) fetch(next.address, { method: "HEAD" }).catch(() => {});
  }

  toggle() {
    if (this.isPlaying) this.pause();
    else if (this.#isAtStop || !this.#loaded) this.restart();
    else this.seek(this.now, true);
  }

  pause() {
    this.#setPlaying(false);
  }

  // Try again what did not play, since its file may be back.
  async recheck() {
    for (const { src } of this.#playlist.clips) {
      if (!this.#faults.get(src)?.isPassing) continue;
      const reply = await fetch(this.#faults.get(src).address, { method: "HEAD" }).catch(() => null);
      if (reply?.ok && this.#faults.delete(src) && !this.#loaded) this.seek(this.now);
    }
  }

  #setPlaying(isPlaying) {
    this.isPlaying = isPlaying;
    this.querySelector(".play").textContent = isPlaying ? "Pause" : "Play";
    if (isPlaying) {
      for (const other of document.querySelectorAll("incident-player")) if (other !== this && other.isPlaying) other.pause();
      // The promise is rejected if it is paused first, and the error event reports a file that does not play.
      this.video.play().catch(() => {});
      this.#followEachFrame();
    } else {
      this.video.pause();
    }
    this.#draw();
  }

  #followEachFrame() {
    cancelAnimationFrame(this.frameRequest);
    this.#follow();
    if (this.isPlaying) this.frameRequest = requestAnimationFrame(() => this.#followEachFrame());
  }

  #opened() {
    const { src, start, end, part_seconds, is_source } = this.#loaded, { duration, videoWidth, videoHeight } = this.video;
    if (!videoWidth) return this.#failed(); // it would play the sound alone
    if (is_source && Math.abs(duration - (end - start)) > LENGTH_SLACK_SECONDS) {
      return this.#giveUp(this.#loaded, { cause: "The video's file has changed since it was scored." });
    }
    this.querySelector(".picture").style.setProperty("--shape", videoWidth / videoHeight);
    if (!part_seconds) this.#lengths.set(src, duration);
    this.seek(this.#wanted ?? this.now);
  }

  #follow() {
    if (!this.#loaded || !this.video.readyState || this.#wanted !== null || !this.isPlaying) return;
    const before = this.now, { stop } = this.#playlist;
    this.now = this.#loaded.start + this.video.currentTime;
    this.#draw();
    if (before < stop && stop <= this.now) this.#finish();
  }

  #finish() {
    this.#isAtStop = true;
    this.pause();
  }

  #goOn() {
    if (!this.#loaded || !this.isPlaying) return;
    const { end, address } = this.#loaded, { stop, incident } = this.#playlist;
    this.now = end;
    const next = this.#clipAt(end + 0.01), isOver = Math.abs(end - stop) < SEAM_SECONDS;
    if (next && next.address !== address && !isOver) return this.seek(end + 0.01);
    this.#finish();
    if (incident && end < incident[1] - 1) {
      this.#tell(`The excerpt ends at ${clock(end)}, and the incident goes on to ${clock(incident[1])}. ${this.dataset.advice}`);
    }
  }

  async #failed() {
    const clip = this.#loaded;
    if (!clip) return;
    const reply = location.protocol === "file:" ? null : await fetch(clip.address).catch(() => null);
    const cause = reply?.status === 400 ? await reply.text() : "Its file is missing, or this browser cannot play it.";
    this.#giveUp(clip, { cause, isPassing: !reply?.ok });
  }

  #giveUp({ src, address }, fault) {
    this.#faults.set(src, { ...fault, address });
    if (address === this.#loaded?.address) this.seek(this.now);
  }

  #whyNothingAt(seconds) {
    const faults = this.#playlist.clips.map(({ src }) => this.#faults.get(src)).filter(Boolean);
    const cause = faults.at(-1)?.cause ?? "No excerpt holds that moment, and the video's own file is not at hand.";
    return `There is nothing to play at ${clock(seconds)}. ${cause} ${this.dataset.advice}`;
  }

  #tell(text) {
    Object.assign(this.querySelector(".notice"), { textContent: text.trim(), hidden: !text });
  }

  #draw() {
    const box = this.querySelector(".box"), step = this.#playlist.track.findLast(([second]) => second <= this.now + 0.02);
    box.hidden = !(this.#loaded && step && step[3] > 0);
    if (step) ["left", "top", "width", "height"].forEach((side, place) => (box.style[side] = `${100 * step[place + 1]}%`));
    this.querySelector("output").value = clock(this.now);
    this.slider.value = this.now;
    this.dispatchEvent(new Event("moved", { bubbles: true }));
  }
}
customElements.define("incident-player", IncidentPlayer);

const FINGER_PIXELS = 5;

function secondsAt(svg, clientX) {
  const box = svg.getBoundingClientRect(), first = Number(svg.dataset.first), last = Number(svg.dataset.last);
  return first + (last - first) * clamp((clientX - box.left) / box.width, 0, 1);
}

// Give the second that a click on a curve means, and the link of the incident that holds it, if one does.
// On a long video, a band or a peak is narrower than a finger, so one that is near is taken.
function momentAt(svg, clientX) {
  const [from, exact, to] = [-FINGER_PIXELS, 0, FINGER_PIXELS].map((pixels) => secondsAt(svg, clientX + pixels));
  const peak = JSON.parse(svg.dataset.peaks).find((second) => from <= second && second <= to);
  const bands = [...svg.querySelectorAll(".band")].map(({ dataset }) => ({
    link: dataset.link, start: Number(dataset.start), end: Number(dataset.end), offset: Number(dataset.offset),
  }));
  const isNarrowAndNear = ({ start, end }) => end - start < to - from && start <= to && from <= end;
  const band = bands.find(({ start, end }) => start <= exact && exact <= end) ?? bands.find(isNarrowAndNear);
  if (!band) return { seconds: peak ?? exact };
  return { ...band, seconds: clamp(isNarrowAndNear(band) ? peak ?? exact : exact, band.start, band.end) };
}

document.addEventListener("click", ({ target }) => {
  const still = target.closest(".still"), dialog = find("#enlargement");
  if (dialog.contains(target)) dialog.close();
  if (!still) return;
  const { src, alt } = still.querySelector("img");
  Object.assign(dialog.querySelector("img"), { src, alt });
  dialog.querySelector("span").textContent = alt;
  dialog.showModal();
});

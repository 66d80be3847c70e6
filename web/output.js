import { ask, Refusal, unlessMissing } from "./api.js";
import { button, fill, h, pause, picture, setText, turns } from "./dom.js";
import { size } from "./format.js";

const FOLLOW_MS = 400;

/** One stream of saved output. It holds a single window of it, however long it is. */
class StreamPane {
  text = h("pre", { tabindex: "0" });
  place = h("span", { class: "dim" });
  controls = h("span", { class: "controls" });
  note = h("p", { class: "dim" });
  following = true;
  total = 0;
  /** @type {{from: number, to: number}} */
  window = { from: 0, to: 0 };

  /** @param {string} id @param {string} stream @param {AbortSignal} signal */
  constructor(id, stream, signal) {
    this.about = { id, stream, max_output: "32KiB" };
    this.nextTurn = turns(signal);
    this.text.ariaLabel = stream;
    this.pagers = [
      button("Start", () => this.show({ from: 0 })),
      button("Previous", () => this.show({ to: this.window.from })),
      button("Next", () => this.show({ from: this.window.to })),
      button("End", () => this.show({})),
    ];
    const bar = h("div", { class: "bar" }, h("b", {}, stream), this.place, this.controls);
    this.element = h("div", { class: `stream ${stream}`, hidden: true }, bar, this.text, this.note);
  }

  /** Whether any output is saved. With no `place` it shows the end. @param {{from?: number, to?: number}} place */
  async show(place, unasked = false) {
    this.following = place.from === undefined && place.to === undefined;
    const range = place.from === undefined ? { window: "end", bytes: place.to && `:${place.to}` } : { window: "start", bytes: `${place.from + 1}:` };
    const page = await ask("_output", { ...this.about, ...range }, this.nextTurn());
    if (page.outcome === "not_found") return false;
    if (!page.data) throw new Refusal({ message: "", ...page });
    const shown = page.data;
    const { text } = this;
    const wasAtEnd = text.scrollHeight - text.scrollTop - text.clientHeight < 24;
    if (unasked && !wasAtEnd) {
      // Someone is reading further up, so only the buttons learn that there is more.
      this.#describe({ ...shown, from: this.window.from, to: this.window.to });
      return true;
    }
    this.window = shown;
    this.total = shown.total;
    this.element.hidden = shown.total === 0;
    setText(text, shown.binary ? "[binary output, not shown]" : (page.stdout ?? ""));
    text.scrollTop = place.from === undefined ? text.scrollHeight : 0;
    this.#describe(shown);
    const image = shown.binary && this.about.stream === "stdout" && (await ask("image", this.about, this.nextTurn()).catch(unlessMissing));
    if (image) fill(text, picture(image.url));
    return true;
  }

  /** @param {OutputWindow} shown */
  #describe({ from, to, total, middle_lost, end_lost }) {
    const whole = from === 0 && to === total;
    setText(this.place, whole ? size(total) : `bytes ${(from + 1).toLocaleString()}–${to.toLocaleString()} of ${size(total)}`);
    if (whole) fill(this.controls);
    else if (!this.controls.contains(this.pagers[0])) fill(this.controls, ...this.pagers);
    this.pagers[1].disabled = from === 0;
    this.pagers[2].disabled = to === total;
    const lost = end_lost ? "The end was not saved, as the disk refused it." : "";
    setText(this.note, middle_lost ? `Only the start and the end of this output were kept. ${lost}` : lost);
  }

  /** @param {string} grep */
  async search(grep, lines = "1:") {
    this.following = false;
    const found = await ask("_output", { ...this.about, grep, lines }, this.nextTurn());
    const next = found.data?.next;
    setText(this.text, found.ok ? found.stdout || "No line matches." : (found.message ?? ""));
    setText(this.place, lines === "1:" ? "matching lines" : `matching lines from ${lines.slice(0, -1)}`);
    setText(this.note, found.notes?.join("; ") ?? "");
    fill(this.controls, next && button("More matches", () => this.search(grep, next)));
    this.text.scrollTop = 0;
  }
}

/** @param {unknown} error */
function unlessOvertaken(error) {
  if (error instanceof DOMException && error.name === "AbortError") return true;
  throw error;
}

/** The saved output of a call or a job, to follow, page and search. */
export class Output {
  live = false;
  status = h("p", { class: "dim" });

  /** @param {string} id @param {AbortSignal} signal */
  constructor(id, signal) {
    this.signal = signal;
    this.panes = ["stdout", "stderr"].map((stream) => new StreamPane(id, stream, signal));
    const label = "Search the output";
    const pattern = h("input", { type: "search", "aria-label": label, placeholder: `${label} (regular expression)` });
    this.finder = h("form", { hidden: true }, pattern);
    this.finder.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#search(pattern.value);
    });
    pattern.addEventListener("input", () => pattern.value || this.#search(""));
    this.element = h("div", { class: "output" }, this.finder, ...this.panes.map((pane) => pane.element), this.status);
  }

  /** Keeps showing the end, until `settle`. */
  async follow() {
    if (this.live) return;
    for (this.live = true; this.live; await pause(FOLLOW_MS, this.signal)) {
      await this.#showEnds();
      if (this.live) this.#report("No output yet.");
    }
  }

  /** For a call that has ended. Where nothing was saved, it shows `instead`. @param {string} instead */
  async settle(instead) {
    const followed = this.live;
    this.live = false;
    const saved = await (followed ? this.#showEnds() : Promise.all(this.panes.map((pane) => pane.show({ from: 0 }))));
    this.#report(saved.includes(true) ? "It printed nothing." : instead);
  }

  #showEnds() {
    return Promise.all(this.panes.map((pane) => !pane.following || pane.show({}, true).catch(unlessOvertaken)));
  }

  /** @param {string} otherwise */
  #report(otherwise) {
    const any = this.panes.some((pane) => pane.total > 0);
    this.finder.hidden = !any;
    setText(this.status, any ? "" : otherwise);
  }

  /** @param {string} pattern */
  #search(pattern) {
    for (const pane of this.panes.filter(({ total }) => total > 0)) {
      if (pattern) pane.search(pattern);
      else pane.show(this.live ? {} : { from: 0 });
    }
  }
}

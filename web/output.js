import { ask, Refusal, unlessMissing } from "./api.js";
import { button, fill, h, pause, picture, setText, turns } from "./dom.js";
import { counted, size } from "./format.js";

const FOLLOW_MS = 400;
const LINES_BEFORE = 20;

/** @typedef {{from?: number, to?: number, line?: number}} Place From or up to an offset, from a line, or else the end. */

/** @param {Place} place */
function rangeOf({ from, to, line }) {
  if (line !== undefined) return { window: "start", lines: `${line}:` };
  return from === undefined ? { window: "end", bytes: to ? `:${to}` : undefined } : { window: "start", bytes: `${from + 1}:` };
}

/** One stream of saved output. It holds a single window of it, however long it is. */
class StreamPane {
  text = h("pre", { tabindex: "0" });
  place = h("span", { class: "dim" });
  note = h("p", { class: "dim" });
  /** Why nothing is saved, if that is so. */
  missing = "";
  following = true;
  /** Set while it shows matches. @type {{grep: string, lines: string} | undefined} */
  query;
  /** The search that a window was opened from. @type {{grep: string, lines: string} | undefined} */
  lastQuery;
  window = { from: 0, to: 0, total: 0, first_line: 1, last_line: 0, lines: 0 };
  /** What the reader has asked for comes before any refresh. @type {Promise<unknown>} */
  asked = Promise.resolve();
  nextMatches = "";
  marked = 0;
  drawn = "";

  /** @param {string} id @param {string} stream @param {AbortSignal} signal */
  constructor(id, stream, signal) {
    this.about = { id, stream, max_output: "32KiB" };
    this.nextTurn = turns(signal);
    this.text.ariaLabel = stream;
    this.previous = button("Previous", () => this.show({ to: this.window.from }));
    this.next = button("Next", () => this.show({ from: this.window.to }));
    const line = h("input", { type: "number", min: "1", required: true, placeholder: "Line", "aria-label": `Go to a line of ${stream}` });
    const ends = [button("Start", () => this.show({ from: 0 })), button("End", () => this.show({}))];
    this.paging = h("form", { class: "controls" }, line, ends[0], this.previous, this.next, ends[1]);
    this.paging.addEventListener("submit", (event) => {
      event.preventDefault();
      this.open(line.valueAsNumber);
    });
    this.back = button("Back to matches", () => this.#leave(this.search(this.lastQuery)));
    this.more = button("More matches", () => this.query && this.search({ ...this.query, lines: this.nextMatches }));
    this.back.hidden = this.more.hidden = true;
    const bar = h("div", { class: "bar" }, h("b", {}, stream), this.place, this.back, this.more, this.paging);
    this.element = h("div", { class: `stream ${stream}`, hidden: true }, bar, this.text, this.note);
  }

  /** @param {Place} place */
  show(place) {
    this.query = undefined;
    this.marked = 0;
    this.following = Object.keys(place).length === 0;
    return (this.asked = this.#load(place).then(() => this.text.scrollTo(0, place.from === undefined ? this.text.scrollHeight : 0)));
  }

  /** The lines around one. @param {number} line */
  open(line) {
    this.query = undefined;
    this.following = false;
    this.marked = Math.min(line, this.window.lines);
    const load = async () => {
      await this.#load({ line: Math.max(1, line - LINES_BEFORE) });
      // Long lines may have filled the window before it.
      if (this.window.last_line <= line && this.window.to < this.window.total) await this.#load({ line });
      if (this.window.from === this.window.to) await this.#load({});
      this.text.scrollTo(0, (this.text.querySelector("mark")?.offsetTop ?? 0) - this.text.clientHeight / 2);
    };
    return (this.asked = load());
  }

  /** @param {{grep: string, lines: string} | undefined} query */
  search(query) {
    this.query = this.lastQuery = query;
    return (this.asked = this.#find().then(() => this.text.scrollTo(0, 0)));
  }

  /** Takes in what has been added, and leaves a reader where they are. @param {boolean} isLast */
  async refresh(isLast) {
    for (let awaited; awaited !== this.asked; ) await (awaited = this.asked).catch(() => {});
    const { text } = this;
    // A search reads all of the output, so it is not repeated at every step.
    if (this.query) return isLast ? this.#find() : undefined;
    if (!this.following || text.scrollHeight - text.scrollTop - text.clientHeight > 24) return this.#load({ from: this.window.from });
    await this.#load({});
    text.scrollTop = text.scrollHeight;
  }

  /** For a control that its own action takes away. @param {Promise<unknown>} action */
  #leave(action) {
    this.text.focus({ preventScroll: true });
    return action;
  }

  /** @param {Place} place */
  async #load(place) {
    const page = await ask("_output", { ...this.about, ...rangeOf(place) }, this.nextTurn());
    this.missing = page.outcome === "not_found" ? (page.message ?? "") : "";
    if (this.missing) return;
    if (!page.data) throw new Refusal({ message: "", ...page });
    const { from, to, total, first_line, last_line, lines, binary, middle_lost, end_lost } = (this.window = page.data);
    this.element.hidden = total === 0;
    this.#showLines(binary ? "[binary output, not shown]" : (page.stdout ?? ""));
    const whole = from === 0 && to === total;
    const range = whole ? counted(lines, "line") : `lines ${first_line.toLocaleString()}–${last_line.toLocaleString()} of ${lines.toLocaleString()}`;
    setText(this.place, `${range} · ${size(total)}`);
    this.paging.hidden = whole && lines <= LINES_BEFORE;
    this.more.hidden = true;
    this.back.hidden = !this.lastQuery;
    this.previous.ariaDisabled = String(from === 0);
    this.next.ariaDisabled = String(to === total);
    const lost = end_lost ? "The end was not saved, as the disk refused it." : "";
    setText(this.note, middle_lost ? `Only the start and the end of this output were kept. ${lost}` : lost);
    if (!binary || this.about.stream !== "stdout") return;
    const image = await ask("image", this.about, this.nextTurn()).catch(unlessMissing);
    if (image) fill(this.text, picture(image.url));
  }

  /** @param {string} text */
  #showLines(text) {
    const lines = text.split(/(?<=\n)/);
    const at = this.marked - this.window.first_line;
    const mark = lines[at];
    // Text that is drawn again loses its selection.
    const shown = `${mark && at} ${text}`;
    if (this.drawn === shown) return;
    this.drawn = shown;
    const { scrollTop } = this.text;
    if (mark) fill(this.text, lines.slice(0, at).join(""), h("mark", {}, mark), lines.slice(at + 1).join(""));
    else fill(this.text, text);
    this.text.scrollTop = scrollTop;
  }

  async #find() {
    const { query } = this;
    const found = await ask("_output", { ...this.about, ...query }, this.nextTurn());
    const matches = (found.stdout ?? "").split("\n").filter(Boolean);
    const link = (/** @type {string} */ match) => button(match, () => this.#leave(this.open(parseInt(match))), "match");
    this.drawn = "";
    fill(this.text, ...(matches.length > 0 ? matches.map(link) : [found.ok ? "No line matches." : found.message]));
    if (matches.length > 0) this.element.hidden = false;
    this.window.lines = Math.max(this.window.lines, parseInt(matches.at(-1) ?? "0"));
    this.nextMatches = found.data?.next ?? "";
    const first = query?.lines === "1:";
    setText(this.place, first ? "matching lines" : `matching lines from ${query?.lines.slice(0, -1)}`);
    setText(this.note, found.notes?.join("; ") ?? "");
    this.paging.hidden = this.back.hidden = true;
    this.more.hidden = first && !this.nextMatches;
    this.more.ariaDisabled = String(!this.nextMatches);
  }
}

/** @param {unknown} error */
function unlessOvertaken(error) {
  if (!(error instanceof DOMException && error.name === "AbortError")) throw error;
}

/** The saved output of a call or a job, to follow, page and search. */
export class Output {
  live = false;
  status = h("p", { class: "dim" });
  /** @type {Promise<unknown>} */
  refreshing = Promise.resolve();

  /** @param {string} id @param {AbortSignal} signal */
  constructor(id, signal) {
    this.signal = signal;
    this.panes = ["stdout", "stderr"].map((stream) => new StreamPane(id, stream, signal));
    const label = "Search the output";
    const pattern = h("input", { type: "search", "aria-label": label, placeholder: `${label} (regular expression)` });
    const exact = h("input", { type: "checkbox" });
    const search = () => this.#search(pattern.value && (exact.checked ? pattern.value : `(?i)${pattern.value}`));
    this.finder = h("form", { class: "finder", hidden: true }, pattern, h("label", {}, exact, "Match case"));
    this.finder.addEventListener("submit", (event) => {
      event.preventDefault();
      search();
    });
    pattern.addEventListener("input", () => pattern.value || search());
    exact.addEventListener("change", () => pattern.value && search());
    this.element = h("div", { class: "output" }, this.finder, ...this.panes.map((pane) => pane.element), this.status);
  }

  /** Keeps showing the end, until `settle`. */
  async follow() {
    if (this.live) return;
    for (this.live = true; this.live; await pause(FOLLOW_MS, this.signal)) {
      await (this.refreshing = this.#refresh(false));
      if (this.live) this.#report("No output yet.");
    }
  }

  /** For a call that has ended. Where nothing is saved, it says why, and shows `excerpt`. */
  async settle(excerpt = "") {
    const followed = this.live;
    this.live = false;
    await this.refreshing;
    await (followed ? this.#refresh(true) : Promise.all(this.panes.map((pane) => pane.show({ from: 0 }))));
    const { missing } = this.panes[0];
    this.#report(missing ? `${missing[0].toUpperCase()}${missing.slice(1)}.\n${excerpt}` : "It printed nothing.");
  }

  /** @param {boolean} isLast */
  #refresh(isLast) {
    return Promise.all(this.panes.map((pane) => pane.refresh(isLast).catch(unlessOvertaken)));
  }

  /** @param {string} otherwise */
  #report(otherwise) {
    const any = this.panes.some((pane) => !pane.element.hidden);
    this.finder.hidden = !any;
    setText(this.status, any ? "" : otherwise.trimEnd());
  }

  /** @param {string} grep */
  #search(grep) {
    for (const pane of this.panes) {
      pane.lastQuery = undefined;
      if (grep) pane.search({ grep, lines: "1:" });
      else pane.show(this.live ? {} : { from: 0 });
    }
  }
}

import { ask, unlessMissing } from "./api.js";
import { followCall, startCall } from "./call.js";
import { button, code, facts, fill, h, pause, setText, turns } from "./dom.js";
import { Fields } from "./form.js";
import { effectTag } from "./format.js";

/** What was typed and last run for each op, so that a look at another view loses neither. */
const drafts = /** @type {Map<string, {values: Values, call?: Call}>} */ (new Map());

/** @param {Op} op */
function heading(op) {
  const grants = Object.entries(op.grants);
  const trust = ["This op reaches beyond the workspace. It is denied until you run ", code("opkit trust"), " in a terminal."];
  return [
    h("h1", {}, op.name, effectTag(op.effect), h("small", {}, op.origin)),
    h("p", { class: "description" }, op.description),
    grants.length > 0 ? facts(grants) : h("p", { class: "dim" }, "Reads the workspace. No writing, network or secrets."),
    op.needs_trust && h("p", { class: "callout" }, ...trust),
  ];
}

/** @param {HTMLElement} command */
function commandBar(command) {
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(command.textContent ?? "");
    setText(copy, "Copied");
    await pause(1500);
    setText(copy, "Copy");
  });
  return h("div", { class: "command", title: "The same call, for a terminal in the workspace" }, command, copy);
}

/** One op: its form, and its latest call. */
export class OpPane {
  command = code("");
  result = h("div", { class: "result" });
  /** Until a first try, a field that is still empty is not called wrong. */
  tried = false;

  /** @param {Op} op @param {AbortSignal} signal */
  constructor(op, signal) {
    this.op = op;
    this.draft = drafts.get(op.name) ?? { values: {} };
    drafts.set(op.name, this.draft);
    this.fields = new Fields(op.fields, this.draft.values);
    this.nextReview = turns(signal);
    this.nextCall = turns(signal);
    this.run = h("button", { class: "primary" }, op.effect === "destructive" ? "Run…" : "Run");
    const preview = op.effect !== "read" && !op.is_function && button("Preview", () => this.#start("preview"));
    const job = !op.is_function && button("Start as job", () => this.#start("job"));
    this.actions = h("div", { class: "bar actions" }, this.run, button("Dry run", () => this.#start("dry_run")), preview, job);
    const form = h("form", {}, ...this.fields.rows.map((row) => row.element), this.actions);
    form.addEventListener("input", () => this.#review(150));
    // The Enter that chose this op may still be held down.
    form.addEventListener("keydown", (event) => event.key === "Enter" && event.repeat && event.preventDefault());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#start("run");
    });
    this.element = h("div", {}, ...heading(op), form, commandBar(this.command), this.result);
    this.#review(0);
    const { call } = this.draft;
    if (call) this.#busyWith(() => followCall(this.result, call, this.nextCall()).catch((error) => unlessMissing(error) ?? fill(this.result)));
  }

  focus() {
    this.run.focus({ preventScroll: true });
    this.fields.focus();
  }

  /** @param {number} delay @param {string} [refusal] The message of a call that was refused. */
  async #review(delay, refusal = "") {
    const values = (this.draft.values = this.fields.read());
    const signal = this.nextReview();
    await pause(delay, signal);
    const review = await ask("review", { op: this.op.name, arguments: values }, signal);
    const errors = new Map(Object.entries(review.errors));
    // Some faults, such as a path that leads outside, show only in a call.
    const culprit = /^argument '(\w+)/.exec(refusal)?.[1];
    if (culprit) errors.set(culprit, refusal);
    setText(this.command, review.command);
    this.fields.showErrors(errors, this.tried);
    if (refusal && errors.size > 0) this.fields.focus();
  }

  /** One call at a time, so that a double click runs an op once. @param {() => Promise<unknown>} work */
  async #busyWith(work) {
    if (this.actions.ariaBusy === "true") return;
    const mark = (/** @type {string} */ busy) => {
      this.actions.ariaBusy = busy;
      for (const action of this.actions.children) action.ariaDisabled = busy;
    };
    mark("true");
    await work().finally(() => mark("false"));
  }

  /** @param {string} mode */
  #start(mode) {
    return this.#busyWith(async () => {
      this.tried = true;
      const signal = this.nextCall();
      const body = { op: this.op.name, arguments: this.fields.read() };
      const started = mode === "job" ? startCall(this.result, "_job_start", body, signal) : startCall(this.result, "call", { ...body, mode }, signal);
      this.result.scrollIntoView({ block: "nearest" });
      const call = await started;
      if (mode === "job" && call.ok) {
        location.hash = `#/jobs/${call.id}`;
        return;
      }
      this.draft.call = call;
      const result = await followCall(this.result, call, signal);
      await this.#review(0, result.ok || result.sandbox ? "" : result.message).catch(() => {});
    });
  }
}

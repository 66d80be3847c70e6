import { act, ask, Refusal, unlessMissing } from "./api.js";
import { ApprovalCard, approvalsInPlace } from "./approvals.js";
import { followCall } from "./call.js";
import { button, code, facts, fill, h, pause, setText, turns } from "./dom.js";
import { Fields } from "./form.js";
import { badge, effectTag } from "./format.js";
import { onStanding } from "./pulse.js";

/**
 * What was typed for an op, and its latest call. The tab keeps it, so that neither another view nor a reload loses it.
 * @typedef {object} Draft
 * @property {Values} values
 * @property {boolean} [tried] Until a first try, a field that is still empty is not called wrong.
 * @property {Sent} [call]
 */

/** `outdated` says that the form has changed since. @typedef {{ticket: string, mode: string, outdated?: boolean}} Sent */

/** @param {Op} op */
function heading(op) {
  const grants = Object.entries(op.grants);
  const trust = ["This op reaches beyond the workspace. It is denied until you run ", code("opkit trust"), " in a terminal."];
  return [
    h("h1", {}, op.name, effectTag(op.effect), h("small", {}, op.origin)),
    h("p", { class: "description" }, op.description),
    grants.length > 0 ? facts(grants) : h("p", { class: "dim" }, op.is_function ? "A function of this program. Nothing confines it." : "Reads the workspace. No writing, network or secrets."),
    op.needs_trust && h("p", { class: "callout" }, ...trust),
  ];
}

/** @param {HTMLElement} command @param {() => Promise<string>} currentCommand */
function commandBar(command, currentCommand) {
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(await currentCommand());
    setText(copy, "Copied");
    await pause(1500);
    setText(copy, "Copy");
  });
  return h("div", { class: "command", title: "The same call, for a terminal in the workspace" }, command, copy);
}

/** The reply to a call whose request is lost. @param {string} ticket @param {AbortSignal} signal */
async function replyTo(ticket, signal) {
  for (; ; await pause(250, signal)) {
    const reply = await ask("reply", { ticket }, signal);
    if (reply) return reply;
  }
}

/**
 * A call may outlive its connection, and its plan must then still go with an edit.
 * @param {Sent} call @param {object} request @param {AbortSignal} signal
 */
async function send({ ticket, mode }, request, signal) {
  try {
    return await (mode === "job" ? act("_job_start", { ...request, ticket }, signal) : act("call", { ...request, ticket, mode }, signal));
  } catch (error) {
    const reply = error instanceof Refusal ? undefined : await replyTo(ticket, signal).catch(unlessMissing);
    if (!reply) throw error;
    return reply;
  }
}

/** One op: its form, and its latest call. */
export class OpPane {
  heading = h("div");
  rows = h("div");
  run = h("button", { class: "primary" });
  preview = button("Preview", () => this.#start("preview"));
  job = button("Start as job", () => this.#start("job"));
  actions = h("div", { class: "bar actions" }, this.run, button("Dry run", () => this.#start("dry_run")), this.preview, this.job);
  command = code("");
  result = h("div", { class: "result" });
  /** @type {ApprovalCard | undefined} */
  card;

  /** @param {Op} op @param {AbortSignal} signal */
  constructor(op, signal) {
    this.op = op;
    this.nextReview = turns(signal);
    this.nextCall = turns(signal);
    /** @type {Draft} */
    this.draft = JSON.parse(sessionStorage.getItem(`draft ${op.name}`) ?? '{"values": {}}');
    this.fields = new Fields(op.fields, this.draft.values);
    const form = h("form", {}, this.rows, this.actions);
    form.addEventListener("input", () => this.#takeEdit());
    // The Enter that chose this op may still be held down.
    form.addEventListener("keydown", (event) => event.key === "Enter" && event.repeat && event.preventDefault());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#start("run");
    });
    const currentCommand = async () => (await ask("review", this.#request(), signal)).command;
    this.element = h("div", {}, this.heading, form, commandBar(this.command, currentCommand), this.result);
    this.#showFields();
    this.#showOp();
    this.#review(0);
    const { call } = this.draft;
    if (call) this.#follow(call, (turn) => replyTo(call.ticket, turn)).catch(unlessMissing);
  }

  focus() {
    this.run.focus({ preventScroll: true });
    this.fields.focus();
  }

  /** Takes the op's new definition. What is typed stays, and so does the call. @param {Op} op */
  redefine(op) {
    if (JSON.stringify(op.fields) !== JSON.stringify(this.op.fields)) {
      this.fields = new Fields(op.fields, this.fields.shown());
      this.#showFields();
    }
    this.op = op;
    this.#showOp();
    this.#takeEdit();
  }

  #showFields() {
    fill(this.rows, ...this.fields.rows.map((row) => row.element));
  }

  #showOp() {
    const { effect, is_function, may_be_job } = this.op;
    fill(this.heading, ...heading(this.op));
    setText(this.run, effect === "destructive" ? "Run…" : "Run");
    this.preview.hidden = effect === "read" || is_function;
    this.job.hidden = !may_be_job;
  }

  #request() {
    return { op: this.op.name, arguments: this.fields.read() };
  }

  #save() {
    try {
      sessionStorage.setItem(`draft ${this.op.name}`, JSON.stringify(this.draft));
    } catch {
      // Too large to keep. An earlier draft must not come back in its place.
      sessionStorage.removeItem(`draft ${this.op.name}`);
    }
  }

  #takeEdit() {
    this.draft.values = this.fields.shown();
    if (this.draft.call) this.draft.call.outdated = true;
    this.#save();
    this.card?.withdraw();
    this.#review(150);
  }

  /** @param {number} delay */
  async #review(delay) {
    const signal = this.nextReview();
    await pause(delay, signal);
    const { command, errors } = await ask("review", this.#request(), signal);
    setText(this.command, command);
    this.fields.showErrors(new Map(Object.entries(errors)), this.draft.tried ?? false);
  }

  /** One call at a time, so that a double click runs an op once. @param {string} mode */
  async #start(mode) {
    if (this.actions.ariaBusy === "true") return;
    const call = { ticket: crypto.randomUUID().replaceAll("-", ""), mode };
    this.draft = { values: this.fields.shown(), tried: true, call };
    this.#save();
    this.#review(0);
    const followed = this.#follow(call, (turn) => send(call, this.#request(), turn));
    this.result.scrollIntoView({ block: "nearest" });
    await followed;
  }

  /** @param {boolean} busy */
  #markBusy(busy) {
    this.actions.ariaBusy = String(busy);
    for (const action of this.actions.children) action.ariaDisabled = String(busy);
  }

  /** @param {Sent} call @param {(signal: AbortSignal) => Promise<Call>} getReply */
  async #follow(call, getReply) {
    const signal = this.nextCall();
    const replied = new AbortController();
    this.#markBusy(true);
    fill(this.result, h("div", { class: "bar verdict", role: "status" }, badge("starting")));
    this.#showApproval(call, AbortSignal.any([signal, replied.signal]));
    try {
      const reply = await getReply(signal).finally(() => replied.abort());
      if (call.mode !== "job" || !reply.ok) return void (await followCall(this.result, reply, signal));
      delete this.draft.call;
      this.#save();
      location.hash = `#/jobs/${reply.id}`;
    } catch (error) {
      fill(this.result);
      throw error;
    } finally {
      this.#markBusy(false);
    }
  }

  /** Shows the plan if the call comes to wait for approval. @param {Sent} call @param {AbortSignal} signal */
  #showApproval(call, signal) {
    let asked = false;
    approvalsInPlace.add(call.ticket);
    signal.addEventListener("abort", () => {
      approvalsInPlace.delete(call.ticket);
      this.card = undefined;
    });
    onStanding(async ({ pulse }) => {
      if (asked || !pulse?.approvals.includes(call.ticket)) return;
      asked = true;
      const approval = await ask("approval", { id: call.ticket }, signal).catch(unlessMissing);
      if (!approval) return;
      this.card = new ApprovalCard(approval, signal);
      fill(this.result, this.card.element);
      if (call.outdated) this.card.withdraw();
    }, signal);
  }
}

import { act, ask, serverTime, unlessMissing } from "./api.js";
import { button, emptyState, fill, h, pause, setText } from "./dom.js";
import { effectTag, roughDuration } from "./format.js";
import { planView } from "./plan.js";
import { keepFresh, onStanding } from "./pulse.js";

// A card may appear under the pointer, and a click that was meant for something else must not decide it.
const ARMING_MS = 700;
const ASKERS = new Map([
  ["page", "Run from this page. An edit of its form withdraws it."],
  ["shell", "An agent asks to run this in its shell."],
  ["mcp", "An MCP client asks to run this."],
]);

/** The ids of the approvals that this tab shows beside their own form. */
export const approvalsInPlace = /** @type {Set<string>} */ (new Set());

/** A call that waits for the owner, and afterwards how that has ended. */
export class ApprovalCard {
  status = h("span", { class: "dim" });
  buttons = [button("Reject", () => this.#decide(false)), button("Approve once", () => this.#decide(true), "danger")];
  /** Empty while it waits. */
  ending = "";
  reachable = true;
  armedAt = performance.now() + ARMING_MS;

  /** @param {Approval} approval @param {AbortSignal} signal */
  constructor({ id, surface, expires, plan }, signal) {
    this.id = id;
    this.signal = signal;
    this.expires = Date.parse(expires);
    this.element = h(
      "article",
      { class: "approval", "aria-label": `Approval of ${plan.op}` },
      h("h2", {}, plan.op, effectTag("destructive")),
      h("p", {}, ASKERS.get(surface), " The exact plan:"),
      planView(plan),
      h("div", { class: "bar" }, ...this.buttons, this.status),
    );
    onStanding((standing) => this.#notice(standing), signal);
    this.#keepTime();
  }

  async withdraw() {
    if (this.ending) return;
    this.#end("Withdrawn, as the form has changed.");
    await ask("withdraw", { id: this.id }, this.signal).catch(unlessMissing);
  }

  /** @param {boolean} approve */
  async #decide(approve) {
    this.#end("Sending…");
    try {
      const taken = await act("decide", { id: this.id, approve }).catch(unlessMissing);
      this.#end(taken ? `You ${approve ? "approved" : "rejected"} it.` : "Your answer came too late: it no longer waited.");
    } catch (error) {
      this.#end("");
      this.#keepTime();
      throw error;
    }
  }

  /** @param {import("./pulse.js").Standing} standing */
  #notice({ pulse }) {
    if (!this.reachable) this.armedAt = performance.now() + ARMING_MS;
    this.reachable = pulse !== undefined;
    if (this.ending || !pulse || pulse.approvals.includes(this.id)) return this.#show();
    const late = serverTime() >= this.expires;
    this.#end(late ? "No answer came in time, so it did not run." : "It no longer waits: it was cancelled, or decided elsewhere.");
  }

  /** @param {string} ending */
  #end(ending) {
    this.ending = ending;
    this.#show();
  }

  async #keepTime() {
    while (!this.ending) {
      await pause(100, this.signal);
      this.#show();
    }
  }

  #show() {
    const open = this.reachable && !this.ending;
    for (const choice of this.buttons) {
      choice.toggleAttribute("hidden", !open);
      choice.ariaDisabled = String(performance.now() < this.armedAt);
    }
    this.element.classList.toggle("ended", !open);
    const seconds = Math.max(0, Math.round((this.expires - serverTime()) / 1000));
    const left = `denied in ${roughDuration(seconds)} without an answer`;
    setText(this.status, open ? left : this.ending || "The server is out of reach, so this cannot be decided.");
  }
}

/** @param {AbortSignal} signal @returns {View} */
export function approvalsView(signal) {
  const place = h("div");
  const none = emptyState(
    "Nothing waits for you",
    "When an agent calls a destructive op and its host cannot ask you, the call waits here with its exact plan. ",
    "Keep this page open: without it, such calls are denied.",
  );
  /** @type {ApprovalCard[]} */
  let cards = [];
  /** @type {string[]} */
  let ids = [];
  onStanding(({ pulse }) => {
    ids = pulse?.approvals ?? [];
    none.hidden = !pulse || ids.length > 0;
  }, signal);
  keepFresh(signal, { part: "approvals" }, async () => {
    const unseen = ids.filter((id) => !cards.some((card) => card.id === id));
    const found = await Promise.all(unseen.map((id) => ask("approval", { id }, signal).catch(unlessMissing)));
    const arrived = found.flatMap((approval) => approval ?? []).sort((a, b) => a.time.localeCompare(b.time));
    // Cards that have ended stay while another waits, so that none moves under the pointer.
    if (arrived.length > 0 && cards.every((card) => card.ending)) {
      cards = [];
      fill(place);
    }
    for (const card of arrived.map((approval) => new ApprovalCard(approval, signal))) {
      cards.push(card);
      place.append(card.element);
    }
  });
  return { element: h("div", { class: "sheet" }, place, none) };
}

import { act, ask, unlessMissing } from "./api.js";
import { button, emptyState, h, setText } from "./dom.js";
import { duration, effectTag } from "./format.js";
import { showItems } from "./list.js";
import { planView } from "./plan.js";
import { keepFresh, onStanding } from "./pulse.js";

// A card may appear or move under the pointer, and a click that was meant for another must not approve it.
const ARMING_MS = 700;

/** @type {WeakMap<Element, number>} */
const armingTimers = new WeakMap();

/** @param {Element} card */
function rearm(card) {
  const approve = card.querySelector("button.danger");
  if (!(approve instanceof HTMLButtonElement)) return;
  approve.disabled = true;
  clearTimeout(armingTimers.get(card));
  armingTimers.set(card, setTimeout(() => (approve.disabled = false), ARMING_MS));
}

/** @param {Approval} approval */
export function approvalCard({ id, surface, expires, plan }) {
  const decide = (/** @type {boolean} */ approve) => act("decide", { id, approve });
  const left = h("span", { class: "dim" });
  const card = h(
    "article",
    { class: "approval", "aria-label": `Approval of ${plan.op}` },
    h("h2", {}, plan.op, effectTag("destructive")),
    h("p", {}, `${surface === "page" ? "Run from this page" : "An MCP client asks to run this"}. The exact plan:`),
    planView(plan),
    h("div", { class: "bar" }, button("Reject", () => decide(false)), button("Approve once", () => decide(true), "danger"), left),
  );
  const countDown = () => {
    const seconds = Math.max(0, Math.round((Date.parse(expires) - Date.now()) / 1000));
    setText(left, `denied in ${seconds < 60 ? `${seconds} s` : duration(seconds * 1000)} without an answer`);
    setTimeout(() => card.isConnected && countDown(), 1000);
  };
  countDown();
  rearm(card);
  return card;
}

/** @param {AbortSignal} signal @returns {View} */
export function approvalsView(signal) {
  const cards = h("div");
  const none = emptyState(
    "Nothing waits for you",
    "When an agent calls a destructive op and its host cannot ask you, the call waits here with its exact plan. ",
    "Keep this page open: without it, such calls are denied.",
  );
  /** @type {string[]} */
  let ids = [];
  onStanding(({ pulse }) => (ids = pulse?.approvals ?? []), signal);
  keepFresh(signal, { part: "approvals" }, async () => {
    const found = await Promise.all(ids.map((id) => ask("approval", { id }, signal).catch(unlessMissing)));
    const waiting = found.flatMap((approval) => approval ?? []).sort((a, b) => a.time.localeCompare(b.time));
    showItems(cards, waiting, approvalCard);
    for (const card of cards.children) rearm(card);
    none.hidden = waiting.length > 0;
  });
  none.hidden = ids.length > 0;
  return { element: h("div", { class: "sheet" }, cards, none) };
}

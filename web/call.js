import { act, ask } from "./api.js";
import { approvalCard } from "./approvals.js";
import { button, fill, h } from "./dom.js";
import { badge, duration } from "./format.js";
import { Output } from "./output.js";
import { changesView, planView } from "./plan.js";

/** What went wrong and what to do, and the notes. @param {Call} result */
export function remarks({ message, hint, notes = [] }) {
  const asides = [hint, ...notes].map((text) => text && h("p", { class: "dim" }, text));
  return h("div", { class: "remarks" }, message && h("p", {}, message), ...asides);
}

/** @param {Call} result */
function verdict(result) {
  const code = result.exit_code ? `exit code ${result.exit_code}` : "";
  const kind = (result.plan && "dry run: nothing ran") || (result.changes && "preview");
  const words = [kind, duration(result.duration_ms), code].filter(Boolean).join(" · ");
  return [badge(result.outcome), h("span", { class: "dim" }, words)];
}

/**
 * Shows in `place` a call that the page has started, until it has ended, and gives its result.
 * @param {HTMLElement} place @param {string} ticket @param {AbortSignal} signal
 */
export async function followCall(place, ticket, signal) {
  const cancel = button("Cancel", () => act("cancel", { ticket }));
  const status = h("div", { class: "bar verdict", role: "status" }, badge("running"), cancel);
  const body = h("div");
  fill(place, status, body);
  /** @type {Output | undefined} */
  let output;
  for (;;) {
    const { id, approval, result } = await ask("progress", { ticket }, signal);
    status.hidden = Boolean(approval);
    if (result) {
      fill(status, ...verdict(result));
      showResult(body, result, output ?? new Output(result.id, signal));
      return result;
    }
    if (approval && !body.firstChild) fill(body, approvalCard(approval));
    if (id && !output) {
      output = new Output(id, signal);
      fill(body, output.element);
      output.follow();
    }
  }
}

/** @param {HTMLElement} body @param {Call} result @param {Output} output */
function showResult(body, result, output) {
  const parts = [remarks(result), result.plan && planView(result.plan), result.changes && changesView(result)];
  if (!result.sandbox) {
    output.live = false;
    fill(body, ...parts);
    return;
  }
  // Taking the output out of the page would lose its place.
  if (!body.contains(output.element)) fill(body, output.element);
  body.prepend(...parts.flatMap((part) => part || []));
  output.settle(`The whole output could not be saved.\n${result.stdout}${result.stderr}`);
}

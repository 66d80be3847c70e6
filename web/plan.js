import { changeLabel, diffView } from "./diff.js";
import { facts, h } from "./dom.js";
import { duration, visible } from "./format.js";

const MOST_CHANGES = 500;

/** Each value has a box of its own, so none can pass for two, or for a line of the plan. @param {unknown} value */
function boxes(value) {
  const spell = (/** @type {unknown} */ item) => {
    const plain = typeof item === "string" && /^[^\s"\\]+$/.test(item);
    return visible(plain ? item : JSON.stringify(item));
  };
  return h("span", { class: "words" }, ...[value].flat().map((item) => h("code", {}, spell(item))));
}

/** Every key of the plan, known or not. @param {Plan} plan */
export function planView(plan) {
  const list = facts(
    Object.entries(plan).map(([key, value]) => {
      if (key === "timeout_ms") return ["timeout", duration(Number(value))];
      return [key, typeof value === "boolean" ? (value ? "yes" : "no") : boxes(value)];
    }),
  );
  list.classList.add("plan");
  return list;
}

/** @param {NonNullable<Call["changes"]>} changes */
function changeList(changes) {
  const rows = changes.slice(0, MOST_CHANGES).map((file) => h("li", {}, ...changeLabel(file)));
  return h("ul", {}, ...rows);
}

/** What a preview would change. @param {Call} result */
export function changesView({ outcome, changes = [], changes_omitted = 0, diff = "" }) {
  const count = changes.length + changes_omitted;
  const cutShort = ["cancelled", "timeout", "killed"].includes(outcome);
  if (count === 0) return h("p", {}, cutShort ? "The preview did not finish, so it cannot say what a run would change." : "It would change nothing.");
  const cut = count > Math.min(changes.length, MOST_CHANGES);
  return h(
    "div",
    { class: "changes" },
    h("p", {}, `Nothing has changed. A run would change ${count} ${count === 1 ? "path" : "paths"}:`),
    cutShort && h("p", { class: "callout" }, "The preview did not finish, so a whole run may change more, or other things."),
    changeList(changes),
    diff && diffView(diff),
    cut && h("p", { class: "dim" }, "Only the start is shown. The command line with --preview prints more."),
  );
}

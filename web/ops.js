import { ask, Refusal } from "./api.js";
import { code, emptyState, fill, h } from "./dom.js";
import { effectTag } from "./format.js";
import { Browser } from "./list.js";
import { OpPane } from "./op.js";
import { keepFresh } from "./pulse.js";

const MOST_ROWS = 200;

/** @param {OpHeading} op */
function opRow({ name, description, effect, grants }) {
  const tags = Object.entries(grants)
    .filter(([kind]) => kind !== "writes")
    .map(([kind, what]) => h("span", { class: "tag", title: what }, kind));
  const title = h("span", { class: "title" }, h("b", {}, name), ...tags, effectTag(effect));
  return h("a", { href: `#/ops/${name}` }, title, h("span", { class: "dim" }, description));
}

/** Those that hold every word; matches by name come first. @param {OpHeading[]} ops @param {string} query */
function matching(ops, query) {
  const words = query.toLowerCase().split(/\s+/);
  const holds = (/** @type {string} */ text) => words.every((word) => text.toLowerCase().includes(word));
  const found = ops.filter((op) => holds([op.name, op.description, op.effect, ...Object.keys(op.grants)].join(" ")));
  return [...found.filter((op) => holds(op.name)), ...found.filter((op) => !holds(op.name))];
}

/** @param {number} known @param {number} found */
function listNote(known, found) {
  if (known === 0)
    return emptyState("No ops yet", "Run ", code("opkit init"), " to draft them, or write opkit.toml. They appear here at once.");
  if (found === 0) return emptyState("No op matches", "Try fewer words.");
  return found > MOST_ROWS && h("p", { class: "dim" }, `${found - MOST_ROWS} more. Search to narrow the list.`);
}

/** Shows an op, and again whenever its definition changes. @param {HTMLElement} place @param {string} name @param {AbortSignal} signal */
function showOp(place, name, signal) {
  const focusAtChoice = document.activeElement;
  /** @type {OpPane | undefined} */
  let pane;
  let shown = "";
  // Trust is given elsewhere, and leaves no mark in the pulse.
  keepFresh(signal, { part: "ops", every: 5000 }, async () => {
    const op = await ask("op", { op: name }, signal).catch((error) => {
      if (error instanceof Refusal) return error.message;
      throw error;
    });
    // An edit elsewhere in the manifest moves only its line.
    const content = JSON.stringify(op, (key, value) => (key === "origin" ? undefined : value));
    if (content === shown) return;
    // Focus follows the choice of an op, unless the person has taken it elsewhere meanwhile.
    const takesFocus = shown === "" && [focusAtChoice, document.body].includes(document.activeElement);
    shown = content;
    if (typeof op === "string") return fill(place, emptyState("This op is not here", op));
    pane?.redefine(op);
    pane ??= new OpPane(op, signal);
    if (!place.contains(pane.element)) fill(place, pane.element);
    if (takesFocus) pane.focus();
  });
}

/** @param {AbortSignal} signal @returns {View} */
export function opsView(signal) {
  const search = h("input", { type: "search", placeholder: "Search ops  ( / )", "aria-label": "Search ops" });
  const browser = new Browser("ops", signal, h("div", { class: "bar filters" }, search));
  /** @type {OpHeading[]} */
  let ops = [];
  const showList = () => {
    const found = matching(ops, search.value);
    browser.show(found.slice(0, MOST_ROWS), opRow);
    fill(browser.below, listNote(ops.length, found.length));
  };
  search.addEventListener("input", showList);
  search.addEventListener("keydown", ({ key }) => key === "Enter" && browser.rows.querySelector("a")?.click());
  keepFresh(signal, { part: "ops" }, async () => {
    ({ ops } = await ask("ops", {}, signal));
    showList();
  });
  const select = (/** @type {string} */ name) => {
    const chosen = browser.choose(name);
    if (name) showOp(browser.detail, name, chosen);
    else fill(browser.detail, emptyState("Choose an op", "It runs exactly as it does for an agent: validated, confined and recorded."));
  };
  return { element: browser.element, select };
}

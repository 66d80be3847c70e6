import { act } from "./api.js";
import { button, code, fill, h, pause } from "./dom.js";
import { badge, counted, remarks, visible } from "./format.js";

// The second click of a double click must not confirm.
const ARMING_MS = 500;

/** @param {Call} plan */
function stepsView({ changes = [], changes_omitted = 0 }) {
  const step = (/** @type {FileChange} */ { path, change }) => {
    const [kind, verb] = change === "deleted" ? ["deleted", "remove"] : ["added", "restore"];
    return h("li", {}, h("span", { class: `change ${kind}` }, verb), code(visible(path)));
  };
  const rest = changes_omitted > 0 && h("li", { class: "dim" }, `and ${changes_omitted.toLocaleString()} more`);
  return h("ul", { tabindex: "0" }, ...changes.map(step), rest);
}

/** @param {Call} result */
function answerView(result) {
  const link = Boolean(result.changes?.length) && !result.fingerprint && h("a", { href: `#/activity/${result.id}` }, "See this undo, or take it back");
  // The hints name flags of the command line.
  return [h("p", {}, badge(result.outcome)), remarks({ ...result, hint: undefined }), link && h("p", {}, link)];
}

/**
 * Buttons that take back a call, or all calls since it. Each first shows what it would do, and the server
 * then does that or nothing.
 * @param {string} id @param {boolean} hasChanges
 */
export function undoControls(id, hasChanges) {
  const answer = h("div", { class: "undo", role: "status" });
  let asked = 0;
  const propose = (/** @type {boolean} */ since) => async () => {
    const turn = ++asked;
    fill(answer, h("p", { class: "dim" }, "Looking at what it would do…"));
    const plan = await act("_undo", { id, since, dry_run: true });
    if (turn !== asked) return;
    const count = (plan.changes?.length ?? 0) + (plan.changes_omitted ?? 0);
    if (count === 0) return fill(answer, ...answerView(plan));
    const confirm = button(`Undo ${counted(count, "change")}`, async () => {
      fill(answer, h("p", { class: "dim" }, "Undoing…"));
      fill(answer, ...answerView(await act("_undo", { id, since, expect: plan.fingerprint })));
    }, "danger");
    const keep = button("Keep them", () => fill(answer));
    confirm.disabled = true;
    fill(answer, h("p", {}, h("b", {}, "Nothing is undone yet.")), remarks(plan), stepsView(plan), h("div", { class: "bar" }, keep, confirm));
    await pause(ARMING_MS);
    confirm.disabled = false;
  };
  const buttons = h("span", { class: "controls" }, hasChanges && button("Undo…", propose(false)), button("Undo all since…", propose(true)));
  return { buttons, answer };
}

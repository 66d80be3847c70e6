import { ask, unlessMissing } from "./api.js";
import { callsUnderWay, followCall, madeChanges, remarks } from "./call.js";
import { button, code, emptyState, facts, fill, h } from "./dom.js";
import { badge, duration, OUTCOMES, time, visible } from "./format.js";
import { Browser } from "./list.js";
import { Output } from "./output.js";
import { keepFresh } from "./pulse.js";

/** A row of the table of calls, or of jobs. @param {string} href @param {Partial<Call>} call */
export function callRow(href, call) {
  const mode = call.mode && h("span", { class: "tag" }, call.mode.replace("_", " "));
  return h(
    "a",
    { href },
    time(call.time),
    badge(call.outcome ?? ""),
    h("span", { class: "title" }, h("b", {}, visible(call.op ?? "")), mode),
    h("span", { class: "what dim" }, visible(call.command ?? call.message ?? "")),
    h("span", { class: "surface dim" }, call.surface),
    h("span", { class: "revision dim" }, call.head?.slice(0, 7)),
    h("span", { class: "number dim" }, duration(call.duration_ms)),
  );
}

/** @param {...string} names */
export function columnNames(...names) {
  const classes = ["", "", "", "what", "surface", "revision", "number"];
  return h("div", { class: "columns", "aria-hidden": "true" }, ...names.map((name, at) => h("span", { class: classes[at] }, name)));
}

/** @param {HTMLElement} place @param {string} id @param {AbortSignal} signal */
async function showRecord(place, id, signal) {
  const record = await ask("record", { id }, signal).catch(unlessMissing);
  if (!record) return fill(place, emptyState("No such call", "Choose one from the list."));
  const output = new Output(id, signal);
  const about = facts([
    ["command", record.command && code(visible(record.command))],
    ["mode", record.mode?.replace("_", " ")],
    ["started", time(record.time, true)],
    ["duration", duration(record.duration_ms)],
    ["exit code", record.exit_code?.toString()],
    ["surface", record.surface],
    ["revision", record.head && code(record.head)],
    ["sandbox", record.sandbox],
  ]);
  const title = h("h1", {}, visible(record.op), badge(record.outcome), h("small", {}, id));
  fill(place, title, remarks(record), about, madeChanges(record), output.element);
  const notKept = "No output was kept. Short output is saved only while this page is open, and any only for a time.";
  await output.settle(record.sandbox ? notKept : "Nothing ran, so there is no output.");
}

/** A call of this page has no record until it ends. @param {HTMLElement} place @param {string} id @param {AbortSignal} signal */
async function showCallUnderWay(place, id, signal) {
  const progress = await ask("progress", { id }, signal).catch(unlessMissing);
  if (!progress) return fill(place, emptyState("This call has ended", "Its record is in the list."));
  const body = h("div");
  fill(place, h("h1", {}, progress.op), body);
  await followCall(body, progress, signal);
}

/** @param {AbortSignal} signal @returns {View} */
export function activityView(signal) {
  const op = h("input", { type: "search", placeholder: "Op name", "aria-label": "Op" });
  const words = [...OUTCOMES.keys()].map((word) => h("option", {}, word));
  const outcome = h("select", { "aria-label": "Outcome" }, h("option", { value: "" }, "Any outcome"), ...words);
  /** The cursors of the pages that lead to this one. The first page has none, and is live. */
  const trail = /** @type {(number | undefined)[]} */ ([]);
  /** @type {Answers["activity"] | undefined} */
  let page;
  /** @type {Call[]} */
  let underWay = [];
  const turn = (/** @type {() => unknown} */ step) => () => {
    step();
    older.disabled = true;
    browser.rows.parentElement?.scrollTo(0, 0);
    refresh();
  };
  const newer = button("Newer", turn(() => trail.pop()));
  const older = button("Older", turn(() => trail.push(page?.older)));
  const filters = h("div", { class: "bar filters" }, op, outcome, h("span", { class: "controls" }, newer, older));
  filters.addEventListener("input", turn(() => trail.splice(0)));
  const columns = columnNames("Time", "Outcome", "Op", "Command", "Surface", "Revision", "Duration");
  const browser = new Browser("activity", signal, filters, columns);

  const showList = () => {
    if (!page) return;
    const filtered = op.value !== "" || outcome.value !== "";
    const running = (filtered || trail.length > 0 ? [] : underWay).map((job) => ({ ...job, id: `live/${job.id}`, time: job.created }));
    const rows = [...running, ...page.records];
    browser.show(rows, (call) => callRow(`#/activity/${call.id}`, call));
    const advice = "Run an op here, in a terminal or through an agent. Each call appears as it ends.";
    const none = filtered ? emptyState("No call matches", "Clear the filters.") : emptyState("No calls yet", advice);
    fill(browser.below, rows.length === 0 && none);
  };
  const refresh = keepFresh(signal, { part: "log" }, async () => {
    underWay = await callsUnderWay(signal);
    page = await ask("activity", { op: op.value.trim(), outcome: outcome.value, before: trail.at(-1) }, signal);
    newer.disabled = trail.length === 0;
    older.disabled = page.older === undefined;
    showList();
  });
  const select = (/** @type {string} */ item) => {
    const chosen = browser.choose(item);
    if (item.startsWith("live/")) showCallUnderWay(browser.detail, item.slice("live/".length), chosen);
    else if (item) showRecord(browser.detail, item, chosen);
  };
  return { element: browser.element, select };
}

import { ask } from "./api.js";
import { button, code, emptyState, fill, h, setText } from "./dom.js";
import { badge, counted, duration, isAdHoc, OUTCOMES, time, visible } from "./format.js";
import { Browser } from "./list.js";
import { keepFresh, onStanding } from "./pulse.js";
import { showCall } from "./record.js";

/** @param {Partial<Call>} call */
function marks({ mode, changed, refused, hidden_failures }) {
  const mark = (/** @type {unknown} */ given, /** @type {string} */ text, kind = "") => Boolean(given) && h("span", { class: `tag ${kind}` }, text);
  return [
    mark(mode, mode?.replace("_", " ") ?? ""),
    mark(changed && !mode, counted(changed ?? 0, "change")),
    mark(refused, "refused", "write"),
    mark(hidden_failures, "pipe failed", "destructive"),
  ];
}

/** A row of the table of calls, or of jobs. @param {string} href @param {Partial<Call>} call */
export function callRow(href, call) {
  const what = visible(call.command ?? call.message ?? "");
  const name = visible(call.op ?? "").replace(/^_/, "");
  const title = isAdHoc(call) && call.command ? [code(what)] : [h("b", {}, name), " ", h("code", { class: "dim" }, what)];
  return h(
    "a",
    { href },
    time(call.time),
    badge(call.outcome ?? ""),
    h("span", { class: "title" }, h("span", { class: "what" }, ...title), ...marks(call)),
    h("span", { class: "surface dim" }, call.surface),
    h("span", { class: "revision dim" }, call.head?.slice(0, 7)),
    h("span", { class: "number dim" }, duration(call.duration_ms)),
  );
}

/** @param {...string} names */
export function columnNames(...names) {
  const classes = ["", "", "", "surface", "revision", "number"];
  return h("div", { class: "columns", "aria-hidden": "true" }, ...names.map((name, at) => h("span", { class: classes[at] }, name)));
}

/** @param {AbortSignal} signal @returns {View} */
export function activityView(signal) {
  const search = h("input", { type: "search", placeholder: "Command or op", "aria-label": "Search calls" });
  const words = [...OUTCOMES.keys()].map((word) => h("option", {}, word));
  const outcome = h("select", { "aria-label": "Outcome" }, h("option", { value: "" }, "Any outcome"), ...words);
  /** The cursors of the pages that lead to this one. The first page has none, and is live. */
  const trail = /** @type {(number | undefined)[]} */ ([]);
  /** @type {Answers["activity"] | undefined} */
  let page;
  /** @type {Call[]} */
  let underWay = [];
  let fetchedAt = 0;
  const turn = (/** @type {() => unknown} */ step) => () => {
    step();
    older.ariaDisabled = "true";
    browser.rows.parentElement?.scrollTo(0, 0);
    refresh();
  };
  const newer = button("Newer", turn(() => trail.pop()));
  const older = button("Older", turn(() => trail.push(page?.older)));
  const filters = h("div", { class: "bar filters" }, search, outcome, h("span", { class: "controls" }, newer, older));
  filters.addEventListener("input", turn(() => trail.splice(0)));
  const browser = new Browser("activity", signal, filters, columnNames("Time", "Outcome", "Command", "Surface", "Revision", "Duration"));

  const showList = () => {
    if (!page) return;
    const recorded = new Set(page.records.map(({ id }) => id));
    const live = trail.length > 0 ? [] : underWay.filter((call) => !recorded.has(call.id));
    // A row that is made anew each second would lose a click.
    const rows = [...live.map((call) => ({ ...call, duration_ms: undefined })), ...page.records];
    browser.show(rows, (call) => callRow(call.outcome === "waiting" ? "#/approvals" : `#/activity/${call.id}`, call));
    const elapsed = browser.rows.querySelectorAll(".number");
    const since = Math.round(performance.now() - fetchedAt);
    live.forEach(({ duration_ms }, at) => setText(elapsed[at], duration(duration_ms && duration_ms + since)));
    const advice = "Run a command here, in a terminal or through an agent.";
    const none = search.value || outcome.value ? emptyState("No call matches", "Clear the filters.") : emptyState("No calls yet", advice);
    fill(browser.below, rows.length === 0 && none);
  };
  const wanted = () => ({ text: search.value, outcome: outcome.value });
  const refresh = keepFresh(signal, { part: "log" }, async () => {
    // In this order, a call that ends meanwhile is in one of the two.
    const { calls } = await ask("running", wanted(), signal);
    page = await ask("activity", { ...wanted(), before: trail.at(-1) }, signal);
    [underWay, fetchedAt] = [calls, performance.now()];
    newer.ariaDisabled = String(trail.length === 0);
    older.ariaDisabled = String(page.older === undefined);
    showList();
  });
  let seen = "";
  let isLive = false;
  onStanding(({ pulse }) => {
    const now = `${pulse?.running} ${pulse?.approvals}`;
    if (seen && now !== seen) refresh();
    isLive = pulse !== undefined;
    seen = now;
  }, signal);
  const clock = setInterval(() => isLive && underWay.length > 0 && showList(), 1000);
  signal.addEventListener("abort", () => clearInterval(clock));
  const select = (/** @type {string} */ id) => {
    const chosen = browser.choose(id);
    if (id) showCall(browser.detail, id, chosen);
  };
  return { element: browser.element, select };
}

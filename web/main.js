import { activityView } from "./activity.js";
import { ask, signIn } from "./api.js";
import { approvalsInPlace, approvalsView } from "./approvals.js";
import { button, code, emptyState, fill, h, setText, turns } from "./dom.js";
import { evidenceView } from "./evidence.js";
import { guardPresses, keepFocus } from "./input.js";
import { jobsView } from "./jobs.js";
import { opsView } from "./ops.js";
import { connect, keepFresh, onStanding } from "./pulse.js";
import { sandboxView } from "./sandbox.js";

const VIEWS = new Map([
  ["ops", opsView],
  ["activity", activityView],
  ["sandbox", sandboxView],
  ["jobs", jobsView],
  ["evidence", evidenceView],
  ["approvals", approvalsView],
]);

const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const forever = new AbortController().signal;
const nextView = turns(forever);
const tabs = [...VIEWS.keys()].map((name) => h("a", { href: `#/${name}` }, name[0].toUpperCase() + name.slice(1)));
const waitingCount = h("span", { class: "count" });
const lostBanner = h("p", { class: "banner" }, "The connection to the server is lost. Trying again…");
const faultBanner = h("p", { class: "banner", hidden: true });
// It lies over the page: a banner would move what is under the pointer.
const waitingNotice = h("a", { class: "waiting", href: "#/approvals", hidden: true });

/** @type {{name: string, view: View} | undefined} */
let shown;
let signedOut = false;
let workspace = "opkit";
let waiting = 0;
let waitingElsewhere = 0;

function showView() {
  if (signedOut) {
    nextView();
    shown = undefined;
    const advice = ["Open the link that ", code("serve"), " printed. It is new at each start."];
    return fill(part("view"), emptyState("Not signed in", ...advice));
  }
  const [, given = "", ...item] = location.hash.split("/");
  const name = VIEWS.has(given) ? given : "ops";
  if (shown?.name !== name) {
    shown = { name, view: (VIEWS.get(name) ?? opsView)(nextView()) };
    fill(part("view"), shown.view.element);
  }
  shown.view.select?.(item.join("/"));
  for (const tab of tabs) tab.ariaCurrent = tab.hash === `#/${name}` ? "page" : null;
  showWaiting();
}

function showWaiting() {
  document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${workspace} · opkit`;
  setText(waitingCount, waiting > 0 ? String(waiting) : "");
  setText(waitingNotice, `${waitingElsewhere === 1 ? "A call waits" : `${waitingElsewhere} calls wait`} for your approval →`);
  waitingNotice.hidden = waitingElsewhere === 0 || shown?.name === "approvals";
}

/** @param {import("./pulse.js").Standing} standing */
function showStanding({ link, pulse }) {
  // What went wrong while the connection was lost is over with it.
  if (link === "live" && !lostBanner.hidden) clearFault();
  setText(part("connection"), link);
  part("connection").className = link === "live" ? "live" : "down";
  lostBanner.hidden = link !== "lost";
  const approvals = pulse?.approvals ?? [];
  waiting = approvals.length;
  waitingElsewhere = approvals.filter((id) => !approvalsInPlace.has(id)).length;
  showWaiting();
  if (link === (signedOut ? "live" : "signed out")) {
    signedOut = !signedOut;
    showView();
  }
}

async function showWorkspace() {
  const answer = await ask("ops", {}, forever);
  workspace = answer.name;
  for (const tab of tabs) tab.hidden = answer.lacks.includes(tab.hash.slice("#/".length));
  setText(part("workspace"), workspace);
  part("workspace").title = answer.workspace;
  setText(faultBanner, `The manifest is broken, so its last good ops stay: ${answer.fault}`);
  faultBanner.hidden = !answer.fault;
  showWaiting();
}

/** @param {KeyboardEvent} event */
function takeShortcut(event) {
  const typing = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea, select");
  if (event.key === "Escape" && event.target instanceof HTMLInputElement && event.target.type === "search" && event.target.value) {
    // The browser would empty it without a word, once it has lost the focus.
    event.target.value = "";
    event.target.dispatchEvent(new Event("input", { bubbles: true }));
  }
  if (event.key === "Escape" && typing && event.target instanceof HTMLElement) event.target.blur();
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape" && shown) location.hash = `#/${shown.name}`;
  if (/^[1-9]$/.test(event.key)) tabs[Number(event.key) - 1]?.click();
  if (event.key !== "/") return;
  event.preventDefault();
  [...document.querySelectorAll("input")].find((input) => input.type === "search" && input.offsetParent)?.focus();
}

/** Whatever no view expects ends up here. @param {PromiseRejectionEvent} event */
function showFault(event) {
  event.preventDefault();
  if (event.reason?.name === "AbortError") return;
  fill(part("notice"), h("span", {}, String(event.reason?.message)), button("Dismiss", clearFault));
}

function clearFault() {
  fill(part("notice"));
}

keepFocus();
guardPresses();
// A notice is about the last thing that was tried.
part("view").addEventListener("click", ({ target }) => target instanceof Element && target.closest("button") && clearFault(), true);
for (const type of ["submit", "hashchange"]) addEventListener(type, clearFault, true);
addEventListener("unhandledrejection", showFault);
addEventListener("keydown", takeShortcut);
addEventListener("hashchange", () => signIn().then(showView));
tabs.at(-1)?.append(waitingCount);
fill(part("tabs"), ...tabs);
fill(part("banners"), lostBanner, faultBanner, waitingNotice);
onStanding(showStanding);
await signIn();
connect();
keepFresh(forever, { part: "ops" }, showWorkspace);
showView();

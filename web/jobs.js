import { callRow, columnNames } from "./activity.js";
import { act, ask, serverTime, unlessMissing } from "./api.js";
import { button, code, emptyState, facts, fill, h, pause, setText } from "./dom.js";
import { badge, duration, remarks, roughDuration, time, visible } from "./format.js";
import { Browser } from "./list.js";
import { Output } from "./output.js";
import { keepFresh } from "./pulse.js";

/** @param {Call} job */
const standingOf = (job) => (job.state === "queued" ? "queued" : job.outcome);

/** @param {HTMLElement} clock */
function tick(clock) {
  const seconds = Math.max(0, Math.floor((serverTime() - Date.parse(clock.dataset.since ?? "")) / 1000));
  setText(clock, roughDuration(seconds));
}

/** How long the job took, or has run so far. @param {Call} job */
function timeTaken({ state, started, duration_ms }) {
  if (state !== "running" || !started) return duration(duration_ms);
  const clock = h("span", { "data-since": started });
  tick(clock);
  return clock;
}

/** @param {Call} job */
function jobRow(job) {
  const row = callRow(`#/jobs/${job.id}`, { ...job, time: job.created, outcome: standingOf(job), surface: job.on ?? "local" });
  row.querySelector(".number")?.replaceChildren(timeTaken(job));
  return row;
}

/** @param {Answers["job"]} status */
function jobSummary(status) {
  const job = status.data;
  const cancel = button("Cancel job", () => act("_job_cancel", { id: job.id }));
  const about = facts([
    ["command", job.command && code(visible(job.command))],
    ["created", time(job.created, true)],
    ["duration", timeTaken(job)],
    ["exit code", job.exit_code?.toString()],
  ]);
  const title = h("h1", {}, job.op, badge(standingOf(job)), h("small", {}, job.id));
  return [title, !status.ok && remarks(status), about, job.outcome === "running" && h("div", { class: "bar" }, cancel)];
}

/** @param {HTMLElement} place @param {string} id @param {AbortSignal} signal */
async function showJob(place, id, signal) {
  const summary = h("div");
  const output = new Output(id, signal);
  fill(place, summary, output.element);
  for (let shown = ""; ; await pause(700, signal)) {
    const status = await ask("job", { id }, signal).catch(unlessMissing);
    if (!status) return fill(place, emptyState("No such job", "Choose one from the list."));
    if (status.data.state !== shown) fill(summary, ...jobSummary(status));
    shown = status.data.state ?? "";
    if (status.outcome !== "running") return output.settle();
    output.follow();
  }
}

/** @param {AbortSignal} signal @returns {View} */
export function jobsView(signal) {
  const browser = new Browser("jobs", signal, columnNames("Created", "Outcome", "Command", "Where", "", "Duration"));
  keepFresh(signal, { part: "log", every: 2000 }, async () => {
    const { jobs, more } = await ask("jobs", {}, signal);
    browser.show(jobs, jobRow);
    const none = emptyState("No jobs yet", "Choose “Start as job” on an op, or run ", code("opkit job start OP"), ".");
    const rest = h("p", { class: "dim" }, "These are the latest. ", code("opkit job list"), " can show more.");
    fill(browser.below, jobs.length === 0 ? none : more && rest);
  });
  const timer = setInterval(() => browser.element.querySelectorAll("span").forEach((span) => span.dataset.since && tick(span)), 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
  const select = (/** @type {string} */ id) => {
    const chosen = browser.choose(id);
    if (id) showJob(browser.detail, id, chosen);
  };
  return { element: browser.element, select };
}

import { act, ask, Refusal } from "./api.js";
import { button, fill, h, picture } from "./dom.js";
import { badge, duration, remarks } from "./format.js";
import { Output } from "./output.js";
import { changesView, planView } from "./plan.js";
import { madeChanges } from "./record.js";

/** The op of a job that runs the gates. */
export const CHECK = "_check";

/** @param {Call} result */
function verdict(result) {
  const code = result.exit_code ? `exit code ${result.exit_code}` : "";
  const kind = (result.plan && "dry run: nothing ran") || (result.diff !== undefined && "preview");
  const words = [kind, duration(result.duration_ms), code].filter(Boolean).join(" · ");
  return [badge(result.outcome), h("span", { class: "dim" }, words)];
}

/** The page's own calls that have become jobs, and still run. @param {AbortSignal} signal */
export async function callsUnderWay(signal) {
  const { jobs } = await ask("jobs", {}, signal).catch((error) => {
    // The Jobs view says why they cannot be listed.
    if (error instanceof Refusal) return { jobs: /** @type {Call[]} */ ([]) };
    throw error;
  });
  return jobs.filter(({ surface, state }) => surface === "page" && state === "running");
}

/**
 * Shows in `place` a call that the page has started, until it has ended, and gives its result.
 * @param {HTMLElement} place @param {Call} call @param {AbortSignal} signal
 */
export async function followCall(place, call, signal) {
  const { job } = call;
  const cancel = button("Cancel", () => act("_job_cancel", { id: job }));
  const status = h("div", { class: "bar verdict", role: "status" }, badge("running"), cancel);
  const body = h("div");
  const output = new Output(call.id, signal);
  fill(place, status, body);
  if (job && call.op !== CHECK) {
    fill(body, output.element);
    output.follow();
  }
  let result = call;
  while (result.job) result = await ask("progress", { id: job }, signal);
  fill(status, ...verdict(result));
  showResult(body, result, output, signal);
  return result;
}

/** @param {HTMLElement} body @param {Call} result @param {Output} output @param {AbortSignal} signal */
function showResult(body, result, output, signal) {
  const changes = result.diff === undefined ? result.changes?.length !== 0 && madeChanges(result, signal) : changesView(result);
  const parts = [remarks(result), result.plan && planView(result.plan), changes, result.image?.url && picture(result.image.url)];
  if (!result.sandbox || result.unsaved) {
    output.live = false;
    const text = `${result.stdout || (JSON.stringify(result.data, null, 2) ?? "")}${result.stderr ?? ""}`;
    fill(body, ...parts, result.sandbox && text && h("div", { class: "stream stdout" }, h("pre", {}, text)));
    return;
  }
  // Taking the output out of the page would lose its place.
  if (!body.contains(output.element)) fill(body, output.element);
  body.prepend(...parts.flatMap((part) => part || []));
  output.settle(`${result.stdout}${result.stderr}`);
}

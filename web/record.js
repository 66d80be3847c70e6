import { act, ask, unlessMissing } from "./api.js";
import { changedFiles } from "./diff.js";
import { button, code, emptyState, facts, fill, h, pause, setText } from "./dom.js";
import { badge, counted, duration, isAdHoc, remarks, time, visible } from "./format.js";
import { Output } from "./output.js";
import { changesView } from "./plan.js";
import { undoControls } from "./undo.js";

const WATCH_MS = 400;

/** What a real call has changed, with its diff and its undo. @param {Call} call @param {AbortSignal} signal */
export function madeChanges({ id, mode, changes, changes_omitted = 0 }, signal) {
  if (!changes || mode) return undefined;
  const count = changes.length + changes_omitted;
  const undo = undoControls(id, count > 0);
  const title = h("h2", {}, count > 0 ? `Changed ${counted(count, "path")}` : "Changed nothing", undo.buttons);
  return h("section", { class: "changes" }, title, undo.answer, count > 0 && changedFiles({ id }, signal));
}

/** What went wrong whatever the exit code says. @param {Call} call */
function mishaps({ pipe_failures = [], refused_writes = [], refused_reads = [], refused_hosts = [] }) {
  const refusal = (/** @type {string} */ deed, /** @type {string} */ name) => h("li", {}, `The sandbox refused to ${deed} `, code(visible(name)));
  const refusals = [
    ...refused_hosts.map((host) => refusal("connect to", host)),
    ...refused_writes.map(({ path }) => refusal("write", path)),
    ...refused_reads.map(({ path }) => refusal("read", path)),
  ];
  const hidden = pipe_failures.map(({ command, stage, exit_code }) =>
    h("li", {}, "A pipe hid that ", command ? code(visible(command)) : `stage ${stage}`, ` exited with code ${exit_code}`),
  );
  return hidden.length + refusals.length > 0 && h("ul", { class: "callout mishaps" }, ...hidden, ...refusals);
}

/** @param {Call} call */
function grantsView({ grants, standing_grants = {} }) {
  if (!grants) return undefined;
  const standing = Object.values(standing_grants).flat().map(String);
  const words = Object.entries(grants).flatMap(([kind, given]) => {
    if (kind === "effect") return given === "read" ? ["read only"] : given === "write" && grants.write ? [] : [String(given)];
    if (kind === "sandbox") return ["unconfined"];
    if (given === true) return [`${kind}: any host`];
    const spell = (/** @type {string} */ value) => `${kind} ${value === "." ? "the workspace" : value}${standing.includes(value) ? " (standing)" : ""}`;
    return [given].flat().map(String).map(spell);
  });
  return h("span", { class: "words" }, ...words.map((word) => code(visible(word))));
}

/** @param {Call} call */
function summary(call) {
  const command = call.command && code(call.command.split("\n").map(visible).join("\n"));
  const leads = isAdHoc(call) && command;
  const refused = call.standing_grants && (call.refused_hosts ?? call.refused_writes ?? call.refused_reads);
  const about = facts([
    ["command", !leads && command],
    ["started", h("span", {}, time(call.time, true), ` from ${call.surface}, as `, code(call.id))],
    ["grants", grantsView(call)],
    ["sandbox", call.sandbox],
    ["revision", call.head && code(call.head.slice(0, 12))],
  ]);
  const way = refused && h("p", {}, h("a", { href: "#/sandbox" }, "Allow it under Sandbox"));
  return { title: leads || visible(call.op), parts: [remarks(call), mishaps(call), way, about] };
}

/** @param {Call} call */
function standingWords({ mode, duration_ms, exit_code }) {
  return [mode?.replace("_", " "), duration(duration_ms), exit_code && `exit code ${exit_code}`].filter(Boolean).join(" · ");
}

/** @param {Call} call */
function previewedChanges(call) {
  if (call.diff !== undefined) return changesView(call);
  return call.changes && h("div", {}, changesView(call), call.changes.length > 0 && h("p", { class: "dim" }, "Its diff is no longer kept."));
}

/** @param {Call} call @param {HTMLElement} changes @param {AbortSignal} signal */
function runningControls(call, changes, signal) {
  const stop = async () => {
    const result = await (call.job ? act("_job_cancel", { id: call.job }) : act("_sandbox_stop", { call: call.id }));
    if (!call.job && !result.ok) throw new Error(result.message);
  };
  const soFar = () => fill(changes, changedFiles({ id: call.id }, signal));
  return [(call.job || isAdHoc(call)) && button(call.job ? "Cancel" : "Stop", stop), !call.mode && button("Changes so far", soFar)];
}

/** One call of any surface, from its start to its record. @param {HTMLElement} place @param {string} id @param {AbortSignal} signal */
export async function showCall(place, id, signal) {
  const read = () => ask("record", { id }, signal).catch(unlessMissing);
  let call = await read();
  if (!call) return fill(place, emptyState("No such call", "Choose one from the list."));
  const output = new Output(id, signal);
  const [title, about, changes, words] = [h("h1"), h("div"), h("div"), h("span", { class: "dim" })];
  const status = h("div", { class: "bar verdict", role: "status" });
  /** @param {Call} shown */
  const describe = (shown) => {
    const { title: name, parts } = summary(shown);
    fill(title, name);
    fill(about, ...parts);
    setText(words, standingWords(shown));
    fill(status, badge(shown.outcome), words, ...(shown.live ? runningControls(shown, changes, signal) : []));
  };
  fill(place, title, status, about, changes, output.element);
  if (call.live) {
    describe(call);
    output.follow();
    words.ariaLive = "off";
    for (; call?.live; call = await pause(WATCH_MS, signal).then(read)) setText(words, standingWords(call));
  }
  if (call) {
    describe(call);
    // Of a failure, the cause matters most.
    if (call.exit_code && call.outcome !== "empty") place.append(changes);
    fill(changes, call.mode === "preview" ? previewedChanges(call) : madeChanges(call, signal));
  } else {
    fill(status, badge("lost"), h("span", { class: "dim" }, "opkit was ended before it could record this call"));
  }
  await output.settle();
}

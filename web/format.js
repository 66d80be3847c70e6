import { h } from "./dom.js";

/** The sign and the tone of each outcome and state. An answer of "nothing" is quiet, not bad. */
export const OUTCOMES = new Map([
  ["ok", ["✓", "good"]],
  ["empty", ["○", "quiet"]],
  ["absent", ["◌", "quiet"]],
  ["running", ["►", "busy"]],
  ["waiting", ["◔", "warn"]],
  ["cancelled", ["■", "quiet"]],
  ["failed", ["✕", "bad"]],
  ["timeout", ["◷", "bad"]],
  ["killed", ["✱", "bad"]],
  ["lost", ["⋯", "bad"]],
  ["bad_output", ["≠", "bad"]],
  ["internal", ["!", "bad"]],
  ["invalid", ["▲", "warn"]],
  ["not_found", ["?", "warn"]],
  ["denied", ["⊘", "warn"]],
  ["unavailable", ["⊖", "warn"]],
  ["stale", ["◐", "warn"]],
  ["bad_config", ["◆", "warn"]],
]);
const STATES = new Map([
  ["passed", ["✓", "good"]],
  ["queued", ["◇", "busy"]],
  ["not run", ["✕", "bad"]],
  ["never run", ["–", "quiet"]],
]);

/** @param {string} word */
export function badge(word) {
  const [sign, tone] = OUTCOMES.get(word) ?? STATES.get(word) ?? ["·", "quiet"];
  return h("span", { class: `badge ${tone}` }, h("i", { "aria-hidden": "true" }, sign), word);
}

/** @param {string} effect */
export function effectTag(effect) {
  return h("span", { class: `tag ${effect}` }, effect);
}

/** @param {number | undefined} milliseconds */
export function duration(milliseconds) {
  if (milliseconds === undefined) return "";
  if (milliseconds < 1000) return `${milliseconds} ms`;
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min${seconds % 60 === 0 ? "" : ` ${seconds % 60} s`}`;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/** Whether its command says more than the name of its op. @param {Partial<Call>} call */
export function isAdHoc({ op }) {
  return op === "exec" || op === "shell";
}

/** What went wrong and what to do, and the notes. @param {Call} result */
export function remarks({ message, hint, notes = [] }) {
  const asides = [hint, ...notes].map((text) => text && h("p", { class: "dim" }, text));
  return h("div", { class: "remarks" }, message && h("p", {}, message), ...asides);
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** For a clock that runs. @param {number} seconds */
export function roughDuration(seconds) {
  return seconds < 60 ? `${seconds} s` : duration(seconds * 1000);
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** The time of day for today, else the day; or both. @param {string | undefined} text */
export function time(text, whole = false) {
  const date = new Date(text ?? "");
  if (Number.isNaN(date.getTime())) return h("time");
  const short = date.toDateString() === new Date().toDateString() ? CLOCK : DAY;
  return h("time", { title: MOMENT.format(date) }, (whole ? MOMENT : short).format(date));
}

/** Spells out characters that have no shape, or that would reorder their neighbours. @param {string} text */
export function visible(text) {
  return text.replace(/(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

import { ask, Refusal } from "./api.js";
import { button, fill, h, setText, turns } from "./dom.js";
import { counted, visible } from "./format.js";

const LINES_AT_ONCE = 400;
// More are first a list, to choose from.
const MOST_OPEN_FILES = 8;

/** Only a hunk's counts tell a removed line `-- a` from the heading `--- a`. @param {string} diff */
function diffLines(diff) {
  let [before, after] = [0, 0];
  return diff.replace(/\n$/, "").split("\n").map((text) => {
    if (text.startsWith("\\")) return { text, kind: "dim" };
    if (before > 0 || after > 0) {
      if (text[0] !== "+") --before;
      if (text[0] !== "-") --after;
      return { text, kind: { "+": "added", "-": "deleted" }[text[0]] };
    }
    const counts = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/.exec(text);
    if (counts) [before, after] = [Number(counts[1] ?? 1), Number(counts[2] ?? 1)];
    return { text, kind: counts ? "dim" : /^(---|\+\+\+) /.test(text) ? "file" : "remark" };
  });
}

/** @param {ReturnType<typeof diffLines>} lines */
function linesView(lines) {
  const text = h("pre", { tabindex: "0" });
  const showMore = () => {
    const next = lines.splice(0, Math.max(LINES_AT_ONCE, text.childElementCount));
    for (const { text: line, kind } of next) text.append(h("span", { class: kind }, `${line}\n`));
    setText(more, `Show more (${counted(lines.length, "line")} left)`);
    if (lines.length === 0) more.remove();
  };
  const more = button("", showMore, "more");
  const view = h("div", { class: "diff" }, text, more);
  showMore();
  return view;
}

/** A unified diff of any number of files. @param {string} diff */
export function diffView(diff) {
  return linesView(diffLines(diff));
}

/** @param {FileChange} file */
export function changeLabel({ path, change }) {
  return [h("span", { class: `change ${change}` }, change), h("code", {}, visible(path))];
}

/** @param {FileChange & {diff: string}} file @param {boolean} open */
function fileView(file, open) {
  const lines = file.diff ? diffLines(file.diff).filter(({ kind }) => kind !== "file") : [];
  const tally = (/** @type {string} */ kind, /** @type {string} */ sign) => {
    const count = lines.filter((line) => line.kind === kind).length;
    return count > 0 && h("span", { class: kind }, `${sign}${count.toLocaleString()}`);
  };
  const summary = h("summary", {}, ...changeLabel(file), h("span", { class: "controls" }, tally("added", "+"), tally("deleted", "−")));
  const view = h("details", { class: "changed-file", open }, summary);
  const draw = () => lines.length > 0 && view.append(linesView(lines));
  if (open) draw();
  else view.addEventListener("toggle", draw, { once: true });
  return view;
}

/**
 * What a call changed, file by file. It holds one page of them, however many there are.
 * @param {{id: string, since?: boolean}} calls @param {AbortSignal} signal
 */
export function changedFiles(calls, signal) {
  const nextTurn = turns(signal);
  const files = h("div");
  const place = h("span", { class: "dim" });
  const asides = h("p", { class: "dim" });
  /** The first file of each page up to this one. */
  const trail = [1];
  let following = 1;
  const turn = (/** @type {() => unknown} */ step) => () => {
    step();
    return show();
  };
  const previous = button("Previous files", turn(() => trail.pop()));
  const next = button("Next files", turn(() => trail.push(following)));
  const find = h("input", { type: "search", "aria-label": "Find a file", placeholder: "Find a file" });
  find.addEventListener("input", turn(() => trail.splice(1)));
  const bar = h("div", { class: "bar", hidden: true }, find, place, h("span", { class: "controls" }, previous, next));

  const show = async () => {
    const first = trail[trail.length - 1];
    previous.ariaDisabled = next.ariaDisabled = "true";
    const result = await ask("_diff", { ...calls, from_file: first, named: find.value.trim() }, nextTurn());
    const page = result.data;
    if (!page) return fill(files, h("p", { class: "dim" }, `No diff: ${new Refusal({ message: "", ...result }).message}`));
    following = first + page.files.length;
    bar.hidden &&= following > page.total;
    previous.ariaDisabled = String(first === 1);
    next.ariaDisabled = String(following > page.total);
    setText(place, page.total === 0 ? "No file matches" : `${first.toLocaleString()}–${(following - 1).toLocaleString()} of ${page.total.toLocaleString()}`);
    fill(files, ...page.files.map((file) => fileView(file, page.total <= MOST_OPEN_FILES)));
    const git = page.git_files > 0 ? [`${counted(page.git_files, "file")} of git's own changed`] : [];
    setText(asides, [...git, ...(result.notes ?? [])].join("\n"));
  };
  show();
  return h("div", { class: "files" }, bar, files, asides);
}

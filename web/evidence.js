import { act, ask } from "./api.js";
import { callsUnderWay, CHECK, followCall } from "./call.js";
import { button, code, emptyState, fill, h, setText, turns } from "./dom.js";
import { badge, duration, remarks, time } from "./format.js";
import { showItems } from "./list.js";
import { keepFresh } from "./pulse.js";

/** @param {Call} gate @param {(gate: string) => unknown} run */
function gateRow(gate, run) {
  const again = button("Run", () => run(gate.op));
  again.ariaLabel = `Run ${gate.op}`;
  again.id = `run-${gate.op}`;
  const cause = gate.blocked_by;
  const { id } = cause ?? gate;
  const ran = id && h("a", { id: `output-${gate.op}`, href: `#/activity/${id}` }, cause ? `output of ${cause.op}` : "output");
  const why = [gate.message, gate.state === "not_run" && cause?.message].filter(Boolean).join(": ");
  const when = h("span", { class: "dim when" }, time(gate.time), h("span", {}, duration(gate.duration_ms)), ran);
  const state = badge((gate.state ?? "").replace("_", " "));
  return h("li", {}, state, h("b", {}, gate.op), h("span", { class: "why dim" }, why), when, again);
}

/** @param {AbortSignal} signal @returns {View} */
export function evidenceView(signal) {
  const title = h("span");
  const tree = h("p", { class: "dim" });
  const gates = h("ul", { class: "gates" });
  const obstacle = h("div");
  const result = h("div", { class: "result" });
  const nextCheck = turns(signal);
  let known = /** @type {Call[]} */ ([]);
  let shown = "";
  const showTitle = () => {
    const passed = known.filter(({ state }) => state === "passed").length;
    setText(title, controls.disabled ? "Running the gates…" : `${passed} of ${known.length} gates passed`);
  };
  const follow = async (/** @type {(turn: AbortSignal) => Promise<Call>} */ start) => {
    const turn = nextCheck();
    controls.disabled = true;
    showTitle();
    fill(result);
    try {
      const { ok } = await followCall(result, await start(turn), turn);
      if (ok) fill(result);
    } finally {
      // The earlier count must not stand for this run, even for a moment.
      await refresh();
      controls.disabled = false;
      showTitle();
    }
  };
  const run = (gate = "") => follow((turn) => act("_check", { gates: gate ? [gate] : [] }, turn));
  const heading = h("h1", {}, title, button("Run all gates", run, "primary"));
  const controls = h("fieldset", { hidden: true }, heading, tree, gates);

  // An edit makes evidence stale without a word to the server, so this also asks now and then.
  const refresh = keepFresh(signal, { part: "log", every: 4000 }, async () => {
    const answer = await ask("_evidence", {}, signal);
    const content = JSON.stringify(answer.data ?? answer.message);
    // A result holds only beside the list that it left.
    if (content !== shown && !controls.disabled) fill(result);
    shown = content;
    controls.hidden = !answer.data;
    const advice = ["A gate is an op with ", code("check = true"), "."];
    fill(obstacle, !answer.data && emptyState("No evidence to show", ...advice), !answer.data && remarks(answer));
    if (!answer.data) return;
    const { head } = answer.data;
    known = answer.data.gates;
    showTitle();
    setText(tree, `About the working tree as it is now${head ? `, on commit ${head.slice(0, 7)}` : ""}.`);
    showItems(gates, known, (gate) => gateRow(gate, run));
    const check = (await callsUnderWay(signal)).find(({ op }) => op === CHECK);
    if (check && !controls.disabled) follow(async () => ({ ...check, job: check.id }));
  });
  return { element: h("div", { class: "sheet" }, controls, obstacle, result) };
}

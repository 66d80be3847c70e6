import { ask } from "./api.js";
import { callsUnderWay, CHECK, followCall, remarks, startCall } from "./call.js";
import { button, code, emptyState, fill, h, setText, turns } from "./dom.js";
import { badge, duration, time } from "./format.js";
import { showItems } from "./list.js";
import { keepFresh } from "./pulse.js";

/** @param {Call} gate @param {(gate: string) => unknown} run */
function gateRow(gate, run) {
  const again = button("Run", () => run(gate.op));
  again.ariaLabel = `Run ${gate.op}`;
  const ran = gate.id && h("a", { href: `#/activity/${gate.id}` }, "output");
  const when = h("span", { class: "dim when" }, time(gate.time), h("span", {}, duration(gate.duration_ms)), ran);
  const state = badge((gate.state ?? "").replace("_", " "));
  return h("li", {}, state, h("b", {}, gate.op), h("span", { class: "why dim" }, gate.message), when, again);
}

/** @param {AbortSignal} signal @returns {View} */
export function evidenceView(signal) {
  const title = h("span");
  const tree = h("p", { class: "dim" });
  const gates = h("ul", { class: "gates" });
  const obstacle = h("div");
  const result = h("div", { class: "result" });
  const nextCheck = turns(signal);
  const follow = async (/** @type {(turn: AbortSignal) => Promise<Call>} */ start) => {
    controls.disabled = true;
    const turn = nextCheck();
    const { outcome } = await start(turn)
      .then((call) => followCall(result, call, turn))
      .finally(() => (controls.disabled = false));
    // The list says this much, and unlike a result it goes stale.
    if (outcome === "ok" || outcome === "failed") fill(result);
    refresh();
  };
  const run = (gate = "") => follow((turn) => startCall(result, "_check", { gates: gate ? [gate] : [] }, turn));
  const heading = h("h1", {}, title, button("Run all gates", run, "primary"));
  const controls = h("fieldset", { hidden: true }, heading, tree, gates);

  // An edit makes evidence stale without a word to the server, so this also asks now and then.
  const refresh = keepFresh(signal, { part: "log", every: 4000 }, async () => {
    const answer = await ask("_evidence", {}, signal);
    controls.hidden = !answer.data;
    const advice = ["A gate is an op with ", code("check = true"), "."];
    fill(obstacle, !answer.data && emptyState("No evidence to show", ...advice), !answer.data && remarks(answer));
    if (!answer.data) return;
    const { head, gates: known } = answer.data;
    setText(title, `${known.filter(({ state }) => state === "passed").length} of ${known.length} gates passed`);
    setText(tree, `About the working tree as it is now${head ? `, on commit ${head.slice(0, 7)}` : ""}.`);
    showItems(gates, known, (gate) => gateRow(gate, run));
    const check = (await callsUnderWay(signal)).find(({ op }) => op === CHECK);
    if (check && !controls.disabled) follow(async () => ({ ...check, job: check.id }));
  });
  return { element: h("div", { class: "sheet" }, controls, obstacle, result) };
}

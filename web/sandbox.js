import { act, ask, Refusal } from "./api.js";
import { button, code, fill, h, setText } from "./dom.js";
import { size, time, visible } from "./format.js";
import { showItems } from "./list.js";
import { keepFresh } from "./pulse.js";

// A row may appear or move under the pointer, and a click that was meant for another must not count.
const SETTLING_MS = 600;

/** What each kind of grant lets a command do. @type {Record<string, string>} */
const VERBS = {
  host: "Connect to",
  read: "Read",
  write: "Write",
  socket: "Connect to the socket",
  pass_env: "Get the variable",
  publish: "Publish the port",
};

/** @param {Grant} grant */
function grantWords({ kind, value, path }) {
  const reach = (kind === "host" && !/:\d+$/.test(value) && ", at any port") || (["read", "write"].includes(kind) && ", and all in it");
  return [`${VERBS[kind] ?? kind} `, code(visible(path ?? value)), reach];
}

/** @template {Call} Answer @param {Answer} result */
function unlessRefused(result) {
  if (result.ok) return result;
  throw new Refusal({ message: "", ...result });
}

/** Holds back the buttons of a sheet while they are new in their place. */
class Buttons {
  /** @type {WeakMap<Element, {top: number, timer: number}>} */
  #places = new WeakMap();

  /** @param {HTMLElement} sheet @param {() => void} refresh */
  constructor(sheet, refresh) {
    this.sheet = sheet;
    this.refresh = refresh;
  }

  /** @param {string} label @param {string} about @param {() => Promise<Call>} action @param {string} [kind] */
  make(label, about, action, kind) {
    const element = button(label, async () => {
      element.ariaDisabled = "true";
      await action().then(unlessRefused).finally(() => {
        this.#places.delete(element);
        this.refresh();
      });
    }, kind);
    element.ariaLabel = `${label} ${about}`;
    return element;
  }

  /** After each change of the sheet. */
  holdMoved() {
    for (const element of this.sheet.querySelectorAll("button")) {
      const known = this.#places.get(element);
      if (known?.top === element.offsetTop) continue;
      clearTimeout(known?.timer);
      element.ariaDisabled = "true";
      this.#places.set(element, { top: element.offsetTop, timer: setTimeout(() => (element.ariaDisabled = "false"), SETTLING_MS) });
    }
  }
}

/** @param {Buttons} buttons @param {Lack} lack */
function refusalRow(buttons, lack) {
  const { kind, value, path, allow } = lack;
  const where = h("a", { href: `#/activity/${lack.call}`, title: "The refused call" }, time(lack.time));
  // A variable may call for another flag than its own, such as --secret.
  if (kind === "pass_env" && allow !== `opkit allow --pass-env ${value}`)
    return h("li", {}, h("span", {}, ...grantWords(lack), h("small", {}, "In a terminal: ", code(visible(allow)))), where);
  const warning = lack.guarded && h("small", { class: "bad" }, "This is a credential, or a file that opkit hides or protects.");
  const grant = () => act("_allow", { [kind]: [path ?? value], exact: true });
  return h("li", {}, h("span", {}, ...grantWords(lack), warning), where, buttons.make("Allow", path ?? value, grant, lack.guarded ? "danger" : undefined));
}

/** @param {Buttons} buttons @param {Grant} grant */
function grantRow(buttons, grant) {
  const named = grant.path ?? grant.value;
  const aside = (grant.unused && `Not used: ${grant.unused}`) || (grant.target && `Leads to ${grant.target}`);
  const remove = buttons.make("Remove", named, () => act("_allow", { [grant.kind]: [named], remove: true }));
  return h("li", {}, h("span", {}, ...grantWords(grant), aside && h("small", {}, visible(aside))), remove);
}

/** @param {Buttons} buttons @param {{call: string, processes: SandboxProcess[], published: string[]}} group */
function processesRow(buttons, { call, processes, published }) {
  const port = (/** @type {number} */ number) =>
    published.includes(String(number))
      ? h("small", {}, `Port ${number}: `, h("a", { href: `http://localhost:${number}/`, target: "_blank", rel: "noreferrer" }, `localhost:${number}`), ", if this server started after the grant. Otherwise stop it and start it again.")
      : h("small", {}, `Port ${number}, inside the sandbox only `, buttons.make("Publish", `port ${number}`, () => act("_allow", { publish: [String(number)] })));
  const lines = processes.map(({ pid, argv, ports }) => h("div", {}, h("code", { class: "dim" }, `${pid} `), code(visible(argv.join(" "))), ...ports.map(port)));
  const stop = buttons.make("Stop", `call ${call}`, () => act("_sandbox_stop", { call }));
  return h("li", {}, h("div", {}, ...lines), h("a", { href: `#/activity/${call}` }, "Its call"), stop);
}

/** @param {string} title @param {string} about @param {string} none */
function section(title, about, none) {
  const list = h("ul", { class: "items", "aria-label": title });
  const empty = h("p", { class: "none dim", hidden: true }, none);
  return {
    element: h("section", {}, h("h2", {}, title), h("p", { class: "dim" }, about), list, empty),
    /** @template Item @param {Item[]} items @param {(item: Item) => HTMLElement} render */
    show(items, render) {
      showItems(list, items, render);
      empty.hidden = items.length > 0;
    },
  };
}

/** @param {AbortSignal} signal @returns {View} */
export function sandboxView(signal) {
  const refusals = section("Refused lately", "Allow makes a standing grant of exactly what the row says.", "Nothing was refused.");
  const grants = section("Standing grants", "Every later shell line, exec and ad hoc job of this workspace may do this.", "There are none.");
  const running = section("Processes", "What runs in the shared sandbox. Publish is a standing grant, for servers that start later.", "No process runs.");
  const faults = h("p", { class: "callout" });
  const held = h("p", { class: "dim" });
  const element = h("div", { class: "sheet sandbox" }, faults, refusals.element, grants.element, running.element, held);
  const refresh = keepFresh(signal, { part: "log", every: 2000 }, async () => {
    const [allowed, status] = await Promise.all([ask("_allow", {}, signal), ask("_sandbox_status", {}, signal)]);
    const published = allowed.data?.grants.filter(({ kind }) => kind === "publish").map(({ value }) => value) ?? [];
    const all = status.data?.processes ?? [];
    const groups = [...new Set(all.map(({ call }) => call))].map((call) => ({ call, published, processes: all.filter((process) => process.call === call) }));
    setText(faults, [allowed, status].flatMap((result) => (result.data ? [] : new Refusal({ message: "", ...result }).message)).join("\n"));
    refusals.element.hidden = grants.element.hidden = !allowed.data;
    running.element.hidden = !status.data;
    refusals.show(allowed.data?.refused ?? [], (lack) => refusalRow(buttons, lack));
    grants.show(allowed.data?.grants ?? [], (grant) => grantRow(buttons, grant));
    running.show(groups, (group) => processesRow(buttons, group));
    fill(held, status.data && `Its /tmp and home hold ${size(status.data.bytes)}.`);
    buttons.holdMoved();
  });
  const buttons = new Buttons(element, refresh);
  return { element };
}

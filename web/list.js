import { fill, h, turns } from "./dom.js";

/** @type {WeakMap<Element, string>} */
const contents = new WeakMap();

/**
 * Makes the children of `parent` show `items`. An unchanged item keeps its element, and so the focus.
 * @template Item
 * @param {HTMLElement} parent @param {Item[]} items @param {(item: Item) => HTMLElement} render
 */
export function showItems(parent, items, render) {
  const shown = /** @type {HTMLElement[]} */ ([...parent.children]);
  const known = new Map(shown.map((element) => [contents.get(element), element]));
  const focused = parent.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  const wanted = items.map((item) => {
    const content = JSON.stringify(item);
    const element = known.get(content) ?? render(item);
    known.delete(content);
    contents.set(element, content);
    return element;
  });
  const kept = new Set(wanted);
  for (const element of shown) if (!kept.has(element)) element.remove();
  wanted.forEach((element, index) => {
    if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
  });
  if (focused) wanted.find((element) => element.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

/** A list of links beside the item that is chosen. Tab stops in the list once, and arrows move within it. */
export class Browser {
  rows = h("div", { class: "rows" });
  below = h("div", { class: "below" });
  detail = h("div", { class: "detail" });

  /** @param {string} name @param {AbortSignal} signal @param {...HTMLElement} above */
  constructor(name, signal, ...above) {
    this.nextTurn = turns(signal);
    const back = h("a", { class: "back", href: `#/${name}` }, `← All ${name}`);
    const list = h("section", { class: "list", "aria-label": name }, ...above, this.rows, this.below);
    this.element = h("div", { class: `browser ${name}` }, list, h("section", { class: "pane" }, back, this.detail));
    list.addEventListener("keydown", (event) => this.#move(event));
    const isAdrift = () => document.activeElement === document.body && !this.element.classList.contains("chosen");
    addEventListener("keydown", (event) => isAdrift() && this.#move(event), { signal });
  }

  /** @template Item @param {Item[]} items @param {(item: Item) => HTMLElement} render */
  show(items, render) {
    showItems(this.rows, items, render);
    this.#mark();
  }

  /** Clears the pane, and gives the signal for what is shown there next. @param {string} item */
  choose(item) {
    const previous = this.rows.querySelector("a[aria-current]");
    this.element.classList.toggle("chosen", item !== "");
    fill(this.detail);
    this.#mark();
    if (item === "" && previous instanceof HTMLElement) previous.focus();
    return this.nextTurn();
  }

  #mark() {
    const rows = [...this.rows.querySelectorAll("a")];
    const current = rows.find((row) => row.hash === location.hash);
    for (const row of rows) {
      row.ariaCurrent = row === current ? "true" : null;
      row.tabIndex = row === (current ?? rows[0]) ? 0 : -1;
    }
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || event.target instanceof HTMLSelectElement) return;
    const rows = [...this.rows.querySelectorAll("a")];
    rows[rows.findIndex((row) => row === event.target) + step]?.focus();
    event.preventDefault();
  }
}

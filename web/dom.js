/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Makes an element. Strings become text nodes: nothing on this page is ever parsed as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined>} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/** Leaves unchanged text alone, and with it the user's selection. @param {Element} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {string} label @param {() => unknown} action @param {string} [kind] */
export function button(label, action, kind) {
  const element = h("button", { type: "button", class: kind }, label);
  element.addEventListener("click", () => void action());
  return element;
}

/** @param {string} title @param {...Child} advice */
export function emptyState(title, ...advice) {
  return h("div", { class: "empty" }, h("b", {}, title), h("p", {}, ...advice));
}

/** @param {string} url */
export function picture(url) {
  return h("img", { class: "picture", src: url, alt: "The image that the op gave" });
}

/** @param {string} text */
export function code(text) {
  return h("code", {}, text);
}

/** A list of terms, less those without a value. @param {[string, Child][]} rows */
export function facts(rows) {
  const given = rows.filter(([, value]) => value);
  return h("dl", {}, ...given.flatMap(([term, value]) => [h("dt", {}, term), h("dd", {}, value)]));
}

/** Gives a signal that ends with `outer`, or when the next one is asked for. @param {AbortSignal} outer */
export function turns(outer) {
  let current = new AbortController();
  return () => {
    current.abort();
    current = new AbortController();
    return AbortSignal.any([outer, current.signal]);
  };
}

/** @param {number} milliseconds @param {AbortSignal} [signal] */
export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal?.throwIfAborted();
}

// The page changes while a person types and clicks. These rules hold in every view, so that a key or a click
// never lands on something that it was not meant for.

/** @param {Element | null} element @returns {element is HTMLElement} */
const canHoldFocus = (element) => element instanceof HTMLElement && element.isConnected && !element.matches(":disabled, [hidden], [hidden] *");

/** @param {Element | null} element @returns {Element[]} */
const ancestorsOf = (element) => (element?.parentElement ? [element.parentElement, ...ancestorsOf(element.parentElement)] : []);

/**
 * Focus that a redraw has taken goes back to its element, or to the new one with its id. While there is neither,
 * it waits on what was around it, where Enter does nothing and Tab goes on from the same place.
 */
export function keepFocus() {
  /** @type {{element: Element, around: Element[]} | undefined} */
  let held;
  /** @type {HTMLElement | undefined} */
  let waitingOn;
  const remember = () => {
    const element = document.activeElement;
    if (element !== waitingOn) held = element && element !== document.body ? { element, around: ancestorsOf(element) } : undefined;
  };
  const letGo = () => (held = undefined);
  const restore = () => {
    if (!held) return;
    const { element, around } = held;
    const heir = [element, document.getElementById(element.id)].find(canHoldFocus);
    if (heir === document.activeElement) return;
    if (heir !== element && heir instanceof HTMLTextAreaElement && element instanceof HTMLTextAreaElement)
      heir.setSelectionRange(element.selectionStart, element.selectionEnd, element.selectionDirection);
    waitingOn = heir ? undefined : around.find(canHoldFocus);
    if (waitingOn && !waitingOn.hasAttribute("tabindex")) waitingOn.tabIndex = -1;
    (heir ?? waitingOn)?.focus({ preventScroll: true });
  };
  for (const type of ["focusin", "click", "keyup"]) addEventListener(type, remember, true);
  // The ways in which a person leaves an element for no other.
  for (const type of ["pointerdown", "hashchange"]) addEventListener(type, letGo, true);
  addEventListener("keydown", ({ key }) => key === "Escape" && letGo(), true);
  addEventListener("hashchange", () => setTimeout(remember));
  new MutationObserver(restore).observe(document.body, { subtree: true, childList: true, attributeFilter: ["disabled", "hidden"] });
}

/** @param {Event} event */
function buttonUnder({ target }) {
  const button = target instanceof Element ? target.closest("button") : null;
  return { button, label: button?.textContent, usable: button?.ariaDisabled !== "true" };
}

/** A button acts only if it was there, usable and with the same label when the press began. A double click is one press. */
export function guardPresses() {
  /** @type {ReturnType<typeof buttonUnder> | undefined} */
  let pressed;
  const judge = (/** @type {MouseEvent} */ event) => {
    const now = buttonUnder(event);
    // A key's click has no count.
    const then = event.detail === 0 ? now : pressed;
    if (!now.button || (now.usable && then?.usable && then.button === now.button && then.label === now.label)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("mousedown", (event) => event.detail <= 1 && (pressed = buttonUnder(event)), true);
  addEventListener("click", judge, true);
  addEventListener("keydown", (event) => event.key === "Enter" && event.repeat && buttonUnder(event).button && event.preventDefault(), true);
}

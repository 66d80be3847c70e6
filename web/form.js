import { h, setText } from "./dom.js";

/** @typedef {{element: HTMLElement, read: () => string | string[] | undefined}} Control */

/** Lines are items. What is left empty is absent. @param {Field} field @param {string[]} given @returns {Control} */
function textControl(field, given) {
  const placeholder = field.list ? "One per line" : field.default;
  const element = h("textarea", { rows: field.list ? "2" : "1", placeholder, spellcheck: "false" });
  element.value = given.join("\n");
  element.addEventListener("keydown", (event) => {
    const submits = event.ctrlKey || event.metaKey || (!field.list && !event.shiftKey);
    if (event.key !== "Enter" || event.repeat || event.isComposing || !submits) return;
    event.preventDefault();
    element.form?.requestSubmit();
  });
  const items = () => element.value.split("\n").filter((line) => line !== "");
  return { element, read: () => (items().length === 0 ? undefined : field.list ? items() : element.value) };
}

/** @param {Field} field @param {string[]} choices @param {string[]} given @returns {Control} */
function choiceControl(field, choices, given) {
  const unset = field.default === undefined ? (field.required ? "Choose…" : "(none)") : `(default: ${field.default})`;
  const options = choices.map((choice) => h("option", { value: choice, selected: given.includes(choice) }, choice));
  const element = h("select", { multiple: field.list }, !field.list && h("option", {}, unset), ...options);
  const read = () => {
    const chosen = options.filter((option) => option.selected).map((option) => option.value);
    return field.list && chosen.length > 0 ? chosen : chosen[0];
  };
  return { element, read };
}

/** @param {Field} field @param {string[]} given @returns {Control} */
function switchControl(field, given) {
  const usual = field.default ?? "false";
  const element = h("input", { type: "checkbox", checked: (given[0] ?? usual) === "true" });
  return { element, read: () => (String(element.checked) === usual ? undefined : String(element.checked)) };
}

/** @param {Field} field @param {string[]} given */
function controlFor(field, given) {
  if (field.type === "boolean" && !field.list)
    return field.optional ? choiceControl(field, ["true", "false"], given) : switchControl(field, given);
  return field.choices.length > 0 ? choiceControl(field, field.choices, given) : textControl(field, given);
}

/** @param {Field} field @param {Values} values */
function fieldRow(field, values) {
  const id = `field-${field.name}`;
  const control = controlFor(field, Object.hasOwn(values, field.name) ? [values[field.name]].flat() : []);
  control.element.id = id;
  control.element.ariaRequired = String(field.required);
  control.element.setAttribute("aria-describedby", `${id}-error ${id}-help`);
  const error = h("p", { id: `${id}-error`, class: "error" });
  const kind = `${field.list ? `list of ${field.type}s` : field.type}${field.required ? ", required" : ""}`;
  const help = [field.description, field.choices.length === 0 && field.limits].filter(Boolean).join(" · ");
  const element = h(
    "div",
    { class: "field" },
    h("div", {}, h("label", { for: id }, field.name), h("small", {}, kind)),
    h("div", {}, control.element, error, h("p", { id: `${id}-help`, class: "dim" }, help)),
  );
  return { name: field.name, element, control, error };
}

/** The fields of an op. The server alone judges their values. */
export class Fields {
  /** @param {Field[]} fields @param {Values} values */
  constructor(fields, values) {
    this.rows = fields.map((field) => fieldRow(field, values));
  }

  /** @returns {Values} */
  read() {
    const entries = this.rows.map(({ name, control }) => [name, control.read()]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  /** @param {Map<string, string>} errors */
  showErrors(errors) {
    for (const { name, control, error } of this.rows) {
      setText(error, errors.get(name)?.replace(/^argument '\w+':? /, "") ?? "");
      control.element.ariaInvalid = String(errors.has(name));
    }
  }

  focus() {
    const wrong = this.rows.find(({ error }) => error.textContent);
    (wrong ?? this.rows[0])?.control.element.focus();
  }
}

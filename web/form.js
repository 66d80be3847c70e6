import { button, h, setText } from "./dom.js";

/**
 * `read` gives what a call is sent, and `shown` what makes the same control again, half-typed text and all.
 * `rows` are those of an object's fields. `place` tells a control where its value is, such as `edits[0]`.
 * @typedef {object} Control
 * @property {HTMLElement} element
 * @property {() => Value | undefined} read
 * @property {() => Value} shown
 * @property {() => Row[]} [rows]
 * @property {(place: string) => void} [place]
 */

/** @param {Field} field */
const isJson = (field) => field.map || (field.type === "object" && field.fields.length === 0);

/** @param {Value | undefined} value @returns {value is Values} */
const isObject = (value) => typeof value === "object" && !Array.isArray(value);

/** A single value's default is named in its empty control. That of a list or an object fills it. @param {Field} field */
const namedDefault = (field) => (typeof field.default === "string" ? field.default : undefined);

/** Lines are items. What is left empty is absent. @param {Field} field @param {string[]} given @returns {Control} */
function textControl(field, given) {
  const placeholder = field.list ? "One per line" : namedDefault(field);
  const element = h("textarea", { rows: field.list ? "2" : "1", placeholder, spellcheck: "false" });
  element.value = given.join("\n");
  element.addEventListener("keydown", (event) => {
    const submits = event.ctrlKey || event.metaKey || (!field.list && !event.shiftKey);
    if (event.key !== "Enter" || event.repeat || event.isComposing || !submits) return;
    event.preventDefault();
    element.form?.requestSubmit();
  });
  const items = () => element.value.split("\n").filter((line) => line !== "");
  return { element, read: () => (items().length === 0 ? undefined : field.list ? items() : element.value), shown: () => element.value };
}

/** @param {Field} field @param {string[]} choices @param {string[]} given @returns {Control} */
function choiceControl(field, choices, given) {
  const unset = field.default === undefined ? (field.required ? "Choose…" : "(none)") : `(default: ${field.default})`;
  // A value that is no longer a choice stays, for the server to call it wrong.
  const options = [...new Set([...choices, ...given.filter(Boolean)])].map((choice) => h("option", { value: choice, selected: given.includes(choice) }, choice));
  const element = h("select", { multiple: field.list }, !field.list && h("option", {}, unset), ...options);
  const shown = () => options.filter((option) => option.selected).map((option) => option.value);
  return { element, read: () => (field.list && shown().length > 0 ? shown() : shown()[0]), shown };
}

/** @param {Field} field @param {string[]} given @returns {Control} */
function switchControl(field, given) {
  const usual = field.default ?? "false";
  const element = h("input", { type: "checkbox", checked: (given[0] ?? usual) === "true" });
  const shown = () => String(element.checked);
  return { element, read: () => (shown() === usual ? undefined : shown()), shown };
}

/** An object is absent while all of it is empty, unless it is required. @param {Field} field @param {Values} given @returns {Control} */
function objectControl(field, given) {
  const fields = new Fields(field.fields, given);
  return {
    element: h("fieldset", { class: "object" }, ...fields.rows.map((row) => row.element)),
    read: () => (field.required || Object.keys(fields.read()).length > 0 ? fields.read() : undefined),
    shown: () => fields.shown(),
    rows: () => fields.rows,
    place: (place) => fields.place(`${place}.`),
  };
}

/** A list of objects, whose items are added and removed. @param {Field} field @param {Values[]} given @returns {Control} */
function objectsControl(field, given) {
  const items = /** @type {Fields[]} */ ([]);
  let place = field.name;
  const number = () => {
    items.forEach((item, index) => item.place(`${place}[${index}].`));
    add.id = `add-${place}`;
  };
  const changed = () => {
    number();
    element.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const append = (/** @type {Values} */ values) => {
    const item = new Fields(field.fields, values);
    const remove = button("Remove", () => {
      items.splice(items.indexOf(item), 1);
      box.remove();
      add.focus();
      changed();
    });
    const box = h("fieldset", { class: "object" }, ...item.rows.map((row) => row.element), remove);
    items.push(item);
    add.before(box);
    return item;
  };
  const add = button(`Add to ${field.name}`, () => {
    append({}).focus();
    changed();
  });
  const element = h("fieldset", {}, add);
  for (const values of given.length === 0 && field.required ? [{}] : given) append(values);
  return {
    element,
    read: () => (items.length === 0 ? undefined : items.map((item) => item.read())),
    shown: () => items.map((item) => item.shown()),
    rows: () => items.flatMap((item) => item.rows),
    place(to) {
      place = to;
      number();
    },
  };
}

/** @param {Field} field @param {Value | undefined} value */
function controlFor(field, value) {
  const values = [value ?? []].flat();
  const given = values.filter((item) => typeof item === "string");
  if (isJson(field)) return textControl({ ...field, list: false, default: field.default ?? "JSON" }, given);
  if (field.type === "object")
    return field.list ? objectsControl(field, values.filter(isObject)) : objectControl(field, isObject(value) ? value : {});
  if (field.type === "boolean" && !field.list)
    return field.optional ? choiceControl(field, ["true", "false"], given) : switchControl(field, given);
  return field.choices.length > 0 ? choiceControl(field, field.choices, given) : textControl(field, given);
}

/** One argument, or one field of an object. */
class Row {
  /** Where its value is, as the server's errors spell it. */
  path = "";
  error = h("p", { class: "error" });

  /** @param {Field} field @param {Values} values */
  constructor(field, values) {
    this.name = field.name;
    this.filling = namedDefault(field) === undefined ? field.default : undefined;
    this.usual = this.filling && JSON.stringify(controlFor(field, this.filling).read());
    this.control = controlFor(field, Object.hasOwn(values, field.name) ? values[field.name] : this.filling);
    if (!this.control.rows) this.control.element.ariaRequired = String(field.required);
    const type = field.list ? `list of ${field.type}s` : field.type;
    const kind = `${field.map ? `map to ${type}` : type}${field.required ? ", required" : ""}`;
    this.label = h("label", {}, field.name);
    this.help = h("p", { class: "dim" }, [field.description, field.choices.length === 0 && field.limits].filter(Boolean).join(" · "));
    this.element = h("div", { class: "field" }, h("div", {}, this.label, h("small", {}, kind)), h("div", {}, this.control.element, this.error, this.help));
  }

  /** @param {string} prefix */
  place(prefix) {
    this.path = prefix + this.name;
    const id = `field-${this.path}`;
    this.label.htmlFor = this.control.element.id = id;
    this.error.id = `${id}-error`;
    this.help.id = `${id}-help`;
    this.control.element.setAttribute("aria-describedby", `${id}-error ${id}-help`);
    if (this.control.rows) this.control.element.ariaLabel = this.path;
    this.control.place?.(this.path);
  }

  /** A control that its default has filled gives what it shows, also once it is emptied. @returns {Value | undefined} */
  read() {
    const value = this.control.read();
    if (!this.filling) return value;
    if (JSON.stringify(value) === this.usual) return undefined;
    return value ?? (Array.isArray(this.filling) ? [] : {});
  }

  /** This row, and then all inside it. @returns {Row[]} */
  all() {
    return [this, ...(this.control.rows?.() ?? []).flatMap((row) => row.all())];
  }
}

/** The fields of an op or of an object. The server alone judges their values. */
export class Fields {
  /** @param {Field[]} fields @param {Values} values */
  constructor(fields, values) {
    this.rows = fields.map((field) => new Row(field, values));
    this.place("");
  }

  /** @param {string} prefix */
  place(prefix) {
    for (const row of this.rows) row.place(prefix);
  }

  /** @returns {Values} */
  read() {
    const entries = this.rows.map((row) => [row.name, row.read()]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  /** @returns {Values} */
  shown() {
    return Object.fromEntries(this.rows.map(({ name, control }) => [name, control.shown()]));
  }

  /**
   * @param {Map<string, string>} errors By place.
   * @param {boolean} tried Until then, a field that is still empty is not called wrong.
   */
  showErrors(errors, tried) {
    for (const row of this.rows.flatMap((argument) => argument.all())) {
      const message = (tried || row.read() !== undefined ? errors.get(row.path) : undefined) ?? "";
      setText(row.error, message.replace(`argument '${row.path}'`, (name, at) => (at ? name : "")).replace(/^:? /, ""));
      row.control.element.ariaInvalid = String(message !== "");
    }
  }

  focus() {
    const element = this.rows[0]?.control.element;
    /** @type {HTMLElement | undefined} */ (element?.querySelector("textarea, select, input, button") ?? element)?.focus();
  }
}

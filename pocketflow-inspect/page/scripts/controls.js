// The control for a value of some shape. Each has its `element`, and `json` gives what it holds.

import { Problem } from "./api.js";
import { h } from "./dom.js";
import { kindOf, mistakeIn } from "./json.js";

const JSON_HINT = "Plain text, or JSON. Shift+Enter starts a new line.";

const mistake = (message, advice) => new Problem({ message, advice }, 400);

export const labelled = (label, field) => h("label", null, h("span", null, label), field);

export const isBare = ([, shape]) => shape?.type === "bare";

/** `json` gives null for a control that was left empty, unless an empty text is what it means. */
export function control(shape, label) {
  switch (shape?.type) {
    case "text":
      return text(label, shape.optional);
    case "integer":
    case "number":
      return number(label);
    case "boolean":
      return menu(label, [
        ["Yes", "true"],
        ["No", "false"],
      ]);
    case "choice":
      if (!shape.parts?.every(isBare)) break;
      return menu(
        label,
        shape.parts.map(([name]) => [name, JSON.stringify(name)]),
      );
    case "object":
      if (shape.parts) return fields(label, shape.parts);
  }
  return anyJson(label);
}

function textArea(label) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  };
  return h("textarea", { rows: 1, placeholder: label, "aria-label": label, spellcheck: "false", onkeydown });
}

function text(label, isOptional) {
  const element = textArea(label);
  return { element, json: () => (isOptional && !element.value ? null : JSON.stringify(element.value)) };
}

/** It is sent as it was typed, since a large integer would be rounded. */
function number(label) {
  const element = h("input", { placeholder: `${label}, a number`, "aria-label": label, autocomplete: "off" });
  function json() {
    const typed = element.value.trim();
    if (typed && (mistakeIn(typed) || typeof JSON.parse(typed) !== "number"))
      throw mistake(`${label} is no number`, "Write it as 1500 or 0.5.");
    return typed || null;
  }
  return { element, json };
}

function menu(label, choices) {
  const options = [["", ""], ...choices].map(([name, value]) => h("option", { value }, name));
  const element = h("select", { "aria-label": label }, options);
  return { element, json: () => element.value || null };
}

/** A field that is left empty is left out, since it may have a default. */
function fields(label, parts) {
  const controls = parts.map(([name, shape]) => ({ name, ...control(shape, name) }));
  const rows = controls.map(({ name, element }) => labelled(name, element));
  function json() {
    const given = controls.map(({ name, json }) => [JSON.stringify(name), json()]).filter(([, json]) => json != null);
    return `{${given.map((pair) => pair.join(":")).join()}}`;
  }
  return { element: h("div.form-fields", { role: "group", "aria-label": label }, rows), json };
}

/** It says how what is typed will be sent. */
function anyJson(label) {
  const [field, hint] = [textArea(label), h("p.hint", null, JSON_HINT)];
  const typed = () => field.value.trim();
  const isBroken = () => /^[{[]/.test(typed()) && mistakeIn(typed());
  const asJson = () => (mistakeIn(typed()) ? JSON.stringify(field.value) : typed());
  field.addEventListener("input", () => {
    if (!typed()) hint.textContent = JSON_HINT;
    else if (isBroken()) hint.textContent = "This is not whole JSON yet.";
    else hint.textContent = `Will be sent as ${kindOf(JSON.parse(asJson()))}: ${asJson().slice(0, 80)}`;
  });
  function json() {
    if (isBroken())
      throw mistake(`this is not JSON: ${isBroken()}`, "Mend it, or put it in double quotes to send it as a text.");
    return typed() ? asJson() : null;
  }
  return { element: h("div.any-json", null, field, hint), json };
}

// A field for an answer or a signal, which says how it will be sent.

import { Problem } from "./api.js";
import { h } from "./dom.js";
import { kindOf, mistakeIn } from "./json.js";

const HINT = "Plain text, or JSON. Shift+Enter starts a new line.";

export function valueField(label) {
  const hint = h("p.hint", null, HINT);
  const field = h("textarea", {
    rows: 1,
    required: true,
    placeholder: label,
    "aria-label": label,
    spellcheck: "false",
  });
  const typed = () => field.value.trim();
  const isBrokenJson = () => /^[{[]/.test(typed()) && mistakeIn(typed());
  const json = () => (mistakeIn(typed()) ? JSON.stringify(field.value) : typed());

  field.addEventListener("input", () => {
    if (!typed()) hint.textContent = HINT;
    else if (isBrokenJson()) hint.textContent = "This is not whole JSON yet.";
    else hint.textContent = `Will be sent as ${kindOf(JSON.parse(json()))}: ${json().slice(0, 80)}`;
  });
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    field.form.requestSubmit();
  });

  return {
    field,
    hint,
    json() {
      if (!isBrokenJson()) return json();
      const advice = "Mend it, or put it in double quotes to send it as a text.";
      throw new Problem({ message: `this is not JSON: ${isBrokenJson()}`, advice }, 400);
    },
  };
}

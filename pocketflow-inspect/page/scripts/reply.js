// The forms and buttons with which a person gives an answer or a signal, by the shape of its type.

import { Problem } from "./api.js";
import { control, isBare } from "./controls.js";
import { button, h, put } from "./dom.js";
import { attempt } from "./notices.js";

const EMPTY = { message: "nothing has been filled in", advice: "Nothing was saved." };

/** `send` takes the JSON. What was typed is kept, unless that gives true. */
export function reply(shape, label, verb, send) {
  const [element, offers, trouble] = [h("div.reply"), h("div.offers"), h("div")];
  // One flag is for all the buttons, so that a second choice cannot race the first.
  const submit = (json) => attempt(element, trouble, async () => send(json()));
  const choice = (name, json) => button(name, () => submit(() => json), { class: "primary" });

  function form(shape, label, verb, wrap = (json) => json) {
    const value = control(shape, label);
    const json = () => {
      if (value.json() == null || value.json() === '""') throw new Problem(EMPTY, 400);
      return wrap(value.json());
    };
    const onsubmit = async (event) => {
      event.preventDefault();
      if (await submit(json)) made.reset();
    };
    const made = h("form", { onsubmit }, value.element, h("button.primary", null, verb));
    return made;
  }

  function variant([name, inner]) {
    const key = JSON.stringify(name);
    return isBare([name, inner]) ? choice(name, key) : form(inner, name, name, (json) => `{${key}:${json}}`);
  }

  function usual() {
    if (shape?.type === "boolean") return [choice("Yes", "true"), choice("No", "false")];
    if (shape?.type === "null") return choice(verb, "null");
    return shape?.type === "choice" && shape.parts ? shape.parts.map(variant) : form(shape, label, verb);
  }

  function useJson() {
    put(offers, form(null, label, verb));
    offers.querySelector("textarea").focus();
  }

  // Fields cannot say all that a type may need, such as which of two names is an alias.
  const hasFields = shape?.type === "object" || shape?.parts?.some((part) => !isBare(part));
  put(
    offers,
    usual(),
    shape?.optional && button("Nothing", () => submit(() => "null")),
    shape?.parts && hasFields && button("Write JSON instead", useJson, { class: "link" }),
  );
  put(element, offers, trouble);
  return element;
}

/** Whether a person has begun to fill in something inside `element`. */
export const isInUse = (element) =>
  [...element.querySelectorAll("input, textarea, select")].some((field) => field.value !== "");

// What a step changed in the state.

import { h } from "./dom.js";
import { plural } from "./format.js";
import { valueTree } from "./value.js";

const MAX_UNFOLDED = 6;

const place = (keys) =>
  keys.map((key, at) => (typeof key === "number" ? `[${key}]` : `${at > 0 ? "." : ""}${key}`)).join("") ||
  "the whole state";

export function changeList({ changes, count }, name, step) {
  if (count === 0) return h("p.hint", null, "It left the state as it was.");

  const side = (kind, sign, tree, step, at) =>
    tree &&
    h(
      "div.side",
      { class: kind },
      h("span.sign", { "aria-label": kind }, sign),
      valueTree(tree, { ...name, of: "state", step }, at),
    );
  const passage = ({ lead, removed, added, tail }) =>
    h("div.text.passage", null, lead, removed && h("del", null, removed), added && h("ins", null, added), tail);
  const change = ({ at, before, after, passage: text }) =>
    h(
      "div.change",
      null,
      h("code.place", null, place(at)),
      h(
        "div",
        null,
        text ? passage(text) : [side("removed", "−", before, step - 1, at), side("added", "+", after, step, at)],
      ),
    );
  const unsent =
    count > changes.length &&
    h("p.hint", null, `And ${plural(count - changes.length, "more change")}. The whole state is below.`);
  const rest = [
    h("summary", null, plural(count - MAX_UNFOLDED, "more change")),
    changes.slice(MAX_UNFOLDED).map(change),
    unsent,
  ];
  return [changes.slice(0, MAX_UNFOLDED).map(change), count > MAX_UNFOLDED && h("details", null, rest)];
}

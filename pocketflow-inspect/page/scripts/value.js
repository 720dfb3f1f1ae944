// A value as a tree, in which text reads as text. Large values come a part at a time.

import { get } from "./api.js";
import { button, h, holdFocus } from "./dom.js";
import { number, plural } from "./format.js";
import { attempt } from "./notices.js";

/** `source` has the fields that ask for more of the value, and `at` the keys that lead to this part. */
export const valueTree = (tree, source, at = []) => h("div.value", null, part(tree, source, at));

function part(tree, source, at) {
  if (tree.kind === "literal") return h("span.literal", null, tree.text);
  if (tree.size === 0)
    return h("span.nothing", null, { text: "empty text", array: "empty list", object: "no fields" }[tree.kind]);
  const box = h(tree.kind === "text" ? "div.text" : "div.fields");

  function add(page) {
    const keyLengths = (page.children ?? []).map(([key]) => String(key).length);
    box.style.setProperty("--key-width", `${Math.min(20, Math.max(0, ...keyLengths))}ch`);
    box.append(
      ...(page.kind === "text"
        ? [page.text]
        : page.children.map(([key, child]) => field(key, child, source, [...at, key]))),
    );
    if (page.next == null) return;
    const load = ({ target }) =>
      attempt(target, trouble, async () => {
        const more = await get("value", { ...source, at: JSON.stringify(at), from: page.next });
        holdFocus(box);
        offer.remove();
        add(more);
      });
    const left = `${number(page.size - page.next)}${page.kind === "text" ? " bytes" : ""} left`;
    if (!source) return box.append(h("p.hint", null, `${left}, which the run itself shows`));
    const trouble = h("div");
    const offer = h("div.more", null, button(`Show more (${left})`, load, { class: "link" }), trouble);
    box.append(offer);
  }

  add(tree);
  return box;
}

function field(key, tree, source, at) {
  const name = h("span.key", null, String(key));
  if (!tree.children || tree.size === 0) return h("div.field", null, name, part(tree, source, at));
  const message = chatMessage(tree);
  if (message)
    return h(
      "div.field.turn",
      null,
      h("span.key.role", null, message.role.text),
      part(message.content, source, [...at, "content"]),
    );
  const size = h("span.nothing", null, plural(tree.size, tree.kind === "array" ? "item" : "field"));
  return h("details", { open: tree.children.length > 0 }, h("summary", null, name, size), part(tree, source, at));
}

/** A turn of a chat reads best as who spoke and what they said. */
function chatMessage({ kind, size, children }) {
  const { role, content } = Object.fromEntries(children);
  return kind === "object" && size === 2 && role?.kind === "text" && content?.kind === "text"
    ? { role, content }
    : null;
}

// The signals and answers that a run has accepted and not used, with the reasons for any refusals.

import { draw, h } from "./dom.js";
import { clock, plural } from "./format.js";
import { code, withNames } from "./notices.js";
import { valueTree } from "./value.js";

/** The store gives no more than this many. */
const MOST = 100;

export function inboxPanel(context) {
  const [summary, list] = [h("summary"), h("ul")];
  const element = h("details.panel.inbox", { open: true, hidden: true }, summary, list);

  const row = ({ name, value, sent, refusal }) =>
    h(
      "li",
      null,
      h("span.badge", { class: refusal == null ? "ready" : "failed" }, refusal == null ? "Queued" : "Refused"),
      code(name),
      valueTree(value, { ...context.name, of: "message", name, sent }),
      clock(sent, "ago"),
      refusal != null && h("p.message", null, withNames(refusal)),
    );

  function update() {
    const { inbox } = context.run;
    element.hidden = inbox.length === 0;
    const count = `${inbox.length === MOST ? "the newest " : ""}${plural(inbox.length, "message")}`;
    draw(summary, count, () => [h("h2", null, "Inbox"), h("span.hint", null, count)]);
    draw(list, inbox, () => inbox.toReversed().map(row));
  }

  return { element, update };
}

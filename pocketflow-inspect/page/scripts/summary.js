// The head of a run: its name, its facts, and the acts on it as a whole.

import { link } from "./address.js";
import { getText } from "./api.js";
import { comparisonDialog } from "./comparison.js";
import { cancelDialog, signalDialog } from "./dialogs.js";
import { button, draw, h } from "./dom.js";
import { clock, duration, plural, spending } from "./format.js";
import { attempt } from "./notices.js";
import { badge } from "./standing.js";

export function summaryPanel(context) {
  const [head, trouble] = [h("div.summary"), h("div")];

  const download = ({ target }) =>
    attempt(target, trouble, async () => {
      const href = URL.createObjectURL(new Blob([await getText("recording", context.name)]));
      h("a", { href, download: `${context.run.id}.jsonl` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });

  function acts() {
    const { run, about } = context;
    const isOpen = !about.frozen && !["finished", "cancelled"].includes(run.status.kind);
    const takesSignals = Object.keys(run.signals).length > 0;
    return [
      isOpen && takesSignals && button("Send a signal", () => signalDialog(context), { "data-key": "signal" }),
      run.recorded > 0 && button("Compare", () => comparisonDialog(context), { "data-key": "compare" }),
      about.is_store && run.recorded > 0 && button("Download recording", download, { "data-key": "download" }),
      isOpen && button("Cancel run", () => cancelDialog(context), { class: "danger", "data-key": "cancel" }),
    ];
  }

  function facts({ created, updated, steps, status, spent, budget, tags, group, forked_from: origin }) {
    const hasEnded = ["finished", "recording"].includes(status.kind);
    const to = (kind, fields, text) => {
      const href = link({ flow: context.name.flow, ...fields });
      return h(kind, { href, "data-key": href }, text);
    };
    const tag = ([key, value]) => to("a.chip", { view: "runs", tag: `${key}=${value}` }, `${key}=${value}`);
    const words = [
      created && ["Started ", clock(created, "ago")],
      origin != null && ["Forked from ", to("a", { view: "run", id: origin }, origin)],
      group != null && ["Group ", to("a", { view: "runs", group }, group)],
      plural(steps, "step"),
      created && (hasEnded ? `Took ${duration(updated - created)}` : ["Changed ", clock(updated, "ago")]),
      spending(spent, budget) && `Spent ${spending(spent, budget)}`,
    ];
    return [words.filter(Boolean).map((fact) => h("span.fact", null, fact)), Object.entries(tags).map(tag)];
  }

  function update() {
    const { run } = context;
    draw(head, run, () => [
      h("div.title", null, h("h1", null, run.id), badge(run.status.kind)),
      h("div.acts", null, acts()),
      h("p.facts", null, facts(run)),
    ]);
  }

  return { element: h("div", null, head, trouble), update };
}

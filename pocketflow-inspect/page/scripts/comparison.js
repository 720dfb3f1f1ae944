// Two runs side by side: where they part, whose outputs differ, and what each spent.

import { current, go, here, link } from "./address.js";
import { act } from "./api.js";
import { labelled } from "./controls.js";
import { openDialog } from "./dialogs.js";
import { draw, h } from "./dom.js";
import { number } from "./format.js";
import { code, emptyNotice, problemNotice, withNames } from "./notices.js";
import { valueTree } from "./value.js";

/** The file that was last chosen. No address can hold it. */
let chosen = null;

export function comparisonDialog({ name, about, run }) {
  const other = about.is_store && h("input", { value: run.forked_from, spellcheck: "false" });
  const file = h("input", { type: "file" });
  openDialog({
    title: `Compare ${run.id}`,
    body: [
      other && labelled("With another run of this flow, by its id", other),
      labelled(other ? "Or with the file of a recording" : "With the file of a recording", file),
    ],
    verb: "Compare",
    async submit() {
      [chosen] = file.files;
      go(link({ view: "compare", ...name, other: chosen || !other ? null : other.value.trim() }));
    },
  });
}

export function comparisonView(about, name) {
  const body = h("div");
  const runLink = (id) => h("a", { href: link({ view: "run", flow: name.flow, id }) }, id || about.name);
  const row = (label, old, now) =>
    h("tr", null, h("th", { scope: "row" }, label), h("td", null, old), h("td", null, now));

  function table({ parting, outputs, spent, from, output_count: count, is_same: isSame }, old) {
    const [end, heads] = [from + outputs.length, [null, old, runLink(name.id)]];
    const page = (label, from) => h("a.button", { href: here({ from }), "data-key": label }, label);
    const rows = [
      parting && row(["They part at ", code(parting.path)], withNames(parting.old), withNames(parting.new)),
      outputs.map((output) => row(code(output.path), valueTree(output.old), valueTree(output.new))),
      Object.entries(spent).map(([unit, amounts]) => row(`Spent ${unit}`, number(amounts.old), number(amounts.new))),
    ];
    const head = h(
      "thead",
      null,
      h(
        "tr",
        null,
        heads.map((head) => h("th", { scope: "col" }, head)),
      ),
    );
    return [
      h(
        "p.hint",
        null,
        isSame ? "The runs are the same." : parting ? "The runs took different ways." : "The runs took the same way.",
      ),
      h("div.panel", null, h("table", null, head, h("tbody", null, rows))),
      count > outputs.length &&
        h(
          "nav.pages",
          { "aria-label": "Pages" },
          h("span.hint", null, `Outputs ${number(from + 1)} to ${number(end)} of ${number(count)}`),
          from > 0 && page("First", null),
          end < count && page("Next", end),
        ),
    ];
  }

  async function update() {
    const [address, { other, from }] = [location.hash, current()];
    const show = (build) => address === location.hash && draw(body, address, build);
    if (other == null && !chosen)
      return show(() => emptyNotice("No file is chosen", "Choose it again with Compare, on ", runLink(name.id), "."));
    try {
      const comparison = JSON.parse(await act("comparison", { ...name, other, from }, other == null ? chosen : ""));
      show(() => table(comparison, other == null ? chosen.name : runLink(other)));
    } catch (problem) {
      show(() => [problemNotice(problem), h("p", null, "Back to ", runLink(name.id))]);
    }
  }

  document.title = "Comparison · pocketflow";
  update();
  const element = h("section.tables.comparison", null, h("h1", null, "Comparison"), body);
  return { element, update, stop() {}, keys: { u: () => go(link({ view: "run", ...name })) } };
}

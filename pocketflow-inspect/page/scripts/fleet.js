// What runs wait for in common: each group's queue, and each shared limit.

import { current, go, here, link } from "./address.js";
import { get } from "./api.js";
import { draw, h } from "./dom.js";
import { clock, duration, number } from "./format.js";
import { problemNotice } from "./notices.js";
import { poll } from "./poll.js";

const share = (used, most) => (most == null ? number(used) : `${number(used)} of ${number(most)}`);

function queueRow({ flow, group, runs, misfits, since }) {
  const href = link({ view: "runs", flow, group, status: "ready" });
  const name = h("a", { href, "data-key": href }, group || h("em", null, "No group"));
  return [name, flow, number(runs), clock(since, "for"), misfits > 0 ? h("span.error", null, number(misfits)) : "0"];
}

function limitRow({ name: limit, group, usage }) {
  const name = group == null ? limit : `${limit}, for ${group || "no group"}`;
  if (!usage) return [name, h("span.error", null, "Its row is damaged"), "", ""];
  const rates = usage.rates.map(({ used, most, seconds }) => `${share(used, most)} in ${duration(seconds)}`);
  return [name, share(usage.held, usage.at_once), number(usage.waiting), rates.join(", ")];
}

function table(name, titles, { rows, next }, cells, nothing) {
  const row = (tag, cells) =>
    h(
      "tr",
      null,
      cells.map((cell) => h(tag, tag === "th" ? { scope: "col" } : null, cell)),
    );
  const page = (label, from) => h("a.button", { href: here({ [name]: from }), "data-key": `${name} ${label}` }, label);
  const body = rows.map((each) => row("td", cells(each)));
  return [
    rows.length === 0
      ? h("p.hint", null, nothing)
      : h("div.panel", { class: name }, h("table", null, h("thead", null, row("th", titles)), h("tbody", null, body))),
    h(
      "nav.pages",
      { "aria-label": `Pages of ${name}` },
      current()[name] && page("First", null),
      next && page("Next", next),
    ),
  ];
}

export function fleetView() {
  const body = h("div");
  const polling = poll(
    async () => {
      const places = { queues: current().queues, limits: current().limits };
      const { queues, limits } = await get("fleet", places);
      draw(body, [queues, limits, places], () => [
        h("h2", null, "Queues"),
        table(
          "queues",
          ["Group", "Flow", "Ready", "Longest wait", "Do not fit"],
          queues,
          queueRow,
          "No run waits for a worker.",
        ),
        h("h2", null, "Limits"),
        table("limits", ["Limit", "In use", "Waiting", "Rate"], limits, limitRow, "No limit is in use."),
      ]);
    },
    (problem) => draw(body, problem.message, () => problemNotice(problem)),
  );
  document.title = "Queues and limits · pocketflow";
  const element = h("section.tables", null, h("h1", null, "Queues and limits"), body);
  return { element, update: polling.refresh, stop: polling.stop, keys: { u: () => go("#/") } };
}

// The list of runs.

import { current, here, link, shift } from "./address.js";
import { get } from "./api.js";
import { draw, h } from "./dom.js";
import { clock, number, spending } from "./format.js";
import { code, emptyNotice, problemNotice } from "./notices.js";
import { poll } from "./poll.js";
import { STATUS_NAMES, badge, reason } from "./standing.js";

const STATUSES = ["running", "ready", "paused", "failed", "finished", "cancelled"];
const TYPING_PAUSE = 200;

export function runsView(about) {
  const [flows, statuses, list] = [
    h("nav.flows", { "aria-label": "Flows" }),
    h("nav.tabs", { "aria-label": "Status" }),
    h("div"),
  ];
  const fields = { search: filterField("search", "Find an id"), tag: filterField("tag", "Tag, as key=value") };
  const filters = h("div.filters", null, statuses, fields.search, fields.tag);
  const frozen = about.frozen && h("p.hint.frozen", null, about.frozen);
  let [names, counted] = [about.flows, null];
  const flowNow = () => current().flow ?? names[0];

  function drawFilters() {
    const [flow, { status, tag, search }] = [flowNow(), current()];
    filters.hidden = flow == null;
    document.title = `${flow ?? "Runs"} · pocketflow`;
    draw(flows, [names, flow], () => [h("h1", null, "Runs"), names.map((name) => flowLink(name, flow))]);
    // Counts are of the whole flow, so beside a narrower list they would mislead.
    const counts = counted?.flow === flow && !tag && !search ? counted : null;
    draw(statuses, [counts, location.hash], () => [null, ...STATUSES].map((kind) => statusTab(kind, status, counts)));
  }

  const rows = poll(
    async () => {
      const [flow, address, { status, tag, search, after }] = [flowNow(), location.hash, current()];
      if (flow == null) return void draw(list, null, noRuns);
      const page = await get("runs", { flow, status, tag, search, after });
      if (address === location.hash) draw(list, [page, address], () => table(flow, page));
    },
    (problem) => draw(list, problem.message, () => problemNotice(problem)),
  );

  const totals = poll(
    async () => {
      names = (await get("about")).flows;
      const flow = flowNow();
      if (flow != null) counted = { flow, ...(await get("counts", { flow })) };
      drawFilters();
    },
    () => {},
    1500,
  );

  function update() {
    for (const [name, field] of Object.entries(fields)) {
      if (field !== document.activeElement) field.value = current()[name] ?? "";
    }
    drawFilters();
    rows.refresh();
    if (counted?.flow !== flowNow()) totals.refresh();
  }

  function moveFocus(by) {
    const links = [...list.querySelectorAll("a.id")];
    links[Math.max(0, links.indexOf(document.activeElement) + by)]?.focus();
  }

  fields.search.addEventListener("keydown", ({ key }) => key === "Enter" && list.querySelector("a.id")?.focus());
  for (const [name, field] of Object.entries(fields)) field.value = current()[name] ?? "";
  drawFilters();
  return {
    element: h("section.runs", null, flows, frozen, filters, list),
    update,
    stop: () => [rows, totals].forEach(({ stop }) => stop()),
    keys: { j: () => moveFocus(1), k: () => moveFocus(-1), "/": () => fields.search.focus() },
  };
}

function filterField(name, label) {
  let timer;
  const apply = () => field.isConnected && shift(here({ [name]: field.value || null, after: null }));
  const oninput = () => {
    clearTimeout(timer);
    // Half a tag is no mistake while it is being typed.
    if (name !== "tag" || /^$|=./.test(field.value)) timer = setTimeout(apply, TYPING_PAUSE);
  };
  const field = h("input", { type: "search", placeholder: label, "aria-label": label, oninput, onchange: apply });
  return field;
}

const flowLink = (name, flow) =>
  h("a", { href: link({ view: "runs", flow: name }), "aria-current": name === flow && "page", "data-key": name }, name);

function statusTab(kind, chosen, counted) {
  const counts = counted && (kind ? [counted.counts[kind]] : Object.values(counted.counts));
  const total = counts?.reduce((sum, count) => sum + count);
  return h(
    "a",
    { href: here({ status: kind, after: null }), "aria-current": kind == chosen && "page", "data-key": `${kind}` },
    kind && h("span.dot", { class: kind }),
    kind ? STATUS_NAMES[kind] : "All",
    counts && h("span.count", null, number(total), counts.includes(counted.cap) && "+"),
  );
}

const noRuns = () =>
  emptyNotice(
    "No runs yet",
    "Start one with ",
    code("runs.start(id, state).enqueue()"),
    " on this store. It shows here at once.",
  );

function nothingFound(flow) {
  const { status, tag, search, after } = current();
  if (!(status || tag || search || after)) return noRuns();
  const reach = search && "A whole id finds any run, and a part of one finds those among the newest 10,000. ";
  return emptyNotice("No run matches", reach, h("a", { href: link({ view: "runs", flow }) }, "Show all runs"));
}

function table(flow, { runs, next }) {
  if (runs.length === 0) return nothingFound(flow);
  const titles = ["Run", "Status", "At", "Why", "Steps", "Spent", "Started", "Changed"];
  const head = titles.map((title) => h("th", { class: title.toLowerCase(), scope: "col" }, title));
  const pages = [
    current().after && h("a.button", { href: here({ after: null }), "data-key": "newest" }, "Newest"),
    next && h("a.button", { href: here({ after: next }), "data-key": "older" }, "Older"),
  ];
  return [
    h(
      "div.panel",
      null,
      h(
        "table",
        null,
        h("thead", null, h("tr", null, head)),
        h(
          "tbody",
          null,
          runs.map((run) => row(flow, run)),
        ),
      ),
    ),
    h("nav.pages", { "aria-label": "Pages" }, pages),
  ];
}

function row(flow, run) {
  const tags = Object.entries(run.tags).map(([key, value]) => `${key}=${value}`);
  const tagLink = (tag) => h("a.chip", { href: here({ tag, after: null }), tabindex: -1 }, tag);
  const href = link({ view: "run", flow, id: run.id });
  return h(
    "tr",
    null,
    h("td.run", null, h("a.id", { href, "data-key": run.id }, run.id), tags.slice(0, 2).map(tagLink)),
    h("td.status", null, badge(run.status.kind)),
    h("td.at", null, run.node),
    h("td.why", null, reason(run)),
    h("td.steps", null, number(run.steps)),
    h("td.spent", null, spending(run.spent)),
    h("td.started", null, clock(run.created, "ago")),
    h("td.changed", null, clock(run.updated, "ago")),
  );
}

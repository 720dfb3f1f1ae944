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
const RUNS_PER_PAGE = 50;

export function runsView(about) {
  const [flows, statuses, list] = [
    h("nav.flows", { "aria-label": "Flows" }),
    h("nav.tabs", { "aria-label": "Status" }),
    h("div"),
  ];
  const fields = {
    search: filterField("search", "Find an id"),
    tag: filterField("tag", "Tag, as key=value"),
    group: filterField("group", "Group"),
  };
  const filters = h("div.filters", null, statuses, Object.values(fields));
  const frozen = about.frozen && h("p.hint.frozen", null, about.frozen);
  let [names, counted, shownAt, shownAfter] = [about.flows, null, null, current().after];

  function drawFilters() {
    const { flow, status, tag, search, group } = current();
    filters.hidden = names.length === 0;
    document.title = `${flow ?? "Runs"} · pocketflow`;
    draw(flows, [names, location.hash], () => [
      h("h1", null, "Runs"),
      [undefined, ...names].map((name) => flowLink(name, flow)),
      h("a.fleet", { href: link({ view: "fleet" }), "data-key": "fleet" }, "Queues and limits"),
    ]);
    // Counts are of whole flows, so beside a narrower list they would mislead.
    const counts = counted?.flow === flow && !tag && !search && group == null ? counted : null;
    draw(statuses, [counts, location.hash], () => [null, ...STATUSES].map((kind) => statusTab(kind, status, counts)));
  }

  function show(address, page) {
    draw(list, [page, address, names.length], () => table(page, names.length > 1 && current().flow == null));
    if (shownAfter !== current().after) scrollTo(0, 0);
    shownAfter = current().after;
  }

  // A search may take several requests to fill a page, or to show that nothing more matches.
  const rows = poll(
    async () => {
      const [address, { flow, status, tag, group, search, after }] = [location.hash, current()];
      const page = { runs: [], next: after };
      do {
        const room = RUNS_PER_PAGE - page.runs.length;
        const part = await get("runs", { flow, status, tag, group, search, after: page.next, room });
        if (address !== location.hash) return;
        Object.assign(page, { runs: [...page.runs, ...part.runs], next: part.next });
        page.isPartial = page.next != null && page.runs.length < RUNS_PER_PAGE;
        if (!page.isPartial || shownAt !== address) show(address, page);
      } while (page.isPartial);
      shownAt = address;
    },
    (problem) => draw(list, problem.message, () => problemNotice(problem)),
  );

  const totals = poll(
    async () => {
      const { flow } = current();
      names = (await get("about")).flows;
      counted = { flow, ...(await get("counts", { flow })) };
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
    if (counted?.flow !== current().flow) totals.refresh();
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
  function apply() {
    const value = field.value || null;
    if (!field.isConnected || value === (current()[name] ?? null)) return;
    // Whoever has an id may not know its flow. Choosing one afterwards narrows the search.
    shift(here({ [name]: value, after: null, ...(name === "search" && value && { flow: null }) }));
  }
  const oninput = () => {
    clearTimeout(timer);
    // Half a tag is no mistake while it is being typed.
    if (name !== "tag" || /^$|=./.test(field.value)) timer = setTimeout(apply, TYPING_PAUSE);
  };
  const field = h("input", { type: "search", placeholder: label, "aria-label": label, oninput, onchange: apply });
  return field;
}

const flowLink = (name, flow) =>
  h(
    "a",
    { href: here({ flow: name, after: null }), "aria-current": name === flow && "page", "data-key": `flow ${name}` },
    name ?? "All flows",
  );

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

function nothingFound() {
  const { flow, status, tag, group, search, after } = current();
  if (!(flow || status || tag || group != null || search || after)) return noRuns();
  const elsewhere = flow && [h("a", { href: here({ flow: null, after: null }) }, "Look in all flows"), " · "];
  const all = h("a", { href: link({ view: "runs" }) }, "Show all runs");
  return emptyNotice(after ? "No more runs match" : "No run matches", elsewhere, all);
}

function table({ runs, next, isPartial }, namesFlows) {
  const searching = isPartial && h("p.hint.searching", { role: "status" }, "Still searching…");
  if (runs.length === 0) return searching || nothingFound();
  const titles = ["Run", "Status", "At", "Why", "Steps", "Spent", "Started", "Changed"];
  const head = titles.map((title) => h("th", { class: title.toLowerCase(), scope: "col" }, title));
  const pages = [
    current().after &&
      h("a.button", { href: here({ after: null }), "data-key": "newest" }, current().search ? "First" : "Newest"),
    searching,
    next &&
      !isPartial &&
      h("a.button", { href: here({ after: next }), "data-key": "older" }, current().search ? "More" : "Older"),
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
          runs.map((run) => row(run, namesFlows)),
        ),
      ),
    ),
    h("nav.pages", { "aria-label": "Pages" }, pages),
  ];
}

function row(run, namesFlows) {
  const tags = Object.entries(run.tags).map(([key, value]) => `${key}=${value}`);
  const tagLink = (tag) => h("a.chip", { href: here({ tag, after: null }), tabindex: -1 }, tag);
  const chips = [
    namesFlows && h("span.aside", null, run.flow),
    run.group != null &&
      h("a.chip", { href: here({ group: run.group, after: null }), tabindex: -1 }, `group ${run.group}`),
    tags.map(tagLink),
  ];
  const href = link({ view: "run", flow: run.flow, id: run.id });
  return h(
    "tr",
    null,
    h("td.run", null, h("a.id", { href, "data-key": href }, run.id), h("div.chips", null, chips)),
    h("td.status", null, badge(run.status.kind)),
    h("td.at", null, run.node),
    h("td.why", null, reason(run)),
    h("td.steps", null, number(run.steps)),
    h("td.spent", null, spending(run.spent)),
    h("td.started", null, clock(run.created, "ago")),
    h("td.changed", null, clock(run.updated, "ago")),
  );
}

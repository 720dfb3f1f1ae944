// Shows the view that the address names, and the bar above it.

import { current, link } from "./address.js";
import { get } from "./api.js";
import { draw, h, put } from "./dom.js";
import { advanceClocks } from "./format.js";
import { listenForKeys, showKeys } from "./keys.js";
import { problemNotice } from "./notices.js";
import { runView } from "./run.js";
import { runsView } from "./runs.js";
import { startTheme } from "./theme.js";

const part = (id) => document.getElementById(id);
let shown;

function showAddress(about) {
  const { view, flow = "", id = "" } = current();
  const isRun = view === "run" || !about.is_store;
  const key = JSON.stringify(isRun ? [flow, id] : null);
  if (shown?.key === key) return shown.update();

  shown?.stop();
  shown = { key, ...(isRun ? runView(about, { flow, id }) : runsView(about)) };
  put(part("view"), shown.element);
  part("view").focus({ preventScroll: true });
  scrollTo(0, 0);
  const crumbs = [h("a", { href: link({ view: "runs", flow }) }, flow), h("span", null, id)];
  draw(part("crumbs"), key, () => isRun && about.is_store && crumbs);
}

startTheme(part("theme"));
part("help").addEventListener("click", showKeys);
listenForKeys(() => shown?.keys);
setInterval(advanceClocks, 1000);

try {
  const about = await get("about");
  const name = about.name.includes("://") ? about.name : about.name.split(/[/\\]/).pop();
  const frozen = about.frozen && h("span.chip", { title: about.frozen }, "Read-only");
  put(part("source"), h("span.name", { title: about.name }, name), frozen);
  addEventListener("hashchange", () => showAddress(about));
  showAddress(about);
} catch (problem) {
  put(part("view"), problemNotice(problem));
}

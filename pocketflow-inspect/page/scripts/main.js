// Shows the view that the address names, and the bar above it.

import { current, link } from "./address.js";
import { get } from "./api.js";
import { comparisonView } from "./comparison.js";
import { closeDialogs } from "./dialogs.js";
import { draw, h, put } from "./dom.js";
import { fleetView } from "./fleet.js";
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
  const ofRun = view === "compare" ? comparisonView : view === "run" || !about.is_store ? runView : null;
  const make = ofRun ?? (view === "fleet" ? fleetView : runsView);
  const key = JSON.stringify([make.name, ofRun && [flow, id]]);
  if (shown?.key === key) return shown.update();
  shown?.stop();
  closeDialogs();
  shown = { key, ...make(about, { flow, id }) };
  put(part("view"), shown.element);
  part("view").focus({ preventScroll: true });
  scrollTo(0, 0);
  const crumbs = [h("a", { href: link({ view: "runs", flow }) }, flow), h("span", null, id)];
  draw(part("crumbs"), key, () => ofRun && about.is_store && crumbs);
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

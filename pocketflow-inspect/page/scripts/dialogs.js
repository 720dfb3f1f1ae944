// The acts that need a second look before they are carried out.

import { carryOut, quoted } from "./acts.js";
import { go, link } from "./address.js";
import { Problem, getText } from "./api.js";
import { labelled } from "./controls.js";
import { button, h, put } from "./dom.js";
import { indent, mistakeIn, riskyEdit } from "./json.js";
import { attempt, code, problemNotice } from "./notices.js";
import { reply } from "./reply.js";

/** A larger state would freeze a text field, so it is put there only on request. */
const MAX_EDITED_LENGTH = 500_000;

/** It closes once `submit` has succeeded, and else shows the problem. */
export function openDialog({ title, body, verb, submit, close = "Close", tone = "primary" }) {
  const [trouble, confirm] = [h("div"), verb && h("button", { class: tone }, verb)];
  // An act that has been sent cannot be called back, so nothing may seem to do that.
  const isSending = () => dialog.querySelector("[aria-disabled]") != null;
  const closer = button(close, () => isSending() || dialog.close());
  const onsubmit = async (event) => {
    event.preventDefault();
    closer.disabled = true;
    await attempt(confirm, trouble, () => submit().then(() => dialog.close()));
    closer.disabled = isSending();
  };
  const parts = [h("h2", null, title), body, trouble, h("div.acts", null, closer, confirm)];
  const dialog = h(
    "dialog",
    { "aria-label": title, oncancel: (event) => isSending() && event.preventDefault(), onclose: () => dialog.remove() },
    submit ? h("form", { onsubmit }, parts) : h("div", null, parts),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A dialog is about the view that opened it. */
export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

export function cancelDialog(context) {
  const { id, seen } = context.run;
  openDialog({
    title: `Cancel ${id}?`,
    body: h(
      "p",
      null,
      "It stops, and takes no more answers or signals. Its steps are kept, and “Try again” undoes this.",
    ),
    verb: "Cancel the run",
    close: "Keep it",
    tone: "danger",
    submit: () => carryOut(context, "cancel", { seen }, "The cancel"),
  });
}

export const sendSignal = (context, signal, seen, json) =>
  carryOut(context, "send", { signal, seen }, ["The signal ", code(signal), " with ", quoted(json)], json);

export function signalDialog(context) {
  const { id, seen, signals } = context.run;
  const names = Object.keys(signals).map((signal) => h("option", { value: signal }, signal));
  const [choice, value] = [h("select", { onchange: offer }, names), h("div")];
  const send = (json) => sendSignal(context, choice.value, seen, json).then(() => dialog.close());
  function offer() {
    put(value, reply(signals[choice.value], "The signal's value", "Send", send));
  }
  offer();
  const dialog = openDialog({
    title: `Send a signal to ${id}`,
    body: [
      h("p", null, "It is kept until the run comes to a wait or an edge for it."),
      labelled("Signal", choice),
      value,
    ],
  });
}

export function forkDialog(context, step) {
  const [{ name }, { seen }] = [context, context.run];
  const id = h("input", { required: true, value: `${name.id}-fork`, spellcheck: "false" });
  const [editor, warning] = [
    h("div", null, h("p.hint", null, "Loading the state…")),
    h("p.hint.warning", { role: "status" }),
  ];
  const field = h("textarea.json", { rows: 14, spellcheck: "false" });
  let edited = () => "";

  function edit(state) {
    const [laidOut, before] = [indent(state), JSON.parse(state)];
    field.value = laidOut;
    edited = () => (field.value === laidOut ? "" : field.value || " ");
    field.addEventListener("input", () => {
      const risk = !mistakeIn(field.value) && riskyEdit(before, JSON.parse(field.value));
      warning.textContent = risk ? `Take care: ${risk}. A worker may not be able to read the state.` : "";
    });
    put(editor, labelled("Its state", field));
  }

  const offer = (state) =>
    h(
      "p.hint",
      null,
      "The state is large, and is copied as it is. ",
      button("Edit it anyway", () => edit(state), { class: "link" }),
    );
  getText("state", { ...name, step }).then(
    (state) => (state.length > MAX_EDITED_LENGTH ? put(editor, offer(state)) : edit(state)),
    (problem) => put(editor, problemNotice(problem)),
  );

  openDialog({
    title: step === 0 ? `Fork ${name.id} from the start` : `Fork ${name.id} after step ${step}`,
    body: [
      h("p", null, "A worker runs the later steps again, as a new run. This run stays as it is."),
      labelled("The new run's id", id),
      editor,
      warning,
    ],
    verb: "Fork",
    async submit() {
      const mistake = edited() && mistakeIn(edited());
      if (mistake)
        throw new Problem({ message: `the state is not JSON: ${mistake}`, advice: "Mend it, and fork again." }, 400);
      const newId = id.value.trim();
      await carryOut(context, "fork", { seen, step, new_id: newId }, ["The fork ", code(newId)], edited());
      go(link({ view: "run", flow: name.flow, id: newId }));
    },
  });
}

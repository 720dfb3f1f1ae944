// The acts that need a second look before they are carried out.

import { go, link } from "./address.js";
import { Problem, act, getText } from "./api.js";
import { button, h, put } from "./dom.js";
import { indent, mistakeIn, riskyEdit } from "./json.js";
import { attempt, problemNotice, toast } from "./notices.js";
import { valueField } from "./value_field.js";

/** A larger state would freeze a text field, so it is put there only on request. */
const MAX_EDITED_LENGTH = 500_000;

/** It closes once `submit` has succeeded, and else shows the problem. */
export function openDialog({ title, body, verb, submit, close = "Close", tone = "primary" }) {
  const [trouble, confirm] = [h("div"), verb && h("button", { class: tone }, verb)];
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(confirm, trouble, () => submit().then(() => dialog.close()));
  };
  const buttons = h(
    "div.acts",
    null,
    button(close, () => dialog.close()),
    confirm,
  );
  const form = h("form", { onsubmit }, h("h2", null, title), body, trouble, buttons);
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

const labelled = (label, field) => h("label", null, h("span", null, label), field);

export function cancelDialog({ name, refresh }) {
  openDialog({
    title: `Cancel ${name.id}?`,
    body: h(
      "p",
      null,
      "It stops, and takes no more answers or signals. Its steps are kept, and “Try again” undoes this.",
    ),
    verb: "Cancel the run",
    close: "Keep it",
    tone: "danger",
    submit: () => act("cancel", name).then(refresh),
  });
}

export function signalDialog({ name, nodes, refresh }) {
  const signals = new Set([...nodes.values()].map((node) => node.signal).filter((signal) => signal != null));
  const choice = h(
    "select",
    null,
    [...signals].map((signal) => h("option", { value: signal }, signal)),
  );
  const value = valueField("The signal's value");
  openDialog({
    title: "Send a signal",
    body: [
      h("p", null, "It is kept until the run comes to wait for it."),
      labelled("Signal", choice),
      labelled("Value", value.field),
      value.hint,
    ],
    verb: "Send",
    async submit() {
      await act("send", { ...name, signal: choice.value }, value.json());
      toast("The signal is saved.");
      refresh();
    },
  });
}

export function forkDialog({ name }, step) {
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
    title: step === 0 ? "Fork from the start" : `Fork after step ${step}`,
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
      await act("fork", { ...name, step, new_id: id.value }, edited());
      go(link({ view: "run", flow: name.flow, id: id.value }));
    },
  });
}

// Why a run is idle, with the act that lets it go on.

import { here } from "./address.js";
import { act } from "./api.js";
import { button, draw, h } from "./dom.js";
import { clock, number } from "./format.js";
import { attempt, code, toast, withNames } from "./notices.js";
import { valueTree } from "./value.js";
import { valueField } from "./value_field.js";

/** A worker takes a run within about this many milliseconds. A look before then would show it idle. */
const WORKER_DELAY = 250;

export function waitsPanel(context) {
  const element = h("div.waits");
  // A form outlives its card, so that a refresh or a refusal loses nothing that was typed.
  const forms = new Map();

  async function carryOut(name, fields, body, done) {
    await act(name, { ...context.name, ...fields }, body);
    toast(done);
    await new Promise((resolve) => setTimeout(resolve, WORKER_DELAY));
    await context.refresh();
  }

  function form(key, label, verb, send) {
    if (context.about.frozen) return null;
    if (!forms.has(key)) {
      const [value, trouble, submit] = [valueField(label), h("div"), h("button.primary", null, verb)];
      value.field.dataset.key = key;
      const onsubmit = (event) => {
        event.preventDefault();
        attempt(submit, trouble, async () => {
          await send(value.json());
          // A loop may wait for the same signal again, and must not find the old value here.
          if (!value.field.isConnected) forms.delete(key);
        });
      };
      forms.set(key, h("form.reply", { onsubmit }, value.field, submit, value.hint, trouble));
    }
    return forms.get(key);
  }

  function actButton(label, name, done, attributes) {
    if (context.about.frozen) return null;
    const trouble = h("div");
    const onclick = ({ target }) => attempt(target, trouble, () => carryOut(name, {}, "", done));
    return [button(label, onclick, { "data-key": name, ...attributes }), trouble];
  }

  const card = (kind, title, text, ...controls) =>
    h("section.card", { class: kind }, h("div.says", null, h("h2", null, title), text), h("div.does", null, controls));

  function questionCard({ id, path, value }, deadline) {
    const { trouble, status } = context.run;
    const send = (json) =>
      carryOut("answer", { question: id }, json, "The answer is saved. A worker takes it from here.");
    const refusal = trouble?.path === path &&
      status.kind !== "failed" && [
        h(
          "p.refusal",
          { role: "alert" },
          h("strong", null, "The last answer was refused, so the question is still open. "),
          withNames(trouble.message),
        ),
      ];
    const asked = valueTree(value, { ...context.name, of: "question", question: id });
    return card("paused", [code(path), " asks"], [asked, refusal, deadline], form(id, "Your answer", "Answer", send));
  }

  function signalCard(signal, deadline) {
    const send = (json) => carryOut("send", { signal }, json, "The signal is saved. A worker takes it from here.");
    const text = [h("p", null, "Another system usually sends it. You can stand in for that."), deadline];
    return card(
      "paused",
      ["Waits for the signal ", code(signal)],
      text,
      form(`signal ${signal}`, "The signal's value", "Send", send),
    );
  }

  function waitCards({ questions, status: { signals = [], wake_at: wakeAt }, node }) {
    const wake = (label, attributes) =>
      actButton(label, "wake", "Its time has come. A worker takes it from here.", attributes);
    const cards = [
      ...questions.map((question) => (deadline) => questionCard(question, deadline)),
      ...signals.map((signal) => (deadline) => signalCard(signal, deadline)),
    ];
    if (cards.length === 1 && wakeAt) {
      return cards[0](
        h("div.deadline", null, "Goes on by itself ", clock(wakeAt, "in"), ". ", wake("Wake now", { class: "link" })),
      );
    }
    const title = [code(node), cards.length > 0 ? " has a timer" : " sleeps"];
    return [
      cards.map((make) => make()),
      wakeAt && card("paused", title, h("p", null, "It wakes ", clock(wakeAt, "in"), "."), wake("Wake now")),
    ];
  }

  /** A refusal that is about none of the questions on show. */
  function refusalCard({ status, trouble, questions, question_count: count }) {
    if (!trouble || !["ready", "paused"].includes(status.kind)) return null;
    if (questions.some(({ path }) => path === trouble.path)) return null;
    const message = h("p.message", null, withNames(trouble.message));
    if (count > 0) return card("failed", "An answer was refused, so its question is still open", message);
    if (status.signals?.length > 0) return card("failed", "A signal was refused, so the run waits for another", message);
    const advice = "It stays Ready for a build that can. Or cancel it, and fork again with another state.";
    return card("failed", "A worker cannot go on from the edited state", [message, h("p.hint", null, advice)]);
  }

  function statusCard({ status, trouble, updated, spent, budget }) {
    const again = (label) =>
      actButton(label, "try-again", "The run is ready. A worker takes it from here.", { class: "primary" });
    const overBudget =
      Object.entries(budget).some(([name, limit]) => spent[name] >= limit) &&
      h(
        "p.hint",
        null,
        "Its budget is spent, so it would stop again. Give it more with ",
        code("resume(id).budget(name, more)"),
        ".",
      );
    switch (status.kind) {
      case "failed":
        return card(
          "failed",
          "The run has failed",
          [h("p.message", null, withNames(status.message)), overBudget],
          again("Try again"),
        );
      case "recording":
        return (
          trouble &&
          card(
            "failed",
            ["The recording ends with an error at ", code(trouble.path)],
            h("p.message", null, withNames(trouble.message)),
          )
        );
      case "cancelled":
        return card(
          "cancelled",
          "The run was cancelled",
          h("p", null, "Its steps are kept, and it can go on from where it stopped."),
          again("Try again"),
        );
      case "ready":
        return card("ready", "Ready, and no driver has come", [
          h(
            "p",
            null,
            "It last changed ",
            clock(updated, "ago"),
            ". Start a worker for this flow, with ",
            code("runs.worker().run()"),
            ".",
          ),
          h(
            "p.hint",
            null,
            "If one is running, its slots are full, or the run does not fit its build. Its observers then hear why.",
          ),
        ]);
    }
  }

  function questionPages({ questions, question_count: count, first_question: first }) {
    const end = first + questions.length;
    return (
      count > questions.length &&
      h(
        "nav.pages",
        { "aria-label": "Questions" },
        h("span.hint", null, `Questions ${number(first + 1)} to ${number(end)} of ${number(count)}`),
        first > 0 && h("a.button", { href: here({ questions: 0 }) }, "First"),
        end < count && h("a.button", { href: here({ questions: end }) }, "Next"),
      )
    );
  }

  function update() {
    const { run } = context;
    const shown = [
      run.status,
      run.questions,
      run.question_count,
      run.trouble,
      run.status.kind === "ready" && run.updated,
    ];
    draw(element, shown, () => {
      const cards = [refusalCard(run) ?? statusCard(run), waitCards(run), questionPages(run)]
        .flat(Infinity)
        .filter(Boolean);
      const { frozen, is_store: isStore } = context.about;
      return [cards, cards.length > 0 && isStore && frozen && h("p.hint.frozen", null, frozen)];
    });
  }

  return { element, update };
}

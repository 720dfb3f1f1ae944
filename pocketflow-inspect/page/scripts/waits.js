// Why a run is idle, with the act that lets it go on.

import { carryOut, quoted } from "./acts.js";
import { here } from "./address.js";
import { cardList } from "./cards.js";
import { sendSignal } from "./dialogs.js";
import { button, draw, h } from "./dom.js";
import { clock, number } from "./format.js";
import { attempt, code, withNames } from "./notices.js";
import { reply } from "./reply.js";
import { valueTree } from "./value.js";

const title = (...words) => h("h2", null, words);
const message = (text) => h("p.message", null, withNames(text));

export function waitsPanel(context) {
  const [list, footer] = [h("div.cards"), h("div")];
  const cards = cardList(list);
  const acting = (does) => (context.about.frozen ? null : does);

  const actButton = (label, kind, what, attributes) =>
    acting((seen) => {
      const trouble = h("div");
      const onclick = ({ target }) => attempt(target, trouble, () => carryOut(context, kind, { seen: seen() }, what));
      return [button(label, onclick, attributes), trouble];
    });

  function questionCard({ id, path, value, takes }) {
    const { trouble, status, last: step } = context.run;
    const refusal = trouble?.path === path && !trouble.is_misfit && status.kind !== "failed" && trouble.message;
    const send = (seen) => (json) =>
      carryOut(context, "answer", { question: id, path, step, seen: seen() }, ["The answer ", quoted(json)], json);
    const refused = h("strong", null, "The last answer was refused, so the question is still open. ");
    return {
      key: `question ${id}`,
      tone: "paused",
      data: refusal,
      says: () => [
        title(code(path), " asks"),
        valueTree(value, { ...context.name, of: "question", question: id }),
        refusal && h("p.refusal", { role: "alert" }, refused, withNames(refusal)),
      ],
      does: acting((seen) => reply(takes, "Your answer", "Answer", send(seen))),
    };
  }

  const signalCard = (signal) => ({
    key: `signal ${signal}`,
    tone: "paused",
    says: () => [
      title("Waits for the signal ", code(signal)),
      h("p", null, "Another system usually sends it. You can stand in for that."),
    ],
    does: acting((seen) =>
      reply(context.run.signals[signal], "The signal's value", "Send", (json) =>
        sendSignal(context, signal, seen(), json),
      ),
    ),
  });

  function timerCard({ node, question_count: questions, status: { signals, wake_at: wakeAt } }) {
    const isAlone = questions + signals.length === 0;
    return {
      // Another timer gets another button, so that a late key cannot end it unseen.
      key: `timer ${node} ${wakeAt}`,
      tone: "paused",
      says: () => [
        title(code(node), isAlone ? " sleeps" : " has a timer"),
        h("p", null, isAlone ? "It wakes " : "It goes on by itself ", clock(wakeAt, "in"), "."),
      ],
      does: actButton("Wake now", "wake", "The wake-up"),
    };
  }

  const notice = (tone, heading, text, does) => ({
    key: `${tone} ${heading}`,
    tone,
    data: text,
    says: () => [title(heading), text.map((line, at) => (at ? h("p.hint", null, withNames(line)) : message(line)))],
    does,
  });

  /** A refusal that is about none of the questions on show. */
  function refusalCard({ status, trouble, questions, question_count: count }) {
    if (!trouble || trouble.is_misfit || !["ready", "paused"].includes(status.kind)) return null;
    if (questions.some(({ path }) => path === trouble.path)) return null;
    const what = count > 0 ? "An answer was refused, so its question is still open" : "A signal was refused";
    return notice("failed", what, [trouble.message]);
  }

  function readyCard({ trouble, has_lost_driver: hasLostDriver, forked_from: origin }) {
    if (trouble?.is_misfit) {
      const fork = origin == null ? "" : " Or cancel it, and fork again with another state.";
      const advice = `It stays Ready until a build that fits it takes it.${fork}`;
      return notice("failed", "It does not fit the last worker that tried it", [trouble.message, advice]);
    }
    if (hasLostDriver)
      return notice("ready", "Its driver has died", ["The next worker goes on from the last saved step."]);
    return notice("ready", "Ready, and no driver has come", [
      "Start a worker for this flow, with `runs.worker().run()`.",
      "If one is running, its slots are full.",
    ]);
  }

  function statusCard(run) {
    const { status, trouble, spent, budget } = run;
    const again = actButton("Try again", "try-again", "The request to try again", { class: "primary" });
    const isOverBudget = Object.entries(budget).some(([name, limit]) => spent[name] >= limit);
    const more = "Its budget is spent, so it would stop again. Give it more with `resume(id).budget(name, more)`.";
    switch (status.kind) {
      case "failed":
        return notice("failed", "The run has failed", [status.message, ...(isOverBudget ? [more] : [])], again);
      case "recording":
        return trouble && notice("failed", `The recording ends with an error at ${trouble.path}`, [trouble.message]);
      case "cancelled":
        return notice(
          "cancelled",
          "The run was cancelled",
          ["Its steps are kept, and it can go on from where it stopped."],
          again,
        );
      case "ready":
        return readyCard(run);
    }
  }

  function questionPages({ questions, question_count: count, first_question: first }) {
    const end = first + questions.length;
    const page = (label, questions) => h("a.button", { href: here({ questions }), "data-key": label }, label);
    return (
      count > questions.length &&
      h(
        "nav.pages",
        { "aria-label": "Questions" },
        h("span.hint", null, `Questions ${number(first + 1)} to ${number(end)} of ${number(count)}`),
        first > 0 && page("First", 0),
        end < count && page("Next", end),
      )
    );
  }

  function update() {
    const { run, about } = context;
    const { signals = [], wake_at: wakeAt } = run.status;
    const wanted = [
      statusCard(run),
      refusalCard(run),
      ...run.questions.map(questionCard),
      ...signals.map(signalCard),
      wakeAt && timerCard(run),
    ].filter(Boolean);
    cards.show(wanted, run.seen);
    const frozen = wanted.length > 0 && about.is_store && about.frozen;
    draw(footer, [run.question_count, run.first_question, frozen], () => [
      questionPages(run),
      frozen && h("p.hint.frozen", null, frozen),
    ]);
  }

  /** The card gets the focus, since a button would be pressed by the next space or Enter. */
  function focus() {
    const card = list.querySelector(".card:has(.reply)");
    const field = card?.querySelector(".offers > form:first-child :is(textarea, input)");
    (field ?? card)?.focus();
  }

  return { element: h("div.waits", null, list, footer), update, focus };
}

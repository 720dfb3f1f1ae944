// A list of cards that is kept up to date in place, so that no redraw takes focus or typed text.

import { button, draw, h, holdFocus } from "./dom.js";
import { isInUse } from "./reply.js";

/**
 * `show` takes the cards to show. Each has a `key` and a `tone`; `says`, which is drawn again when its
 * `data` changes; and perhaps `does`, which is called once. That gets a function for what was last `seen` with the card.
 */
export function cardList(element) {
  const cards = new Map();

  function make({ tone, does }) {
    const card = { says: h("div.says"), note: h("div.closed") };
    const controls = h(
      "div.does",
      null,
      does?.(() => card.seen),
    );
    card.element = h("section.card", { class: tone, tabindex: -1 }, card.says, controls, card.note);
    return card;
  }

  function remove(key) {
    const { element: card } = cards.get(key);
    // No other card gets the focus, or a key that was meant for this one would act on that.
    if (card.contains(document.activeElement)) holdFocus(element);
    card.remove();
    cards.delete(key);
  }

  function show(wanted, seen) {
    const keys = new Set(wanted.map(({ key }) => key));
    for (const [key, card] of cards) {
      // A card whose own act is under way is emptied if that succeeds.
      if (keys.has(key) || card.element.querySelector("[aria-disabled]")) continue;
      if (!isInUse(card.element)) remove(key);
      else
        draw(card.note, true, () => [
          "The run no longer shows this wait. What you typed is kept here. ",
          button("Discard it", () => remove(key), { class: "link" }),
        ]);
    }
    let previous = null;
    for (const wish of wanted) {
      if (!cards.has(wish.key)) cards.set(wish.key, make(wish));
      const card = Object.assign(cards.get(wish.key), { seen });
      // Moving an element would take its focus, so only a new one is placed.
      if (!card.element.parentElement) previous ? previous.after(card.element) : element.prepend(card.element);
      draw(card.says, wish.data ?? null, wish.says);
      draw(card.note, false, () => null);
      previous = card.element;
    }
  }

  return { show };
}

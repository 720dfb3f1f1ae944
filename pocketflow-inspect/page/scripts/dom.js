// Building the page. A child that is no element becomes a text node, so nothing from a run is markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (name === "class") element.classList.add(...[value].flat().filter(Boolean));
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...shown(children));
  return element;
}

const shown = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

function make(create, description, attributes, children) {
  const [tag, ...classes] = description.split(".");
  const element = create(tag);
  element.classList.add(...classes);
  return fill(element, attributes, children);
}

/** `description` is a tag and any classes, as in "p.hint". */
export const h = (description, attributes, ...children) =>
  make((tag) => document.createElement(tag), description, attributes, children);

export const svg = (description, attributes, ...children) =>
  make((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), description, attributes, children);

export const button = (label, onclick, attributes) => h("button", { type: "button", onclick, ...attributes }, label);

/** Replaces an element's children. The focus goes to the new one with the same `data-key`, or else stays in the element. */
export function put(element, ...children) {
  const focused = document.activeElement;
  const hadFocus = element !== focused && element.contains(focused);
  element.replaceChildren(...shown(children));
  if (!hadFocus) return;
  const { key } = focused.dataset;
  const twin = focused.isConnected ? focused : key && element.querySelector(`[data-key="${CSS.escape(key)}"]`);
  holdFocus(twin || element);
}

/** Focuses even an element that Tab passes over, so that the next Tab goes on from there. */
export function holdFocus(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

const drawnFrom = new WeakMap();

/** As `put`, but only if `data` has changed, so that typing and selections outlast a refresh. */
export function draw(element, data, build) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(element) === text) return false;
  put(element, build());
  drawnFrom.set(element, text);
  return true;
}

/** Scrolls only `box`, and only as far as it takes to show `inner`. */
export function reveal(box, inner, margin = 32) {
  if (!inner) return;
  const [outside, inside] = [box.getBoundingClientRect(), inner.getBoundingClientRect()];
  const beyond = (start, end) =>
    Math.min(0, inside[start] - outside[start] - margin) || Math.max(0, inside[end] - outside[end] + margin);
  box.scrollBy(beyond("left", "right"), beyond("top", "bottom"));
}

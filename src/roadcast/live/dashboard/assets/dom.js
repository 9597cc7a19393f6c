// Building and updating the page without disturbing whoever is using it.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** Show a message in an element, which is hidden when there is none. */
export function say(target, message) {
  if (target.textContent !== message) target.textContent = message;
  target.hidden = !message;
}

export const linkTo = (sensor) => `?sensor=${encodeURIComponent(sensor)}`;

/** Make a list show `rows` as links to sensors. A row keeps its link, and so the focus, by `key`. */
export function fillWithLinks(list, rows) {
  const focused = list.contains(document.activeElement) ? document.activeElement : null;
  const existing = new Map([...list.children].map((item) => [item.dataset.key, item]));
  const items = rows.map(({ key, sensor, content }) => {
    const item = existing.get(key) ?? element("li", "", element("a", ""));
    const link = item.firstChild;
    item.dataset.key = key;
    link.dataset.sensor = sensor;
    link.href = linkTo(sensor);
    link.replaceChildren(...content);
    return item;
  });
  const isUnchanged =
    items.length === list.children.length && items.every((item, at) => item === list.children[at]);
  if (isUnchanged) return;
  list.replaceChildren(...items);
  if (focused)
    (focused.isConnected ? focused : list.querySelector("a"))?.focus({ preventScroll: true });
}

const LONGEST_PRESS_MILLISECONDS = 10000;
let press = Promise.resolve();

document.addEventListener(
  "pointerdown",
  () => {
    press = new Promise((resolve) => {
      const afterTheClick = () => setTimeout(resolve);
      addEventListener("pointerup", afterTheClick, { once: true, capture: true });
      addEventListener("pointercancel", afterTheClick, { once: true, capture: true });
      setTimeout(resolve, LONGEST_PRESS_MILLISECONDS); // in case it is released outside the page
    });
  },
  { capture: true },
);

/** Resolves when no button is held down, so that nothing moves from under a click or a drag. */
export const handsOff = () => press;

// Finding a sensor by any words of its id or name.

import { $, fillWithLinks } from "./dom.js";
import { title } from "./lists.js";

const MOST_MATCHES = 8;

const plain = (text) =>
  text
    .normalize("NFD")
    .replace(/\p{Mn}/gu, "")
    .toLowerCase();

function matching(query, names) {
  const words = plain(query).split(/\s+/);
  const found = [...names.keys()].filter((id) => {
    const text = plain(`${id} ${names.get(id)}`);
    return words.every((word) => text.includes(word));
  });
  const isExact = (id) => Number(plain(id) === plain(query));
  return found.sort((one, other) => isExact(other) - isExact(one)).slice(0, MOST_MATCHES);
}

/** `names` gives the current map from each sensor's id to its name. */
export function setUpSearch(names) {
  const [box, input, list] = [$("#search"), $("#search input"), $("#search ul")];
  const close = () => {
    if (list.contains(document.activeElement)) input.focus();
    input.value = "";
    list.hidden = true;
  };
  input.oninput = () => {
    const query = input.value.trim();
    const found = query ? matching(query, names()) : [];
    fillWithLinks(
      list,
      found.map((sensor) => ({ key: sensor, sensor, content: [title(sensor, names())] })),
    );
    list.hidden = !query;
  };
  box.onkeydown = (event) => {
    const stops = [input, ...list.querySelectorAll("a")];
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + move]?.focus();
    } else if (event.key === "Escape") close();
    else if (event.key === "Enter" && event.target === input && !list.hidden) stops[1]?.click();
  };
  document.addEventListener("click", (event) => event.target !== input && close());
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input) return;
    event.preventDefault();
    input.focus();
  });
}

// What is known in advance: in lanes under the slider, and in words for the step that it is on.

import { $, element } from "./dom.js";
import { amount } from "./words.js";

const LANE_PIXELS = 7;

const kindOf = ({ input }) => (input === "open" ? "closure" : "event");

function shape(kind, outline, words) {
  const made = (tag) => document.createElementNS($("#lanes").namespaceURI, tag);
  const path = made("path");
  path.setAttribute("class", kind);
  path.setAttribute("d", outline);
  path.append(Object.assign(made("title"), { textContent: words }));
  return path;
}

function strip(values, floor) {
  const low = Math.min(...values, 0);
  const range = Math.max(...values) - low || 1;
  const tops = values.map((value) => floor - (0.85 * ((value ?? low) - low)) / range);
  return `M0 ${floor}${tops.map((top) => `V${top}h1`).join("")}V${floor}z`;
}

/** A lane for closures, one for events and one for each number, if there are any. */
export function showLanes({ times, spells, strips }) {
  const kinds = [...new Set(spells.map(kindOf))];
  const spans = spells.map((spell) => {
    const outline = `M${spell.first} ${kinds.indexOf(kindOf(spell)) + 0.15}H${spell.stop}v0.85H${spell.first}z`;
    return shape(kindOf(spell), outline, spell.text);
  });
  const numbers = strips.map(({ name, values }, lane) =>
    shape(`number-${lane}`, strip(values, kinds.length + lane + 1), name),
  );
  const [lanes, count] = [$("#lanes"), kinds.length + strips.length];
  // A step's span is centred under the slider's thumb.
  lanes.setAttribute("viewBox", `0.5 0 ${times.length - 1} ${count}`);
  lanes.style.height = `${LANE_PIXELS * count}px`;
  document.body.classList.toggle("with-strips", strips.length > 0);
  lanes.replaceChildren(...spans, ...numbers);
}

export function showKnownAt(step, { spells, strips }) {
  const entry = (kind, words) => element("span", "", element("i", kind), words);
  const events = spells.filter(({ first, stop }) => first <= step && step < stop);
  const numbers = strips.map(({ name, values }, lane) => {
    const value = values[step] ?? null;
    return entry(`number-${lane}`, `${name} ${value === null ? "missing" : amount(value)}`);
  });
  $("#then").replaceChildren(...events.map((each) => entry(kindOf(each), each.text)), ...numbers);
  $("#then").hidden = !spells.length && !strips.length;
}

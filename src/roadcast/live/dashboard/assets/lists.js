// The cards of text: queues, closures, detectors and accuracy.

import { $, element, fillWithLinks } from "./dom.js";
import { amount, counted, distance, percent, when } from "./words.js";

const STANDS_OUT = 0.25; // of the usual
const MOST_CLOSED = 100;
const THREE_DIGITS = { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
const KINDS = { low: "Below usual", high: "Above usual", zeros: "Zeros: closed or faulty" };

/** A sensor's id in bold, and its name if it has one. */
export function title(sensor, names) {
  const name = names.get(sensor);
  return element("b", "", sensor, ...(name ? [" ", element("small", "", name)] : []));
}

const standsOut = ({ worst_value, worst_usual, value, usual }) =>
  worst_value !== null && Math.abs(worst_value / worst_usual - value / usual) > STANDS_OUT;

/** The sensor that a queue opens. Its head may be no slower than on any other day. */
export const sensorOf = (queue) => (standsOut(queue) ? queue.worst : queue.head);

function queueRow(queue, { names, unit, now }) {
  const { kind, state, head, in_state, km, since, value, usual, trend, probability } = queue;
  const hasFigures = value !== null && kind !== "zeros" && state !== "ended";
  const size = [counted(in_state, "sensor"), km ? distance(km, unit) : null].filter(Boolean);
  const preposition = { active: "since", expected: "from", clearing: "began", ended: "ended" }[
    state
  ];
  const line = [
    kind !== "congestion" && KINDS[kind],
    hasFigures && `${amount(value, unit)}, usually ${amount(usual)}`,
    size.join(", "),
    `${preposition}\u00a0${when(since, now)}`,
  ];
  const tag =
    { active: trend ?? "now", expected: `${percent(probability)} likely` }[state] ?? state;
  const content = [
    title(head, names),
    element("span", `tag ${state}`, tag),
    element("span", "line", line.filter(Boolean).join(" · ")),
  ];
  // A crash inside the daily queue would be lost in the mean.
  const { worst, worst_value, worst_usual } = queue;
  if (hasFigures && standsOut(queue)) {
    content.push(
      element(
        "span",
        "line",
        `worst at ${worst}: ${amount(worst_value, unit)}, usually ${amount(worst_usual)}`,
      ),
    );
  }
  return { key: queue.id, sensor: sensorOf(queue), content };
}

function groupOf({ state, everyday }) {
  if (state === "clearing" || state === "ended") return "over";
  if (everyday) return "everyday";
  return state === "expected" ? "expected" : "unusual";
}

/** What an empty list of queues means, which depends on how much is known. */
export function showCalm({ sensors, reporting }, isLive) {
  let words = "Nothing unusual.";
  if (!isLive || !reporting) words = "Not known: there are no current readings.";
  else if (reporting < 0.8 * sensors)
    words = `Nothing unusual at the ${amount(reporting)} of ${amount(sensors)} sensors that report.`;
  $("#unusual").dataset.empty = words;
}

export function showQueues({ queues, unlisted }, context) {
  const rows = (group) =>
    queues.filter((each) => groupOf(each) === group).map((each) => queueRow(each, context));
  fillWithLinks($("#unusual"), rows("unusual"));
  for (const group of ["expected", "everyday", "over"]) {
    const list = $(`#${group} ul`);
    fillWithLinks(list, rows(group));
    $(`#${group}`).hidden = !list.children.length;
  }
  $("#everyday summary").textContent =
    `${counted($("#everyday ul").children.length, "queue")} of the everyday kind`;
  $("#over summary").textContent = `${$("#over ul").children.length} clearing or ended`;
  $("#alerts .note").textContent = unlisted
    ? `${amount(unlisted)} more at /queues`
    : "worst against usual first";
}

export function showKnown({ closed, notes }, { names }) {
  const rows = closed
    .slice(0, MOST_CLOSED)
    .map((sensor) => ({ key: sensor, sensor, content: [title(sensor, names)] }));
  fillWithLinks($("#closed ul"), rows);
  $("#closed summary").textContent = `${counted(closed.length, "sensor")} on closed roads`;
  $("#closed").hidden = !closed.length;
  $("#notes ul").replaceChildren(...notes.map((note) => element("li", "", note)));
  $("#notes summary").textContent = `${counted(notes.length, "note")} on known inputs`;
  $("#notes").hidden = !notes.length;
}

export function showHealth({ health, faulty, reporting, sensors }, { names }) {
  const faults = Object.entries(health).filter(([name, count]) => count && name !== "ok");
  const counts = [
    `${amount(reporting)} of ${amount(sensors)} reporting`,
    ...faults.map(([name, count]) => `${amount(count)} ${name}`),
  ];
  $("#health .note").textContent = counts.join(" · ");
  const rows = faulty.map(({ sensor, health: fault }) => ({
    key: sensor,
    sensor,
    content: [title(sensor, names), element("span", "tag", fault)],
  }));
  fillWithLinks($("#health ul"), rows);
}

export function showAccuracy({ mae, cells, coverage, level, baselines }, { unit }) {
  const errors = cells
    ? {
        forecast: mae,
        "last reading": baselines.persistence.mae,
        "usual pattern": baselines.climatology.mae,
      }
    : {};
  const items = Object.entries(errors).map(([name, error]) => {
    const bar = element("span", "bar");
    bar.style.width = percent(error / Math.max(...Object.values(errors)));
    const value = element("b", "", `${error.toLocaleString("en-GB", THREE_DIGITS)} ${unit ?? ""}`);
    return element("li", "", element("span", "", name), element("span", "track", bar), value);
  });
  $("#accuracy ul").replaceChildren(...items);
  $("#accuracy .note").textContent = cells ? `${percent(coverage)} inside the ${level}% band` : "";
}

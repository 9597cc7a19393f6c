const MISSING = 0xffff; // in a packed trace
const dark = matchMedia("screen and (prefers-color-scheme: dark)");
const touch = matchMedia("(pointer: coarse)");
const darkColours = new Map(Object.entries(dataIn(document.querySelector("#dark-colours"))));

const figures = new Map(); // by canvas, as each is to be drawn in the light
let printing = false;
let showSensor = () => {}; // until a picker is found

function dataIn(script) {
  return JSON.parse(script.textContent);
}

/** A copy of part of a figure, with its colours swapped for those of the dark page. */
function darkened(value, isColour = false) {
  if (Array.isArray(value)) return value.map((each) => darkened(each, isColour));
  if (value === null || typeof value !== "object") {
    return isColour ? (darkColours.get(value) ?? value) : value;
  }
  const entries = Object.entries(value);
  return Object.fromEntries(
    entries.map(([key, each]) => [key, darkened(each, /color(way|scale)?$/.test(key))]),
  );
}

function redraw(canvas) {
  const light = figures.get(canvas);
  const { data, layout } = dark.matches && !printing ? darkened(light) : structuredClone(light);
  // Dragging would zoom, and so take the swipe that should scroll the page.
  if (touch.matches) layout.dragmode = false;
  // Printing does not wait for the resize that would follow.
  if (printing) Object.assign(layout, { width: canvas.clientWidth, height: canvas.clientHeight });
  draw(canvas, { data, layout }, (sensor, time) => showSensor(sensor, time));
}

function redrawAll(forPrint) {
  printing = forPrint;
  document.documentElement.classList.toggle("printing", printing);
  for (const canvas of figures.keys()) redraw(canvas);
}

/** One period of a sensor, as an array for each trace. */
function unpack({ packed, low, scale }, period, traces) {
  const bytes = Uint8Array.from(atob(packed[period] ?? ""), (letter) => letter.charCodeAt(0));
  const steps = new Uint16Array(bytes.buffer);
  const values = Array.from(steps, (step) => (step === MISSING ? null : low + step * scale));
  const length = values.length / traces;
  return Array.from({ length: traces }, (_, i) => values.slice(i * length, (i + 1) * length));
}

/** Fill a card's two menus, and return a function that opens a sensor at a time. */
function offerChoices(canvas, figure, { sensors, periods }) {
  const card = canvas.closest(".card");
  const [sensorMenu, periodMenu] = card.querySelectorAll("select");
  const notice = card.querySelector(".notice");
  for (const { id, label } of sensors) sensorMenu.add(new Option(label, id));

  function showPeriod(marked) {
    const sensor = sensors[sensorMenu.selectedIndex];
    const times = periods[periodMenu.value]?.times ?? [];
    const values = unpack(sensor, periodMenu.selectedIndex, figure.data.length);
    const data = figure.data.map((trace, i) => ({ ...trace, x: times, y: values[i] }));
    notice.textContent = times.length ? "" : "This sensor has no forecast.";
    const line = { type: "line", x0: marked, x1: marked, yref: "paper", y0: 0, y1: 1 };
    const shapes = marked ? [{ ...line, line: { color: "#cf3b3b", width: 1 } }] : [];
    figures.set(canvas, { data, layout: { ...figure.layout, shapes } });
    redraw(canvas);
  }

  function listPeriods(time) {
    const sensor = sensors[sensorMenu.selectedIndex];
    const label = (number, i) => periods[number].label + (i === sensor.worst ? " (worst)" : "");
    periodMenu.replaceChildren(...sensor.periods.map((n, i) => new Option(label(n, i), n)));
    const holdsTime = ({ times }) => times[0] <= time && time <= times.at(-1);
    const found = sensor.periods.findIndex((number) => holdsTime(periods[number]));
    periodMenu.selectedIndex = found < 0 ? sensor.worst : found;
    showPeriod(found >= 0 && time);
    if (time && found < 0) notice.textContent = "That time is not kept, so this is the worst.";
  }

  sensorMenu.onchange = () => listPeriods();
  periodMenu.onchange = () => showPeriod();
  listPeriods();
  return (id, time) => {
    sensorMenu.value = id;
    listPeriods(time);
    card.scrollIntoView({ block: "nearest" });
  };
}

for (const canvas of document.querySelectorAll(".canvas")) {
  const { figure, choices } = dataIn(canvas.nextElementSibling);
  if (choices.sensors) {
    showSensor = offerChoices(canvas, figure, choices);
  } else {
    figures.set(canvas, figure);
    redraw(canvas);
  }
}
for (const button of document.querySelectorAll("button[data-sensor]")) {
  button.onclick = () => showSensor(button.dataset.sensor, button.dataset.time);
}
dark.onchange = () => redrawAll(printing);
addEventListener("beforeprint", () => redrawAll(true));
addEventListener("afterprint", () => redrawAll(false));

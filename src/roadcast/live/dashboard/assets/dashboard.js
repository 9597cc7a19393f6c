// Asks the server what has changed, and hands each answer to the part of the page that shows it.

import { $, element, handsOff, linkTo, say } from "./dom.js";
import { showKnownAt, showLanes } from "./known.js";
import { sensorOf, showAccuracy, showCalm, showHealth, showKnown, showQueues } from "./lists.js";
import { SensorMap } from "./map.js";
import { setUpSearch } from "./search.js";
import { amount, day, distance, duration, percent, signed, timeOfDay, when } from "./words.js";

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 30000;
const SCORED_STEPS = 12;
const BASES = {
  live: "from a live reading",
  stale: "from a reading a few steps old",
  usual: "no recent reading: from its usual pattern and its neighbours",
  new: "new to the model: from its own readings",
};

// The latest answer of each kind, and what the operator has chosen.
const shown = {
  version: null,
  status: null,
  network: null,
  names: new Map(),
  overview: null,
  step: null,
  corridor: null,
  sensor: new URLSearchParams(location.search).get("sensor"),
  unknownSensor: null,
  failure: null,
};

const view = () => $("#view :checked").value;
const stepAhead = () => $("#step").valueAsNumber;

async function get(path) {
  // `origin` leaves out any password that was typed into the address, which fetch would refuse.
  const url = new URL(path, location.origin + location.pathname);
  const answer = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
  if (!answer.ok)
    throw Object.assign(new Error(`${path}: ${answer.status}`), { status: answer.status });
  return answer.json();
}

/** `update`, run one at a time. However often it is called meanwhile, it then runs once more. */
function oneAtATime(update) {
  let running = Promise.resolve();
  let waiting = null;
  return () => {
    waiting ??= running.then(() => {
      waiting = null;
      return update();
    });
    running = waiting.catch(showFailure);
    return running;
  };
}

function showFeed(label, warning) {
  document.body.classList.toggle("stale", Boolean(warning));
  $("#feed").textContent = label;
  say($("#warning"), warning);
  if (shown.overview) showCalm(shown.overview, !warning);
  if (shown.step) showStepLabel();
}

function showFailure(error) {
  shown.version = null;
  shown.failure = error;
  const outOfDate = "What is shown is out of date.";
  if (error.status === 401)
    showFeed("Signed out", `The token has changed: reload to sign in. ${outOfDate}`);
  else if (error.status)
    showFeed("Error", `The server reports an error (${error.status}). ${outOfDate}`);
  else showFeed("Offline", `The server does not answer. ${outOfDate}`);
}

function showStatus() {
  const { status, data_time, last_reading, data_age_seconds, model, clock, quantity, unit } =
    shown.status;
  $("#clock").textContent = `${timeOfDay(data_time)} · ${day(data_time, { year: "numeric" })}`;
  $("#about").textContent = `${model}, ${unit ?? "readings"} every ${duration(clock.step)}`;
  $("#quantity").textContent = quantity?.replace("-", " ") ?? "reading";
  const { model_problem, watch_problem, webhook_problem } = shown.status;
  const problems = [
    model_problem && `The old model is still serving. ${model_problem}`,
    watch_problem,
    webhook_problem,
    shown.unknownSensor && `No sensor has the id “${shown.unknownSensor}”.`,
  ];
  say($("#problems"), problems.filter(Boolean).join(" "));
  const age = duration(data_age_seconds);
  if (status === "ok") showFeed(`Live · ${age} ago`, "");
  else if (status === "waiting")
    showFeed("Waiting", "No readings have been posted yet. These forecasts rest on older data.");
  else
    showFeed(
      "Stale",
      `No readings for ${age}, since ${when(last_reading ?? data_time, data_time)}. These forecasts are out of date.`,
    );
}

function showStepLabel() {
  const { times } = shown.overview;
  const present = document.body.classList.contains("stale") ? "as of" : "now,";
  const time = times[Math.min(stepAhead(), times.length - 1)];
  const label = `${stepAhead() ? "forecast for" : present} ${when(time, times[0])}`;
  say($("#ahead"), label);
  $("#step").ariaValueText = label;
}

function describe(position) {
  const [id, { unit }] = [shown.network.ids[position], shown.status];
  const { reading, usual, departure, watched, open } = shown.step;
  const lines = [`${id} ${shown.names.get(id)}`.trim()];
  if (!open[position]) lines.push("Closed");
  else if (reading[position] === null)
    lines.push(`No trusted reading; usually ${amount(usual[position], unit)}`);
  else
    lines.push(
      `${amount(reading[position], unit)}, usually ${amount(usual[position])} (${signed(departure[position])})`,
    );
  if (open[position] % 1) lines.push(`${percent(open[position])} open`);
  if (stepAhead() && open[position] && !watched[position])
    lines.push("Forecast with no recent reading");
  return lines.join("\n");
}

const map = new SensorMap($("#map"), $("#tooltip"), {
  onChoose: (position) => choose(shown.network.ids[position]),
  describe,
});

function paintMap() {
  const scale = shown.network.scales[view()];
  const isForecast = stepAhead() > 0;
  const faded = shown.step.watched.map((watched) => isForecast && !watched);
  const closed = shown.step.open.map((share) => !share);
  map.paint(shown.step[view()], scale, { faded, closed });
  const label = (value) =>
    view() === "departure" ? signed(value) : amount(value, shown.status.unit);
  $("#lowest").textContent = label(scale.low);
  $("#highest").textContent = label(scale.high);
  $("#ramp").style.background = `linear-gradient(to right, ${scale.colours})`;
  $("#hollow").hidden = isForecast;
  $("#faded").hidden = !isForecast;
  $("#shut").hidden = !closed.includes(true);
  showKnownAt(stepAhead(), shown.overview);
  showStepLabel();
}

const updateMap = oneAtATime(async () => {
  const step = await get(`dashboard/step?step=${stepAhead()}`);
  if (step.reading.length !== shown.network.ids.length) return; // the next refresh brings the new sensors
  shown.step = step;
  paintMap();
  showTrip();
});

function showTrip() {
  const trip = shown.corridor?.trip;
  let words = "";
  if (trip) {
    const leaving = trip.trips[stepAhead()];
    const taking = leaving?.closed_at
      ? `closed at ${leaving.closed_at}`
      : leaving &&
        `${amount(leaving.minutes, "min")}, leaving at ${when(leaving.departure, shown.status.data_time)}`;
    words = `${distance(trip.km, shown.status.unit)}: ${trip.withheld ?? taking ?? "the trip outlasts the forecast"}`;
  }
  $("#trip").textContent = words;
}

async function showCorridor() {
  const { corridor } = shown;
  $("#road").hidden = !corridor;
  if (!corridor) return;
  const { colours, low, high } = shown.network.scales[view()];
  const value =
    view() === "departure" ? "%{z:+.0f}% against usual" : `%{z:.3~r} ${shown.status.unit ?? ""}`;
  const cells = {
    ...corridor.figure.data[0],
    z: corridor[view()],
    zmin: low,
    zmax: high,
    colorscale: colours.map((colour, at) => [at / (colours.length - 1), colour]),
    meta: corridor.sensors,
    hovertemplate: `<b>%{y}</b><br>%{x}<br>${value}<extra></extra>`,
  };
  showTrip();
  await draw(
    $("#corridor"),
    { data: [cells], layout: { ...corridor.figure.layout, uirevision: shown.sensor } },
    choose,
  );
}

const updateSensor = oneAtATime(async () => {
  const { sensor } = shown;
  const { figure, basis, health, closed, corridor } = await get(
    `dashboard/sensor?id=${encodeURIComponent(sensor)}`,
  );
  await handsOff();
  if (shown.sensor !== sensor) return; // another was chosen meanwhile
  $("#sensor").replaceChildren(
    element("span", "", sensor),
    element("small", "", shown.names.get(sensor)),
  );
  const fault = health === "ok" ? "" : ` (detector ${health})`;
  say($("#basis"), closed ? "the road is closed" : BASES[basis] + fault);
  shown.corridor = corridor;
  await showCorridor();
  // With an unchanged `uirevision`, Plotly keeps the operator's zoom.
  await draw($("#chart"), { data: figure.data, layout: { ...figure.layout, uirevision: sensor } });
});

function markChosen() {
  map.select(shown.network.ids.indexOf(shown.sensor));
  for (const link of document.querySelectorAll("a[data-sensor]")) {
    link.ariaCurrent = String(link.dataset.sensor === shown.sensor);
  }
}

function choose(sensor) {
  Object.assign(shown, { sensor, unknownSensor: null });
  history.replaceState(null, "", linkTo(sensor));
  markChosen();
  updateSensor();
}

async function refresh() {
  const status = await get("dashboard/status");
  const version = `${status.model_digest} ${status.data_time} ${status.revision}`;
  shown.status = status;
  if (version === shown.version) return showStatus();
  const overview = await get("dashboard/overview");
  if (
    shown.network?.digest !== status.model_digest ||
    shown.network.ids.length !== overview.sensors
  ) {
    const network = await get("dashboard/network");
    shown.network = { ...network, digest: status.model_digest };
    shown.names = new Map(network.ids.map((id, at) => [id, network.names[at]]));
    map.setNetwork(network);
    $("#unlocated").hidden = !network.unlocated;
  }
  await handsOff();
  Object.assign(shown, { overview, version });
  const context = { names: shown.names, unit: status.unit, now: overview.times[0] };
  $("#step").max = overview.times.length - 1;
  showQueues(overview, context);
  showHealth(overview, context);
  showKnown(overview, context);
  showLanes(overview);
  showStatus();
  await updateMap();
  if (!shown.names.has(shown.sensor)) {
    shown.unknownSensor = shown.sensor;
    shown.sensor = overview.queues.map(sensorOf)[0] ?? shown.network.ids[map.worst];
  }
  markChosen();
  await updateSensor();
  showAccuracy(await get(`accuracy?horizon=${SCORED_STEPS}`), context);
}

async function poll() {
  await refresh().catch(showFailure);
  // A refused token stays refused, and each try could make the browser ask for it again.
  if (shown.failure?.status !== 401) setTimeout(poll, POLL_MILLISECONDS);
}

$("#step").oninput = () => shown.overview && updateMap();
$("#time").onclick = ({ target }) => {
  if (!target.dataset.by) return;
  $("#step").stepUp(Number(target.dataset.by));
  $("#step").oninput();
};
$("#view").onchange = () => {
  if (!shown.step) return;
  paintMap();
  showCorridor();
};
$("#zoom").onclick = ({ target }) => target.dataset.by && map.zoomBy(Number(target.dataset.by));
document.addEventListener("click", (event) => {
  const sensor = event.target.closest("a")?.dataset.sensor;
  if (sensor === undefined || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  choose(sensor);
});
setUpSearch(() => shown.names);
poll();

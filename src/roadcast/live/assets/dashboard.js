"use strict";

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 15000;
const BASES = {
  live: "from a live reading",
  stale: "from a reading a few steps old",
  usual: "no recent reading: from its usual pattern and its neighbours",
  new: "new to the model: from its own readings",
};

const $ = (selector) => document.querySelector(selector);
const shown = { version: null, overview: null, sensor: null };

async function get(path) {
  // `origin` leaves out any password that was typed into the address, which fetch would refuse.
  const url = new URL(path, location.origin + location.pathname);
  const answer = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
  if (!answer.ok) throw new Error(`${path}: ${answer.status}`);
  return answer.json();
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const timeOfDay = (time) => time.slice(11, 16);
const percent = (share) => `${Math.round(100 * share)}%`;

function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

function fill(card, note, items) {
  $(`${card} .note`).textContent = note;
  $(`${card} ul`).replaceChildren(...items);
}

function sensorItem(sensor, ...details) {
  const button = element("button", "", sensor);
  button.onclick = () => showSensor(sensor);
  return element("li", "", button, ...details);
}

function showFeed(label, warning) {
  document.body.classList.toggle("stale", Boolean(warning));
  $("#feed").textContent = label;
  Object.assign($("#warning"), { textContent: warning, hidden: !warning });
}

function showStatus({ status, data_time, data_age_seconds, model, model_problem, clock, unit }) {
  const day = new Date(data_time.slice(0, 10)).toLocaleDateString("en-GB", {
    weekday: "short", day: "numeric", month: "short", year: "numeric", timeZone: "UTC",
  });
  $("#clock").textContent = `${timeOfDay(data_time)} · ${day}`;
  $("#about").textContent = `${model}, ${unit ?? "readings"} every ${duration(clock.step)}`;
  Object.assign($("#model-problem"), {
    textContent: `The old model is still serving. ${model_problem}`,
    hidden: !model_problem,
  });
  const age = duration(data_age_seconds);
  if (status === "ok") showFeed(`Live · ${age} ago`, "");
  else if (status === "stale") showFeed("Stale", `No new readings for ${age}. These forecasts are out of date.`);
  else showFeed("Waiting", "No readings have been posted yet. These forecasts rest on older data.");
}

function showMap() {
  const { figure, departures, times } = shown.overview;
  $("#step").max = times.length - 1;
  const step = $("#step").valueAsNumber;
  $("#ahead").textContent = `${step ? "forecast for" : "now,"} ${timeOfDay(times[step])}`;
  const data = structuredClone(figure.data);
  const { marker, customdata } = data.at(-1);
  marker.color = departures[step];
  marker.size = customdata.map((id) => marker.size + (id === shown.sensor ? 6 : 0));
  marker.line.width = customdata.map((id) => (id === shown.sensor ? 3 : marker.line.width));
  marker.line.color = customdata.map((id) => (id === shown.sensor ? "#12202f" : marker.line.color));
  draw($("#map"), { data, layout: { ...figure.layout, uirevision: "kept" } }, showSensor);
}

async function showSensor(sensor) {
  shown.sensor = sensor;
  showMap();
  const { figure, basis, health } = await get(`dashboard/sensor?id=${encodeURIComponent(sensor)}`);
  if (shown.sensor !== sensor) return; // another was clicked meanwhile
  $("#sensor").textContent = sensor;
  $("#basis").textContent = BASES[basis] + (health === "ok" ? "" : ` (detector ${health})`);
  draw($("#chart"), figure);
}

function showAlerts({ alerts, alert_count }) {
  const items = alerts.map(({ sensor, kind, state, expected_start, probability }) => {
    const what = kind === "zeros" ? "zeros: closed or faulty" : "congestion";
    const when = `${state === "active" ? "since" : "from"} ${timeOfDay(expected_start)}`;
    const tag = state === "active" ? "now" : `${percent(probability)} likely`;
    return sensorItem(sensor, element("span", "", `${what} ${when}`), element("span", `tag ${state}`, tag));
  });
  const listed = alert_count > alerts.length ? `, the newest ${alerts.length} listed` : "";
  fill("#alerts", `${alert_count} open${listed}`, items);
}

function showHealth({ health, faulty }) {
  const counts = Object.entries(health).filter(([, count]) => count);
  const items = faulty.map((each) => sensorItem(each.sensor, element("span", "tag", each.health)));
  fill("#health", counts.map(([name, count]) => `${count} ${name}`).join(" · "), items);
}

function showAccuracy({ mae, cells, coverage, level, baselines }, unit) {
  if (!cells) return fill("#accuracy", "", []);
  const errors = {
    forecast: mae,
    "last reading": baselines.persistence.mae,
    "usual pattern": baselines.climatology.mae,
  };
  const items = Object.entries(errors).map(([name, error]) => {
    const bar = element("span", "bar");
    bar.style.width = percent(error / Math.max(...Object.values(errors)));
    const value = element("b", "", `${error.toFixed(2)} ${unit ?? ""}`);
    return element("li", "", element("span", "", name), element("span", "track", bar), value);
  });
  fill("#accuracy", `${percent(coverage)} inside the ${level}% band`, items);
}

async function refresh() {
  const status = await get("healthz");
  showStatus(status);
  const version = `${status.data_time} ${status.revision}`;
  if (version === shown.version) return;
  const overview = (shown.overview = await get("dashboard/overview"));
  showAlerts(overview);
  showHealth(overview);
  const known = overview.figure.data.at(-1).customdata.includes(shown.sensor);
  await showSensor(known ? shown.sensor : overview.lowest);
  showAccuracy(await get("accuracy"), status.unit);
  shown.version = version;
}

async function poll() {
  await refresh().catch(() => {
    shown.version = null;
    showFeed("Offline", "The server does not answer. These forecasts are out of date.");
  });
  setTimeout(poll, POLL_MILLISECONDS);
}

$("#step").oninput = () => shown.overview && showMap();
poll();

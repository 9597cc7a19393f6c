// Numbers and times as an operator reads them. Times arrive on the road's own wall clock.

export const timeOfDay = (time) => time.slice(11, 16);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun) =>
  `${count.toLocaleString("en-GB")} ${noun}${count === 1 ? "" : "s"}`;
export const signed = (number) => `${number < 0 ? "−" : "+"}${Math.abs(Math.round(number))}%`;

export function day(time, options = {}) {
  const format = { weekday: "short", day: "numeric", month: "short", timeZone: "UTC", ...options };
  return new Date(time.slice(0, 10)).toLocaleDateString("en-GB", format);
}

/** The time of day, with the day too unless it is that of `now`. */
export const when = (time, now) =>
  time.slice(0, 10) === now.slice(0, 10) ? timeOfDay(time) : `${day(time)} ${timeOfDay(time)}`;

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 3600) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800
    ? `${Math.round(seconds / 3600)} h`
    : `${Math.round(seconds / 86400)} days`;
}

export function amount(value, unit) {
  const digits =
    Math.abs(value) < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 };
  return `${value.toLocaleString("en-GB", digits)}${unit ? `\u00a0${unit}` : ""}`;
}

export const distance = (km, unit) =>
  unit === "mph" ? amount(km / 1.609344, "mi") : amount(km, "km");

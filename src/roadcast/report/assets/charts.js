"use strict";

/** Draw or redraw a figure, and keep it fitted to its element. */
async function draw(element, { data, layout }, onSensor) {
  const first = !element.data;
  await Plotly.react(element, data, layout, { displayModeBar: false });
  if (!first) return;
  new ResizeObserver(() => element.offsetParent && Plotly.Plots.resize(element)).observe(element);
  element.on("plotly_click", ({ points: [point] }) => {
    if (point.customdata !== undefined) onSensor?.(String(point.customdata));
  });
}

/** The sensor and the start of the period in a heat map's cell. */
function cellOf({ data, pointIndex: [row, column] }) {
  return [data.meta[row], data.x[column]];
}

/** Draw or redraw a figure, and keep it fitted to its element. */
// biome-ignore lint/correctness/noUnusedVariables: each page's own script calls it
async function draw(element, { data, layout }, onSensor) {
  const first = !element.data;
  await Plotly.react(element, data, layout, { displayModeBar: false });
  if (!first) return;
  new ResizeObserver(() => element.offsetParent && Plotly.Plots.resize(element)).observe(element);
  element.on("plotly_click", ({ points: [point] }) => {
    if (point.data.type === "heatmap" && point.data.meta) onSensor?.(...cellOf(point));
    else if (point.customdata !== undefined) onSensor?.(String(point.customdata));
  });
}

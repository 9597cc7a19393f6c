"""The charts and tables of an evaluation's report, in reading order."""

import base64
from collections.abc import Iterator

import numpy as np
import pandas as pd

from roadcast.evaluation.scores import Evaluation
from roadcast.health.inspection import inspect
from roadcast.network import describe_span
from roadcast.report import figures, style
from roadcast.report.details import TRACED_VALUES, Details
from roadcast.report.document import Block, Chart, Plot, Series, Table

LISTED = 10
TALL = 500  # pixels
HEAT_MAP_ROWS = 330
MISSING = 0xFFFF  # in a packed trace
COLOURS = {"model": style.BLUE, "persistence": style.GREY, "climatology": style.AMBER}
PARTS = {"stable": "steady", "peak": "peak", "rapid": "changing fast", "holiday": "holidays"}


class Sections:
    def __init__(self, evaluation: Evaluation, details: Details) -> None:
        self.evaluation, self.details, self.sensors = (
            evaluation,
            details,
            evaluation.network.sensors,
        )
        self.horizon, self.step = evaluation.horizon, evaluation.network.clock.step
        self.mae = f"MAE ({evaluation.measure.unit or 'unit of the data'})"
        self.names = evaluation.names | {
            "last_week": "last week",
            "persistence": "last reading",
            "climatology": "usual pattern",
        }

    def __iter__(self) -> Iterator[Block]:
        yield from (self.error_by_step(), self.error_by_regime(), self.sensor_picker())
        if figures.has_coordinates(self.sensors):
            yield self.error_map()
        yield from (self.heat_map(),)
        if self.evaluation.intervals.get("model"):
            yield from (self.calibration(), self.interval_width())
        yield from (self.worst_sensors(), self.data_health())

    def error_by_step(self) -> Chart:
        steps = range(1, self.horizon + 1)
        series = [
            self._series(key, self._minutes_ahead, [errors.at_step(step).mae for step in steps])
            for key, errors in self.evaluation.errors.items()
        ]
        note = "Mean absolute error on the same readings. Lower is better."
        return Chart("Error by step", series, "time ahead (min)", self.mae, note, half=True)

    def error_by_regime(self) -> Chart:
        parts = {label: self.evaluation.errors_in(part) for part, label in PARTS.items()}
        parts = {label: errors for label, errors in parts.items() if errors["model"].cells}
        series = [
            self._series(key, list(parts), [errors[key].mae for errors in parts.values()])
            for key in self.names
        ]
        note = "The calmest, busiest and most changeable quarters of the readings."
        return Chart("Error by traffic", series, "traffic", self.mae, note, "bar", half=True)

    def sensor_picker(self) -> Plot:
        details, horizon = self.details, self.horizon
        chosen = details.some_sensors(TRACED_VALUES // details.traces[0].size)
        traces = details.traces[details.sensors.get_indexer(chosen)].clip(min=0)
        scales = np.fmax.reduce(traces, axis=(1, 2), initial=1e-6) / (MISSING - 1)
        packed = np.nan_to_num(traces / scales[:, None, None], nan=MISSING).round().astype("<u2")
        # It opens on a sensor where much happens, as a flat line would show nothing.
        usual = traces[:, figures.TRACED.index("usual")]
        choices = {
            "names": chosen.tolist(),
            "packed": [base64.b64encode(each.tobytes()).decode() for each in packed],
            "scales": scales.tolist(),
            "first": chosen[usual.std(axis=1).argmax()],
        }
        times = details.clock.times(np.array(details.traced) + horizon)
        blank = pd.DataFrame(np.nan, times, figures.TRACED)
        note = f"Each point was forecast {describe_span(horizon * self.step)} earlier. "
        note += f"Drag to zoom.{self._sampling(chosen)}"
        figure = figures.forecast_figure(blank, self.evaluation.measure, details.level)
        return Plot("Forecast and actual", figure, note, choices=choices)

    def error_map(self) -> Plot:
        errors = self.details.by_sensor["model"]
        figure = figures.network_figure(
            self.sensors,
            self.evaluation.network.graph,
            errors,
            TALL,
            colorscale=style.MORE_IS_WORSE,
            colorbar=style.colour_bar(self.mae),
            cmin=errors.min(),
            cmax=errors.quantile(0.98),
        )
        return Plot("Where it errs", figure, "Click a sensor to see its forecasts.", height=TALL)

    def heat_map(self) -> Plot:
        chosen = self.details.some_sensors(HEAT_MAP_ROWS)
        note = f"Each cell pools {describe_span(self.details.period * self.step)} of issue times, "
        note += f"and is blank where nothing could be scored.{self._sampling(chosen)}"
        figure = figures.heat_map(self.details.by_period[chosen], self.mae)
        return Plot("When it errs", figure, note, height=TALL)

    def calibration(self) -> Chart:
        levels = list(self.details.coverage)
        covered = [100 * coverage.value for coverage in self.details.coverage.values()]
        series = [
            self._series("model", levels, covered),
            Series("as promised", levels, levels, dashed=True, colour=style.GREY),
        ]
        note = "Under the dotted line, intervals are too narrow; over it, too wide."
        labels = "interval's level (%)", "readings inside it (%)"
        return Chart("Calibration", series, *labels, note, half=True)

    def interval_width(self) -> Chart:
        evaluation = self.evaluation
        series = [
            self._series(
                "model", self._minutes_ahead, evaluation.intervals["model"]["width"].by_step
            )
        ]
        covered = [
            f"{coverage.value:.0%} for {state} sensors"
            for state, coverage in evaluation.coverage_where.items()
            if coverage.cells
        ]
        note = f"It covered {', '.join(covered)}.".replace("usual", "dark")
        title = f"Width of the {evaluation.level:g}% interval"
        return Chart(title, series, "time ahead (min)", evaluation.measure.label, note, half=True)

    def worst_sensors(self) -> Table:
        worst = self.details.by_sensor.dropna().nlargest(LISTED, "model")
        frame = worst.rename(columns=self.names).rename_axis("sensor")
        return Table("Worst sensors", frame, f"{self.mae}, beside the baselines'.", half=True)

    def data_health(self) -> Table:
        network, issues = self.evaluation.network, self.evaluation.issues
        inspection = inspect(network.between(network.start, issues[-1] + 1 + self.horizon))
        health, suspects = inspection.health, inspection.suspects
        note = f"{1 - health['coverage'].mean():.1%} of all readings are missing, and "
        note += f"{len(suspects):,} of {len(health):,} sensors look faulty."
        worst = pd.concat([suspects, health.drop(suspects.index).sort_values("coverage")])[:LISTED]
        faults = worst.drop(columns=["readings", "coverage", "status"])
        frame = {
            "present": worst["coverage"].map("{:.1%}".format),
            "faulty": (faults.sum(axis=1) / len(inspection.network)).map("{:.1%}".format),
            "main fault": faults.idxmax(axis=1).where(faults.any(axis=1), worst["status"]),
            "at the end": worst["status"],
        }
        return Table("Data health", pd.DataFrame(frame), note, half=True)

    @property
    def _minutes_ahead(self) -> list[float]:
        return [step * self.step / 60 for step in range(1, self.horizon + 1)]

    def _series(self, key: str, x: list[float] | list[int] | list[str], y: list[float]) -> Series:
        return Series(self.names[key], x, y, colour=COLOURS.get(key))

    def _sampling(self, chosen: pd.Index) -> str:
        scored = self.details.by_sensor["model"].count()
        sample = f" Shown are {len(chosen):,} of {scored:,} sensors, the worst among them."
        return sample if len(chosen) < scored else ""

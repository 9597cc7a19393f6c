"""The charts and tables of an evaluation's report, in reading order."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from roadcast.evaluation.forecasts import ModelForecasts
from roadcast.evaluation.leads import MOST_SINGLE_STEPS, lead_groups
from roadcast.evaluation.scores import Evaluation
from roadcast.health.inspection import inspect
from roadcast.network import describe_span
from roadcast.network.clock import DAY, HOUR
from roadcast.network.roads import names_of
from roadcast.report import figures, style
from roadcast.report.circumstances import circumstances
from roadcast.report.details import Details
from roadcast.report.document import Block, Chart, Plot, Series, Table, Text
from roadcast.report.effects import effects_block, useless_inputs
from roadcast.report.episodes import FEWEST_LIKE_DAYS, Episode

LISTED = 10
TALL = 500  # pixels
HEAT_MAP_ROWS = 330
BASELINE_NAMES = {
    "persistence": "last reading",
    "climatology": "usual pattern",
    "last_week": "last week",
}
COLOURS = {
    "model": style.BLUE,
    "persistence": style.GREY,
    "climatology": style.AMBER,
    "last_week": style.GREEN,
}
RIVAL_COLOURS = [colour for colour in style.PALETTE if colour not in COLOURS.values()]
PARTS = {"stable": "steady", "peak": "peak", "rapid": "changing fast", "holiday": "holidays"}
STATES = {
    "live": "reporting",
    "stale": "briefly silent",
    "usual": "long silent",
    "new": "new to the model",
    "congested": "congested",
}


class Sections:
    """Iterating gives the blocks. One that cannot be drawn becomes a text that says why."""

    def __init__(self, evaluation: Evaluation, details: Details) -> None:
        self.evaluation, self.details, self.network = evaluation, details, evaluation.network
        self.step, self.member = evaluation.backtest.step, evaluation.backtest.members
        self.mae = f"MAE ({evaluation.measure.unit or 'unit of the data'})"
        self.names = evaluation.names | BASELINE_NAMES
        self.colours = dict(zip(evaluation.backtest.rivals, RIVAL_COLOURS, strict=False)) | COLOURS
        subject = evaluation.backtest.of_cells.subject
        self.forecaster = subject.forecaster if isinstance(subject, ModelForecasts) else None

    def __iter__(self) -> Iterator[Block]:
        yield from (self.error_by_step(), self.error_by_regime(), self.sensor_picker())
        if not self.evaluation.backtest.is_totals:
            yield self.episodes()
        if self.forecaster is not None and self.forecaster.inputs:
            yield effects_block(self.forecaster)
        yield from (self.error_map(), self.heat_map())
        if "model" in self.evaluation.intervals:
            yield from (self.calibration(), self.interval_width())
        elif self.evaluation.backtest.is_totals:
            yield Text("Intervals", "None is scored, as a table's bounds do not add up to one.")
        else:
            yield Text("Intervals", "None is scored, as the table has no lower and upper columns.")
        yield from (self.worst_sensors(), self.data_health())

    def error_by_step(self) -> Chart:
        errors = self.evaluation.errors
        scores = {key: lambda steps, e=each: e.at_steps(steps).mae for key, each in errors.items()}
        note = "The average miss on the same readings. Lower is better."
        return self._by_lead("Error by time ahead", scores, self.mae, note)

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
        evaluation, traces = self.evaluation, self.details.traces
        worst_first = self.details.by_sensor["model"].sort_values(ascending=False, kind="stable")
        choices = traces.to_choices(self.details.sensors.get_indexer(worst_first.index))
        names = dict(zip(self.network.ids, names_of(self.network.sensors), strict=True))
        for choice, (sensor, mae) in zip(choices["sensors"], worst_first.items(), strict=True):
            score = "nothing scored" if np.isnan(mae) else f"MAE {mae:,.4g}"
            named = f"{sensor} {names[str(sensor)]}".rstrip()
            choice |= {"id": sensor, "label": f"{named} ({score})"}
        ahead = describe_span(evaluation.horizon * self.step)
        note = f"{self.member.title()}s are listed worst first. "
        note += f"Each point was forecast up to {ahead} earlier."
        if traces.kept < traces.periods:
            note += f" Of the {traces.periods} periods, each sensor's worst {traces.kept} are here."
        blank = pd.DataFrame(columns=figures.TRACED, dtype=float)
        figure = figures.forecast_figure(blank, evaluation.measure, evaluation.level)
        return Plot("Forecast and actual", figure, note, choices=choices)

    def episodes(self) -> Table | Text:
        episodes, title = self.details.episodes, "Most abnormal episodes"
        if not episodes:
            reason = "No lasting departure from the usual was found. A day is judged only beside "
            return Text(title, f"{reason}{FEWEST_LIKE_DAYS} or more days of its kind.")
        useless = [] if self.forecaster is None else useless_inputs(self.forecaster)
        frame = pd.DataFrame(self._episode_row(episode, useless) for episode in episodes)
        frame = frame.loc[:, (frame != "").any()]
        note = (
            "Ranked by how far, how widely and how long traffic was off its usual, the median of "
            "like days. Detector faults are left out. Choose one to see its chart."
        )
        peaks = self.network.clock.times(np.array([episode.worst[1] for episode in episodes]))
        return Table(
            title, frame, note, opens_sensors=True, times=style.plotted(peaks), is_prose=True
        )

    def error_map(self) -> Plot | Text:
        sensors, title = self.network.sensors, "Where it errs"
        unplaced = len(sensors) - figures.count_located(sensors)
        if not figures.has_coordinates(sensors):
            reason = f"There is no map, as {unplaced:,} of {len(sensors):,} sensors have no "
            return Text(title, f"{reason}coordinates. A table given with --sensors supplies them.")
        note = "Choose a sensor to see its forecasts. Dots that would overlap are moved apart."
        if unplaced:
            note += f" Not shown, for lack of coordinates: {unplaced:,} of {len(sensors):,}."
        errors = self.details.by_sensor["model"]
        figure = figures.error_map(sensors, self.network.graph, errors, TALL, self.mae)
        return Plot(title, figure, note, height=TALL)

    def heat_map(self) -> Plot:
        chosen = self.details.some_sensors(HEAT_MAP_ROWS)
        span = self.details.period * self.network.clock.step
        note = f"Each cell pools the forecasts for {describe_span(span)}, and is blank where "
        note += "nothing could be scored. Choose one to see its forecasts."
        if len(chosen) < (scored := self.details.by_sensor["model"].count()):
            note += f" Shown are {len(chosen):,} of {scored:,} sensors, the worst among them."
        figure = figures.heat_map(self.details.by_period[chosen], span, self.mae)
        return Plot("When it errs", figure, note, height=min(TALL, 140 + 24 * len(chosen)))

    def calibration(self) -> Chart:
        levels = list(self.details.coverage)
        covered = [100 * coverage.value for coverage in self.details.coverage.values()]
        series = [
            self._series("model", levels, covered),
            Series("as promised", [0, 100], [0, 100], dashed=True, colour=style.GREY),
        ]
        note = "Under the dotted line, intervals are too narrow; over it, too wide."
        labels = "interval's level (%)", "readings inside it (%)"
        return Chart("Calibration", series, *labels, note, half=True)

    def interval_width(self) -> Chart:
        evaluation = self.evaluation
        widths = {
            key: lambda steps, width=means["width"]: width.at_steps(steps).value
            for key, means in evaluation.intervals.items()
        }
        covered = [
            f"{coverage.value:.0%} at sensors that were {STATES[state]}"
            for state, coverage in evaluation.coverage_where.items()
            if coverage.cells
        ]
        note = f"It covered {', '.join(covered)}." if covered else "Narrower is better."
        title = f"Width of the {evaluation.level:g}% interval"
        return self._by_lead(title, widths, evaluation.measure.label, note)

    def worst_sensors(self) -> Table:
        worst = self.details.by_sensor.dropna().nlargest(LISTED, "model")
        digits = 0 if worst["model"].max() >= 100 else 2 if worst["model"].max() >= 1 else 4
        frame = worst.map(f"{{:,.{digits}f}}".format).rename(columns=self.names)
        note = f"{self.mae}, beside the others'. Choose a {self.member} to see its forecasts."
        title, is_narrow = f"Worst {self.member}s", not self.evaluation.backtest.rivals
        return Table(title, frame.rename_axis(self.member), note, is_narrow, opens_sensors=True)

    def data_health(self) -> Table:
        cells = self.evaluation.backtest.of_cells
        network, stop = cells.truth.network, cells.stop
        inspection = inspect(network.between(network.start, stop))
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
        opens = self.member == "sensor"
        return Table("Data health", pd.DataFrame(frame), note, half=True, opens_sensors=opens)

    def _episode_row(self, episode: Episode, useless: list[str]) -> dict[str, str]:
        network, span = self.network, episode.span
        worst = network.sensors.iloc[[episode.worst[0]]]
        count, length = len(np.unique(episode.sensors)), _roughly(len(span) * self.step)
        place = [*names_of(worst), f"{count:,} sensors" if count > 1 else "1 sensor"]
        value, usual = float(episode.values.mean()), float(episode.usual.mean())
        change = f"{value / usual - 1:+.0%}: " if usual else ""
        amounts = f"{_round(value)} {network.measure.unit or ''}".rstrip()
        return {
            "worst sensor": worst.index[0],
            "place": ", ".join(filter(None, place)),
            "time": f"{network.clock.time(span.start):%a %d %b %Y %H:%M}, for {length}",
            "size": f"{change}{amounts}, usually {_round(usual)}",
            "at the time": "; ".join(circumstances(episode, network, useless)),
        }

    def _by_lead(
        self, title: str, scores: dict[str, Callable[..., float]], y_label: str, note: str
    ) -> Chart:
        """A line for each forecaster's score over runs of steps: single ones, or hours and days."""
        horizon = self.evaluation.horizon
        groups = lead_groups(horizon, self.step)
        x: list[str] | list[float] = [describe_span(run[-1] * self.step) for run in groups.values()]
        x_label = "time ahead, pooled since the point before"
        if horizon <= MOST_SINGLE_STEPS:
            span = horizon * self.step
            unit, size = ("days", DAY) if span > 2 * DAY else ("hours", HOUR)
            unit, size = (unit, size) if span > 2 * HOUR else ("minutes", 60)
            x = [steps[0] * self.step / size for steps in groups.values()]
            x_label = f"time ahead ({unit})"
        series = [
            self._series(key, x, [score(steps) for steps in groups.values()])
            for key, score in scores.items()
        ]
        return Chart(title, series, x_label, y_label, note, half=True)

    def _series(self, key: str, x: list[float] | list[str], y: list[float]) -> Series:
        return Series(self.names[key], x, y, colour=self.colours.get(key))


def _roughly(seconds: int) -> str:
    if seconds < 2 * HOUR:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / DAY:.0f} days" if seconds > 2 * DAY else f"{round(seconds / HOUR, 1):g} h"


def _round(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"

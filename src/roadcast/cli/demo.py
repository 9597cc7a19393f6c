"""The whole product on a simulated network."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from roadcast.cli.serving import Port, check_serve_extra, serve_demo
from roadcast.progress import logger

if TYPE_CHECKING:
    import pandas as pd

HELD_BACK_DAYS = 5
LIVE_FROM_HOUR = 6  # just before the morning rush


def demo(
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The folder to write into.")
    ] = Path("roadcast-demo"),
    live: Annotated[
        bool, Option("--live", help="Then serve the dashboard, replaying the last days into it.")
    ] = False,
    port: Port = 8000,
) -> None:
    """Simulate freeways and their weather, fit a model, forecast, and write a report."""
    from roadcast.cli.scorecard import print_evaluation
    from roadcast.datasets.happenings import as_table
    from roadcast.datasets.simulator import simulate
    from roadcast.forecasting.fit import fit
    from roadcast.report.pages import write_report
    from roadcast.writing import write_table

    if live:
        check_serve_extra()
    data = output / "simulated"
    data.mkdir(parents=True, exist_ok=True)
    # It ends on a Friday, so that the scored days have rush hours.
    network = simulate(sensors=72, days=26, known="weather")
    assert network.known is not None
    print(f"The data is simulated: {network}.", flush=True)
    until = network.clock.time(network.stop - 1 - HELD_BACK_DAYS * network.clock.slots_per_day)
    logger.info("Fitting on the readings up to %s, and scoring on the rest.", until)
    forecaster = fit(network, effort="quick", until=until)
    forecaster.save(output / "model.roadcast")
    write_table(network.to_frame(), data / "readings.csv")
    write_table(network.sensors, data / "sensors.csv")
    write_table(as_table(network.known), data / "weather.csv")
    write_table(forecaster.forecast(network), output / "forecast.csv")
    title = "Forecasts for a simulated freeway network"
    print_evaluation(write_report(forecaster, network, output / "report.html", title=title))
    _print_rain(forecaster.effects())
    print(
        f"\nWrote simulated/, model.roadcast, forecast.csv and report.html to {output}.", flush=True
    )
    if live:
        start = forecaster.record.stop + LIVE_FROM_HOUR * network.clock.slots_per_day // 24
        serve_demo(output / "model.roadcast", network, start, port)


def _print_rain(effects: "pd.DataFrame") -> None:
    from roadcast.datasets.happenings import RAIN_EFFECT

    rain = effects[effects.input == "rain"]
    if len(rain):
        heaviest = rain.effect[rain.case == rain.case.iloc[-1]].mean()
        print(
            f"\nThe fit learned that heavy rain changes speeds by {heaviest:+.0%}. "
            f"In the simulator it is {RAIN_EFFECT['speed']:+.0%}."
        )

"""Commands that only read data. They never import PyTorch."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from roadcast.cli.options import Json, Source, reads_data
from roadcast.cli.printing import plain, print_json, print_table
from roadcast.progress import logger

if TYPE_CHECKING:
    import pandas as pd

LISTED = 15


@reads_data
def inspect(source: Source, json: Json = False) -> None:
    """Show what was read, what was assumed, and which sensors look faulty or changed."""
    from roadcast.health.inspection import inspect
    from roadcast.network import describe_span

    network = source.read(quietly=True)
    inspection = inspect(network)
    found, clock = inspection.to_dict(), network.clock
    if json:
        return print_json(found)

    gaps, graph = "none", "none"
    if inspection.gaps:
        longest = inspection.gaps[0]
        hours = len(longest) * clock.step / 3600
        gaps = f"{len(inspection.gaps)} with no reading at all; the longest is {hours:.1f} h"
        gaps += f", from {clock.time(longest.start)}"
    if found["links"] is not None:
        graph = f"{found['links']:,} links; {len(found['isolated'])} isolated sensors"
        graph += _some(found["isolated"])
    missing = f"{found['missing_share']:.1%}" if found["missing_share"] < 0.999 else "over 99.9%"
    zone = clock.timezone or "wall clock"
    holidays = [clock.holidays] if clock.holidays else []
    if dates := found["holiday_dates"]:
        holidays.append(f"{len(dates):,} listed, from {dates[0]} to {dates[-1]}")
    lines = [
        ("Sensors", f"{found['sensors']:,}{_some(network.ids)}"),
        ("Quantity", network.measure.label if found["quantity"] else "not stated; see --quantity"),
        ("Step", describe_span(clock.step)),
        ("Span", f"{clock.time(network.start)} to {clock.time(network.stop - 1)}"),
        ("Calendar", f"{zone}; holidays: {' and '.join(holidays) or 'none'}"),
        ("Readings", f"{found['readings']:,} ({missing} missing)"),
        ("Gaps", gaps),
        ("Graph", graph),
        *(("Note", note) for note in network.notes),
    ]
    for label, text in lines:
        print(f"{label:<9} {plain(text)}")
    _print_suspects(inspection.suspects)
    return _print_level_changes(inspection.level_changes)


def _print_suspects(suspects: "pd.DataFrame") -> None:
    if suspects.empty:
        return print("\nNo sensor looks faulty.")
    title = f"Sensors that look faulty: {len(suspects)} (steps under each fault; --json lists all)"
    worst = suspects.head(LISTED).reset_index()
    return print_table(title, list(worst.columns), worst.itertuples(index=False))


def _print_level_changes(changes: "pd.DataFrame") -> None:
    if changes.empty:
        return
    latest = changes.sort_values(["current", "since"], ascending=False).head(LISTED)
    rows = [
        (sensor, f"{since:%Y-%m-%d}", f"{ratio - 1:+,.0%}", "level-change" if current else "past")
        for sensor, since, ratio, current in latest.itertuples(index=False)
    ]
    title = f"Changes of level: {len(changes)} (the latest first; --json lists all)"
    print_table(title, ["sensor", "since", "size", "status"], rows)


@reads_data
def convert(
    source: Source,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="CSV, Parquet or JSON.")],
) -> None:
    """Write every reading as one wide table: timestamp, then a column for each sensor."""
    from roadcast.writing import check_table_path, write_table

    source.check_output(output)
    check_table_path(output)
    network = source.read()
    write_table(network.to_frame(), output)
    logger.info("Wrote %s to %s.", network, output)


def _some(ids: list[str]) -> str:
    return f" ({', '.join(ids[:4])}{', ...' if len(ids) > 4 else ''})" if ids else ""

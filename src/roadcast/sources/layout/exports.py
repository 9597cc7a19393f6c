"""Agencies' exports, each declared as what the general reader could not work out alone."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from roadcast.network import Measure
from roadcast.network.choices import DateOrder
from roadcast.sources.cells.headers import plain
from roadcast.sources.cells.table import Table

COUNT = Measure("flow", "veh")
MPH = Measure("speed", "mph")


@dataclass(frozen=True)
class Export:
    """An export is recognised by having all of its `marks` among its columns."""

    name: str
    marks: tuple[str, ...] = ()
    sensor: str | None = None  # as --sensor-column would give it
    sensor_in_remarks: tuple[str, ...] = ()  # patterns whose group is the id, likeliest first
    time: str | None = None  # as --time-column would give it
    date_order: DateOrder | None = None  # the usual one, which a re-saved file may not keep
    values: Mapping[str, Measure] = field(default_factory=dict)
    slots: Measure = field(default_factory=Measure)  # what the columns of a day row hold
    observed: str | None = None  # a column that is 0 where the publisher made the value up
    whole: int = 0  # the least that it holds where a count covers all of its interval

    def measures_in(self, table: Table) -> dict[str, Measure]:
        """The declared columns of readings that this table has."""
        return {c: measure for name, measure in self.values.items() if (c := table.find(name))}

    def sensor_named_in(self, table: Table) -> str | None:
        found = (re.search(pattern, table.heading.remarks) for pattern in self.sensor_in_remarks)
        return next((match[1] for match in found if match), None)


UNKNOWN = Export("")

PEMS_CLEARINGHOUSE = Export(
    "Caltrans PeMS Clearinghouse station data",
    sensor="column 2",
    time="column 1",
    date_order="month-first",
    values={"column 10": COUNT, "column 11": Measure("occupancy", "fraction"), "column 12": MPH},
    observed="column 9",
)
NPMRDS = Export(
    "NPMRDS readings",
    marks=("tmc_code", "measurement_tstamp"),
    sensor="tmc_code",
    time="measurement_tstamp",
    date_order="month-first",
    values={
        "speed": MPH,
        "travel_time_seconds": Measure("travel-time", "s"),
        "travel_time_minutes": Measure("travel-time", "min"),
    },
)
EXPORTS = (
    NPMRDS,
    Export(
        "a Caltrans PeMS web report",
        marks=("# Lane Points", "% Observed"),
        sensor_in_remarks=(r"VDS (\d+)",),
        date_order="month-first",
        observed="% Observed",
    ),
    Export(
        "a WebTRIS daily report",
        marks=("Site Name", "Report Date", "Time Period Ending"),
        sensor="Site Name",
        time="Report Date,Time Period Ending",
        date_order="day-first",
        values={"Total Volume": COUNT, "Avg mph": MPH},
    ),
    Export(
        "a WebTRIS site report",
        marks=("Local Date", "Local Time", "Total Carriageway Flow"),
        sensor_in_remarks=(r"(?:Site|site at) (\w+/[\w/]+|\d\w*)", r"Legacy.*\n\w*,(\w+)"),
        time="Local Date,Local Time",
        date_order="day-first",
        values={"Total Carriageway Flow": COUNT, "Speed Value": Measure("speed", "km/h")},
        observed="Quality Index",  # the minutes that were measured
        whole=15,
    ),
    Export(
        "SCATS volumes by approach",
        marks=("SCATS Number", "VR Internal Loc", "Date", "V00"),
        sensor="SCATS Number,VR Internal Loc",
        time="Date",
        date_order="day-first",
        slots=COUNT,
    ),
    Export(
        "SCATS volumes by detector",
        marks=("NB_SCATS_SITE", "NB_DETECTOR", "QT_INTERVAL_COUNT", "V00"),
        sensor="NB_SCATS_SITE,NB_DETECTOR",
        time="QT_INTERVAL_COUNT",
        date_order="day-first",
        slots=COUNT,
    ),
)


def recognise(table: Table) -> Export:
    if not table.heading.is_named:
        # Only its direction, in the fifth field, marks a Clearinghouse file.
        fits = len(table.columns) >= 12 and table.mostly("column 5", set("NSEW").__contains__)
        return PEMS_CLEARINGHOUSE if fits else UNKNOWN
    columns = set(map(plain, table.columns))
    return next((e for e in EXPORTS if columns.issuperset(map(plain, e.marks))), UNKNOWN)

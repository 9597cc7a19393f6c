"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from roadcast.errors import RoadcastError
from roadcast.progress import logger

if TYPE_CHECKING:
    from roadcast.network import Network

ModelFile = Annotated[
    Path, Argument(metavar="MODEL", help="A file that `roadcast fit` wrote, or pretrained.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
Effort = Annotated[str, Option(metavar="quick|standard|best", help="How much work a fit does.")]
Device = Annotated[str | None, Option(metavar="D", help="cpu or cuda; a GPU if there is one.")]
Level = Annotated[float, Option(metavar="PERCENT", help="The interval's coverage.")]
Since = Annotated[
    str | None, Option(metavar="TIME", help="Issue a forecast from every slot from then on.")
]
Every = Annotated[
    str | None, Option(metavar="SPAN", help="Issue times this far apart, such as 1d.")
]
Horizon = Annotated[
    str | None, Option(metavar="12|7d", help="How far ahead, in steps or as a length of time.")
]
Total = Annotated[
    str | None, Option(metavar="1d|7d", help="Add up whole local days. Speeds average.")
]
Groups = Annotated[
    str | None,
    Option(metavar="FILE|all", help="Add up sensors: a table of sensor and group, or all of them."),
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a model's option.")
]
Budget = Annotated[float, Option(metavar="SHARE", help="Train for this share of the epochs.")]
Minutes = Annotated[float, Option(metavar="N", help="End a fit's training after this long.")]
Runs = Annotated[
    Path | None, Option(metavar="DIR", help="Where finished runs are kept; by default, your cache.")
]
Fresh = Annotated[bool, Option("--fresh", help="Repeat runs that have already finished.")]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also write a report that opens in a browser.")
]
Title = Annotated[str | None, Option(metavar="TEXT", help="The report's heading.")]
Robustness = Annotated[
    bool, Option("--robustness", help="Also score under lost and noisy readings.")
]

_READING = {
    "sensors": ("FILE", "A table of sensors, with coordinates or mileposts."),
    "edges": ("FILE", "A table of links: from, to, and a weight or distance."),
    "value": ("COLUMN", "The column of readings; several with commas between."),
    "sensor_column": ("COLUMN", "The column of sensor ids; several with commas between."),
    "time_column": ("COLUMN", "The column of times; several with commas between."),
    "quantity": ("NAME", "speed, flow, occupancy or travel-time."),
    "unit": ("UNIT", "Such as mph, km/h, veh/h, or veh for a count."),
    "timezone": ("ZONE", "Such as Europe/Berlin."),
    "step": ("SPAN", "Aggregate to a coarser interval, such as 15min."),
    "layout": ("long|wide|day-rows", "The table's layout, where it is ambiguous."),
    "date_order": ("ORDER", "day-first, month-first or year-first."),
    "stamps": ("start|end", "Which end of its interval a time marks."),
    "decimal": ("point|comma", "The decimal mark, where it is ambiguous."),
    "encoding": ("NAME", "The text encoding, such as cp1252."),
    "start": ("TIME/STEP", "The times of a matrix without any: 2018-01-01/5min."),
}
_KNOWN = Option("--known", metavar="FILE", help="Weather, events or closures; repeatable.")
_HOLIDAYS = Option(
    "--holidays", metavar="REGION|FILE", help="Such as US or DE-BE, or a file of dates; repeatable."
)
_SKIP = Option("--skip-bad-rows", help="Leave out and count the rows that cannot be read.")
_OTHER_READING: dict[str, tuple[Any, Any]] = {
    "holidays": (Annotated[list[str] | None, _HOLIDAYS], None),
    "known": (Annotated[list[str] | None, _KNOWN], None),
    "skip_bad_rows": (Annotated[bool, _SKIP], False),
}


@dataclass(frozen=True)
class Source:
    """DATA, with the reading options given for it."""

    paths: list[str]
    options: Mapping[str, Any]

    def read(self, like: "Network | None" = None, quietly: bool = False) -> "Network":
        from roadcast.sources import read

        data = self.paths[0] if len(self.paths) == 1 else self.paths
        network = read(data, like=like, **self.options)
        for note in () if quietly else network.notes:
            logger.info("%s", note)
        return network

    def check_output(self, output: Path, *others: Path) -> None:
        """Refuse an output that would replace an input, or later be read as one."""
        from roadcast.files import check_writable

        check_writable(output)
        named = [*self.paths, self.options["sensors"], self.options["edges"], *others]
        named += [*(self.options["known"] or ()), *(self.options["holidays"] or ())]
        for path in map(Path, filter(None, named)):
            if path.is_file() and output.exists() and output.samefile(path):
                raise RoadcastError(f"{output} is also an input and would be lost; name another.")
            inside = path.is_dir() and output.resolve().is_relative_to(path.resolve())
            if inside and output.suffix not in (".roadcast", ".html"):
                raise RoadcastError(
                    f"{output} is inside the data's folder and would be read as data; "
                    "write it elsewhere."
                )


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `source: Source` into the DATA argument and every reading option."""
    by_name = inspect.Parameter.KEYWORD_ONLY
    data = Argument(metavar="DATA", help="A file, several files, a folder or a benchmark's name.")
    parameters = [
        parameter.replace(annotation=Annotated[list[str], data])
        if parameter.annotation is Source
        else parameter
        for parameter in inspect.signature(command).parameters.values()
    ]
    for name, (metavar, text) in _READING.items():
        option = Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
        annotation: Any = Annotated[str | None, option]
        parameters.append(inspect.Parameter(name, by_name, default=None, annotation=annotation))
    for name, (annotation, default) in _OTHER_READING.items():
        parameters.append(inspect.Parameter(name, by_name, default=default, annotation=annotation))

    @functools.wraps(command)
    def with_source(source: list[str], **given: Any) -> None:
        options = {name: given.pop(name) for name in [*_READING, *_OTHER_READING]}
        command(source=Source(source, options), **given)

    with_source.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_source.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_source


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or []:
        if "=" not in pair:
            raise RoadcastError(f"Cannot read --set {pair}; write it as --set KEY=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs or [])

"""The command line: arguments and printing only. Commands import what they need when run."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from roadcast.cli import comparing, data, demo, evaluating, fitting, forecasting, serving, studying
from roadcast.cli.process import spare_the_imports
from roadcast.errors import RoadcastError, naming_flags
from roadcast.progress import logger

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    demo.demo,
    data.inspect,
    data.convert,
    fitting.fit,
    forecasting.forecast,
    evaluating.evaluate,
    comparing.benchmark,
    studying.reproduce,
    serving.serve,
    serving.replay,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _roadcast(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Forecast speed and flow across a network of road sensors."""
    if version:
        from importlib import metadata

        print("roadcast", metadata.version("roadcast"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


@naming_flags()
def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an id may be outside its encoding
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    if arguments is None:
        spare_the_imports()
    try:
        status = app(arguments, prog_name="roadcast", standalone_mode=False)
    except typer.TyperException as mistake:
        _refuse(f"{mistake.format_message().rstrip('.')}; see --help.")
    except (RoadcastError, OSError) as mistake:
        _refuse(str(mistake))
    sys.exit(status or 0)


def _refuse(message: str) -> NoReturn:
    from roadcast.cli.printing import plain

    print("roadcast:", plain(message), file=sys.stderr)
    sys.exit(2)

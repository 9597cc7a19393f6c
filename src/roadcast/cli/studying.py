"""The command that reproduces a paper."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from roadcast.cli import options
from roadcast.cli.printing import print_table
from roadcast.errors import RoadcastError
from roadcast.files import check_writable
from roadcast.progress import logger

CPU_MINUTES = 20.0


def reproduce(
    paper: Annotated[str, Argument(metavar="PAPER", help="anchored-residual, st-fgdir or memd.")],
    report: Annotated[
        Path | None,
        Option("--report", "-o", metavar="FILE.html", help="The page; PAPER.html by default."),
    ] = None,
    data: Annotated[
        str | None,
        Option(metavar="A,B", help="Benchmarks to download and use; by default, those present."),
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="TITLE", help="Just this one, such as 'Table 2'.")
    ] = None,
    budget: options.Budget = 1.0,
    ablation_budget: Annotated[
        float, Option(metavar="SHARE", help="A further share, for the ablations alone.")
    ] = 1.0,
    seeds: Annotated[int | None, Option(metavar="N", min=1, help="At most this many.")] = None,
    minutes: Annotated[
        float | None, Option(metavar="N", help="End a fit's training after this; 20 on a CPU.")
    ] = None,
    device: options.Device = None,
    runs: options.Runs = None,
    fresh: options.Fresh = False,
) -> None:
    """Produce a paper's tables and figures, with its numbers beside ours."""
    from roadcast.report.document import Table, Text, write_document
    from roadcast.studies import reproduce as studies
    from roadcast.training.devices import Processes, choose_device

    study, report = studies.find_study(paper), report or Path(f"{paper}.html")
    check_writable(report)
    if not (budget > 0 and 0 < budget * ablation_budget < math.inf):
        raise RoadcastError("There is nothing to run; give a budget above 0.")
    if minutes is None:
        minutes = CPU_MINUTES if choose_device(device).type == "cpu" else math.inf
    blocks = studies.reproduce(
        paper,
        studies.benchmarks_for(study, None if data is None else data.split(",")),
        budget=studies.Budget(budget, ablation_budget, seeds, minutes),
        only=only or (),
        device=device,
        runs=runs,
        fresh=fresh,
    )
    if not Processes.launched().leads:
        return
    write_document(report, study.title, "The paper's results beside roadcast's", blocks)
    for block in blocks:
        if isinstance(block, Text):
            print(f"\n{block.title}\n{block.body}")
        elif isinstance(block, Table):
            print_table(block.title, list(block.columns.columns), block.rows)
            print(block.note, end="\n" * bool(block.note))
    logger.info("Wrote the tables and figures to %s.", report)

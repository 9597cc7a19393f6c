"""The command that fits a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from roadcast.cli import options
from roadcast.cli.options import Source, parse_settings, reads_data
from roadcast.cli.printing import print_scores
from roadcast.files import check_model_path
from roadcast.progress import logger

if TYPE_CHECKING:
    from roadcast.forecasting.forecaster import Forecaster

LEAST_EFFECT = 0.005


@reads_data
def fit(
    source: Source,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    model: Annotated[
        str | None, Option(metavar="NAME", help="anchornet, unless you name another.")
    ] = None,
    effort: Annotated[
        str | None,
        Option(metavar="quick|standard|best", help="How much work; standard by default."),
    ] = None,
    horizon: Annotated[
        str | None, Option(metavar="12|7d", help="How far ahead, up to 14d; 12 steps by default.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="TIME", help="Use no reading later than this.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32)] = 0,
    device: options.Device = None,
    settings: options.Settings = None,
    earlier: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Update an earlier model.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Finish a fit that was killed.")] = False,
    keep_suspect: Annotated[
        bool, Option("--keep-suspect", help="Use readings that look faulty too.")
    ] = False,
) -> None:
    """Fit a model, and score it beside the baselines on a held-back tail."""
    source.check_output(output)
    check_model_path(output)
    from roadcast.forecasting.fit import fit
    from roadcast.forecasting.pretrained import load
    from roadcast.training.devices import Processes

    start_from = None if earlier is None else load(earlier)
    network = source.read(like=start_from.network if start_from else None)
    logger.info("Read %s.", network)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    forecaster = fit(
        network,
        model,
        effort=effort,  # type: ignore[arg-type]
        horizon=horizon,
        until=until,
        seed=seed,
        device=device,
        settings=parse_settings(settings),
        keep_suspect=keep_suspect,
        start_from=start_from,
        checkpoint=checkpoint,
        resume=resume,
    )
    if Processes.launched().leads:
        forecaster.save(output)
        checkpoint.unlink(missing_ok=True)
        logger.info("Fitted in %.0f s and saved to %s.", forecaster.record.seconds, output)
        print_validation(forecaster)


def print_validation(forecaster: "Forecaster") -> None:
    record = forecaster.record
    if record.validation:
        title = f"Errors on the validation tail, {forecaster.network.measure.label}"
        scores = {key: each for key, each in record.validation.items() if key != forecaster.name}
        print_scores(title, forecaster.name, scores)
    if forecaster.inputs:
        print_effects(forecaster)
    if record.kept != "own":
        if record.validation:
            reason = "training did not clearly beat them"
        elif forecaster.name == "pretrained":
            reason = "nothing was trained"
        else:
            reason = "the readings are too few to train on"
        print(f"Kept the {record.kept} weights: {reason}.")


def print_effects(forecaster: "Forecaster") -> None:
    """For each known input, its strongest case at the median sensor that it affects."""
    effects = forecaster.effects()
    effects = effects[effects["effect"].abs() >= LEAST_EFFECT]
    for name in forecaster.inputs:
        by_case = effects[effects["input"] == name].groupby("case")["effect"]
        if cases := [(case, each.median(), len(each)) for case, each in by_case]:
            case, size, sensors = max(cases, key=lambda found: abs(found[1]))
            print(f"{name} ({case!s}): {size:+.0%} at the median of {sensors:,} affected sensors.")
        elif name != "open":
            print(f"{name}: no clear effect.")

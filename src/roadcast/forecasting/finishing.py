"""The end of a fit: a little training on the held-back tail, once every choice is made.

The tail is the data most like what comes next. Scores, shares and intervals were all settled
before the weights saw it, so none of them is flattered.
"""

from dataclasses import replace

from roadcast.forecasting.anchor import shipped
from roadcast.forecasting.evidence import Evidence
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.learning import examples_of, seeded
from roadcast.forecasting.preparation import with_truth
from roadcast.forecasting.tuning import tuned_further
from roadcast.network import Network
from roadcast.training.loop import Run, train


def finished(forecaster: Forecaster, network: Network, border: int, run: Run) -> Forecaster:
    """The `forecaster` was trained up to slot `border`, where its memory stands.

    Only weights that won their place on the tail go on to learn from it. The model learns in place.
    """
    model, anchor, setup = forecaster.model, forecaster.anchor, forecaster.model.setup
    # The window track is for comparison with published models, which never train on their tail.
    if setup.track == "window" or forecaster.record.kept != "own":
        return forecaster
    tail = range(border - 1, network.stop - setup.horizon)
    stages = model.finishing(border - forecaster.record.start, len(tail))
    if not stages:
        return forecaster
    evidence = Evidence.of(forecaster.memory, network, tail, setup.track, setup.horizon)
    with seeded(run.seed, forecaster.device):
        if forecaster.uses_model:
            issues = with_truth(evidence.history, tail, setup.horizon)
            examples = examples_of(model, evidence.history, issues, forecaster.device)
            train(model, stages, examples, None, run)
        if anchor and (days := anchor.networks.days) and days is not shipped()[0].days:
            effort = forecaster.record.effort
            days = tuned_further(days, evidence.diary, network.clock, border, effort, run)
            anchor = anchor.with_days(days)
    return replace(forecaster, anchor=anchor)

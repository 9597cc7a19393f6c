"""The end of a fit: a little training on the held-back tail, once every choice is made.

The tail is the data most like what comes next. Scores, shares and intervals were all settled
before the weights saw it, so none of them is flattered. The day network is left as it is, since
it would take the tail's season for the rule.
"""

from roadcast.forecasting.evidence import Evidence
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.learning import examples_of
from roadcast.forecasting.preparation import with_truth
from roadcast.network import Network
from roadcast.training.devices import seeded
from roadcast.training.loop import Run, train


def finish(forecaster: Forecaster, network: Network, border: int, run: Run) -> None:
    """Train the model further, in place. The memory stands at `border`, the tail's first slot."""
    model, setup = forecaster.model, forecaster.model.setup
    tail = range(border - 1, network.stop - setup.horizon)
    stages = model.finishing(border - forecaster.record.start, len(tail))
    # The window track is for comparison with published models, which never train on their tail.
    if not stages or not forecaster.uses_model or setup.track == "window":
        return
    history = Evidence.of(forecaster.memory, network, tail, setup.track, setup.horizon).history
    issues = with_truth(history, tail, setup.horizon)
    with seeded(run.seed, forecaster.device):
        train(model, stages, examples_of(model, history, issues, forecaster.device), None, run)

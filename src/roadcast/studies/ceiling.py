"""The most that ST-FGDIR's gate could do: with hindsight, and from the evidence that it has."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
import torch
from scipy.stats import rankdata, spearmanr
from torch import Tensor, nn

from roadcast.evaluation.runs import Result
from roadcast.models.layers import Dense
from roadcast.models.st_fgdir.losses import sensor_errors
from roadcast.studies.routing import Routing, sampled_backtest
from roadcast.studies.study import Runs
from roadcast.training.devices import seeded
from roadcast.training.loop import Examples, Run, train
from roadcast.training.recipe import Optimiser, Stage
from roadcast.windows.batch import Prediction, Targets

PROBE_WIDTH = 128
PROBE_EPOCHS = 6
LEARNING, CHECKING = 0.4, 0.5  # the probe's shares of the pairs end here; the rest are scored


@dataclass(frozen=True)
class Pairs:
    """Each window and sensor with any truth, in order of time. Tensors are (row, pair)."""

    evidence: Tensor
    stable: Tensor
    residual: Tensor
    targets: Targets

    @property
    def device(self) -> torch.device:
        return self.stable.device

    def at(self, ids: Tensor) -> "Pairs":
        targets = Targets(self.targets.values[:, ids], self.targets.observed[:, ids])
        return Pairs(self.evidence[:, ids], self.stable[:, ids], self.residual[:, ids], targets)

    def examples(self, ids: Tensor) -> tuple["Pairs", Targets]:
        chosen = self.at(ids)
        return chosen, chosen.targets

    def passes(self, ids: Tensor) -> Sequence[Tensor]:
        return [ids]

    def errors(self, gate: float | Tensor) -> Tensor:
        return sensor_errors(self.stable + gate * self.residual, self.targets)

    def gains(self) -> Tensor:
        return self.errors(0) - self.errors(1)

    def mae(self, gate: float | Tensor) -> float:
        return float(self.targets.mae(self.stable + gate * self.residual))


class Probe(nn.Module):
    """A gate like the router's, but wider and deeper."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        hidden = [Dense(inputs, PROBE_WIDTH), nn.ReLU(), Dense(PROBE_WIDTH, PROBE_WIDTH), nn.ReLU()]
        self.layers = nn.Sequential(*hidden, Dense(PROBE_WIDTH, 1), nn.Sigmoid())

    def forward(self, pairs: Pairs) -> Prediction:
        return Prediction(pairs.stable + self.layers(pairs.evidence) * pairs.residual)


def ceilings(runs: Runs) -> Iterator[pd.DataFrame]:
    rows = {run.trial.model: ceiling(*_recorded(run)) for run in runs.results.values()}
    yield pd.DataFrame(list(rows.values()), list(rows))


def ceiling(pairs: Pairs, gate: Tensor) -> dict[str, float]:
    """The MAE under each kind of gate, and how well the `gate` and a probe rank the gains."""
    ids = torch.arange(len(gate))
    learning, checking, scored = ids.tensor_split([int(x * len(ids)) for x in (LEARNING, CHECKING)])
    # The mean rank given the evidence is the prediction with the highest rank correlation.
    ranks = torch.from_numpy(rankdata(pairs.gains().numpy()) / len(ids)).float()[None]
    zeros, ones = torch.zeros_like(ranks), torch.ones_like(ranks)
    as_ranks = Pairs(pairs.evidence, zeros, ones, Targets(ranks, ones))
    with seeded(0, torch.device("cpu")):
        best_gate = _probed(pairs, torch.abs, learning, checking)[scored]
        best_rank = _probed(as_ranks, torch.square, learning, checking)[scored]
        signs = torch.randn(len(scored)).sign()
    pairs, gate = pairs.at(scored), gate[scored]
    control = Pairs(pairs.evidence, pairs.stable, signs * pairs.residual, pairs.targets)
    gains = pairs.gains()
    return {
        "stable MAE": pairs.mae(0),
        "always-on": pairs.mae(1),
        "routed": pairs.mae(gate),
        "probe's gate": pairs.mae(best_gate),
        "perfect gate": pairs.mae(gains > 0),
        "its control": control.mae(control.gains() > 0),
        "router's Spearman": float(spearmanr(gate.numpy(), gains.numpy()).statistic),
        "probe's Spearman": float(spearmanr(best_rank.numpy(), gains.numpy()).statistic),
    }


def _probed(
    pairs: Pairs, penalty: Callable[[Tensor], Tensor], learning: Tensor, checking: Tensor
) -> Tensor:
    """Every pair's gate, from a probe trained to lower the mean `penalty` of the errors."""
    probe = Probe(len(pairs.evidence))

    def loss(batch: Pairs, targets: Targets) -> Tensor:
        return targets.mean(penalty(probe(batch).forecast - targets.values))

    optimiser = Optimiser(0.003, schedule="linear")
    stage = Stage("probe", list(probe.parameters()), [loss], optimiser, 256, PROBE_EPOCHS)
    train(probe, [stage], Examples(pairs, learning), Examples(pairs, checking), Run())
    gates: Tensor = probe.layers(pairs.evidence)[0]
    return gates


def _recorded(run: Result) -> tuple[Pairs, Tensor]:
    """A sample of the test period with the evidence that the router read, and its gates."""
    seen: list[Tensor] = []
    router = run.forecaster.model.get_submodule("net.router")
    with router.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].cpu())):
        routing = Routing.of(sampled_backtest(run)(None))
    labelled = routing.targets.observed.amax(0) > 0
    evidence = torch.cat(seen, 2)[:, 0, labelled]
    evidence = (evidence - evidence.mean(1, True)) / evidence.std(1, keepdim=True).clamp(min=1e-6)
    stable, corrected = (routing.forecasts[name][:, labelled] for name in ("stable", "corrected"))
    targets = Targets(routing.targets.values[:, labelled], routing.targets.observed[:, labelled])
    return Pairs(evidence, stable, corrected - stable, targets), routing.gate[labelled]

import pytest
import torch
from torch import nn

from roadcast import RoadcastError
from roadcast.training.directions import Soap, orthogonalise
from roadcast.training.loop import Examples, Run, train
from roadcast.training.optimisers import Updater
from roadcast.training.recipe import Optimiser, Stage
from roadcast.windows.batch import Prediction
from support import some_issues, untrained


class Offset(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))

    def forward(self, batch):
        return Prediction(batch.future.usual + self.first + self.second)


def run(loss, run=None, rate=0.1, schedule="constant", **options):
    model, examples = Offset(), Examples(untrained("climatology")[1], some_issues(count=8))
    losses = [lambda batch, targets: loss(model)]
    optimiser = Optimiser(rate, schedule=schedule)
    stage = Stage("drift", [model.first], losses, optimiser, 8, **{"epochs": 20} | options)
    return model, train(model, [stage], examples, examples, run or Run())


def away(model):
    """A loss whose descent only ever harms the forecast."""
    return -model.first - model.second


def test_the_best_weights_are_kept_and_patience_ends_the_stage():
    model, log = run(away, patience=3)
    assert (model.first.item(), model.second.item()) == (pytest.approx(0.1), 0)
    assert len(log.checks) == 4


def test_a_plateau_halves_the_rate():
    model, _ = run(away, schedule="plateau", epochs=7, keep_best=False)
    assert model.first.item() == pytest.approx(5 * 0.1 + 2 * 0.05)


def test_budget_and_time_limit():
    assert len(run(away, Run(budget=0.25))[1].checks) == 5
    _, log = run(away, Run(seconds=0))
    assert (len(log.checks), log.cut_short) == (1, True)


def test_a_loss_that_is_not_finite_stops_the_fit_with_a_diagnosis():
    with pytest.raises(
        RoadcastError, match=r"loss became nan by step 4 of 20 in 'drift'.*settings="
    ):
        run(lambda model: (0.25 - model.first).sqrt())


@pytest.mark.parametrize("decoupled", [False, True])
def test_the_update_is_pytorchs_adam_after_clipping(decoupled):
    torch.manual_seed(0)
    ours = nn.Parameter(torch.randn(3, 4))
    theirs = nn.Parameter(ours.detach().clone())
    stage = Stage("", [ours], [], Optimiser(0.01, 0.1, decoupled, clip=1.0), 1, 1)
    updater = Updater(stage, torch.float32)
    updater.pace.fill_(1)
    adam = torch.optim.Adam([theirs], 0.01, weight_decay=0.1, decoupled_weight_decay=decoupled)
    for gradient in torch.randn(5, 3, 4):
        theirs.grad = gradient.clone()
        nn.utils.clip_grad_norm_([theirs], 1.0)
        adam.step()
        updater.step([gradient])
    torch.testing.assert_close(ours, theirs)


def test_orthogonalising_keeps_directions_and_evens_their_sizes():
    matrices = torch.randn(2, 8, 16, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    sizes = left.mT @ orthogonalise(matrices) @ right.mT
    assert (sizes - torch.eye(8)).abs().max() < 0.35


def test_soap_is_adam_along_the_gradients_principal_axes():
    """Gradients with fixed singular vectors, whose sizes differ a hundredfold."""
    random = torch.Generator().manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(n, n, generator=random)).Q for n in (3, 5))
    gradient = left @ torch.diag(torch.tensor([10, 1, 0.1])) @ right[:, :3].T
    soap = Soap(gradient[None])
    for _ in range(400):
        direction = soap(gradient[None] + 1e-4 * torch.randn(3, 5, generator=random))[0]
        soap.turn_axes()
    sizes = left.T @ direction @ right
    torch.testing.assert_close(sizes.diagonal(), torch.ones(3), atol=0.05, rtol=0)


def test_with_nothing_to_validate_on_the_last_weights_are_kept():
    model, examples = Offset(), Examples(untrained("climatology")[1], some_issues(count=8))
    stage = Stage("drift", [model.first], [lambda *_: away(model)], Optimiser(0.1), 8, epochs=5)
    train(model, [stage], examples, None, Run())
    assert model.first.item() == pytest.approx(0.5)

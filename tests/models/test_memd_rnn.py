import numpy as np
import pytest
import torch
from torch.testing import assert_close

import roadcast
from roadcast.models.memd_rnn import model as memd_rnn
from roadcast.windows.corruptions import add_noise
from support import edited, small_network, some_issues, untrained

NETWORK = edited(small_network(quantity="flow"), np.s_[110:113, 2], np.nan)
ISSUES = some_issues(NETWORK)


def test_components_are_the_public_decomposition_of_scaled_windows_filled_from_the_past():
    model, windows = untrained("memd-rnn", NETWORK, "open")
    filled = NETWORK.to_frame().replace(0, np.nan).ffill().to_numpy()
    scaled = (filled - np.nanmin(filled)) / (np.nanmax(filled) - np.nanmin(filled))
    expected = roadcast.decompose(
        scaled[ISSUES.numpy()[:, None] - NETWORK.start + np.arange(-11, 1)]
    )
    found = model.components(windows.batch(ISSUES)).transpose(1, 2).numpy()
    assert found == pytest.approx(np.stack(expected), abs=1e-5)


@pytest.mark.parametrize(
    ("setting", "count"),
    [("mode-wise", 5), ("three-groups", 3), ("four-groups", 4), ("linear-filter", 2)],
)
def test_components_add_up_to_the_window(setting, count):
    model, windows = untrained(f"memd-rnn:{setting}", NETWORK)
    components = model.components(batch := windows.batch(ISSUES))
    assert len(components) == len(model.branches) == count
    assert components[1].any()
    assert_close(components.sum(0), untrained("memd-rnn:raw", NETWORK)[0].components(batch)[0])


def test_the_head_is_relu_of_the_concatenated_branches_and_the_loss_is_mse():
    model, windows = untrained("memd-rnn", NETWORK)
    batch, targets = windows.batch(ISSUES), windows.targets(ISSUES)
    trend, residual = model.components(batch)
    lstm, (both, _) = model.branches[0].cell(trend)[0], model.branches[1].cell(residual)
    joint = torch.cat([lstm[-1], both[-1, :, :128], both[0, :, 128:]], 1)
    weight = torch.cat([each.weight for each in model.fuse.projections], 1)
    bias = sum(each.bias for each in model.fuse.projections)
    scaled = model.head((joint @ weight.T + bias).relu()).view(4, 5, 12).permute(2, 0, 1)
    low, span = model.limits
    assert_close(model(batch).forecast, scaled * span + low)
    squared = (scaled - (targets.values - low) / span)[targets.observed > 0].square()
    assert_close(model.recipe(10)[0].losses[0](batch, targets), squared.mean())


def test_windows_are_decomposed_once_for_a_fit_however_many_epochs(monkeypatch):
    operators, decomposed = memd_rnn.component_operators, []

    def counted(windows, *options, **named):
        decomposed[-1] += len(windows)
        return operators(windows, *options, **named)

    monkeypatch.setattr(memd_rnn, "component_operators", counted)
    for epochs in (1, 3):
        decomposed.append(0)
        roadcast.fit(NETWORK, "memd-rnn", settings={"epochs": epochs, "directions": 8})
    assert decomposed[0] == decomposed[1] > 0


def test_a_corrupted_window_is_decomposed_afresh():
    _, windows = untrained("memd-rnn", NETWORK)
    windows.cached = torch.zeros(len(windows.readings), 1, 12, 12)
    assert windows.batch(ISSUES).cached is not None
    assert add_noise(windows.batch(ISSUES), 0.5).cached is None

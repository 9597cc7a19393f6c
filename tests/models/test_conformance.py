"""What every registered model must do."""

import numpy as np
import pandas as pd
import pytest
import torch

import roadcast
from roadcast.evaluation.conformance import CHECKS, Subject
from roadcast.forecasting import evidence, predict
from roadcast.models.registry import BUILT_IN, model_type
from roadcast.windows import gather
from support import some_issues, untrained

CASES = [*BUILT_IN, "anchornet:from-scratch", "anchornet 2d", "pretrained 2d", "climatology 36h"]


@pytest.fixture(scope="module", params=CASES)
def subject(request):
    return Subject(*request.param.split())


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_conformance(subject, check):
    check(subject)


def test_scores_do_not_depend_on_batch_size(subject, monkeypatch):
    whole = roadcast.evaluate(subject.model, subject.network).to_frame()
    monkeypatch.setattr(gather, "TOKENS_PER_PASS", 35)
    monkeypatch.setattr(predict, "CELLS_PER_BLOCK", 1320)
    monkeypatch.setattr(evidence, "CELLS_AT_ONCE", 400)
    pieces = roadcast.evaluate(subject.model, subject.network).to_frame()
    pd.testing.assert_frame_equal(pieces, whole, rtol=1e-5)


@pytest.mark.parametrize(
    "name", [f"{name}:{setting}" for name in BUILT_IN for setting in model_type(name).settings]
)
def test_every_named_setting_forecasts_and_has_gradients(name):
    built, windows = untrained(name)
    batch, targets = windows.batch(some_issues()), windows.targets(some_issues())
    assert built(batch).forecast.isfinite().sum() == targets.values.numel()
    for stage in built.train().recipe(100):
        loss = stage.losses[0](batch, targets)
        gradients = torch.autograd.grad(loss, stage.parameters, materialize_grads=True)
        assert 0 < torch.cat([gradient.flatten() for gradient in gradients]).norm() < np.inf

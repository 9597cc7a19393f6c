import pytest
import torch

from roadcast.studies.ceiling import Pairs, ceiling
from roadcast.windows.batch import Targets

COUNT = 10_000


def scored(helps, evidence):
    """The truth is 1 and the stable forecast 0. The correction is 1 where it helps, else -1."""
    ones = torch.ones(2, COUNT)
    pairs = Pairs(evidence, 0 * ones, torch.where(helps, ones, -ones), Targets(ones, ones))
    return ceiling(pairs, torch.rand(COUNT))


@pytest.mark.parametrize("is_in_evidence", [True, False])
def test_a_probe_nears_the_perfect_gate_only_if_the_evidence_holds_the_gain(is_in_evidence):
    torch.manual_seed(0)
    evidence = torch.randn(3, COUNT)
    found = scored((evidence[0] if is_in_evidence else torch.randn(COUNT)) > 0, evidence)
    # A rank correlation with two equal groups is at most the square root of 3/4.
    expected = {"probe's gate": 0.5, "probe's Spearman": 0.866} if is_in_evidence else {}
    assert found == pytest.approx(
        {
            **dict.fromkeys(["stable MAE", "always-on", "routed", "probe's gate"], 1),
            **dict.fromkeys(["perfect gate", "its control"], 0.5),
            **dict.fromkeys(["router's Spearman", "probe's Spearman"], 0),
            **expected,
        },
        abs=0.06,
    )

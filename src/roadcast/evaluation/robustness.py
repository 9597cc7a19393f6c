"""How much any model's error rises when its latest readings are damaged."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import pandas as pd
import torch

from roadcast.forecasting.block import ForecastBlock
from roadcast.progress import progress
from roadcast.scoring.metrics import Errors
from roadcast.scoring.significance import t_interval
from roadcast.training.devices import seeded
from roadcast.windows.corruptions import Corruption, add_noise, drop_block, drop_points

CORRUPTIONS: dict[str, Corruption] = {
    "points": partial(drop_points, share=0.5),
    "block": partial(drop_block, length=6),
    "noise": partial(add_noise, deviation=0.5),
}
"""The ST-FGDIR paper's three: half the readings, six in a row, and 0.5 standard deviations."""

REALISATIONS = 10

Backtest = Callable[[Corruption | None], Iterable[ForecastBlock]]


def realisation(backtest: Backtest, corrupt: Corruption, seed: int) -> Iterator[ForecastBlock]:
    """A backtest under one draw of a corruption. A seed gives every model the same draw."""
    on_gpu = torch.cuda.is_available()
    device = torch.device("cuda", torch.cuda.current_device()) if on_gpu else torch.device("cpu")
    with seeded(seed, device):
        yield from backtest(corrupt)


def robustness(
    backtest: Backtest,
    realisations: int = REALISATIONS,
    corruptions: Mapping[str, Corruption] = CORRUPTIONS,
) -> pd.DataFrame:
    """MAE under each corruption, and its rise in percent with a 95% t-interval's half-width."""
    clean = _mae(backtest(None))
    rows = []
    with progress("corrupting", len(corruptions) * realisations) as advance:
        for name, corrupt in corruptions.items():
            draws = (realisation(backtest, corrupt, seed) for seed in range(realisations))
            maes = pd.Series([_mae(draw) for draw in draws])
            rise, half_width = t_interval(100 * (maes / clean - 1))
            rows.append((name, clean, maes.mean(), rise, half_width))
            advance(realisations)
    return pd.DataFrame(rows, columns=["corruption", "clean_mae", "mae", "rise", "half_width"])


def _mae(blocks: Iterable[ForecastBlock]) -> float:
    return Errors.joined([Errors.of(each.forecast, each.truth) for each in blocks]).mae

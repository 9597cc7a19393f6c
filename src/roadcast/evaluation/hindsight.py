"""Whether a backtest's known inputs were really known in advance."""

from collections.abc import Iterable

from roadcast.forecasting.forecaster import Forecaster
from roadcast.network import Network
from roadcast.network.known import ALWAYS, OPEN
from roadcast.sources.wording import listing


def inputs_used(forecaster: Forecaster, network: Network) -> list[str]:
    """Those of a network's known inputs that change a model's forecasts. Closures always do."""
    learned = {OPEN, *(term.signal.name for term in forecaster.memory.effects.terms)}
    return [name for name in network.known.names if name in learned] if network.known else []


def hindsight(network: Network, slots: range, used: Iterable[str]) -> list[str]:
    """A caveat, if any of the inputs used has rows in these slots with no time of publication."""
    if network.known is None:
        return []
    rows = network.known.between(slots.start, slots.stop).rows
    rows = rows[(rows["published"] == ALWAYS) & rows["input"].isin(list(used))]
    if rows.empty:
        return []
    names = sorted(rows["input"].unique())
    opening = f"No time of publication is given for {listing(names)}, so the forecasts used"
    if any(name != OPEN and not network.known.labels(name) for name in names):
        return [f"{opening} the weather that happened. A weather forecast would gain less."]
    return [f"{opening} what happened, whether or not it was announced in time."]

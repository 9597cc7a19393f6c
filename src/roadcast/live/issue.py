"""A model with the readings that it needs for the present forecast. Any thread may use it."""

from dataclasses import dataclass, replace

from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.totals.plan import Totals
from roadcast.network import Network


@dataclass(frozen=True)
class Issue:
    """It holds nothing of the store, so later posts leave it as it is."""

    forecaster: Forecaster
    network: Network
    slot: int
    horizon: int
    steps_ago: int  # at which `earlier` was issued

    def forecast(self) -> ForecastBlock:
        return self._block(self.slot, self.horizon)

    def earlier(self) -> ForecastBlock:
        """The forecast from `steps_ago`, which reaches the present."""
        return self._block(self.slot - self.steps_ago, self.steps_ago)

    def known_notes(self) -> list[str]:
        if self.network.known is None and not self.forecaster.inputs:
            return []
        return self.forecaster.known_notes(self.network, self._slots, self.horizon)

    def totals(self, total: str | None, groups: dict[str, list[str]] | None) -> Totals | None:
        """As `Forecaster.totals`. Groups are never text, which could name a file."""
        return self.forecaster.totals(self.network, self._slots, self.horizon, total, groups)

    @property
    def _slots(self) -> range:
        return range(self.slot, self.slot + 1)

    def _block(self, slot: int, steps: int) -> ForecastBlock:
        issues = range(slot, slot + 1)
        return next(self.forecaster.forecast_blocks(self.network, issues, horizon=steps))


class Issued:
    """The first steps of the last few forecasts, so that `Issue.earlier` is seldom needed."""

    def __init__(self) -> None:
        self._blocks: dict[int, ForecastBlock] = {}

    def readings_changed(self, slot: int) -> None:
        """Forget the forecasts that rest on this slot."""
        self._blocks = {issue: block for issue, block in self._blocks.items() if issue < slot}

    def earlier(self, issue: Issue, present: ForecastBlock) -> ForecastBlock | None:
        """Keep the `present` forecast, and give that from `steps_ago` if it still stands."""
        self._blocks[issue.slot] = present.first_steps(issue.steps_ago)
        self._blocks = {
            slot: replace(block, evidence=present.evidence, truth_after=present.truth_after)
            for slot, block in self._blocks.items()
            if slot >= issue.slot - issue.steps_ago
            and (block.clock, len(block.sensors)) == (present.clock, len(present.sensors))
        }
        return self._blocks.get(issue.slot - issue.steps_ago)

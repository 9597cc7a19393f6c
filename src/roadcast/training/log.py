"""The record of a fit, which is also the loop's place in it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self


@dataclass(frozen=True)
class Check:
    stage: str
    step: int
    seconds: float  # since training began
    loss: float  # the mean since the last check
    validation_error: float  # MAE in standard scores


@dataclass
class TrainingLog:
    checks: list[Check] = field(default_factory=list)
    cut_short: bool = False  # whether a time limit ended a stage early
    stage: int = 0
    step: int = 0  # within the stage, as are the fields below
    stale: int = 0  # checks since the best one
    slowdown: float = 1.0  # of the learning rate, from plateaus

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return replace(cls(**saved), checks=[Check(**check) for check in saved["checks"]])

    @property
    def seconds(self) -> float:
        return self.checks[-1].seconds if self.checks else 0.0

    def record(self, check: Check) -> bool:
        """Add a check, and say whether it is the best of its stage."""
        earlier = (past.validation_error for past in self.checks if past.stage == check.stage)
        improved = check.validation_error < min(earlier, default=math.inf)
        self.checks.append(check)
        self.stale = 0 if improved else self.stale + 1
        return improved

    def next_stage(self) -> None:
        self.stage, self.step, self.stale, self.slowdown = self.stage + 1, 0, 0, 1.0

"""The standard protocol's division of windows into training, validation and test."""

from dataclasses import dataclass
from typing import Self

from roadcast.errors import RoadcastError

WINDOW = 12  # readings that the protocol gives a forecast


@dataclass(frozen=True)
class Split:
    """The issue slots of each part, in time order. A window's inputs may cross a border."""

    training: range
    validation: range
    test: range

    @classmethod
    def of(cls, slots: range, shares: tuple[int, int, int], horizon: int) -> Self:
        issues = slots[WINDOW - 1 : max(len(slots) - horizon, 0)]
        training, validation = (round(share / 100 * len(issues)) for share in shares[:2])
        border = training + validation
        if not 0 < training < border < len(issues):
            raise RoadcastError(
                f"{len(slots)} time steps are too few to split {'/'.join(map(str, shares))}; "
                "give a longer history."
            )
        return cls(issues[:training], issues[training:border], issues[border:])


def parse_shares(text: str) -> tuple[int, int, int]:
    """'70/10/20' as percentages."""
    shares = [int(part) if part.strip().isdecimal() else 0 for part in text.split("/")]
    if len(shares) != 3 or sum(shares) != 100 or 0 in shares:
        raise RoadcastError(f"Cannot split {text!r}; give three shares of 100, such as 70/10/20.")
    return shares[0], shares[1], shares[2]

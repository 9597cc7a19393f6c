"""The errors that roadcast raises on purpose."""


class RoadcastError(ValueError):
    """Something the user can put right. The message is one line: the cause, then the remedy."""

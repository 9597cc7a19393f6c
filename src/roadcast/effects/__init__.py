"""What known inputs do to traffic: learning each one's effect, and following it through time."""

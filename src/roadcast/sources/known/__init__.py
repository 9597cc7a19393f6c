"""Tables of what is known in advance: when each row applies, where, and what it says."""

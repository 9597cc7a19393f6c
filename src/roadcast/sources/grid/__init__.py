"""The last stage: from the readings of every table to one grid of time by sensor."""

"""The first stage: from what a user hands over to files of readings, sensors and edges."""

"""Write the files of docs/known.md: counts, weather that runs on past them, and roadworks."""

from pathlib import Path

import roadcast
from roadcast.datasets.happenings import as_table

network = roadcast.simulate(sensors=8, days=56, step_minutes=60, quantity="flow", known="weather")
network.to_frame().to_csv("counts.csv")
weather = as_table(network.known).rename(columns={"start": "timestamp"})
weather[["timestamp", "temperature", "rain"]].to_csv("weather.csv", index=False)
Path("roadworks.csv").write_text(
    "sensor,start,end,open\n"
    f"{network.ids[0]},2024-03-05 22:00,2024-03-06 08:00,0\n"
    f"{network.ids[1]},2024-03-07,2024-03-08,50%\n"
)

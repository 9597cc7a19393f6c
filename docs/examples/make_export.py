"""Write export.csv for the tutorial: simulated traffic, in the shape that an agency would send."""

import pandas as pd

import roadcast

flow, speed = (
    roadcast.simulate(sensors=8, days=56, step_minutes=60, quantity=quantity).to_frame()
    for quantity in ("flow", "speed")
)
flow.loc["2024-02-19":, "R1-03"] *= 0.4  # roadworks
flow.loc["2024-03-01":, "R1-06"] = 0  # a dead detector
flow.loc["2024-01-08 03:00", "R1-01"] = 65535  # an error code

rows = pd.DataFrame({"Volume": flow.stack().round(), "Speed (km/h)": speed.stack().round()})
rows = rows.dropna().astype(int).rename_axis(["time", "Site"]).reset_index()
time = rows.pop("time")
rows.insert(1, "Date", time.dt.strftime("%d.%m.%Y"))
rows.insert(2, "Hour", time.dt.hour)
rows.to_csv("export.csv", sep=";", index=False)

"""From a frame of rentals to a call list and a report, and then the same rentals month by month.

ebbwatch simulate --subscribers 1000 --months 12 --end 2024-12-31 --out events
python examples/notebook.py events/rentals.csv results
"""

import sys

import pandas as pd

import ebbwatch


def main(path: str, out: str) -> None:
    rentals = pd.read_csv(path, dtype={"subscriber_id": str}, parse_dates=["time"])

    results = ebbwatch.run(rentals=rentals, risk=False)
    at_risk = results.profiles.query("status == 'at_risk'")
    print(at_risk.nlargest(5, "monetary")[["subscriber_id", "monetary", "segment_name"]].to_string(index=False))
    results.save(out)

    engine = ebbwatch.Engine("vod")
    for month_end, events in rentals.groupby(pd.Grouper(key="time", freq="ME")):
        engine.add(events)
        alerts = engine.close(month_end).alerts
        print(f"{month_end:%Y-%m}: {(alerts['type'] == 'churned').sum()} churned")


if __name__ == "__main__":
    main(*sys.argv[1:])

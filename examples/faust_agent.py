"""A stock Faust app that prints Ebbwatch's churn alerts.

EBBWATCH_BROKER=127.0.0.1:9092 EBBWATCH_NAMESPACE=ebbwatch python examples/faust_agent.py worker --without-web
"""

import os

import faust

from ebbwatch.faust_topics import ChurnAlert, OutputTopics

namespace = os.environ.get("EBBWATCH_NAMESPACE", "ebbwatch")
app = faust.App(
    f"{namespace}-printer",
    broker=f"kafka://{os.environ.get('EBBWATCH_BROKER', '127.0.0.1:9092')}",
    processing_guarantee="exactly_once",  # so that Faust reads only committed records
)
outputs = OutputTopics(app, namespace)


@app.agent(outputs.churn_alerts)
async def print_alerts(alerts: faust.Stream[ChurnAlert]) -> None:
    async for alert in alerts:
        if alert.retracts:
            print(f"{alert.subscriber_id}: {alert.retracts} no longer holds")
        else:
            print(f"{alert.subscriber_id}: {alert.type} in {alert.month}")


if __name__ == "__main__":
    app.main()

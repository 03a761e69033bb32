import json
import os
import re
import subprocess
import sys

import faust
import pytest

from ebbwatch.faust_topics import OutputTopics
from ebbwatch.models.errors import InputError
from tests.support.live import CHECKOUT


def test_an_app_that_would_read_uncommitted_outputs_is_refused():
    with pytest.raises(InputError, match="exactly_once"):
        OutputTopics(faust.App("careless"))


def test_the_example_gets_typed_alerts_and_none_that_was_aborted(live, tmp_path):
    live.command("load", "--partitions", 2)
    alert = {"id": "a", "service": "vod", "subscriber_id": "007", "type": "churned", "month": "2024-03"}
    alert |= {"zero_months": 2, "alpha": 2, "beta": 0, "retracts": None}
    alert |= {"risk": None, "model_version": None, "reasons": []}
    retraction = alert | {"id": "b", "type": "retracted", "retracts": "a"}
    producer = live.producer(**{"transactional.id": live.namespace})
    producer.init_transactions()
    for values, end in (([alert | {"subscriber_id": "never"}], "abort"), ([alert, retraction], "commit")):
        producer.begin_transaction()
        for value in values:
            producer.produce(live.topic("churn-alerts"), json.dumps(value), "007")
        producer.flush()
        getattr(producer, f"{end}_transaction")()

    command = [sys.executable, CHECKOUT / "examples" / "faust_agent.py", "worker", "--without-web"]
    place = {"EBBWATCH_BROKER": live.address, "EBBWATCH_NAMESPACE": live.namespace}
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | place, stderr=subprocess.PIPE, text=True) as app:
        lines = (found[0].strip() for line in app.stderr if (found := re.search("(007|never): .*", line)))
        try:
            assert [next(lines), next(lines)] == ["007: churned in 2024-03", "007: a no longer holds"]
        finally:
            app.kill()

"""The process that trains for a worker. It only reads Kafka, and answers in JSON; the leader publishes."""

import asyncio
import os
import sys
import threading
from pathlib import Path
from typing import Any

import orjson

_NICENESS = 10


async def train(name: str, service: str) -> dict[str, Any]:
    """The `month` that was judged, the `model` that should serve from now on if any, and the `reason`."""
    from ebbwatch.models.calendar import last_closed_month
    from ebbwatch.models.errors import NotEnoughData
    from ebbwatch.models.events.kinds import Service
    from ebbwatch.models.risk.fit import everyone_in, fit_risk_model
    from ebbwatch.models.risk.model import RiskModel
    from ebbwatch.models.risk.succession import judge_successor
    from ebbwatch.streams.settings import load_settings
    from ebbwatch.streams.store.namespace import existing_namespace
    from ebbwatch.streams.store.risk_models import RiskModels, training_shards

    async with existing_namespace(load_settings(Path(os.devnull), {}), name) as namespace:
        models, rules = RiskModels(namespace, Service(service)), namespace.rules
        shards = [engine.shard for engine in await training_shards(namespace, models.service)]
    if not shards:
        return {"month": models.closed_month, "model": None, "reason": "there are no subscribers"}
    as_of, history = shards[0].as_of, everyone_in(shards)
    del shards
    answer = {"month": last_closed_month(as_of), "model": None}
    try:
        model = fit_risk_model(history, rules, as_of)
    except NotEnoughData as reason:
        return answer | {"reason": str(reason)}
    if not models.serving:
        return answer | {"model": model.to_dict(), "reason": "it is the first"}
    verdict = judge_successor(model, RiskModel.from_dict(models.serving), history, rules, as_of)
    return answer | {"model": model.to_dict() if verdict else None, "reason": verdict.reason}


def _stay_out_of_the_way() -> None:
    """Before any thread starts, since each inherits these."""
    os.nice(_NICENESS)
    if hasattr(os, "SCHED_IDLE"):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))  # so a waking worker takes the core at once


def _end_with_the_worker() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    _stay_out_of_the_way()
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # whatever a library prints stays out of the answer
        answers.write(orjson.dumps(asyncio.run(train(*sys.argv[1:]))))

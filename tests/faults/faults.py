"""Each fault sends the next slice of the feed, and strikes while the workers are busy with it."""

import signal
import time

from confluent_kafka.admin import NewPartitions, NewTopic

from ebbwatch.streams.kafka.inflating import MOST_INFLATED_BYTES
from ebbwatch.streams.worker.faust_app import SESSION_SECONDS
from tests.support.live import eventually
from tests.support.strict import configure, set_quotas


def _busy(trial, seconds=0.6):
    trial.close(trial.send_next())
    time.sleep(trial.chance.uniform(0, seconds))


def _configure(trial, names, settings):
    configure(trial.admin, map(trial.live.topic, names), settings)


def _bounce_broker(trial):
    for worker in trial.workers:
        worker.wait_for_log("taking over")  # one that finds no broker at its start gives up, as it should
    node = trial.chance.randrange(len(trial.cluster.pids))
    trial.cluster.kill(node)
    time.sleep(trial.chance.choice([0, 2, 12]))
    trial.cluster.restart(node)


def kill_while_reading(trial):
    trial.send_next()
    time.sleep(trial.chance.uniform(0, 0.1))
    trial.take_worker().kill()
    trial.start_worker()


def kill_during_a_close(trial):
    trial.live.caught_up()
    day = trial.send_next()
    trial.live.caught_up()
    trial.close(day)
    time.sleep(trial.chance.uniform(0.05, 0.4))
    trial.take_worker().kill()
    trial.start_worker()


def terminate(trial):
    worker = trial.take_worker().ready()
    _busy(trial)
    assert worker.stop() == 0
    trial.start_worker()


def freeze_until_the_group_drops_it(trial):
    worker = trial.chance.choice(trial.workers).ready()
    _busy(trial)
    worker.process.send_signal(signal.SIGSTOP)
    time.sleep(SESSION_SECONDS + trial.chance.uniform(2, 4))
    worker.process.send_signal(signal.SIGCONT)


def join_or_leave(trial):
    if len(trial.workers) < 3:
        trial.start_worker().wait_for_log("joined")
        _busy(trial)
    else:
        _busy(trial)
        assert [trial.take_worker().ready().stop() for _ in range(2)] == [0, 0]


def kill_a_broker(trial):
    _busy(trial)
    _bounce_broker(trial)


def kill_a_broker_during_a_restore(trial):
    assert trial.take_worker().ready().stop() == 0
    _busy(trial, seconds=0)
    trial.start_worker().wait_for_log("taking over")
    time.sleep(trial.chance.uniform(0, 0.2))
    _bounce_broker(trial)


def refuse_records(trial):
    name = trial.chance.choice(["churn-alerts", "segment-changes", "dead-letters", "vod-changelog", "prepaid-routed"])
    _configure(trial, [name], {"max.message.bytes": 100})
    _busy(trial)
    time.sleep(2)
    _configure(trial, [name], {"max.message.bytes": trial.chance.choice([5000, 1_048_588])})


def compact_and_restore(trial):
    eager = {"segment.ms": 200, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 2000}
    _configure(trial, ["vod-changelog", "prepaid-changelog"], eager | {"cleanup.policy": "compact,delete"})
    _configure(trial, ["control", "progress"], eager)
    _busy(trial)
    time.sleep(3)
    _configure(trial, ["vod-changelog", "prepaid-changelog", "control", "progress"], {"segment.ms": 20_000})
    trial.take_worker().kill()
    trial.start_worker()


def abort_and_delay_upstream_transactions(trial):
    producer = trial.live.producer(**{"transactional.id": trial.live.topic("upstream")})
    producer.init_transactions(60)
    producer.begin_transaction()
    trial.live.send("rentals", [{"subscriber_id": f"ghost {n}", "time": "2024-06-01"} for n in range(99)], producer)
    producer.abort_transaction(60)
    producer.begin_transaction()
    trial.close(trial.send_next(producer))
    time.sleep(trial.chance.uniform(1, 4))
    producer.commit_transaction(60)


def add_an_input_partition(trial):
    topic = trial.live.topic(trial.chance.choice(["rentals", "usage"]))

    def partitions():
        return len(trial.admin.list_topics(topic, timeout=60).topics[topic].partitions)

    wanted = partitions() + 1
    trial.admin.create_partitions([NewPartitions(topic, wanted)])[topic].result(60)
    eventually(lambda: partitions() == wanted)
    _busy(trial)


def throttle_reads_and_writes(trial):
    set_quotas(trial.cluster, "clients", "ebbwatch", consumer_byte_rate=60_000, producer_byte_rate=30_000)
    _busy(trial)
    time.sleep(trial.chance.uniform(1, 4))
    set_quotas(trial.cluster, "clients", "ebbwatch", consumer_byte_rate=None, producer_byte_rate=None)


def send_tiny_batches_and_one_that_inflates_hugely(trial):
    huge = {"compression.type": "zstd", "message.max.bytes": 2 * MOST_INFLATED_BYTES}
    trial.live.send("rentals", [bytes(MOST_INFLATED_BYTES + 1)], trial.live.producer(**huge))
    trial.bad_records["rentals"] += 1
    trial.close(trial.send_next(trial.live.producer(**{"compression.type": "lz4", "batch.num.messages": 3})))


def refuse_trims_during_an_erasure(trial):
    _configure(trial, ["vod-changelog", "prepaid-changelog"], {"cleanup.policy": "compact"})
    _busy(trial)
    trial.live.command("forget", *(f"nobody {trial.chance.random()}" for _ in range(9)), "--timeout", 1)
    _configure(trial, ["vod-changelog", "prepaid-changelog"], {"cleanup.policy": "delete"})


def lose_a_topic_and_recover(trial):
    name = trial.next_to_lose()
    for worker in trial.workers:
        worker.ready()
    if name == "control":
        _busy(trial)
    else:  # what is unread in an input topic is lost with it, and what was read is rejected again without `progress`
        trial.close(trial.send_next())
        trial.live.caught_up()
        trial.note_loss(name)
    topic = trial.live.topic(name)
    trial.admin.delete_topics([topic])[topic].result(60)
    if trial.chance.random() < 0.5:
        eventually(lambda: topic not in trial.admin.list_topics(timeout=60).topics)
        trial.admin.create_topics([NewTopic(topic, 1)])[topic].result(60)
    while trial.workers:
        assert trial.take_worker().wait_for_log("`ebbwatch recover`", 120).process.wait(60) == 1
    assert topic in trial.live.command("recover")
    for worker in [trial.start_worker(), trial.start_worker()]:
        worker.ready()


def load_bad_data_and_take_it_back(trial):
    trial.live.command("load", "--usage", trial.bad_file())
    _busy(trial)
    trial.take_worker().kill()
    trial.start_worker()
    trial.live.command("unload", "--last")


FAULTS = [
    kill_while_reading,
    kill_during_a_close,
    terminate,
    freeze_until_the_group_drops_it,
    join_or_leave,
    kill_a_broker,
    kill_a_broker_during_a_restore,
    refuse_records,
    compact_and_restore,
    abort_and_delay_upstream_transactions,
    add_an_input_partition,
    throttle_reads_and_writes,
    send_tiny_batches_and_one_that_inflates_hugely,
    refuse_trims_during_an_erasure,
    lose_a_topic_and_recover,
    load_bad_data_and_take_it_back,
]

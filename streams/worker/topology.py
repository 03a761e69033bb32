"""The topology: which agent reads which topic, the steps that it takes, and the leader's timers.

    input topics -> intake agent -> routed topic -> shard agent -> table, changelog, output topics

An intake runs for each input topic, and a shard agent for each routed partition, that this worker is assigned.
An item of a stream is a whole fetch. An agent that fails starts again from its last commit, with nothing in memory.
"""

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.worker.faust_app import App
from ebbwatch.streams.worker.intake import IntakeTask
from ebbwatch.streams.worker.leader import Leader
from ebbwatch.streams.worker.shard import ShardTask
from ebbwatch.streams.worker.stream import PartitionStream


def add_intake(app: App) -> None:
    inputs = app.topic(*app.context.namespace.input_topics(*Service))

    @app.agent(inputs, name="intake")
    async def intake(stream: PartitionStream) -> None:
        task = await IntakeTask(stream).start()
        async for fetch in stream:
            await task.follow_sources()
            if fetch.records.size:
                accepted = await task.check(fetch)  # the others become dead letters
                await task.route(accepted)
            await task.commit_if_due()  # the offsets, and counts for the clock
        await task.finish()


def add_service(app: App, service: Service) -> None:
    namespace = app.context.namespace
    routed = app.topic(namespace.topics.routed(service))

    # profiles[subscriber_id] is their LRFMP, zero-usage months, status, segment and risk.
    profiles = app.profile_table(service, changelog_topic=app.topic(namespace.topics.changelog(service)))

    @app.agent(routed, name=f"{service}-shard", isolated_partitions=True)
    async def shard(stream: PartitionStream) -> None:
        task = await ShardTask(stream, profiles).start()
        async for fetch in stream:
            await task.withdraw()  # subscribers who were erased, and loads that were taken back
            await task.add(fetch)  # LRFMP, months used, and the alerts and segment changes that follow
            await task.apply_broadcast()  # the leader's closes and models
            await task.regulars.answer_if_asked()  # the leader looks for an outage before it closes a month
            await task.commit_if_due()  # state, outputs and offset, in one transaction
            await task.rescore()  # the rest comes after the commit, so that no alert waits for it
            await task.send_triggers()
            await task.report_if_due()  # progress for `status` and the leader, and samples to learn from
            await task.trim()
        await task.finish()

    @app.timer(0.1, on_leader=True)
    async def close_days() -> None:
        await app.leader.run(app.leader.clocks[service])

    @app.timer(0.1, on_leader=True)
    async def learn_segments_and_genres() -> None:
        await app.leader.run(app.leader.learners[service])

    @app.timer(0.5, on_leader=True)
    async def retrain_risk() -> None:
        await app.leader.run(app.leader.retrainers[service])


def add_leader(app: App) -> None:
    """The control topic has one partition, so the worker that is assigned it is the leader."""

    @app.agent(app.topic(app.context.namespace.topics.control), name="leader")
    async def lead(stream: PartitionStream) -> None:
        leader = await Leader(stream).start()
        with app.led_by(leader):
            await leader.serve()

    @app.timer(0.5, on_leader=True)
    async def share_daily_limits() -> None:
        await app.leader.run(app.leader.quotas)

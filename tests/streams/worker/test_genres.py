import hashlib

import polars as pl

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.progress import last_broadcast
from ebbwatch.streams.worker import learner
from tests.support.live import eventually


def test_a_flow_of_events_does_not_replace_new_models_until_it_rests(memory_live, monkeypatch):
    def rentals(subscribers, genre):
        return [
            {"subscriber_id": f"s{n}", "time": f"2024-01-{day:02}", "price": n, "genres": [genre]}
            for n in subscribers
            for day in (1 + n % 9, 10 + n % 7, 20)
        ]

    live, looks = memory_live, []
    namespace = live.worker("--partitions", 1, "--no-retrain").ready().app.context.namespace
    live.send("rentals", rentals(range(1, 40), "Drama"))
    live.command("load", "--as-of", "2024-01-20")
    live.caught_up()
    before, samples = last_broadcast(namespace, Service.VOD), folders.samples(Service.VOD)
    with monkeypatch.context() as patch:
        patch.setattr(learner, "_LEAST_AGE_SECONDS", 10**6)
        patch.setattr(learner, "is_read", lambda *_: looks.append("unread"))
        live.send("rentals", rentals(range(40, 200), "Comedy"))
        eventually(lambda: sum(namespace.progress.get(samples[0]).statuses) == 199)
        looks.clear()
        eventually(lambda: len(looks) > 4 or last_broadcast(namespace, Service.VOD) != before)
        assert last_broadcast(namespace, Service.VOD) == before
    assert "Comedy" in live.export().profiles["suggested_genres"].to_list()


def test_a_hundred_thousand_genres_stop_nothing(memory_live, tmp_path):
    rare = [hashlib.sha1(str(number).encode()).hexdigest() for number in range(100_000)]
    rentals = {
        "subscriber_id": [f"s{number % 500}" for number in range(2_000)],
        "time": "2024-01-10",
        "genres": ["|".join(["Drama", *rare[number::2_000]]) for number in range(2_000)],
    }
    pl.DataFrame(rentals).write_csv(tmp_path / "rentals.csv")
    memory_live.worker("--partitions", 1, "--no-retrain").ready()
    memory_live.command("load", "--rentals", tmp_path / "rentals.csv", "--as-of", "2024-01-10")
    suggested = memory_live.export().profiles["suggested_genres"]
    assert suggested.count() == 500 and suggested.mode().item() == "|".join(sorted(rare)[:3])

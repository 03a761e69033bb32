import hashlib

import polars as pl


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

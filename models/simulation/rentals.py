"""The four kinds of VoD subscriber that Güney, Peker and Turhan (2020) found, and what each rents.

The kinds are theirs; the shares, paces, prices and tastes are invented.
"""

import numpy as np
import polars as pl

from ebbwatch.models.simulation.habits import Habit
from ebbwatch.models.simulation.population import Actors, Cohort

COHORTS = (
    Cohort("high consuming valuable", 0.18, (5, 8), (-0.9, 0.1), (0.1, 8), 0.6, lost_to_drift=0.6),
    Cohort("less consuming", 0.28, (1.2, 3), (0.62, 0.95), (0.03, 0.9), 0.3),
    Cohort("less consuming loyal", 0.28, (0.45, 0.9), (-0.9, 0.1), (0.1, 8), 0.6),
    Cohort("disloyal", 0.26, (1.2, 3), (-0.1, 0.3), (0.08, 0.08), 0.03),
)

# The weight of each shelf or price for each cohort, in the order above.
SHELVES = {
    ("Action",): (14, 2, 1, 8),
    ("Action", "Adventure"): (22, 0, 0, 2),
    ("Action", "Sci-Fi"): (18, 0, 0, 0),
    ("Action", "Thriller"): (14, 0, 1, 8),
    ("Adventure",): (4, 8, 1, 0),
    ("Animation", "Family"): (0, 30, 0, 0),
    ("Comedy",): (1, 20, 8, 14),
    ("Comedy", "Family"): (0, 22, 0, 0),
    ("Comedy", "Romance"): (0, 4, 6, 4),
    ("Crime", "Drama"): (1, 0, 14, 2),
    ("Documentary",): (0, 1, 6, 1),
    ("Drama",): (8, 5, 36, 8),
    ("Drama", "History"): (0, 0, 10, 0),
    ("Drama", "Romance"): (0, 1, 16, 0),
    ("Horror", "Thriller"): (0, 0, 0, 34),
    ("Thriller",): (8, 0, 1, 16),
}
PRICES = {
    0.99: (1, 15, 20, 15),
    1.99: (3, 50, 45, 50),
    2.99: (10, 30, 30, 30),
    3.99: (30, 5, 5, 5),
    5.99: (56, 0, 0, 0),
}
PLATFORMS = {"stb": (6, 5, 9, 5), "web": (1, 2, 1, 2), "app": (3, 3, 0, 3)}
TITLES_A_PRICE = 12  # on each shelf
SHUNNED_ONE_IN = 3  # each subscriber passes over some shelves, for the cohort's favourite

_shelf, _price, _platform = (Habit(list(zip(*of.values(), strict=True))) for of in (SHELVES, PRICES, PLATFORMS))
_favourite = np.argmax(list(SHELVES.values()), axis=0)


def details(actors: Actors, random: np.random.Generator) -> dict[str, pl.Series]:
    """A title keeps its genres and price. Under drift, people rent more and more as the next cohort does."""
    count = len(actors.cohort)
    tastes = (actors.cohort + (random.random(count) < actors.drift)) % len(COHORTS)
    shelf, price = _shelf.choose(tastes, random), _price.choose(tastes, random)
    shelf = np.where((actors.number + shelf) % SHUNNED_ONE_IN == 0, _favourite[tastes], shelf)
    title = (shelf * len(PRICES) + price) * TITLES_A_PRICE + random.integers(TITLES_A_PRICE, size=count)
    titles = pl.int_range(len(SHELVES) * len(PRICES) * TITLES_A_PRICE, eager=True).cast(pl.String)
    return {
        "content_id": titles.gather(title),
        "platform": pl.Series(list(PLATFORMS)).gather(_platform.choose(actors.cohort, random)),
        "price": pl.Series(list(PRICES)).gather(price),
        "genres": pl.Series([list(genres) for genres in SHELVES]).gather(shelf),
    }

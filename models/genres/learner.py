"""From merged counts to the next genre model. One round finds the top genres, the next their rules."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ebbwatch.models.genres.apriori import mine
from ebbwatch.models.genres.counts import Counts, GroupCounts, baskets_of, count, merge
from ebbwatch.models.genres.model import FAVOURITES_KEPT, GenreModel, Group
from ebbwatch.models.genres.options import GenreOptions
from ebbwatch.models.state.history import Rented


def learn_genres(counts: Counts, previous: GenreModel, options: GenreOptions) -> GenreModel:
    """`previous` itself if nothing differs. Until the model is `settled`, its rules are right but not all."""
    names = sorted((name for name in counts if counts[name]["rentals"]), key=lambda name: name.zfill(5))
    groups = {name: _group(counts[name], options) for name in names}
    model = GenreModel(previous.version, options.top_genres, groups)
    model = replace(model, settled=all({*tops} <= {*counts[name]["tops"]} for name, tops in model.tops.items()))
    return previous if model == previous else replace(model, version=previous.version + 1)


def settle_genres(shards: Sequence[tuple[Rented, np.ndarray]], options: GenreOptions) -> GenreModel:
    """Both rounds at once, for shards (rentals and segments) that are all at hand."""
    model = GenreModel()
    while not model.settled:
        counts = merge(count(rented, segments, model.tops, options) for rented, segments in shards)
        model = learn_genres(counts, model, options)
    return model


def _group(counts: GroupCounts, options: GenreOptions) -> Group:
    rentals = counts["rentals"]
    favourites = sorted(rentals, key=lambda genre: (-rentals[genre], genre))[:FAVOURITES_KEPT]
    counted = [genre for genre in favourites[: options.top_genres] if genre in counts["tops"]]
    rules = mine(counted, baskets_of(counts, counted), options)
    return Group(favourites, [rentals[genre] for genre in favourites], rules)

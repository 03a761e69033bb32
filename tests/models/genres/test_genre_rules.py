import json
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlxtend.frequent_patterns import apriori, association_rules

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.genres.counts import MOST_BYTES, count, merge
from ebbwatch.models.genres.learner import learn_genres, settle_genres
from ebbwatch.models.genres.model import GenreModel
from ebbwatch.models.genres.offers import offers_of, useful_rules
from ebbwatch.models.genres.options import GenreOptions
from ebbwatch.models.state.history import Rented
from tests.support.data import public_log

FIXTURE = Path(__file__).parents[2] / "fixtures" / "genre-model-1.json"


def shard_of(subscribers, segments=None):
    """Each subscriber is a list of rentals, each rental its genres joined by `|`."""
    texts = [text for rentals in subscribers for text in rentals]
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    owner = np.repeat(np.arange(len(subscribers)), [len(rentals) for rentals in subscribers])
    lists = [tuple(filter(None, text.split("|"))) for text in places]
    rented = Rented(owner.astype(np.int32), np.array([places[text] for text in texts], np.int32), lists)
    return rented, np.array([-1] * len(subscribers) if segments is None else segments, np.int16)


def by_mlxtend(subscribers, options):
    rentals = [set(text.split("|")) - {""} for texts in subscribers for text in texts]
    tops = pd.Series([genre for rental in rentals for genre in rental]).value_counts().index[: options.top_genres]
    baskets = rentals if options.basket == "rental" else [set("|".join(t).split("|")) for t in subscribers]
    table = pd.DataFrame({genre: [genre in basket for basket in baskets] for genre in tops})
    frequent = apriori(table, options.min_support, use_colnames=True)
    rules = association_rules(frequent, min_threshold=options.min_confidence - 1e-12)
    return {
        (tuple(sorted(rule.antecedents)), *rule.consequents): (rule.support, rule.confidence, rule.lift)
        for rule in rules.itertuples()
        if len(rule.consequents) == 1
    }


@pytest.fixture(scope="module")
def viewers():
    log = pd.read_csv(public_log("movietweetings.csv.gz"), keep_default_na=False)
    return log.groupby("subscriber_id")["genres"].agg(list).tolist()


@pytest.mark.parametrize(
    "options",
    [GenreOptions(), GenreOptions(basket="rental", min_confidence=0.3), GenreOptions(top_genres=8)],
)
def test_rules_from_three_shards_equal_those_of_mlxtend(viewers, options):
    segments = [min(len(rentals), 3) - 2 for rentals in viewers]
    model = settle_genres([shard_of(viewers[n::3], segments[n::3]) for n in range(3)], options)
    assert list(model.groups) == ["0", "1", "all"]
    for name, group in model.groups.items():
        members = [one for one, segment in zip(viewers, segments, strict=True) if name in ("all", str(segment))]
        expected = by_mlxtend(members, options)
        assert {rule[:2] for rule in group.rules} == set(expected)
        assert all(rule[2:] == pytest.approx(expected[rule[:2]]) for rule in group.rules)
    assert model.groups["all"].rules


def test_a_value_exactly_at_a_threshold_passes():
    shard = shard_of([["A|B"]] * 9 + [["A"]] + [["B"]] * 20)
    model = settle_genres([shard], GenreOptions(min_support=0.3, min_confidence=0.9))
    assert [rule[:4] for rule in model.groups["all"].rules] == [(("A",), "B", 0.3, 0.9)]


def test_suggestions_follow_rules_and_then_favourites_not_yet_rented():
    subscribers = [["A|B"]] * 9 + [["A"], ["B", "C", "C"], ["A|B|C|D"], [""]] + [["D"]] * 3
    shard = shard_of(subscribers, [0] * 13 + [1, 1, -1])
    suggested = settle_genres([shard], GenreOptions()).suggest(*shard).to_list()
    assert suggested[8:] == ["C|D", "B", "A", None, "A|B|C", None, None, "A|B|C"]


def test_no_genres_give_no_rules_and_no_suggestions():
    shard = shard_of([[""], ["", ""]])
    model = settle_genres([shard, shard_of([])], GenreOptions())
    assert model.groups == {}
    assert model.suggest(*shard).to_list() == [None, None]


def test_a_shard_without_genres_still_counts_its_baskets():
    model = settle_genres([shard_of([["A|B"]]), shard_of([[""]])], GenreOptions())
    assert {rule.support for rule in model.groups["all"].rules} == {0.5}


def test_five_hundred_genres_work():
    drawn = np.random.default_rng(0).integers(500, size=(2000, 8))
    subscribers = [[f"g{genre}" for genre in row] for row in drawn]
    shard = shard_of(subscribers)
    suggested = settle_genres([shard], GenreOptions()).suggest(*shard)
    for rentals, text in zip(subscribers, suggested, strict=True):
        assert len(set(text.split("|")) - set(rentals)) == 3


@pytest.mark.parametrize("name", ["genre {}", "{}" + "é\x01" * 200], ids=["short names", "long names"])
def test_counts_of_a_huge_catalogue_fit_a_record_and_keep_the_leading_genres(name):
    size = 100_000 if len(name) < 20 else 4_000
    subscribers = [["Drama|Crime" if each % 3 else "Drama", name.format(each)] for each in range(size)]
    shards = [shard_of(subscribers[n::2], np.arange(size // 2) % 4) for n in range(2)]
    model = settle_genres(shards, GenreOptions())
    assert len(orjson.dumps(count(*shards[0], model.tops, GenreOptions()))) < 1.1 * MOST_BYTES
    favourites, rentals, rules = model.groups["all"]
    assert favourites == ["Drama", "Crime", *sorted(map(name.format, range(size)))[:22]]
    assert rentals[:2] == [size, size * 2 // 3] and [rule[:2] for rule in rules] == [(("Crime",), "Drama")]


def test_a_rule_is_useful_if_it_has_lift_and_rests_on_several_subscribers():
    def useful(subscribers):
        rules = settle_genres([shard_of(subscribers)], GenreOptions()).groups["all"].rules
        return {rule[:2] for rule in useful_rules(rules, len(subscribers))}

    assert useful([["A|B"]] * 5 + [["B"]] + [["C"]] * 9) == {(("A",), "B")}
    assert useful([["A|B"]] + [["C"]] * 4) == set()
    assert useful([["A|B"]] * 50 + [["B"]] * 50 + [["C"]]) == set()


def test_offers_count_the_members_to_whom_each_genre_is_suggested():
    profiles = pl.DataFrame({"segment": [0, 0, 0, 1, None], "suggested_genres": ["A|B", "B", None, "A", "A|B"]})
    assert offers_of(profiles, "0") == [("B", 2), ("A", 1)]
    assert offers_of(profiles, "all") == [("A", 3), ("B", 3)]


def test_shards_that_are_a_round_apart_give_right_rules_for_the_genres_they_share():
    shard, options = shard_of([["A|B|C"], ["A|B"], ["C"]]), GenreOptions()
    counts = merge(count(*shard, {"all": tops}, options) for tops in (["B", "A"], ["C", "A", "B"]))
    model = learn_genres(json.loads(json.dumps(counts)), GenreModel(), options)
    assert not model.settled
    assert {rule[:3] for rule in model.groups["all"].rules} == {(("A",), "B", 2 / 3), (("B",), "A", 2 / 3)}
    assert learn_genres(counts, model, options) is model


rentals = st.lists(st.sets(st.sampled_from("ABCDEFG"), max_size=3).map(sorted).map("|".join), min_size=1)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(rentals, st.integers(-1, 2)), min_size=1, max_size=12))
def test_suggestions_match_a_plain_reading_of_the_rules(base):
    shard = shard_of(*zip(*base, strict=True))
    model = settle_genres([shard], GenreOptions(min_confidence=0.5))
    for (texts, segment), suggested in zip(base, model.suggest(*shard), strict=True):
        group = model.groups.get(str(segment), model.groups.get("all"))
        favourites, _, rules = group or ([], [], [])
        seen = set("|".join(texts).split("|"))
        fired = {rule.consequent for rule in rules if seen >= set(rule.antecedent)} - seen
        expected = fired or set([genre for genre in favourites if genre not in seen][:3])
        assert set(suggested.split("|") if suggested else []) == expected


def test_a_stored_model_of_the_first_format_opens_and_a_later_one_is_refused():
    stored = json.loads(FIXTURE.read_text())
    model = GenreModel.from_dict(stored)
    assert model.suggest(*shard_of([["A"]], [0])).to_list() == ["B"]
    assert GenreModel.from_dict(json.loads(json.dumps(model.to_dict()))) == model
    with pytest.raises(EbbwatchError, match="Upgrade"):
        GenreModel.from_dict({**stored, "format": 99})


def test_case_makes_no_new_genre_whichever_shard_has_which_spelling():
    shards = [shard_of([["drama|comedy"], ["DRAMA"]]), shard_of([["Drama|Comedy"], ["DRAMA|drama"]])]
    tidy = [shard_of([["Drama|Comedy"], ["Drama"]] * 2)]
    model = settle_genres(shards, GenreOptions())
    assert model == settle_genres(tidy, GenreOptions())
    assert model.suggest(*shards[0]).to_list() == [None, "Comedy"]

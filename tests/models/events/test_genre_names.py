import pytest

from ebbwatch.models.events.genre_names import genres_in


@pytest.mark.parametrize(
    "cell",
    [
        "Sci-Fi|Children's",
        "Sci-Fi,Children's",
        "Children's; Sci-Fi;",
        """['Sci-Fi', "Children's"]""",
        """['Sci-Fi' "Children's"]""",
        """["Sci-Fi","Children's"]""",
        "[Sci-Fi, Children's]",
        """{Sci-Fi,"Children's"}""",
        """[{'id': 1, 'name': 'Sci-Fi'}, {'id': 2, 'name': "Children's"}]""",
        "Sci-Fi|\\N|Children's",
    ],
)
def test_a_list_in_any_usual_spelling_gives_its_genres(cell):
    assert genres_in(cell) == ("Children's", "Sci-Fi")


@pytest.mark.parametrize("cell", ["", "\\N", "NULL", "[]", "{}", "(no genres listed)", "nan"])
def test_a_placeholder_is_no_genre(cell):
    assert genres_in(cell) == ()


def test_a_comma_beside_a_bar_is_part_of_a_name():
    assert genres_in("Mind, Body|Drama") == ("Drama", "Mind, Body")
